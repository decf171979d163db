// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* OpenTelemetry's otel_memory probes. Nothing here runs unless a tracer has raised a semaphore. */
#include "preload/preload.h"

#include "bpf/sample_pace.h"

#define _SDT_HAS_SEMAPHORES 1 // NOLINT(bugprone-reserved-identifier)
#include <sys/sdt.h>
#include <time.h>

#define CALLS_PER_CLOCK_READING 64
#define BUCKET_BITS 15
#define BUCKET_BLOCKS 8
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

/* The kernel can only raise a semaphore that is backed by the file. */
__attribute__((section(".probes"))) volatile unsigned short otel_memory_alloc_semaphore;
__attribute__((section(".probes"))) volatile unsigned short otel_memory_free_semaphore;

/* The sampled blocks, so that only they trap when freed. A bucket is one cache line. */
static struct bucket {
	uintptr_t blocks[BUCKET_BLOCKS];
} __attribute__((aligned(64))) buckets[1 << BUCKET_BITS];

static struct ht_pace pace;
static uint64_t least_mean = PRELOAD_SAMPLE_BYTES;
static int (*read_clock)(clockid_t clock, struct timespec *time);

static uint64_t number_after(const char *prefix, const char *variable)
{
	const char *digit = text_after(prefix, variable);
	uint64_t number = 0;

	while (digit && *digit >= '0' && *digit <= '9' && number < HT_MAX_MEAN)
		number = number * 10 + (uint64_t)(*digit++ - '0');
	return number;
}

void sampling_configure(char **environment)
{
	const struct link_map *object = objects_first();

	for (char **variable = environment; variable && *variable; variable++) {
		uint64_t bytes = number_after(PRELOAD_SAMPLE_VARIABLE "=", *variable);

		if (bytes)
			least_mean = bytes;
	}
	/* glibc's own name for it comes first, as libraries that fake the time may allocate. */
	read_clock = objects_function(&object, "__clock_gettime");
	object = objects_first();
	if (!read_clock)
		read_clock = objects_function(&object, "clock_gettime");
}

static void keep_pace(void)
{
	struct timespec now;
	uint64_t now_ns;

	if (!read_clock || read_clock(CLOCK_MONOTONIC, &now))
		return;
	now_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
	ht_pace_relax(&pace, now_ns);
	/* Threads and forked children must not all draw the same numbers. */
	thread_state.random += now_ns;
}

/* A Weyl sequence, mixed by folding a wide product. */
static uint32_t draw(void)
{
	uint64_t state = thread_state.random += GOLDEN_RATIO;
	unsigned __int128 wide = (unsigned __int128)state * (state ^ (uintptr_t)&thread_state);

	return (uint32_t)((((uint64_t)(wide >> 64) ^ (uint64_t)wide) * GOLDEN_RATIO) >> 32);
}

static struct bucket *bucket_of(uintptr_t block)
{
	return &buckets[block * GOLDEN_RATIO >> (64 - BUCKET_BITS)];
}

static bool replace(struct bucket *bucket, uintptr_t old, uintptr_t new)
{
	for (unsigned i = 0; i < BUCKET_BLOCKS; i++) {
		if (__atomic_load_n(&bucket->blocks[i], __ATOMIC_RELAXED) == old &&
		    __sync_bool_compare_and_swap(&bucket->blocks[i], old, new))
			return true;
	}
	return false;
}

static __attribute__((noinline)) void *report(void *block, size_t size, uint64_t chance)
{
	uintptr_t address = (uintptr_t)block;
	struct bucket *bucket = bucket_of(address);
	uint64_t weight = ht_sample_weight(size, chance);

	/* A block whose free would go unseen is not named, or it would look like a leak. */
	if (otel_memory_free_semaphore && !replace(bucket, 0, address))
		address = 0;
	DTRACE_PROBE3(otel_memory, alloc, address, size, weight);
	return block;
}

void *sampling_allocated(void *block, size_t size)
{
	uint64_t chance;

	if (unlikely(!block || !heaptop_preload_state.heap))
		return block;
	if (unlikely(thread_state.counts.calls % CALLS_PER_CLOCK_READING == 1))
		keep_pace();
	chance = ht_pace_choose(&pace, least_mean, HT_PACE_STEPS, size, draw());
	return unlikely(chance) ? report(block, size, chance) : block;
}

void sampling_freeing(uintptr_t block)
{
	if (block && replace(bucket_of(block), block, 0))
		DTRACE_PROBE1(otel_memory, free, block);
}
