// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * HotSpot's allocations that leave the fast path. Each gives a small record. Some also copy the
 * stack, and some the objects allocated since the last one, for user space to walk.
 */
#include "bpf/sample_hotspot_copies.h"

/* How many events outside a TLAB a thread may have beyond the budget, and about what one costs. */
#define SAVED_OUTSIDE_EVENTS (1ULL << 19)
#define EVENT_NS 2000ULL
/* C1's stubs leave longer arrays to the JVM, as in c1_MacroAssembler_x86.hpp. */
#define MAX_STUB_ELEMENTS 0xffffff
#define MAX_STUB_BYTES 4096
#define KLASS_OFFSET 8 /* in an object of JDK 8 */

static __always_inline long read_field(const struct position *position, __u32 offset, __u64 *word)
{
	return bpf_probe_read_user(word, sizeof(*word), (void *)(position->thread + offset));
}

static __always_inline void move_tlab(struct position *position, __u64 start)
{
	__u64 distance = start - position->start;

	position->start += distance;
	position->top += distance;
	position->end += distance;
	position->eden_end += distance;
}

/*
 * False if the thread cannot be read, as while the kernel moves its page.
 * JDK 8 reports a new TLAB before it installs it, so that comes from the arguments.
 */
static __always_inline bool locate(const struct ht_jvm_layout *layout, struct position *last,
				   __u64 object, __u64 size, __u64 tlab_size, struct position *now)
{
	long error = read_field(now, layout->allocated_bytes, &now->counter);

	if (tlab_size) {
		now->start = object;
		now->top = now->start + size;
		now->end = now->start + tlab_size;
	} else {
		error |= read_field(now, layout->tlab_start, &now->start);
		error |= read_field(now, layout->tlab_top, &now->top);
		error |= read_field(now, layout->tlab_end, &now->end);
	}
	now->counter += now->top - now->start;
	now->collections = word_of(layout->collections);
	/* Another thread may have taken the place that was foreseen. */
	if (last->is_foreseen && !tlab_size && !error && now->collections == last->collections)
		move_tlab(last, now->start);
	now->is_foreseen = false;
	now->eden_end = object + (tlab_size ?: size);
	now->in_stub_tlab &= !tlab_size;
	now->stub = 0;
	now->recounted_bytes = 0;
	/* The TLAB's own end leaves out a reserve, and JVMTI's sampling moves it. */
	if (now->start == last->start && now->collections == last->collections && !tlab_size)
		now->end = last->end;
	return !error;
}

static __always_inline void measure_span(const struct position *last, const struct position *now,
					 __u64 object, struct ht_jvm_record *record)
{
	__u64 bytes = since(now->counter, last->counter + record->size);
	__u64 room = since(last->end, last->top);

	record->span_start = last->top;
	record->eden_start = last->eden_end;
	record->eden_bytes = object - last->eden_end;
	record->recounted_bytes = last->recounted_bytes;
	record->in_stub_tlab = last->in_stub_tlab;
	record->collections = last->collections;
	record->collected = now->collections != last->collections;
	record->repeats = now->kind == last->kind;
	if (now->start == last->start && !record->collected)
		room = since(now->top, last->top);
	else
		record->fills_tlab = bytes >= room;
	record->span_bytes = bytes < room ? bytes : room;
	record->silent_bytes = bytes - record->span_bytes;
}

/* Once the JVM has given a TLAB up, only its first object shows whether it was foreseen rightly. */
static __always_inline bool is_own_tlab(const struct position *position)
{
	return !position->is_foreseen ||
	       (__u32)word_of(position->start + KLASS_OFFSET) == position->first_klass;
}

/* `record` has its object by now, and `now` the thread's position after that. */
static __always_inline void report_event(struct ht_jvm *jvm, const struct position *last,
					 struct position *now, struct ht_jvm_record *record)
{
	record->thread = now->thread;
	record->counter = now->counter;
	record->room = since(now->end, now->top);
	record->frees = jvm->frees;
	sample_jvm_event(record, jvm, now->kind);
	now->large = last->large << 1 | (record->size >= LARGE_BYTES);
	now->unrest = next_unrest(last->unrest, record->repeats);
	if (!record->span_bytes || !is_own_tlab(last) ||
	    !ht_jvm_is_intact(record->span_start, now->collections - last->collections,
			      record->collected ? word_of(jvm->layout.eden_top) : 0))
		return;
	sample_jvm_span(record, jvm, now->kind, telling_favour(last, record->repeats),
			span_price(last));
	now->copied_bytes += record->type == HT_JVM_SPAN ? record->copied : 0;
	now->spans++;
}

