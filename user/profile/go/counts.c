// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The bytes that the runtime has counted in each size class. */
#include "profile/go/go.h"

#include "process/memory.h"
#include "process/proc.h"

#define GENERATIONS 3 /* of a consistentHeapStats in runtime/mstats.go */
/* In a heapStatsDelta, the bytes and number of large objects come before each array of counts. */
#define LARGE_WORDS 2
#define READ_ATTEMPTS 3
/* Threads add to the statistics and to the total at slightly different moments. */
#define TORN_BYTES (1 << 20)

/* They do not add up to the runtime's total while it merges two generations. */
static bool read_once(const struct go_sampling *facts, pid_t thread, uint64_t bias,
		      struct go_counts *counts)
{
	size_t first = facts->counts_offset / sizeof(uint64_t);
	size_t stride = first + GO_SIZE_CLASSES + LARGE_WORDS + GO_SIZE_CLASSES;
	g_autofree uint64_t *words = g_new(uint64_t, GENERATIONS * stride);
	uint64_t least = memory_read_word(thread, bias + facts->total);
	struct go_counts read = {0};

	if (first < LARGE_WORDS || !memory_read(thread, bias + facts->statistics, words,
						GENERATIONS * stride * sizeof(*words)))
		return false;
	for (size_t at = first; at < GENERATIONS * stride; at += stride) {
		read.bytes[GO_LARGE_CLASS] += words[at - LARGE_WORDS];
		for (unsigned i = 0; i < GO_SIZE_CLASSES; i++)
			read.bytes[i] += words[at + i] * facts->sizes[i];
	}
	for (unsigned i = 0; i < GO_SIZE_CLASSES; i++)
		read.total += read.bytes[i];
	if (read.total < counts->total || read.total + TORN_BYTES < least ||
	    read.total > memory_read_word(thread, bias + facts->total) + TORN_BYTES)
		return false;
	*counts = read;
	return true;
}

bool go_counts_read(const struct go_sampling *facts, pid_t pid, uint64_t bias,
		    struct go_counts *counts)
{
	for (unsigned attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		pid_t thread = attempt ? proc_live_thread(pid) : pid;

		if (thread && read_once(facts, thread, bias, counts))
			return true;
	}
	return false;
}
