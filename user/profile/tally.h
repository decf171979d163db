/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The inside of a profile, between gathering and scaling. */
#pragma once

#include "profile/profile.h"

/* The sum of the samples that are alike in all but their weights. */
struct tally {
	struct sample sample;
	uint64_t count;
	double variance; /* of the bytes, at most */
};

struct window_sums {
	unsigned count;
	double bytes;
	double squares;
};

struct profile {
	GStringChunk *texts;
	GHashTable *frames;
	GHashTable *stacks;
	GHashTable *tallies;
	GHashTable *self_sampled; /* process ids */
	GHashTable *windows;	  /* process id -> struct window_sums */
	const struct frame *cut_frame;
	struct profile_report report;
};
