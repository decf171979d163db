/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The parts of the CoreCLR adapter. Each can fail alone, and leaves the others working. */
#pragma once

#include "bpf/coreclr_types.h"
#include "runtime/coreclr/internals.h"
#include "runtime/plan.h"

/* Where a thread's gc_alloc_context is. */
struct coreclr_context {
	struct ht_operand address;
	/* Of the {module, offset} pair that completes `address` in a shared runtime, or 0. */
	uint64_t tls_index;
};

/* What else tells which record is of the last collection. */
struct coreclr_gc_flags {
	uint64_t last_is_background;
	/* Whether one is running, and which record is its own, in either order. */
	uint64_t background[2];
};

/* A plan's facts. Addresses are the file's, and 0 where they were not found. */
struct coreclr {
	const char *version;
	bool native_aot;
	uint64_t witness; /* a pointer that shows whether the file has been relocated */
	uint64_t witness_target;
	struct coreclr_context context;
	struct ht_coreclr_layout layout;
	struct coreclr_gc_flags flags[HT_CORECLR_GCS];
	uint64_t debugger_table; /* g_dacTable */
	uint64_t debugger_table_size;
};

/* context.c: per-thread bytes. */
bool coreclr_find_context(struct binary *binary, struct coreclr_context *context);
int coreclr_bind_context(struct instance *instance, const struct coreclr_context *context);

/* thread_exit.c: adds the sites at which a thread gives up its context. */
bool coreclr_plan_thread_exit(struct plan *plan, const struct coreclr_context *context);

/* collectors.c: fills in `layout` and `flags`. */
void coreclr_find_collectors(struct binary *binary, struct coreclr *runtime);
/* The index of the collector that the process runs, -EAGAIN before it has one, or -ENOENT. */
int coreclr_running_collector(const struct instance *instance);

/* pauses.c */
bool coreclr_plan_pauses(struct plan *plan);
struct pause_kind coreclr_name_pause(const struct instance *instance, uint64_t code);

/* regions.c */
int coreclr_bind_nongc(struct instance *instance);
void coreclr_read_regions(const struct instance *instance, uint64_t bytes[HT_REGIONS]);
