/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Spreads a cost over time. `due_ns` is when all that was spent has been earned back. */
#pragma once

#include "base/base.h"

struct allowance {
	uint64_t due_ns;
};

/* Whether no more than `ahead_ns` of future time has been spent. */
static inline bool allowance_open(const struct allowance *allowance, uint64_t now_ns,
				  uint64_t ahead_ns)
{
	return allowance->due_ns <= now_ns + ahead_ns;
}

/* `share` is the part of wall time that such costs may take. */
static inline void allowance_spend(struct allowance *allowance, uint64_t now_ns, uint64_t cost_ns,
				   double share)
{
	allowance->due_ns = MAX(allowance->due_ns, now_ns) + (uint64_t)((double)cost_ns / share);
}

/* The time from which savings count, if they are capped at `cap_ns` of time. */
static inline uint64_t allowance_horizon(uint64_t now_ns, uint64_t cap_ns)
{
	return now_ns - MIN(now_ns, cap_ns);
}

/* For how long it has been saving; negative in debt. Spend at the horizon to use savings up. */
static inline double allowance_saved_ns(const struct allowance *allowance, uint64_t now_ns,
					uint64_t cap_ns)
{
	return (double)now_ns - (double)MAX(allowance->due_ns, allowance_horizon(now_ns, cap_ns));
}
