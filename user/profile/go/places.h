/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds, in the code of Go's allocator, the calls to probe and the variables to read. */
#pragma once

#include "profile/go/go.h"

#define GO_REFILL "runtime.(*mcache).refill"
#define GO_ALLOC_LARGE "runtime.(*mcache).allocLarge"
#define GO_PUSH "runtime.(*spanSet).push"
#define GO_MAX_REFILL_COPIES 16

/* refill() adds span.allocCount - span.allocCountBeforeCache to smallAllocCount[class]. */
struct go_accounting {
	int64_t slot_offsets[2];
	unsigned slot_count;
	int64_t counts_offset;
	bool complete;
};

/* ELF addresses of the calls, and of what their programs read. */
struct go_places {
	uint64_t point;
	uint64_t spans[GO_MAX_REFILL_COPIES]; /* the first is in refill() itself */
	unsigned span_count;
	uint64_t large;
	uint64_t large_push;
	uint64_t block;
	uint64_t class_sizes;
	struct go_accounting accounting;
};

/* Both start as zeros. False if the allocator is not recognised; the steady site's may stay 0. */
bool go_find_places(struct binary *binary, struct gotable *table, struct go_places *places,
		    struct go_sampling *facts);
