/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads the counters that runtimes and the preload library keep in a thread's own memory. */
#pragma once

#include "bpf/operand.h"
#include "bpf/thread.h"

#define COUNTER_PRELOAD 0
/* No process allocates an exabyte: a counter past this is garbage. */
#define COUNTER_MAX (1ULL << 60)

struct reading {
	__u64 bytes;
	__u64 calls;
	__u64 object;
	__u8 heap;
};

/* Read in the current task. Global functions, so that each is verified once. */
extern int counter_read_own(const struct ht_counter *counter, struct reading *reading);
extern int preload_read_own(struct reading *reading);

static __always_inline __u64 word_at(const __u64 *words, __u8 index)
{
	__u64 in_range = index % HT_COUNTER_WORDS;

	/* Branches here would multiply the paths that the verifier has to follow. */
	barrier_var(in_range);
	return words[in_range] & ((__u64)(index >> 7) - 1);
}

/* The thread may be running, and between two of the stores that update the counter. */
static __always_inline bool
counter_read_words(struct reader reader, const struct ht_counter *counter, struct reading *reading)
{
	__u32 size = (((counter->words - 1) & (HT_COUNTER_WORDS - 1)) + 1) * sizeof(__u64);
	__u64 words[HT_COUNTER_WORDS] = {0};
	__s64 buffered;
	__u64 mark;
	__u64 sum;

	if (!read_memory(reader, words, size, reading->object))
		return false;
	sum = word_at(words, counter->sum[0]) + word_at(words, counter->sum[1]);
	mark = word_at(words, counter->mark);
	buffered = (__s64)(word_at(words, counter->position) - mark);
	if (counter->mark_span && mark - counter->mark_min >= counter->mark_span)
		buffered = 0;
	reading->bytes = sum + buffered;
	reading->calls = word_at(words, counter->calls);
	if (buffered < counter->buffer_min || buffered > counter->buffer_max ||
	    reading->bytes > COUNTER_MAX)
		return false;
	return counter->mark == HT_NO_WORD ||
	       (read_memory(reader, words, size, reading->object) &&
		mark == word_at(words, counter->mark) &&
		sum == word_at(words, counter->sum[0]) + word_at(words, counter->sum[1]));
}

static __always_inline bool counter_read(struct reader reader, const struct ht_counter *counter,
					 struct reading *reading)
{
	enum operand_result found;
	__u64 object;

	*reading = (struct reading){.heap = counter->heap};
	found = operand_base(reader, &counter->object, &object);
	if (found == OPERAND_READ)
		found = operand_follow(reader, &counter->object, &object);
	if (found != OPERAND_READ)
		return found != OPERAND_FAILED;
	reading->object = object;
	return counter_read_words(reader, counter, reading);
}

static __always_inline bool preload_read_at(struct reader reader, __u64 address,
					    struct reading *reading)
{
	struct ht_preload_block block;
	__u32 heap;

	if (!read_memory(reader, &block, sizeof(block), address) ||
	    block.magic != HT_PRELOAD_MAGIC ||
	    !read_memory(reader, &heap, sizeof(heap), block.heap_address) ||
	    heap >= HT_PRELOAD_HEAPS || block.bytes > COUNTER_MAX)
		return false;
	*reading = (struct reading){block.bytes, block.calls, address, heap};
	return true;
}

/*
 * `reading->object` is where the block was last seen, or 0. A static TLS block lies below the
 * thread pointer, and is in the first words of the DTV whichever C library laid that out.
 */
static __always_inline bool preload_read(struct reader reader, struct reading *reading)
{
	const __u64 max_static_tls = 64 << 20;
	__u64 thread_pointer = arch_thread_pointer(reader.task);
	__u64 words[(HT_PRELOAD_MODULES + 1) * GLIBC_DTV_ENTRY / sizeof(__u64)];
	__u64 dtv;

	if (reading->object)
		return preload_read_at(reader, reading->object, reading);
	*reading = (struct reading){0};
	if (!thread_pointer || !read_word(reader, &dtv, thread_pointer + ARCH_DTV_OFFSET) ||
	    !read_memory(reader, words, sizeof(words), dtv))
		return true;
	for (unsigned i = 1; i < sizeof(words) / sizeof(*words); i++) {
		if (thread_pointer - words[i] < max_static_tls &&
		    preload_read_at(reader, words[i], reading))
			break;
	}
	return true;
}

/* The counter that user space has bound for the process's present program, or NULL. */
static __always_inline struct ht_counter *counter_of(const struct ht_process *process, __u32 slot,
						     __u32 index)
{
	__u32 key = HT_COUNTER_KEY(slot, index);
	struct ht_counter *counter =
		process->has_counters ? bpf_map_lookup_elem(&counters, &key) : NULL;

	return counter && counter->exec_count == process->exec_count ? counter : NULL;
}

static __always_inline void counter_store_shared(struct ht_counter *counter, __u64 bytes)
{
	if (!counter->started) {
		counter->baseline = counter->from_zero ? 0 : bytes;
		counter->started = true;
	}
	if (since(bytes, counter->baseline) > counter->bytes)
		counter->bytes = bytes - counter->baseline;
}

static __always_inline void counter_store(struct thread *thread, __u32 index, bool was_read,
					  bool from_zero, const struct reading *reading)
{
	struct counter_state *state = &thread->counters[index];
	struct ht_count *count = &thread->record.counters[index];

	if (reading->heap)
		count->heap = reading->heap;
	if (!state->started && !from_zero) {
		state->has_gap |= !was_read && ++state->failures >= HT_COUNTER_ATTEMPTS;
		state->baseline = was_read ? reading->bytes : 0;
		state->calls_baseline = was_read ? reading->calls : 0;
	}
	state->started |= was_read;
	was_read = was_read && (reading->bytes >= state->baseline || !reading->object);
	count->incomplete = state->has_gap || !was_read;
	if (!was_read || !reading->object)
		return;
	count->object = reading->object;
	count->bytes = state->banked + reading->bytes - state->baseline;
	count->calls = since(reading->calls, state->calls_baseline);
}

/* Returns whether the counter is now up to date. */
static __always_inline bool counter_update(struct reader reader, struct thread *thread,
					   const struct ht_process *process, __u32 index)
{
	struct reading reading = {.object = thread->record.counters[index].object};
	volatile struct counter_state *state = &thread->counters[index];
	struct ht_counter *counter = NULL;
	__u32 switches = state->switches;
	bool was_read;

	if (state->suspended)
		return true;
	if (index == COUNTER_PRELOAD) {
		/* Looking for a library that is not there is cheap only in the thread's own
		 * context. */
		if (reader.remote && !process->has_preload)
			return true;
		was_read =
			reader.remote ? preload_read(reader, &reading) : preload_read_own(&reading);
	} else {
		counter = counter_of(process, thread->slot, index);
		if (!counter)
			return true;
		was_read = reader.remote ? counter_read(reader, counter, &reading)
					 : counter_read_own(counter, &reading);
	}
	if (counter && counter->per_process) {
		if (was_read)
			counter_store_shared(counter, reading.bytes);
		return was_read;
	}
	/* The thread may have dropped the counter, or its memory, while we slept. */
	if (reader.remote && (state->switches != switches || thread->left))
		return true;
	counter_store(thread, index, was_read, counter && counter->from_zero, &reading);
	return was_read;
}

/* Updates one counter of the current task. */
extern int counter_update_own(__u32 index);
