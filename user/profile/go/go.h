/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The parts of the Go sampler. */
#pragma once

#include "binary/gotable.h"
#include "bpf/sample_chain_types.h"
#include "profile/sampler.h"

#define GO_SIZE_CLASSES 68 /* NumSizeClasses in the runtime, since Go 1.16 */
/* The largest class stands for large objects too, as some of those have its size. */
#define GO_LARGE_CLASS (GO_SIZE_CLASSES - 1)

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

/* counts.c */
struct go_counts {
	uint64_t bytes[GO_SIZE_CLASSES];
	uint64_t total;
};

/* Leaves `counts` alone unless the new ones add up, and have not fallen. */
bool go_counts_read(const struct go_sampling *facts, pid_t pid, uint64_t bias,
		    struct go_counts *counts);

/* frames.c: starts at the caller of the allocator. NULL if no frame could be named. */
const struct stack *go_frames_stack(const struct sampled_process *process,
				    const struct ht_chain_sample *sample);

/* lines.c: what a Go binary says of an instruction. */
struct go_lines;

/* NULL if the binary has no Go table. It must outlive the result. */
struct go_lines *go_lines_open(struct binary *binary);
void go_lines_free(struct go_lines *lines);
/* struct frame: the functions inlined at `address`, and last their host. NULL if there is none. */
GPtrArray *go_lines_at(struct go_lines *lines, uint64_t address, struct profile *profile);
