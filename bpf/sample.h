/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Takes a native sample: the registers and a copy of the stack, for user space to unwind. */
#pragma once

#include "bpf/sample_native_types.h"
#include "bpf/sample_pace.h"
#include "bpf/sample_ring.h"

/* Room that samples leave in the ring for frees: a lost free would look like a leak. */
#define SAMPLE_RING_RESERVE (HT_SAMPLE_RING_BYTES / 8)
/* A stack pointer further than this below a known top is on a stack of the program's making. */
#define SAMPLE_MAX_STACK (64UL << 20)
#define SAMPLE_UNKNOWN_STACK (32UL << 10)

/* A thread's sampled call that has not returned yet. */
struct sample_call {
	__u64 stack_pointer;  /* 0 if there is none */
	__u64 result_address; /* of posix_memalign() */
};

ARRAY_MAP(sample_settings, struct ht_native_settings, 1);
struct sample_pace {
	struct ht_pace entries, large_sites;
};

ARRAY_MAP(sample_paces, struct sample_pace, HT_MAX_PROCESSES);
TASK_MAP(sample_calls, struct sample_call);

static __always_inline struct sample_call *sample_call_of_thread(__u64 flags)
{
	return bpf_task_storage_get(&sample_calls, bpf_get_current_task_btf(), NULL, flags);
}

/* The kernel knows where the first stack starts. Both C libraries put a thread's below its TLS. */
static __always_inline __u64 sample_stack_top(__u64 stack_pointer)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 first = BPF_CORE_READ(task, mm, start_stack) - stack_pointer;
	__u64 other = arch_thread_pointer(task) - stack_pointer;
	__u64 distance = first < other ? first : other;

	return distance < SAMPLE_MAX_STACK ? stack_pointer + distance : 0;
}

static __always_inline void sample_event_begin(struct ht_native_event *event, const struct hit *hit,
					       enum ht_native_type type, __u64 address)
{
	sample_begin(&event->header, HT_SAMPLE_NATIVE, hit);
	event->type = type;
	event->exec_count = hit->process->exec_count;
	event->address = address;
}

struct sampled_block {
	enum ht_native_origin origin;
	__u64 heap;
	__u64 address;
	__u64 size;
	__u64 weight;
};

static __always_inline bool sample_take(struct pt_regs *ctx, const struct hit *hit,
					const struct sampled_block *block)
{
	__u64 stack_pointer = arch_register(ctx, HT_STACK_POINTER);
	__u64 start = stack_pointer & ~(HT_STACK_PIECE - 1);
	__u64 top = sample_stack_top(stack_pointer);
	__u64 pieces = (top ? top - start : SAMPLE_UNKNOWN_STACK) / HT_STACK_PIECE + 1;
	struct ht_native_sample *sample;
	struct bpf_dynptr record;

	if (bpf_ringbuf_query(&sample_ring, BPF_RB_AVAIL_DATA) >
	    HT_SAMPLE_RING_BYTES - SAMPLE_RING_RESERVE) {
		sample_count_lost();
		return false;
	}
	pieces = pieces < HT_MAX_STACK_PIECES ? pieces : HT_MAX_STACK_PIECES;
	bpf_ringbuf_reserve_dynptr(&sample_ring, sizeof(*sample) + pieces * HT_STACK_PIECE, 0,
				   &record);
	sample = bpf_dynptr_data(&record, 0, sizeof(*sample));
	if (!sample) {
		bpf_ringbuf_discard_dynptr(&record, SAMPLE_SUBMIT_FLAGS);
		sample_count_lost();
		return false;
	}
	sample_event_begin(&sample->event, hit, HT_NATIVE_ALLOCATED, block->address);
	sample->origin = block->origin;
	sample->heap = block->heap;
	sample->size = block->size;
	sample->weight = block->weight;
	sample->instruction = arch_instruction_pointer(ctx);
	for (__u32 reg = 0; reg < HT_REGISTERS; reg++)
		sample->registers[reg] = arch_register(ctx, reg);
	sample->stack_top = top;
	sample->stack_start = start;
	/* Piece by piece, as a page that was never touched fails the whole of a read. */
	for (__u64 offset = 0; offset < HT_MAX_STACK_PIECES * HT_STACK_PIECE;
	     offset += HT_STACK_PIECE) {
		void *piece = bpf_dynptr_data(&record, sizeof(*sample) + offset, HT_STACK_PIECE);

		if (!piece)
			break;
		bpf_probe_read_user(piece, HT_STACK_PIECE, (void *)(start + offset));
	}
	bpf_ringbuf_submit_dynptr(&record, SAMPLE_SUBMIT_FLAGS);
	return true;
}

static __always_inline void sample_report(const struct hit *hit, enum ht_native_type type,
					  __u64 address)
{
	struct ht_native_event event;

	sample_event_begin(&event, hit, type, address);
	sample_output(&event, sizeof(event));
}

static __always_inline void sample_mark_large(const struct hit *hit)
{
	if (hit->thread->call_sampled)
		sample_report(hit, HT_NATIVE_LARGE, 0);
	hit->thread->call_sampled = false;
}

/* For each call that a probe has counted. Returns the time that a sample took. */
static __noinline __attribute__((unused)) __u64 sample_allocation(struct pt_regs *ctx,
								  const struct hit *hit, __u64 size,
								  enum ht_native_origin origin)
{
	__u32 zero = 0, slot = hit->thread->slot;
	const struct ht_native_settings *settings = bpf_map_lookup_elem(&sample_settings, &zero);
	struct sample_pace *paces = bpf_map_lookup_elem(&sample_paces, &slot);
	struct sampled_block block = {origin, hit->site->heap, 0, size, 0};
	__u32 random = bpf_get_prandom_u32();
	struct sample_call *call = NULL;
	__u64 chance, begin_ns;
	struct ht_pace *pace;

	if (!settings || !paces)
		return 0;
	pace = origin == HT_FROM_PROBE ? &paces->entries : &paces->large_sites;
	if (settings->live && origin == HT_FROM_PROBE)
		call = sample_call_of_thread(BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (call)
		call->stack_pointer = 0;
	hit->thread->call_sampled = false;
	ht_pace_relax(pace, bpf_ktime_get_ns());
	chance = ht_pace_choose(pace, settings->least_mean, settings->steps, size, random);
	if (!chance)
		return 0;
	begin_ns = bpf_ktime_get_ns();
	block.weight = ht_sample_weight(size, chance);
	hit->thread->call_sampled = sample_take(ctx, hit, &block);
	if (hit->thread->call_sampled && call)
		call->stack_pointer = arch_register(ctx, HT_STACK_POINTER);
	return bpf_ktime_get_ns() - begin_ns;
}