static __always_inline __u32 kind_of(const struct ht_jvm_record *record)
{
	return hash_of(record->klass << 8 | ht_size_class(record->size));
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

/* In a loop of large arrays each one can be an event. False once the thread has had too many. */
static __always_inline bool charge_outside(struct position *position, __u64 now_ns)
{
	__u64 step_ns = EVENT_NS * 1000000 / status.budget_ppm;
	__u64 ahead_ns = since(position->outside_due_ns, now_ns) + step_ns;

	if (ahead_ns > SAVED_OUTSIDE_EVENTS * step_ns)
		return false;
	position->outside_due_ns = now_ns + ahead_ns;
	return true;
}

/*
 * A stub that cannot place its object calls the JVM, but the object has had its event. If the stub
 * had given up the TLAB by then, the JVM does so again, and the counter has those bytes twice.
 */
static __always_inline bool repeats_stub(const struct ht_jvm_layout *layout,
					 const struct position *last, const struct position *now)
{
	__u64 bytes = now->counter - last->counter;

	if (!last->stub || (bytes && bytes != last->retired_bytes))
		return false;
	return word_of(word_of(now->thread + layout->last_sp) - sizeof(__u64)) - last->stub <
	       MAX_STUB_BYTES;
}

SEC("uprobe")
int sample_jvm_allocation(struct pt_regs *ctx)
{
	struct ht_jvm_record record = {.type = HT_JVM_EVENT};
	__u64 object = 0, tlab_size = 0;
	struct position now, *last;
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
		if (!charge_outside(&now, record.header.time_ns)) {
			hit.process->costly = true;
			notify(hit.thread->slot);
		}
	}
	hit_arg(&hit, (int)HT_JVM_ARG_KLASS, &record.klass);
	hit_arg(&hit, (int)HT_JVM_ARG_OBJECT, &object);
	hit_arg(&hit, (int)HT_JVM_ARG_SIZE, &record.size);
	hit_arg(&hit, (int)HT_JVM_ARG_THREAD, &now.thread);
	now.kind = kind_of(&record);
	/* The next event then takes over this one's bytes. */
	if (!locate(&jvm->layout, last, object, record.size, tlab_size, &now))
		return 0;
	if (repeats_stub(&jvm->layout, last, &now)) {
		now.recounted_bytes = now.counter - last->counter;
	} else {
		if (now.thread == last->thread)
			measure_span(last, &now, object, &record);
		record.may_miss_events = jvm->has_silent_code | hit.process->costly;
		report_event(jvm, last, &now, &record);
	}
	*last = now;
	hit_charge_sampling(&hit, bpf_ktime_get_ns() - record.header.time_ns);
	return 0;
}

/* Moves `now` on as MacroAssembler::tlab_refill() is about to. False if that keeps the TLAB. */
static __always_inline bool foresee_refill(const struct ht_jvm_layout *layout, __u64 object,
					   __u64 size, struct position *now)
{
	__u64 room = word_of(now->thread + layout->tlab_end) - now->top;

	now->retired_bytes = 0;
	if (room > word_of(now->thread + layout->tlab_waste_words) * sizeof(__u64))
		return false;
	now->retired_bytes = now->top - now->start;
	now->start = object;
	now->top = object + size;
	now->end = object + word_of(now->thread + layout->tlab_words) * sizeof(__u64);
	now->eden_end = now->end;
	now->in_stub_tlab = now->is_foreseen = true;
	return true;
}

/* The registers are those that JDK 8's c1_Runtime1_x86.cpp expects. False if the JVM will act. */
static __always_inline bool read_stub_call(const struct ht_jvm_layout *layout,
					   const struct pt_regs *regs, struct ht_jvm_record *record)
{
	__u32 elements = arch_register(regs, HT_RBX);
	struct ht_jvm_shape shape;

	record->klass = arch_register(regs, HT_RDX);
	shape = ht_jvm_shape_of(word_of(record->klass + layout->layout_helper));
	record->size = ht_jvm_object_size(shape, elements, layout->alignment);
	record->sp = arch_register(regs, HT_STACK_POINTER) + sizeof(__u64);
	record->fp = arch_register(regs, HT_RBP);
	return record->size && (!shape.element_bytes || elements <= MAX_STUB_ELEMENTS);
}

/* Runs on a hardware breakpoint, where C1's code has found no room in the TLAB. */
SEC("perf_event")
int sample_jvm_stub(void *ctx __attribute__((unused)))
{
	const struct pt_regs *regs = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
	struct ht_jvm_record record = {
		.type = HT_JVM_EVENT, .at_stub = true, .may_miss_events = true};
	struct position now, *last = own_position();
	struct hit hit;
	struct ht_jvm *jvm = jvm_at_breakpoint(&hit);
	__u64 object;

	if (!jvm || !last || !read_stub_call(&jvm->layout, regs, &record))
		return 0;
	sample_begin(&record.header, HT_SAMPLE_HOTSPOT, &hit);
	now = *last;
	now.thread = arch_register(regs, HT_R15);
	now.kind = kind_of(&record);
	object = word_of(jvm->layout.eden_top);
	if (!locate(&jvm->layout, last, object, record.size, 0, &now))
		return 0;
	now.counter += record.size;
	now.stub = arch_instruction_pointer(regs);
	if (now.thread == last->thread)
		measure_span(last, &now, object, &record);
	if (!foresee_refill(&jvm->layout, object, record.size, &now))
		record.overdrawn = !charge_outside(&now, record.header.time_ns);
	report_event(jvm, last, &now, &record);
	/* Copies take long enough for others to have moved eden's top. */
	if (now.is_foreseen)
		move_tlab(&now, word_of(jvm->layout.eden_top));
	now.first_klass = (record.klass - jvm->layout.klass_base) >> jvm->layout.klass_shift;
	*last = now;
	hit.thread->record.probe_ns +=
		status.trap_ns[HT_TRAP_STEPPED] + bpf_ktime_get_ns() - record.header.time_ns;
	return 0;
}
