/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The maps and variables that all programs share. The linker merges the weak definitions. */
#pragma once

#include "arch.h"
#include "bpf/heaptop.h"

struct counter_state {
	__u64 baseline;
	__u64 calls_baseline;
	__u64 banked; /* from counters that have gone */
	__u32 switches;
	__u8 started;
	__u8 suspended;
	__u8 has_gap;
	__u8 failures; /* to take the baseline */
};

struct thread {
	struct ht_thread_record record;
	__u32 slot; /* 0 until the rest is set up */
	__u32 tid;
	__u8 watched;
	__u8 nested;
	__u8 left; /* its address space is going away */
	__u8 young;
	__u8 call_sampled;
	__u64 reported_mark;
	__u64 cpu_origin_ns;
	__u64 watched_cpu_ns;
	__u64 watch_opened_cpu_ns;
	__u64 last_address; /* of an allocation site */
	__u32 last_site_id;
	__u8 last_heap;
	__u64 hit_ns; /* in a window */
	__u32 hit_switches;
	__u32 window_hits;
	__u64 entry_bytes; /* of the last call that an entry point has counted */
	/* The last hit of a site of large requests. */
	struct large_hit {
		__u64 time_ns, size, stack_pointer;
		__u32 site_id;
	} large;
	__u64 unpaid_ns;
	__u64 budget_due_ns;
	struct counter_state counters[HT_COUNTERS];
};

extern const volatile struct ht_config config;
extern struct ht_status status;

#define HASH_MAP(name, key_type, value_type, entries)                                              \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_HASH);                                                   \
		__uint(map_flags, BPF_F_NO_PREALLOC);                                              \
		__uint(max_entries, entries);                                                      \
		__type(key, key_type);                                                             \
		__type(value, value_type);                                                         \
	} name SEC(".maps") __weak

#define ARRAY_MAP(name, value_type, entries)                                                       \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY);                                                  \
		__uint(max_entries, entries);                                                      \
		__type(key, __u32);                                                                \
		__type(value, value_type);                                                         \
	} name SEC(".maps") __weak

#define TASK_MAP(name, value_type)                                                                 \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_TASK_STORAGE);                                           \
		__uint(map_flags, BPF_F_NO_PREALLOC);                                              \
		__type(key, int);                                                                  \
		__type(value, value_type);                                                         \
	} name SEC(".maps") __weak

#define RING_MAP(name, bytes)                                                                      \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_RINGBUF);                                                \
		__uint(max_entries, bytes);                                                        \
	} name SEC(".maps") __weak

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, HT_MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct ht_process);
} processes SEC(".maps") __weak;

/* An array, because the verifier inlines its look-ups, and every hit makes one. */
ARRAY_MAP(sites, struct ht_site, HT_MAX_SITES);

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, HT_MAX_PROCESSES);
	__type(value, __u32);
} free_slots SEC(".maps") __weak;

TASK_MAP(threads, struct thread);
HASH_MAP(slots_by_pid, __u32, __u32, HT_MAX_PROCESSES);
HASH_MAP(counters, __u32, struct ht_counter, HT_MAX_PROCESSES);
HASH_MAP(last_records, __u64, struct ht_thread_record, HT_MAX_LAST_RECORDS);
HASH_MAP(open_pauses, struct ht_collector_key, struct ht_open_pause, HT_MAX_OPEN_PAUSES);
HASH_MAP(pause_cells, struct ht_pause_key, struct ht_pause_cell, HT_MAX_PAUSE_CELLS);

/* Rings only wake user space or stream single pauses: no total depends on them. */
RING_MAP(events, 64 << 10);
RING_MAP(overruns, 16 << 10);
RING_MAP(pause_events, 512 << 10);

static __always_inline struct ht_process *process_at(__u32 slot)
{
	return bpf_map_lookup_elem(&processes, &slot);
}

static __always_inline void count_one(__u64 *counter)
{
	__sync_fetch_and_add(counter, 1);
}

static __always_inline void notify(ht_event event)
{
	if (bpf_ringbuf_output(&events, &event, sizeof(event), 0))
		count_one(&status.lost_events);
}
