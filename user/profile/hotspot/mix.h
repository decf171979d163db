/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Estimates what each thread of a JVM allocated, and where. Events are not a fair sample, so they
 * only name the stacks of each type and size class; walked spans say how many bytes each one has.
 * Silent bytes are those that a thread's counter has beyond its events and their spans.
 */
#pragma once

#include "profile/hotspot/jvm.h"

struct mix;

struct mix *mix_new(void);

/* `type` is from profile_text(), or NULL if unknown. Call this for every event. */
void mix_add_event(struct mix *mix, const struct ht_jvm_record *record, const char *type);

void mix_add_stack(struct mix *mix, const struct ht_jvm_record *record, const char *type,
		   const struct stack *stack);
/* `parts` are struct span_part. */
void mix_add_span(struct mix *mix, const struct ht_jvm_record *record, const char *type,
		  const GArray *parts);

/* Whether a good part of this span is of a kind for which no event of its thread gave a stack. */
bool mix_lacks_stack(struct mix *mix, const struct ht_jvm_record *record, const GArray *parts);

/* The event's silent bytes are like `parts`. This takes them out of it. */
void mix_take_silence(struct mix *mix, struct ht_jvm_record *event, const GArray *parts);

/* C1's stubs have been probed since then, without a break. UINT64_MAX while they are not. */
void mix_set_stubs_probed(struct mix *mix, uint64_t since_ns);

struct glimpse {
	uint32_t tid;
	const char *type;
	uint64_t size;
	const struct stack *stack;
	bool silent; /* it is a fair sample of the thread's silent bytes */
};

void mix_add_glimpse(struct mix *mix, const struct glimpse *glimpse);
/* Whether the thread has had a `silent` glimpse. */
bool mix_explains_silence(struct mix *mix, uint32_t tid);

/* Adds the estimates to `profile`, frees the mix, and returns the silent bytes left unexplained. */
double mix_finish(struct mix *mix, struct profile *profile, uint64_t process_id);
