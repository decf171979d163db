// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * HotSpot's allocations that leave the fast path. Each gives a small record. Some also copy the
 * stack, and some the objects allocated since the last one, for user space to walk.
 */
#include "bpf/sample_hotspot.h"

#define SPAN_PIECE (16 << 10)
#define MAX_ODDS_LOG2 24
/* What a copy costs beyond its bytes, in bytes. */
#define COPY_OVERHEAD (8 << 10)
/* User space reads the rest of a long span by itself, which does not hold the thread up. */
#define UNCOPIED_DISCOUNT 8
/* After so many copies, a kind of event is half as much favoured. */
#define COPIES_PER_FAVOUR 4

struct copy_rule {
	__u64 debt_step;
	__u32 favour_log2; /* how much likelier a kind of event is that has had no copy of late */
};

/* The debt at which so many bytes a second are paid off. */
#define DEBT_FOR(bytes_per_second) ((bytes_per_second)*2 * HT_PACE_HALF_LIFE_NS / 1000000000)
#define STACK_RULE ((struct copy_rule){DEBT_FOR(20 << 20), 8})
#define SPAN_RULE ((struct copy_rule){DEBT_FOR(16 << 20), 4})

static __always_inline __u32 hash_of(__u64 value)
{
	return value * 0x9e3779b97f4a7c15ULL >> 32;
}

/*
 * Whether to make a copy of this `cost`; if so, `record` gets the odds. They depend only on the
 * past, so weighting by them is unbiased.
 */
static __always_inline bool choose(struct ht_copy_pace *pace, struct copy_rule rule, __u32 kind,
				   __u64 cost, struct ht_jvm_record *record)
{
	typeof(pace->kinds[0]) *recent = &pace->kinds[hash_of(kind) >> (32 - HT_JVM_BUCKETS_LOG2)];
	__u16 period = record->header.time_ns / HT_PACE_HALF_LIFE_NS;
	__u32 copies = recent->period == period ? recent->copies : 0;
	__u64 odds_log2;

	ht_pace_relax(&pace->debt, record->header.time_ns);
	odds_log2 = since(pace->debt.mean / rule.debt_step,
			  since(rule.favour_log2, copies / COPIES_PER_FAVOUR));
	if (odds_log2 > MAX_ODDS_LOG2 || bpf_get_prandom_u32() & ((1U << odds_log2) - 1))
		return false;
	/* Copies leave half of the ring to the small records, which carry the totals. */
	if (bpf_ringbuf_query(&sample_ring, BPF_RB_AVAIL_DATA) > HT_SAMPLE_RING_BYTES / 2)
		return false;
	pace->debt.mean += cost + COPY_OVERHEAD;
	recent->period = period;
	recent->copies = copies + 1;
	record->odds_log2 = odds_log2;
	return true;
}

/* This and the next are global functions, so that each is verified once. */
__noinline int sample_jvm_event(struct ht_jvm_record *record, struct ht_jvm *jvm, __u32 kind)
{
	__u64 bytes;

	if (!record || !jvm)
		return 0;
	read_anchor(record, &jvm->layout);
	bytes = stack_bytes(record, &jvm->layout);
	if (bytes && choose(&jvm->stacks, STACK_RULE, kind, bytes, record))
		send_stack(record, bytes);
	else
		sample_output(record, sizeof(*record));
	return 0;
}

__noinline int sample_jvm_span(struct ht_jvm_record *record, struct ht_copy_pace *pace, __u32 kind)
{
	__u64 uncopied;

	if (!record || !pace)
		return 0;
	uncopied = since(record->span_bytes, HT_JVM_MAX_SPAN);
	record->type = HT_JVM_SPAN;
	record->copied = record->span_bytes - uncopied;
	if (choose(pace, SPAN_RULE, kind + record->repeats,
		   record->copied + uncopied / UNCOPIED_DISCOUNT, record))
		send_copy(record, record->span_start, SPAN_PIECE, HT_JVM_MAX_SPAN);
	return 0;
}

