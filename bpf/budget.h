/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Holds each thread to its share of time in probes. The cost of a hit is paid off by the passing of
 * time; `due` is when all is paid. A thread is over the budget once that lies past the horizon.
 */
#pragma once

#include "bpf/state.h"

/* Reading the clock for every hit would add a twentieth to its cost. */
#define BUDGET_BATCH_NS 20000

static __always_inline void budget_charge(struct thread *thread, struct ht_process *process,
					  __u32 site_id, __u64 cost_ns)
{
	__u64 *due = &thread->budget_due_ns;
	ht_event slot = thread->slot;
	__u64 now;

	/* A young thread may not live to fill a batch. */
	thread->unpaid_ns += cost_ns;
	if (thread->unpaid_ns < BUDGET_BATCH_NS && !thread->young)
		return;
	now = bpf_ktime_get_ns();
	/* Young threads share one account, or a stream of them would each bring fresh savings. */
	if (thread->young && now - thread->record.start_ns > status.budget_horizon_ns)
		thread->young = false;
	if (thread->young)
		due = &process->budget_due_ns;
	*due = (*due > now ? *due : now) + thread->unpaid_ns * 1000000 / status.budget_ppm;
	thread->unpaid_ns = 0;
	if (*due <= now + status.budget_horizon_ns)
		return;
	*due = now + status.budget_horizon_ns;
	if (process->over_budget)
		return;
	process->hottest_site = site_id;
	/* If the ring is full, the next batch tries again. */
	if (!bpf_ringbuf_output(&overruns, &slot, sizeof(slot), BPF_RB_FORCE_WAKEUP))
		process->over_budget = true;
}

/* If the ring is full, the next hit tries again. */
static __always_inline void budget_disarm_large(struct ht_process *process, __u32 slot)
{
	ht_event event = slot | HT_LARGE_SITES;

	if (!bpf_ringbuf_output(&overruns, &event, sizeof(event), BPF_RB_FORCE_WAKEUP))
		process->large_level = 0;
}

static __always_inline void budget_charge_large(struct ht_process *process, __u32 slot,
						__u64 cost_ns)
{
	__u64 now = bpf_ktime_get_ns();
	__u64 *due = &process->large_due_ns;

	*due = (*due > now ? *due : now) + cost_ns * 1000000 / status.large_ppm;
	if (*due <= now + status.large_horizon_ns)
		return;
	process->large_overrun = true;
	budget_disarm_large(process, slot);
}
