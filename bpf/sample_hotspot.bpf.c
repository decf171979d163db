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
#define UNCOPIED_DISCOUNT 4
/* After so many copies, a kind of event is half as much favoured. */
#define COPIES_PER_FAVOUR 4
/* How many events outside a TLAB a thread may have beyond the budget, and about what one costs. */
#define SAVED_OUTSIDE_EVENTS (1ULL << 19)
#define EVENT_NS 2000ULL

struct copy_rule {
	__u64 debt_step;
	__u32 favour_log2; /* how much likelier a kind of event is that has had no copy of late */
};

/* The debt at which so many bytes a second are paid off. */
#define DEBT_FOR(bytes_per_second) ((bytes_per_second)*2 * HT_PACE_HALF_LIFE_NS / 1000000000)
#define STACK_RULE ((struct copy_rule){DEBT_FOR(20 << 20), 8})
#define SPAN_STEP DEBT_FOR(6 << 20)
#define SPAN_FAVOUR 3
/* Some spans tell more than others, and have a debt of their own. See telling_favour(). */
#define TELLING_FAVOUR 10
#define FIRST_SPANS 3
#define UNREST_PER_CHANGE 2

static __always_inline __u32 hash_of(__u64 value)
{
	return value * 0x9e3779b97f4a7c15ULL >> 32;
}

/*
 * Whether to make a copy; if so, `record` gets the odds, and the caller adds its bytes to the
 * debt. The odds depend only on the past, so weighting by them is unbiased.
 */
static __always_inline bool choose(struct ht_copy_pace *pace, struct copy_rule rule, __u32 kind,
				   struct ht_jvm_record *record)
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
	pace->debt.mean += COPY_OVERHEAD;
	recent->period = period;
	recent->copies = copies + 1;
	record->odds_log2 = odds_log2;
	return true;
}

/* This and sample_jvm_span() are global functions, so that each is verified once. */
__noinline int sample_jvm_event(struct ht_jvm_record *record, struct ht_jvm *jvm, __u32 kind)
{
	__u64 bytes = 0;

	if (!record || !jvm)
		return 0;
	/* A kind's bytes go only to stacks of the same thread. */
	if (choose(&jvm->stacks, STACK_RULE, kind + record->header.tid, record)) {
		read_anchor(record, &jvm->layout);
		bytes = stack_bytes(record, &jvm->layout);
		jvm->stacks.debt.mean += bytes;
	}
	if (bytes)
		send_stack(record, bytes);
	else
		sample_output(record, sizeof(*record));
	return 0;
}

/*
 * Even a short-lived thread needs a walk. And where the kind of event seldom changes, a change is
 * the end of a phase, whose span is like no other. 0 for the rest.
 */
static __always_inline __u32 telling_favour(const struct position *last, bool repeats)
{
	if (last->spans < FIRST_SPANS)
		return TELLING_FAVOUR;
	return repeats ? 0 : since(TELLING_FAVOUR, last->unrest);
}

static __always_inline __u32 next_unrest(__u32 unrest, bool repeats)
{
	if (repeats)
		return since(unrest, 1);
	return unrest < TELLING_FAVOUR ? unrest + UNREST_PER_CHANGE : 2 * TELLING_FAVOUR;
}

__noinline int sample_jvm_span(struct ht_jvm_record *record, struct ht_jvm *jvm, __u32 kind,
			       __u32 favour)
{
	struct ht_copy_pace *pace;
	__u64 uncopied;

	if (!record || !jvm)
		return 0;
	pace = favour ? &jvm->telling_spans : &jvm->spans;
	if (!choose(pace, (struct copy_rule){SPAN_STEP, favour ?: SPAN_FAVOUR},
		    kind + record->repeats, record))
		return 0;
	uncopied = since(record->span_bytes, HT_JVM_MAX_SPAN);
	record->type = HT_JVM_SPAN;
	record->copied = record->span_bytes - uncopied;
	pace->debt.mean += record->copied + uncopied / UNCOPIED_DISCOUNT;
	send_copy(record, record->span_start, SPAN_PIECE, HT_JVM_MAX_SPAN);
	return 0;
}

static __always_inline long read_field(const struct position *position, __u32 offset, __u64 *word)
{
	return bpf_probe_read_user(word, sizeof(*word), (void *)(position->thread + offset));
}

/*
 * False if the thread cannot be read, as while the kernel moves its page.
 * JDK 8 reports a new TLAB before it installs it, so that comes from the arguments.
 */
static __always_inline bool locate(const struct hit *hit, const struct ht_jvm_layout *layout,
				   const struct position *last, __u64 size, __u64 tlab_size,
				   struct position *now)
{
	long error = read_field(now, layout->allocated_bytes, &now->counter);

