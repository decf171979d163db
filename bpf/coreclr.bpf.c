// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Suspensions of CoreCLR. Only the collector's own state tells what happened during one. */
#include "bpf/coreclr_types.h"
#include "bpf/pause.h"

#define NS_PER_US 1000

/* Scratch words of the suspending thread, */
enum {
	GC_NUMBER, /* from 1, or 0 if it is not known */
	TOTAL_PAUSE_US,
	SETTINGS_INDEX,
	BLOCKING_INDEX,
};

/* and of the process. */
enum {
	LAST_END_NS,
	BACKGROUND_KIND, /* of a final pause that waits for its survivors, or 0 */
	BACKGROUND_BUCKET,
};

/* 0 if it cannot be read. */
static __always_inline __u64 read_u64(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

static __always_inline const struct ht_coreclr_layout *layout_of(const struct hit *hit)
{
	return (const void *)&hit->site->args[HT_ARG_PRIVATE];
}

/* From 1, or 0 if the process runs a collector that is not built into the runtime. */
static __always_inline __u64 running_gc_number(const struct hit *hit)
{
	const struct ht_coreclr_layout *layout = layout_of(hit);
	__u64 vtable = read_u64(read_u64(hit->bias + layout->heap)) - hit->bias;

	for (int i = 0; i < HT_CORECLR_GCS; i++) {
		if (layout->gcs[i].vtable && layout->gcs[i].vtable == vtable)
			return i + 1;
	}
	return 0;
}

static __always_inline const struct ht_coreclr_gc *gc_at(const struct hit *hit, __u64 number)
{
	return number ? &layout_of(hit)->gcs[(number - 1) % HT_CORECLR_GCS] : NULL;
}

struct record {
	__u64 address;
	__u64 index;
};

/* Of two records, the one of the later collection. */
static __always_inline struct record later_record(__u64 first, __u64 second)
{
	struct record one = {first, read_u64(first)};
	struct record other = {second, read_u64(second)};

	return one.index > other.index ? one : other;
}

/* A global function, so that the verifier follows its loop once. */
__noinline __u64 coreclr_nongc_bytes(__u64 list)
{
	struct coreclr_segment segment = {.next = read_u64(list)};
	__u64 bytes = 0;

	for (int i = 0; i < CORECLR_MAX_NONGC_SEGMENTS; i++) {
		if (bpf_probe_read_user(&segment, sizeof(segment), (void *)segment.next))
			break;
		if (!(segment.flags & CORECLR_SEGMENT_READ_ONLY))
			return bytes < HT_MAX_REQUEST ? bytes : HT_UNKNOWN;
		bytes += segment.allocated - segment.memory;
	}
	return HT_UNKNOWN;
}

static __always_inline struct record last_blocking_record(const struct hit *hit,
							  const struct ht_coreclr_gc *gc)
{
	return later_record(hit->bias + gc->blocking_records[0],
			    hit->bias + gc->blocking_records[1]);
}

/* A record is too large for the stack, so it is read by fields. */
#define RECORD_FIELD(record, field)                                                                \
	read_u64((record).address + __builtin_offsetof(struct coreclr_record, field))

static __always_inline void keep_regions(const struct hit *hit, struct record record,
					 struct ht_open_pause *process)
{
	for (int i = 0; i < HT_CORECLR_GENERATIONS; i++)
		process->region_bytes[i] = RECORD_FIELD(record, generations[i].size_after);
	process->region_bytes[HT_CORECLR_NONGC] =
		coreclr_nongc_bytes(hit->process->params[HT_CORECLR_PARAM_SEGMENTS]);
	process->has_regions = true;
}

/*
 * A blocking collection leaves a new record. The settings are the background collection's if that
 * has just started, perhaps with a young one, but also if a young one has only interrupted it.
 */
static __always_inline __u64 kind_of(const struct hit *hit, const struct ht_coreclr_gc *gc,
				     const struct ht_open_pause *open, bool final, __u32 generation)
{
	struct coreclr_settings settings;

	if (bpf_probe_read_user(&settings, sizeof(settings), (void *)(hit->bias + gc->settings)))
		return HT_CORECLR_KIND(HT_CORECLR_SOME_GC, 0);
	if (final)
		return HT_CORECLR_KIND(HT_CORECLR_BACKGROUND_FINAL, settings.reason);
	if (settings.concurrent && settings.index != open->scratch[SETTINGS_INDEX])
		return HT_CORECLR_KIND(HT_CORECLR_BACKGROUND_START, settings.reason);
	if (generation > HT_CORECLR_OLDEST)
		return HT_CORECLR_KIND(HT_CORECLR_SOME_GC, 0);
	if (settings.concurrent)
		settings.reason =
			gc->trigger_reason ? read_u64(hit->bias + gc->trigger_reason) : ~0U;
	return HT_CORECLR_KIND(HT_CORECLR_GEN0 + generation, settings.reason);
}

/* Leaves alone a suspension that the collector asked for but does not count, as it has no GC. */
static __always_inline void describe_collection(const struct hit *hit,
						const struct ht_coreclr_gc *gc,
						const struct ht_open_pause *open,
						struct ht_open_pause *process,
						struct ht_pause_event *pause)
{
	__u64 own_us = read_u64(hit->bias + gc->total_pause_us) - open->scratch[TOTAL_PAUSE_US];
	struct record record = last_blocking_record(hit, gc);
	__u32 generation = ~0U;

	if (!own_us)
		return;
	if (own_us <= (pause->end_ns - hit->process->traced_since_ns) / NS_PER_US)
		pause->pause_ns = own_us * NS_PER_US;
	if (record.index != open->scratch[BLOCKING_INDEX]) {
		generation = (__u8)RECORD_FIELD(record, generation);
		pause->survived_bytes = RECORD_FIELD(record, promoted);
		keep_regions(hit, record, process);
		__builtin_memcpy(pause->region_bytes, process->region_bytes,
				 sizeof(pause->region_bytes));
	}
	pause->kind =
		kind_of(hit, gc, open, pause->kind == CORECLR_SUSPEND_FOR_GC_PREP, generation);
}

static __always_inline void end_suspension(const struct hit *hit, const struct ht_coreclr_gc *gc,
					   struct ht_open_pause *open,
					   struct ht_open_pause *process)
{
	struct ht_pause_event pause;

	/* A thread that asks during another's suspension waits its turn, and stops nobody. */
	if (open->begin_ns && open->begin_ns < process->scratch[LAST_END_NS])
		open->begin_ns = process->scratch[LAST_END_NS];
	if (!pause_end(hit, open, &pause))
		return;
	process->scratch[LAST_END_NS] = pause.end_ns;
	if (pause.kind != CORECLR_SUSPEND_FOR_GC && pause.kind != CORECLR_SUSPEND_FOR_GC_PREP)
		pause.kind = HT_CORECLR_KIND(HT_CORECLR_SUSPENSION, pause.kind);
	else if (gc)
		describe_collection(hit, gc, open, process, &pause);
	else
		pause.kind = HT_CORECLR_KIND(HT_CORECLR_SOME_GC, 0);
	if (pause.stopping_ns != HT_UNKNOWN && pause.stopping_ns > pause.pause_ns)
		pause.stopping_ns = pause.pause_ns;
	if (HT_CORECLR_PAUSE_OF(pause.kind) == HT_CORECLR_BACKGROUND_FINAL) {
		process->scratch[BACKGROUND_KIND] = pause.kind;
		process->scratch[BACKGROUND_BUCKET] = ht_bucket_of(pause.pause_ns);
	}
	pause_commit(&pause);
}

/* Its survivors are known only after the sweep, and join the totals of its final pause then. */
static __always_inline void end_background(const struct hit *hit, const struct ht_coreclr_gc *gc,
					   struct ht_open_pause *process)
{
	__u64 first = hit->bias + gc->background_records;
	struct record record = later_record(first, first + sizeof(struct coreclr_record));
	struct ht_pause_key key = {
		.collector = {hit->thread->slot, hit->site->collector, 0, 0},
		.kind = process->scratch[BACKGROUND_KIND],
		.bucket = process->scratch[BACKGROUND_BUCKET],
	};
	struct ht_pause_cell *cell = key.kind ? bpf_map_lookup_elem(&pause_cells, &key) : NULL;

	process->scratch[BACKGROUND_KIND] = 0;
	if (!cell)
		return;
	keep_regions(hit, record, process);
	__sync_fetch_and_add(&cell->survived_bytes, RECORD_FIELD(record, promoted));
	count_one(&cell->survived_pauses);
}

/* Now that all threads have stopped, no other suspension can change these. */
static __always_inline void note_state(const struct hit *hit, struct ht_open_pause *open)
{
	__u64 number = running_gc_number(hit);
	const struct ht_coreclr_gc *gc = gc_at(hit, number);

	open->scratch[GC_NUMBER] = number;
	if (!gc)
		return;
	open->scratch[TOTAL_PAUSE_US] = read_u64(hit->bias + gc->total_pause_us);
	open->scratch[SETTINGS_INDEX] = read_u64(hit->bias + gc->settings);
	open->scratch[BLOCKING_INDEX] = last_blocking_record(hit, gc).index;
}

SEC("uprobe")
int coreclr_suspension(struct pt_regs *ctx)
{
	const struct ht_coreclr_gc *gc;
	struct ht_open_pause *process;
	struct ht_open_pause *open;
	struct hit hit;

	if (!hit_begin(ctx, &hit))
		return 0;
	if (hit.site->role == HT_CORECLR_ROLE_BACKGROUND_DONE) {
		gc = gc_at(&hit, running_gc_number(&hit));
		process = pause_state_of(&hit, 0);
		if (gc && process)
			end_background(&hit, gc, process);
		return 0;
	}
	open = pause_state_of(&hit, pause_key(&hit).tid);
	if (!open)
		return 0;
	if (hit.site->role == HT_ROLE_PAUSE_BEGIN) {
		pause_begin(&hit, open);
		open->scratch[GC_NUMBER] = 0;
	} else if (hit.site->role == HT_ROLE_PAUSE_STOPPED) {
		pause_stopped(&hit, open);
		note_state(&hit, open);
	} else {
		process = pause_state_of(&hit, 0);
		if (process)
			end_suspension(&hit, gc_at(&hit, open->scratch[GC_NUMBER]), open, process);
	}
	return 0;
}
