// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * HotSpot's allocations that leave the fast path. Each gives a small record. Some also copy the
 * stack, and some the objects allocated since the last one, for user space to walk.
 */
#include "bpf/sample_hotspot_copies.h"

/* How many events outside a TLAB a thread may have beyond the budget, and about what one costs. */
#define SAVED_OUTSIDE_EVENTS (1ULL << 19)
#define EVENT_NS 2000ULL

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
	now.large = last->large << 1 | (record.size >= LARGE_BYTES);
	now.unrest = next_unrest(last->unrest, record.repeats);
	if (record.span_bytes && !record.collected) {
		sample_jvm_span(&record, jvm, now.kind, telling_favour(last, record.repeats),
				span_price(last));
		now.copied_bytes += record.type == HT_JVM_SPAN ? record.copied : 0;
		now.spans++;
	}
	*last = now;
	hit_charge_sampling(&hit, bpf_ktime_get_ns() - record.header.time_ns);
	return 0;
}
