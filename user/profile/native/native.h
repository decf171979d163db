/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Samples of native allocators. Their sites belong to several plans, so this is no struct sampler.
 */
#pragma once

#include "bpf/sample_native_types.h"
#include "profile/native/module.h"
#include "profile/sampler.h"
#include "trace/tracer.h"

struct native;

/* Appends the adapters that it needs to `adapters`. */
struct native *native_new(const struct sampling *sampling, GPtrArray *adapters);
void native_free(struct native *native);
/* Once the programs are loaded. */
void native_configure(const struct sampling *sampling);
void native_decode(struct native *native, const struct sampled_process *process,
		   const struct ht_sample *record, size_t size);
/* Lets the samples of a window stand for the time between windows as well. */
void native_window(struct native *native, uint64_t process_id, const struct window_report *window);
/* Adds what is still allocated. */
void native_finish(struct native *native);

/* otel.c: the otel_memory probes of the preload library, or of any other binary. */
extern const struct adapter otel_alloc_adapter, otel_free_adapter;
/* live_sites.c: where an allocator that is counted by probes returns and frees its blocks. */
extern const struct adapter live_sites_adapter;

/* unwind.c. NULL if no frame could be found. */
const struct stack *unwind(struct profile *profile, struct space *space,
			   const struct ht_native_sample *sample, size_t stack_bytes);
