// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/coreclr/gaps.h"

#include <math.h>
#include <stdlib.h>

#define LOWEST_BYTES_PER_NS (1.0 / 32)
/* A cost is an estimate, which must not make a step look like no work at all. */
#define LEAST_WORK_PART 0.3
/* Less than this is not worth the least time for which events can be on. */
#define UNEXPLAINED_BYTES (64 << 20)

unsigned gaps_level(uint64_t bytes, uint64_t ran_ns, uint64_t cost_ns)
{
	double work_ns =
		fmax((double)ran_ns - (double)cost_ns, (double)ran_ns * LEAST_WORK_PART) + 1;
	double level = 2 * log2((double)bytes / work_ns / LOWEST_BYTES_PER_NS);

	return (unsigned)CLAMP(level, 0, GAP_LEVELS - 1);
}

void gaps_add_seen_step(struct gaps *gaps, unsigned level)
{
	for (unsigned near = level ? level - 1 : 0; near <= level + 1 && near < GAP_LEVELS; near++)
		gaps->levels[near].covered = true;
}

bool gaps_add_unseen_step(struct gaps *gaps, unsigned level, double bytes)
{
	struct gap_level *own = &gaps->levels[level];

	own->unseen_bytes += bytes;
	if (own->covered || own->unseen_bytes < UNEXPLAINED_BYTES)
		return false;
	gaps_add_seen_step(gaps, level);
	return true;
}

void gaps_add_sample(struct gaps *gaps, unsigned level, const struct sample *sample)
{
	portion_add(&gaps->levels[level].samples, sample, 0);
}

static int nearest_sampled(const struct gaps *gaps, int level)
{
	int nearest = level;

	for (int other = 0, least = GAP_LEVELS; other < GAP_LEVELS; other++) {
		if (gaps->levels[other].samples.bytes > 0 && abs(other - level) <= least) {
			least = abs(other - level);
			nearest = other;
		}
	}
	return nearest;
}

void gaps_finish(struct gaps *gaps, struct profile *profile)
{
	for (int level = 0; level < GAP_LEVELS; level++) {
		if (gaps->levels[level].unseen_bytes > 0)
			portion_share_out(&gaps->levels[nearest_sampled(gaps, level)].samples,
					  gaps->levels[level].unseen_bytes, true, profile);
	}
	for (int level = 0; level < GAP_LEVELS; level++)
		portion_clear(&gaps->levels[level].samples);
}
