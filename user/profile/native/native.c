// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/native/native.h"

#include "bpf/sample_pace.h"
#include "preload/interface.h"
#include "trace/names.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <inttypes.h>

/* Short windows see few bytes, so probes start from a far smaller gap than the preload library. */
#define PROBE_SAMPLE_BYTES 1024
/* Samples come out of the budget, so there are fewer where it holds. */
#define BUDGETED_STEPS (HT_PACE_STEPS / 4)
/* The tracer tells of a window within this time. */
#define RECENT_NS (2 * NS_PER_SEC)

/* A sampled block that has not been freed, or a thread's sampled call that has not returned. */
struct block {
	uint64_t address; /* or the TID */
	uint32_t exec_count;
	struct sample sample;
};

struct timed_sample {
	uint64_t time_ns;
	struct sample sample;
};

struct native {
	const struct sampling *sampling;
	GHashTable *blocks;
	GHashTable *calls;
	uint64_t unfollowed; /* sampled calls whose block was not seen */
	GQueue recent;	     /* struct timed_sample, of probes */
};

static guint block_hash(const void *key)
{
	const struct block *block = key;

	return (guint)((block->address + block->sample.process_id) * 0x9e3779b97f4a7c15ULL >> 32);
}

static gboolean block_equal(const void *left, const void *right)
{
	const struct block *a = left, *b = right;

	return a->address == b->address && a->exec_count == b->exec_count &&
	       a->sample.process_id == b->sample.process_id;
}

struct native *native_new(const struct sampling *sampling, GPtrArray *adapters)
{
	struct native *native = g_new0(struct native, 1);

	native->sampling = sampling;
	native->blocks = g_hash_table_new_full(block_hash, block_equal, g_free, NULL);
	native->calls = g_hash_table_new_full(block_hash, block_equal, g_free, NULL);
	g_ptr_array_add(adapters, (void *)&otel_alloc_adapter);
	if (sampling->live) {
		g_ptr_array_add(adapters, (void *)&otel_free_adapter);
		g_ptr_array_add(adapters, (void *)&live_sites_adapter);
	}
	/* A command inherits it. */
	if (sampling->sample_bytes) {
		g_autofree char *bytes = g_strdup_printf("%" PRIu64, sampling->sample_bytes);

		g_setenv(PRELOAD_SAMPLE_VARIABLE, bytes, TRUE);
	}
	return native;
}

void native_free(struct native *native)
{
	g_hash_table_unref(native->blocks);
	g_hash_table_unref(native->calls);
	g_queue_clear_full(&native->recent, g_free);
	g_free(native);
}

void native_configure(const struct sampling *sampling)
{
	struct ht_native_settings settings = {
		.least_mean = sampling->sample_bytes ? sampling->sample_bytes : PROBE_SAMPLE_BYTES,
		.steps = sampling->exact ? HT_PACE_STEPS : BUDGETED_STEPS,
		.live = sampling->live,
	};

	bpf_map_update_elem(bpf_object__find_map_fd_by_name(sampling->object, "sample_settings"),
			    &(uint32_t){0}, &settings, BPF_ANY);
}

static struct sample make_sample(const struct sampled_process *process,
				 const struct ht_native_sample *record, size_t size)
{
	struct profile *profile = process->sampling->profile;
	const struct heap_plan *heap = record->heap ? heap_by_id(record->heap) : NULL;
	struct sample sample = {
		.process_id = process->id,
		.tid = (pid_t)record->event.header.tid,
		.heap = heap ? heap->name : "otel_memory",
		.source = heap ? heap_source_name(heap->source) : NULL,
		.stack = unwind(profile, process->space, record, size - sizeof(*record)),
		.weights = {.objects = (double)record->weight / (double)MAX(record->size, 1),
			    .bytes = (double)record->weight},
	};

	if (record->origin == HT_FROM_PROGRAM) {
		profile_drop_native_heaps(profile, process->id);
		profile_note(profile, "a program has otel_memory probes: its native bytes are "
				      "those that its own samples stand for");
	}
	return sample;
}

/* False if it replaces an equal one. */
static bool remember(GHashTable *table, const struct block *block)
{
	return g_hash_table_add(table, g_memdup2(block, sizeof(*block)));
}

