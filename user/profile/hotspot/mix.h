/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Estimates what each thread of a JVM allocated, and where. Events are not a fair sample, so they
 * only name the stacks of each type and size class; walked spans say how many bytes each one has.
 */
#pragma once

#include "profile/hotspot/jvm.h"

struct mix;

struct mix *mix_new(void);

/* `type` is from profile_text(), or NULL if unknown. Call this for every event. */
void mix_add_event(struct mix *mix, const struct ht_jvm_record *record, const char *type);

/* What an event says about the bytes that JDK 8 allocates without events. */
enum witness {
	WITNESS_NONE,
	WITNESS_OF_SITE,    /* some of them were allocated at this stack */
	WITNESS_OF_UNKNOWN, /* some of them were allocated by code that gives no fair sample */
};

void mix_add_stack(struct mix *mix, const struct ht_jvm_record *record, const char *type,
		   const struct stack *stack, enum witness witness);
/* `parts` are struct span_part. */
void mix_add_span(struct mix *mix, const struct ht_jvm_record *record, const char *type,
		  const GArray *parts);

/* Adds the estimates to `profile`, frees the mix, and returns the silent bytes left unexplained. */
double mix_finish(struct mix *mix, struct profile *profile, uint64_t process_id);
