/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Times pauses. A runtime's own program uses the same steps as the generic one in pause.bpf.c. */
#pragma once

#include "bpf/site.h"

/* Adds the pause to the totals, and streams it if that was asked for. */
extern int pause_commit(struct ht_pause_event *pause);

static __always_inline struct ht_collector_key pause_key(const struct hit *hit)
{
	return (struct ht_collector_key){
		.slot = hit->thread->slot,
		.collector = hit->site->collector,
		.tid = hit->site->scope == HT_PAUSE_PROCESS ? 0 : hit->thread->tid,
	};
}

/* The state of the site's collector, made on first use. NULL if the map is full. */
static __always_inline struct ht_open_pause *pause_state_of(const struct hit *hit, __u32 tid)
{
	struct ht_open_pause none = {0};
	struct ht_collector_key key = pause_key(hit);
	struct ht_open_pause *open;

	key.tid = tid;
	open = bpf_map_lookup_elem(&open_pauses, &key);
	if (open)
		return open;
	bpf_map_update_elem(&open_pauses, &key, &none, BPF_NOEXIST);
	open = bpf_map_lookup_elem(&open_pauses, &key);
	if (!open && hit->site->role == HT_ROLE_PAUSE_END)
		count_one(&status.lost_pauses);
	return open;
}

/* What every pause program starts with. NULL if the hit is not for us, or the map is full. */
static __always_inline struct ht_open_pause *pause_hit(struct pt_regs *ctx, struct hit *hit)
{
	return hit_begin(ctx, hit) ? pause_state_of(hit, pause_key(hit).tid) : NULL;
}

static __always_inline void pause_take_kind(const struct hit *hit, struct ht_open_pause *open)
{
	hit_arg(hit, HT_ARG_KIND, &open->kind);
}

static __always_inline void pause_begin(const struct hit *hit, struct ht_open_pause *open)
{
	open->stopped_ns = 0;
	open->kind = 0;
	pause_take_kind(hit, open);
	open->begin_ns = bpf_ktime_get_ns();
}

static __always_inline void pause_stopped(const struct hit *hit, struct ht_open_pause *open)
{
	open->stopped_ns = bpf_ktime_get_ns();
	pause_take_kind(hit, open);
}

/* The runtime's clock may be offset from ours, so only its differences are used. */
static __always_inline bool pause_read_times(const struct hit *hit, __u64 now_ns, __u64 *begin_ns,
					     __u64 *stopped_ns, __u64 *end_ns)
{
	if (!hit_arg(hit, HT_ARG_BEGIN_NS, begin_ns))
		return *begin_ns;
	*stopped_ns = 0;
	hit_arg(hit, HT_ARG_STOPPED_NS, stopped_ns);
	if (!hit_arg(hit, HT_ARG_END_NS, end_ns) || !*end_ns)
		*end_ns = now_ns;
	return *begin_ns && *begin_ns <= *end_ns;
}

/* Ends the pause and describes it for pause_commit(). False if its beginning is not known. */
static __always_inline bool pause_end(const struct hit *hit, struct ht_open_pause *open,
				      struct ht_pause_event *pause)
{
	__u64 now_ns = bpf_ktime_get_ns();
	__u64 begin_ns = open->begin_ns;
	__u64 stopped_ns = open->stopped_ns;
	__u64 end_ns = now_ns;

	open->begin_ns = 0;
	if (!pause_read_times(hit, now_ns, &begin_ns, &stopped_ns, &end_ns))
		return false;
	pause_take_kind(hit, open);
	pause->collector = pause_key(hit);
	if (hit->site->scope != HT_PAUSE_THREAD)
		pause->collector.tid = 0;
	pause->kind = open->kind;
	pause->end_ns = now_ns;
	/* Of a pause that was going on when tracing began, only the rest counts. */
	if (end_ns - begin_ns > now_ns - hit->process->traced_since_ns)
		begin_ns = end_ns - (now_ns - hit->process->traced_since_ns);
	pause->pause_ns = end_ns - begin_ns;
	pause->stopping_ns =
		stopped_ns && stopped_ns <= end_ns ? since(stopped_ns, begin_ns) : HT_UNKNOWN;
	pause->survived_bytes = HT_UNKNOWN;
	for (int i = 0; i < HT_REGIONS; i++)
		pause->region_bytes[i] = HT_UNKNOWN;
	return true;
}
