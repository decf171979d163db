/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Builds snapshots for tests of the outputs. A pointer is valid until its next sibling is added. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "trace/snapshot.h"

#undef fail /* cmocka has its own */
#include <cmocka.h>

#define assert_contains(text, part) assert_has(text, part, true)
#define assert_lacks(text, part) assert_has(text, part, false)

static inline void assert_has(const char *text, const char *part, bool wanted)
{
	if ((strstr(text, part) != NULL) != wanted)
		fail_msg("%s <%s> in:\n%s", wanted ? "no" : "unwanted", part, text);
}

static inline void *append_zeroed(GArray *array)
{
	g_array_set_size(array, array->len + 1);
	return array->data + (array->len - 1) * g_array_get_element_size(array);
}

/* The snapshot at the end of this second of the run. */
static inline struct snapshot *make_snapshot(unsigned second)
{
	struct snapshot *snapshot = g_new0(struct snapshot, 1);

	snapshot->start_unix_ns = 1800000000 * NS_PER_SEC;
	snapshot->duration_ns = second * NS_PER_SEC;
	snapshot->recent_ns = NS_PER_SEC;
	snapshot->processes = g_array_new(FALSE, TRUE, sizeof(struct process_report));
	return snapshot;
}

static inline struct process_report *add_process(struct snapshot *snapshot, pid_t pid,
						 const char *comm)
{
	struct process_report *process = append_zeroed(snapshot->processes);

	process->id = process->pid = pid;
	process->comm = g_strdup(comm);
	process->watched_ns = snapshot->duration_ns;
	process->rss_bytes = HT_UNKNOWN;
	process->heaps = g_array_new(FALSE, TRUE, sizeof(struct heap_report));
	process->collectors = g_array_new(FALSE, TRUE, sizeof(struct collector_report));
	process->notes = g_ptr_array_new();
	return process;
}

static inline struct heap_report *add_heap(struct process_report *process, const char *name,
					   struct amount amount)
{
	struct heap_report *heap = append_zeroed(process->heaps);

	heap->name = g_intern_string(name);
	heap->managed = !g_str_equal(name, "glibc");
	heap->has_calls = !heap->managed;
	heap->source = heap->managed ? "counter" : "probe";
	heap->basis = heap->managed ? "allocated" : "requested";
	heap->total = heap->recent = amount;
	heap->coverage = 1;
	heap->threads = g_array_new(FALSE, TRUE, sizeof(struct thread_report));
	return heap;
}

static inline void add_thread(struct heap_report *heap, pid_t tid, const char *name, uint64_t bytes)
{
	struct thread_report *thread = append_zeroed(heap->threads);

	thread->tid = tid;
	thread->name = g_strdup(name);
	thread->total.bytes = thread->recent.bytes = bytes;
}

static inline struct collector_report *add_collector(struct process_report *process,
						     const char *runtime)
{
	struct collector_report *collector = append_zeroed(process->collectors);

	collector->runtime = g_intern_string(runtime);
	pause_stats_init(&collector->total);
	pause_stats_init(&collector->recent);
	pause_stats_init(&collector->other);
	collector->kinds = g_array_new(FALSE, TRUE, sizeof(struct pause_kind_report));
	collector->regions = g_array_new(FALSE, TRUE, sizeof(struct region_report));
	return collector;
}

/* A kind with one pause. */
static inline void add_pause(struct collector_report *collector, const char *name,
			     const char *reason, bool gc, uint64_t ns)
{
	struct pause_kind_report *kind = append_zeroed(collector->kinds);
	struct pause_bucket bucket = {pause_bucket_upper_ns(ht_bucket_of(ns)), 1, ns};

	kind->name = g_intern_string(name);
	kind->reason = g_intern_string(reason);
	kind->gc = gc;
	pause_stats_init(&kind->total);
	pause_stats_init(&kind->recent);
	kind->total.pauses = 1;
	kind->total.pause_ns = kind->total.max_ns = ns;
	g_array_append_val(kind->total.buckets, bucket);
	pause_stats_add(&kind->recent, &kind->total);
	pause_stats_add(gc ? &collector->total : &collector->other, &kind->total);
	if (gc)
		pause_stats_add(&collector->recent, &kind->total);
}
