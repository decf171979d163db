/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The parts of the .NET sampler. */
#pragma once

#include "bpf/sample_chain_types.h"
#include "profile/coreclr/eventpipe.h"
#include "profile/sampler.h"

/* names.c: a type as C# spells it, from the runtime's List`1[System.Int32][]. To g_free(). */
char *coreclr_spell_type(const char *name);

/* ---- methods.c: where the code of each method is ---- */

struct methods;

struct methods *methods_new(void);
void methods_free(struct methods *methods);
/* A nettrace_event_fn. */
void methods_take_event(void *methods, uint32_t event_id, const uint8_t *payload, size_t size);
/* NULL if no known method holds the address. */
const struct frame *methods_frame(struct methods *methods, uint64_t address,
				  struct profile *profile);

/* ---- unwind.c ---- */

/* In place of a return address that the sample did not reach. */
#define CORECLR_MISSED_RETURN 1

/* Appends the sample's return addresses. `frame_sizes` is a cache, and starts as an empty table. */
void coreclr_unwind(pid_t pid, GHashTable *frame_sizes, const struct ht_chain_sample *sample,
		    GArray *addresses);

/* ---- backlog.c: samples wait here, as the names of their methods come later than they do ---- */

struct backlog;

struct backlog *backlog_new(const struct sampled_process *process, struct methods *methods);
void backlog_add(struct backlog *backlog, const struct ht_chain_sample *sample);
/* Adds to the profile those that were taken before `before_ns` and whose methods are all known. */
void backlog_sweep(struct backlog *backlog, uint64_t before_ns);
/* Adds the rest. */
void backlog_free(struct backlog *backlog);
