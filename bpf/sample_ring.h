/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The ring that carries every sampler's records. Only sample_ programs may use it freely. */
#pragma once

#include "bpf/site.h"
#include "bpf/sample_types.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, HT_SAMPLE_RING_BYTES);
} sample_ring SEC(".maps") __weak;

ARRAY_MAP(sample_status, struct ht_sample_status, 1);

/* User space drains the ring on a timer, which spares the target the cost of waking it. */
#define SAMPLE_SUBMIT_FLAGS BPF_RB_NO_WAKEUP

static __always_inline void sample_count_lost(void)
{
	__u32 zero = 0;
	struct ht_sample_status *totals = bpf_map_lookup_elem(&sample_status, &zero);

	if (totals)
		__sync_fetch_and_add(&totals->lost, 1);
}

static __always_inline void sample_begin(struct ht_sample *sample, enum ht_sample_kind kind,
					 const struct hit *hit)
{
	sample->time_ns = bpf_ktime_get_ns();
	sample->kind = kind;
	sample->slot = hit->thread->slot;
	sample->tid = hit->thread->tid;
	sample->zero = 0;
}

/* A record of a constant `size` with its header filled in, or NULL, which is counted as lost. */
static __always_inline void *sample_reserve(enum ht_sample_kind kind, const struct hit *hit,
					    __u64 size)
{
	struct ht_sample *sample = bpf_ringbuf_reserve(&sample_ring, size, 0);

	if (sample)
		sample_begin(sample, kind, hit);
	else
		sample_count_lost();
	return sample;
}

static __always_inline void sample_submit(void *record)
{
	bpf_ringbuf_submit(record, SAMPLE_SUBMIT_FLAGS);
}

/* For a record of varying size, built in a map after sample_begin(). */
static __always_inline void sample_output(void *record, __u64 size)
{
	if (bpf_ringbuf_output(&sample_ring, record, size, SAMPLE_SUBMIT_FLAGS))
		sample_count_lost();
}