static void keep_recent(struct native *native, const struct timed_sample *newest)
{
	g_queue_push_tail(&native->recent, g_memdup2(newest, sizeof(*newest)));
	while (((struct timed_sample *)native->recent.head->data)->time_ns + RECENT_NS <
	       newest->time_ns)
		g_free(g_queue_pop_head(&native->recent));
}

/*
 * Traps slow a thread by its number of calls, so a window holds less of a phase of small blocks
 * than of one of large blocks. Bytes for each second of the thread's own work do not lean that way.
 */
void native_window(struct native *native, uint64_t process_id, const struct window_report *window)
{
	double per_second = NS_PER_SEC / MAX(window->untraced_ns, 1);
	double bytes = 0;

	for (const GList *at = native->recent.tail; at; at = at->prev) {
		const struct timed_sample *taken = at->data;
		struct sample sample = taken->sample;

		if (sample.process_id != process_id || sample.tid != window->tid ||
		    taken->time_ns > window->end_ns)
			continue;
		if (taken->time_ns < window->begin_ns)
			break;
		sample.relative = true;
		sample.weights.objects *= per_second;
		sample.weights.bytes *= per_second;
		profile_add(native->sampling->profile, &sample, 0);
		bytes += sample.weights.bytes;
	}
	if (bytes > 0)
		profile_add_window(native->sampling->profile, process_id, bytes);
}

/* Between windows, the sites of large requests take samples of their own. */
static void forget_last_sample(struct native *native, uint64_t process_id, pid_t tid)
{
	for (GList *at = native->recent.tail; at; at = at->prev) {
		struct timed_sample *taken = at->data;

		if (taken->sample.process_id == process_id && taken->sample.tid == tid) {
			g_queue_delete_link(&native->recent, at);
			g_free(taken);
			return;
		}
	}
}

static bool is_managed(const struct ht_native_sample *record)
{
	const struct heap_plan *heap = record->heap ? heap_by_id(record->heap) : NULL;

	return heap && heap->managed;
}

void native_decode(struct native *native, const struct sampled_process *process,
		   const struct ht_sample *record, size_t size)
{
	const struct ht_native_event *event = (const void *)record;
	struct block block = {event->address, event->exec_count, {.process_id = process->id}};
	struct block call = {record->tid, event->exec_count, {.process_id = process->id}};
	const struct block *pending;
	enum ht_native_origin origin;

	switch (event->type) {
	case HT_NATIVE_ALLOCATED:
		/* With --exact, probes count a managed heap too. It has a sampler of its own. */
		if (is_managed((const void *)record))
			break;
		block.sample = call.sample = make_sample(process, (const void *)record, size);
		profile_add(native->sampling->profile, &block.sample, 1);
		origin = ((const struct ht_native_sample *)event)->origin;
		if (origin == HT_FROM_LARGE_SITE)
			break;
		if (origin == HT_FROM_PROBE)
			keep_recent(native, &(struct timed_sample){record->time_ns, block.sample});
		if (native->sampling->live && origin == HT_FROM_PROBE)
			native->unfollowed += !remember(native->calls, &call);
		else if (native->sampling->live && block.address)
			remember(native->blocks, &block);
		else
			native->unfollowed += native->sampling->live;
		break;
	case HT_NATIVE_LARGE:
		forget_last_sample(native, process->id, (pid_t)record->tid);
		break;
	case HT_NATIVE_RETURNED:
		pending = g_hash_table_lookup(native->calls, &call);
		if (pending) {
			block.sample = pending->sample;
			remember(native->blocks, &block);
			g_hash_table_remove(native->calls, &call);
		}
		break;
	default:
		g_hash_table_remove(native->blocks, &block);
	}
}

void native_finish(struct native *native)
{
	GHashTableIter each;
	void *block;

	if (native->unfollowed)
		profile_note(native->sampling->profile,
			     "%" PRIu64
			     " sampled calls failed or could not be followed to their free: they "
			     "do not count as still allocated",
			     native->unfollowed);
	for (g_hash_table_iter_init(&each, native->blocks);
	     g_hash_table_iter_next(&each, &block, NULL);) {
		struct sample sample = ((struct block *)block)->sample;

		sample.weights = (struct weights){.live_objects = sample.weights.objects,
						  .live_bytes = sample.weights.bytes};
		profile_add(native->sampling->profile, &sample, 0);
	}
}
