// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A toy heap with each kind of probe that heaptop can be pointed at. It prints its own figures, to
 * compare with heaptop's. docs/custom-probes.md has the commands.
 */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "toy_tracepoints.h"

#include "stopwatch.h"

#include <string.h>
#include <sys/sdt.h>

#define HEAP_BYTES (32 << 20)

struct heap {
	char memory[HEAP_BYTES];
	size_t used;
};

/* A function must exist to be probed, with its arguments where the calling convention has them. */
#define PROBED __attribute__((noinline, used)) static

static struct stopwatch pauses;

PROBED void toy_stop_world(void)
{
	stopwatch_start(&pauses);
}

PROBED void toy_start_world(void)
{
	stopwatch_stop(&pauses);
}

PROBED void toy_collect(struct heap *heap)
{
	DTRACE_PROBE(toy, gc_begin);
	lttng_ust_tracepoint(toy, gc_begin);
	toy_stop_world();
	memset(heap->memory, 0, heap->used);
	heap->used = 0;
	toy_start_world();
	lttng_ust_tracepoint(toy, gc_end);
	DTRACE_PROBE(toy, gc_end);
}

PROBED void *toy_allocate(struct heap *heap, size_t size)
{
	if (heap->used + size > HEAP_BYTES)
		toy_collect(heap);
	heap->used += size;
	return heap->memory + heap->used - size;
}

int main(void)
{
	static struct heap heap;
	size_t bytes = 0, calls;

	for (calls = 0; calls < 20000; calls++) {
		size_t size = 1000 * (calls % 64 + 1);

		toy_allocate(&heap, size);
		bytes += size;
	}
	stopwatch_print(&pauses, bytes, calls);
	return 0;
}