	if (tlab_size) {
		hit_arg(hit, (int)HT_JVM_ARG_OBJECT, &now->start);
		now->top = now->start + size;
		now->end = now->start + tlab_size;
	} else {
		error |= read_field(now, layout->tlab_start, &now->start);
		error |= read_field(now, layout->tlab_top, &now->top);
		error |= read_field(now, layout->tlab_end, &now->end);
	}
	now->counter += now->top - now->start;
	now->collections = word_of(layout->collections);
	/* The TLAB's own end leaves out a reserve, and JVMTI's sampling moves it. */
	if (now->start == last->start && now->collections == last->collections && !tlab_size)
		now->end = last->end;
	return !error;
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

static __always_inline struct position *own_position(void)
{
	return bpf_task_storage_get(&sample_jvm_positions, bpf_get_current_task_btf(), NULL,
				    BPF_LOCAL_STORAGE_GET_F_CREATE);
}

SEC("uprobe")
int sample_jvm_free(struct pt_regs *ctx)
{
	__u64 method, blob = 0;
	struct ht_jvm *jvm;
	struct hit hit;

	if (!hit_begin(ctx, &hit))
		return 0;
	jvm = jvm_of(&hit);
	if (!jvm)
		return 0;
	if (hit_arg(&hit, (int)HT_JVM_ARG_BLOB, &blob)) {
		/* Most are a compiler's buffers, which no stack has been in. */
		if (!(__u32)word_of(blob + jvm->layout.blob_frame_words))
			return 0;
	} else if (!hit_arg(&hit, (int)HT_JVM_ARG_METHOD, &method)) {
		__sync_fetch_and_add(&jvm->frees.unloads, 1);
	}
	__sync_fetch_and_add(&jvm->frees.all, 1);
	return 0;
}

SEC("uprobe")
int sample_jvm_thread(struct pt_regs *ctx)
{
	struct ht_jvm_record record = {.type = HT_JVM_START};
	struct position *position;
	struct ht_jvm *jvm;
	struct hit hit;

	if (!hit_begin(ctx, &hit) || !status.counting)
		return 0;
	jvm = jvm_of(&hit);
	position = jvm && jvm->has_silent_code ? own_position() : NULL;
	if (!position)
		return 0;
	sample_begin(&record.header, HT_SAMPLE_HOTSPOT, &hit);
	hit_arg(&hit, (int)HT_JVM_ARG_THREAD, &record.thread);
	*position = (struct position){.thread = record.thread};
	sample_output(&record, sizeof(record));
	return 0;
}

/* In a loop of large arrays each one can be an event. The steady site then has to yield. */
static __always_inline void charge_outside(const struct hit *hit, __u64 now_ns, __u64 *due_ns)
{
	__u64 step_ns = EVENT_NS * 1000000 / status.budget_ppm;

	*due_ns = now_ns + since(*due_ns, now_ns) + step_ns;
	if (*due_ns - now_ns <= SAVED_OUTSIDE_EVENTS * step_ns)
		return;
	hit->process->costly = true;
	notify(hit->thread->slot);
}

SEC("uprobe")
int sample_jvm_allocation(struct pt_regs *ctx)
{
	struct ht_jvm_record record = {.type = HT_JVM_EVENT};
	struct position now, *last;
	__u64 tlab_size = 0;
	struct ht_jvm *jvm;
	struct hit hit;

	if (!hit_begin(ctx, &hit) || !status.counting)
		return 0;
	jvm = jvm_of(&hit);
	last = own_position();
	if (!jvm || !last)
		return 0;
	sample_begin(&record.header, HT_SAMPLE_HOTSPOT, &hit);
	record.may_yield = !hit_arg(&hit, (int)HT_JVM_ARG_TLAB_SIZE, &tlab_size) && jvm->may_yield;
	now = *last;
	if (record.may_yield && !hit.site->budgeted) {
		/* Its link takes a while to close, and its budgeted twin may be armed by now. */
		if (hit.process->costly)
			return 0;
		charge_outside(&hit, record.header.time_ns, &now.outside_due_ns);
	}
	hit_arg(&hit, (int)HT_JVM_ARG_KLASS, &record.klass);
	hit_arg(&hit, (int)HT_JVM_ARG_SIZE, &record.size);
	hit_arg(&hit, (int)HT_JVM_ARG_THREAD, &now.thread);
	now.kind = hash_of(record.klass << 8 | ht_size_class(record.size));
	/* The next event then takes over this one's bytes. */
	if (!locate(&hit, &jvm->layout, last, record.size, tlab_size, &now))
		return 0;
	if (now.thread == last->thread)
		measure_span(last, &now, &record);
	record.thread = now.thread;
	record.counter = now.counter;
	record.room = since(now.end, now.top);
	record.frees = jvm->frees;
	record.may_miss_events = jvm->has_silent_code | hit.process->costly;
	sample_jvm_event(&record, jvm, now.kind);
	now.unrest = next_unrest(last->unrest, record.repeats);
	if (record.span_bytes && !record.collected) {
		sample_jvm_span(&record, jvm, now.kind, telling_favour(last, record.repeats));
		now.spans++;
	}
	*last = now;
	hit_charge_sampling(&hit, bpf_ktime_get_ns() - record.header.time_ns);
	return 0;
}