/* JDK 8 reports a new TLAB before it installs it, so that comes from the arguments. */
static __always_inline void locate(const struct hit *hit, const struct ht_jvm_layout *layout,
				   const struct position *last, __u64 size, struct position *now)
{
	__u64 tlab_size = 0;

	if (hit_arg(hit, (int)HT_JVM_ARG_TLAB_SIZE, &tlab_size)) {
		hit_arg(hit, (int)HT_JVM_ARG_OBJECT, &now->start);
		now->top = now->start + size;
		now->end = now->start + tlab_size;
	} else {
		now->start = word_of(now->thread + layout->tlab_start);
		now->top = word_of(now->thread + layout->tlab_top);
		now->end = word_of(now->thread + layout->tlab_end);
	}
	now->counter = word_of(now->thread + layout->allocated_bytes) + now->top - now->start;
	now->collections = word_of(layout->collections);
	/* The TLAB's own end leaves out a reserve, and JVMTI's sampling moves it. */
	if (now->start == last->start && now->collections == last->collections && !tlab_size)
		now->end = last->end;
}

static __always_inline void measure_span(const struct position *last, const struct position *now,
					 struct ht_jvm_record *record)
{
	__u64 bytes = since(now->counter, last->counter + record->size);
	__u64 room = since(last->end, last->top);

	record->span_start = last->top;
	record->collections = now->collections;
	record->collected = now->collections != last->collections;
	record->repeats = now->kind == last->kind;
	if (now->start == last->start && !record->collected)
		room = since(now->top, last->top);
	else
		record->fills_tlab = bytes >= room;
	record->span_bytes = bytes < room ? bytes : room;
	record->silent_bytes = bytes - record->span_bytes;
}

static __always_inline struct ht_jvm *jvm_of(const struct hit *hit)
{
	__u32 slot = hit->thread->slot;
	struct ht_jvm *jvm = bpf_map_lookup_elem(&sample_jvms, &slot);

	return jvm && jvm->layout.bias == hit->bias ? jvm : NULL;
}

SEC("uprobe")
int sample_jvm_unload(struct pt_regs *ctx)
{
	struct ht_jvm *jvm;
	struct hit hit;

	if (!hit_begin(ctx, &hit))
		return 0;
	jvm = jvm_of(&hit);
	if (jvm)
		__sync_fetch_and_add(&jvm->unloads, 1);
	return 0;
}

SEC("uprobe")
int sample_jvm_allocation(struct pt_regs *ctx)
{
	struct ht_jvm_record record = {.type = HT_JVM_EVENT};
	struct position now = {0}, *last;
	struct ht_jvm *jvm;
	struct hit hit;

	if (!hit_begin(ctx, &hit) || !status.counting)
		return 0;
	jvm = jvm_of(&hit);
	last = bpf_task_storage_get(&sample_jvm_positions, bpf_get_current_task_btf(), NULL,
				    BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!jvm || !last)
		return 0;
	sample_begin(&record.header, HT_SAMPLE_HOTSPOT, &hit);
	hit_arg(&hit, (int)HT_JVM_ARG_KLASS, &record.klass);
	hit_arg(&hit, (int)HT_JVM_ARG_SIZE, &record.size);
	hit_arg(&hit, (int)HT_JVM_ARG_THREAD, &now.thread);
	now.kind = hash_of(record.klass << 8 | ht_size_class(record.size));
	locate(&hit, &jvm->layout, last, record.size, &now);
	if (now.thread == last->thread)
		measure_span(last, &now, &record);
	record.thread = now.thread;
	record.unloads = jvm->unloads;
	sample_jvm_event(&record, jvm, now.kind);
	if (record.span_bytes && !record.collected)
		sample_jvm_span(&record, &jvm->spans, now.kind);
	*last = now;
	hit_charge_sampling(&hit, bpf_ktime_get_ns() - record.header.time_ns);
	return 0;
}
