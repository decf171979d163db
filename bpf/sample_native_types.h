/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The records and settings of the native sampler. */
#pragma once

#include "bpf/sample_types.h"

#define HT_STACK_PIECE 1024UL
#define HT_MAX_STACK_PIECES 128

enum ht_native_arg {
	HT_ARG_ADDRESS,
	HT_ARG_SAMPLED_SIZE,
	HT_ARG_WEIGHT,
	HT_ARG_PRELOAD_HEAP, /* only the preload library's sites have it */
};

enum ht_native_type {
	HT_NATIVE_ALLOCATED, /* it is a struct ht_native_sample */
	HT_NATIVE_RETURNED,  /* the address for the thread's last sample, which had none yet */
	HT_NATIVE_FREED,
	HT_NATIVE_LARGE, /* the thread's last sample has gone on to a site of large requests */
};

enum ht_native_origin {
	HT_FROM_PROBE,	    /* at the entry of an allocator's function */
	HT_FROM_LARGE_SITE, /* inside the allocator, between windows */
	HT_FROM_PRELOAD,
	HT_FROM_PROGRAM, /* its own otel_memory probes */
};

struct ht_native_event {
	struct ht_sample header;
	__u32 type;
	__u32 exec_count;
	__u64 address;
};

struct ht_native_sample {
	struct ht_native_event event;
	__u32 origin;
	__u32 heap;
	__u64 size;
	__u64 weight;
	__u64 instruction;
	__u64 registers[HT_REGISTERS];
	__u64 stack_top; /* above the outermost frame; 0 if unknown */
	__u64 stack_start;
	__u8 stack[]; /* to the end of the record; zeros where a page was not in memory */
};

struct ht_native_settings {
	__u64 least_mean;
	__u64 steps; /* of the pace */
	__u64 live;
};
