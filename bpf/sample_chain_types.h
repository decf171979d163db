/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The records of Go and .NET, whose stacks are chains of frame pointers. */
#pragma once

#include "bpf/sample_types.h"

#define HT_CHAIN_MAX_FRAMES 256
#define HT_CHAIN_MAX_NAME_WORDS 256

/* Where a frame pointer points. */
enum ht_chain_word {
	HT_CHAIN_LINK,
	HT_CHAIN_RETURN,
	HT_CHAIN_WORDS,
};

#define HT_GO_FRAME_WORDS HT_CHAIN_WORDS
/* The words above a link hold the return addresses of callers that have no frame pointer. */
#define HT_CORECLR_FRAME_WORDS 32
/* Of small and of other objects, side by side in the allocation context. */
#define HT_CORECLR_COUNTS 2

struct ht_chain_sample {
	struct ht_sample header;
	__u64 size;
	__u64 weight;	  /* the bytes that it stands for */
	__u64 hit_weight; /* the same before thinning: so many bytes pass for each hit */
	__u64 frame_pointer;
	__u64 counts;  /* .NET: the address of the thread's counts of bytes, or 0 */
	__u32 trap_ns; /* what any hit costs, and what this one took beyond that */
	__u32 copy_ns;
	__u16 frames;
	__u16 name_words;
	__u8 cut;
	__u8 in_window; /* the sites were armed for only a part of the time */
	__u8 role;	/* of the site */
	__u64 words[];	/* the frames, leaf first, and then the type's name in UTF-16 */
};

enum ht_go_role {
	HT_GO_ROLE_POINT = HT_ROLE_PRIVATE, /* the runtime's own sampler has chosen an object */
	HT_GO_ROLE_SPAN,		    /* a span of small objects is used up */
	HT_GO_ROLE_LARGE,
	HT_GO_ROLE_BLOCK, /* a list of spans needs a new block */
};

enum ht_go_arg {
	HT_GO_ARG_AMOUNT, /* by role: bytes, the span's class, or pages */
	HT_GO_ARG_RATE,	  /* MemProfileRate; absent if the program cannot read its own samples */
	HT_GO_ARG_SLOTS,
	HT_GO_ARG_OLD_SLOTS,
	HT_GO_ARG_CLASS_SIZES,
	/* For a block: the return addresses in refill() and allocLarge() that lead to it. */
	HT_GO_ARG_SPAN_RETURN = HT_GO_ARG_SLOTS,
	HT_GO_ARG_LARGE_RETURN = HT_GO_ARG_OLD_SLOTS,
};

enum ht_coreclr_sample_arg {
	HT_CORECLR_ARG_TYPE_NAME,
	HT_CORECLR_ARG_OBJECT_SIZE,
	HT_CORECLR_ARG_TICK_BYTES, /* absent where the runtime samples at random */
	HT_CORECLR_ARG_EXACT,	   /* --exact: every event gets a stack */
};
