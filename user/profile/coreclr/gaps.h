/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Who allocated while the events were off. A few gaps would get the phases of a program badly
 * wrong, but its counters show how fast it allocates all the time. So time is taken in steps, and
 * the bytes of a step in a gap go to the samples of steps at the same level of speed.
 */
#pragma once

#include "profile/portion.h"

/* Two levels up is twice as fast. */
#define GAP_LEVELS 24

struct gap_level {
	double unseen_bytes;
	bool covered; /* it or a neighbour has been seen, or asked for */
	struct portion samples;
};

/* Starts as zeros. */
struct gaps {
	struct gap_level levels[GAP_LEVELS];
};

/* Of a step that ran for `ran_ns`, and lost about `cost_ns` of that to events. */
unsigned gaps_level(uint64_t bytes, uint64_t ran_ns, uint64_t cost_ns);

void gaps_add_seen_step(struct gaps *gaps, unsigned level);
/* Returns true, once for each level, if no sample can speak for it: the gap should end. */
bool gaps_add_unseen_step(struct gaps *gaps, unsigned level, double bytes);
/* It may come long after its step. Its weights count only against the others of its level. */
void gaps_add_sample(struct gaps *gaps, unsigned level, const struct sample *sample);

/* Adds the unseen bytes to the profile, as relative samples, and frees the rest. */
void gaps_finish(struct gaps *gaps, struct profile *profile);
