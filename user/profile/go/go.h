/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The parts of the Go sampler. */
#pragma once

#include "binary/gotable.h"
#include "bpf/sample_chain_types.h"
#include "profile/sampler.h"

#define GO_SIZE_CLASSES 68 /* NumSizeClasses in the runtime, since Go 1.16 */

enum go_plan_kind {
	GO_PLAN_MAIN,
	GO_PLAN_FALLBACK, /* its sites wait for the program to turn its own sampler off */
	GO_PLAN_STEADY,	  /* its site is outside the budget */
};

/* A plan's facts. Addresses are the file's. */
struct go_sampling {
	const char *unknown; /* interned; if set, there are no sites, and this sentence says why */
	enum go_plan_kind kind;
	uint64_t sweep_generation; /* mheap_.sweepgen */
	uint64_t rate;		   /* MemProfileRate */
	uint64_t total;		   /* gcController.totalAlloc */
	uint64_t statistics;	   /* memstats.heapStats */
	uint64_t counts_offset;	   /* of smallAllocCount in a heapStatsDelta */
	uint16_t sizes[GO_SIZE_CLASSES];
};

/* sites.c */
extern const struct adapter go_sampling_adapter;

/* steady.c: a bind() that goes on waiting, and declines the site once it costs too much. */
int go_steady_bind(struct instance *instance);

/* frames.c: names the frames of one process. */
struct go_frames;

struct go_frames *go_frames_new(struct profile *profile, struct space *space);
void go_frames_free(struct go_frames *frames);
/* Starts at the caller of the allocator. NULL if no frame could be named. */
const struct stack *go_frames_stack(struct go_frames *frames, const struct ht_chain_sample *sample);

/* lines.c: what a Go binary says of an instruction. */
struct go_lines;

/* NULL if the binary has no Go table. It must outlive the result. */
struct go_lines *go_lines_open(struct binary *binary);
void go_lines_free(struct go_lines *lines);
/* struct frame: the functions inlined at `address`, and last their host. NULL if there is none. */
GPtrArray *go_lines_at(struct go_lines *lines, uint64_t address, struct profile *profile);
