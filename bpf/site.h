/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What every uprobe program starts with: which site was hit, by whom, and with which arguments. */
#pragma once

#include "bpf/budget.h"
#include "bpf/operand.h"
#include "bpf/thread.h"

struct hit {
	const struct ht_site *site;
	struct thread *thread;
	struct ht_process *process;
	__u64 bias; /* where the site's binary is loaded */
	__u32 site_id;
};

/* A global function, so that the verifier checks it once for each program and not for each use. */
extern int operand_read(const struct ht_operand *operand, __u64 bias, __u32 slot, __u64 *value);

/* Charges the thread for time that the hit took. */
static __always_inline void hit_charge(const struct hit *hit, __u64 cost_ns)
{
	hit->thread->record.probe_ns += cost_ns;
	if (hit->site->budgeted && hit->process->budgeted)
		budget_charge(hit->thread, hit->process, hit->site_id, cost_ns);
}

/* For time that a hit spent on a sample, beyond the trap. */
static __always_inline void hit_charge_sampling(const struct hit *hit, __u64 cost_ns)
{
	if (hit->site->budgeted)
		hit->thread->record.sampling_ns += cost_ns;
	hit_charge(hit, cost_ns);
}

/* Timing every hit would change its cost. This also skips the first, which find the caches cold. */
#define HITS_PER_SPAN 16

static __always_inline void hit_time(const struct hit *hit)
{
	struct ht_process *process = hit->process;
	struct thread *thread = hit->thread;
	struct task_struct *task;
	__u32 switches;
	__u64 now_ns;

	if (++thread->window_hits % HITS_PER_SPAN)
		return;
	task = bpf_get_current_task_btf();
	switches = task->nvcsw + task->nivcsw;
	now_ns = bpf_ktime_get_ns();
	if (thread->window_hits > HITS_PER_SPAN && switches == thread->hit_switches) {
		thread->record.timed_ns += now_ns - thread->hit_ns;
		thread->record.timed_hits += HITS_PER_SPAN;
	}
	thread->hit_switches = switches;
	thread->hit_ns = now_ns;
	process->last_hit_ns = now_ns;
	process->window_hits += HITS_PER_SPAN;
	process->busy_cpu = bpf_get_smp_processor_id() + 1;
	process->busy_trap = hit->site->trap;
	process->hottest_site = hit->site_id;
	if (!process->first_hit_ns)
		process->first_hit_ns = now_ns;
}

/* False if the hit is not for us. */
static __always_inline bool hit_begin(struct pt_regs *ctx, struct hit *hit)
{
	__u64 cookie = bpf_get_attach_cookie(ctx);
	__u32 site_id = cookie;
	__u64 trap;

	hit->site_id = site_id;
	hit->thread = thread_current();
	if (!hit->thread || hit->thread->slot != cookie >> 32)
		return false;
	hit->site = bpf_map_lookup_elem(&sites, &site_id);
	if (!hit->site)
		return false;
	hit->process = process_at(cookie >> 32);
	if (!hit->process)
		return false;
	hit->bias = arch_instruction_pointer(ctx) - hit->site->address;
	trap = hit->site->trap;
	if (trap >= HT_TRAPS)
		return false;
	hit_charge(hit, status.trap_ns[trap]);
	if (!hit->site->budgeted)
		return true;
	hit->thread->record.hits[trap]++;
	if (hit->process->in_window)
		hit_time(hit);
	return true;
}

/* False, and `*value` untouched, if the site has no such argument or it cannot be read. */
static __always_inline bool hit_arg(const struct hit *hit, enum ht_arg arg, __u64 *value)
{
	return operand_read(&hit->site->args[arg], hit->bias, hit->thread->slot, value);
}
