/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Estimates what a thread allocates in each nanosecond of CPU time, from short windows at random
 * times. Traps slow the thread, so each window is first shrunk to the time that it would have taken
 * without them. docs/budget.md has the reasoning.
 */
#pragma once

#include <stdbool.h>

/* What one thread did in one window. */
struct window_sample {
	double bytes; /* less what the sites of large requests saw, which can be more */
	double calls;
	double hits;
	double wall_ns;
	double cpu_ns;
	double probe_ns;       /* the part of cpu_ns that the window itself caused */
	double probe_doubt_ns; /* how much more that may have been */
	bool slept;	       /* otherwise it was off a CPU only because others had it */
};

/* Sums over windows, of x: the share of the window spent on a CPU, and y: bytes per nanosecond. */
struct evidence {
	double windows;
	double x;
	double xx;
	double y;
	double yy;
	double xy;
	double calls;
	double largest_y;
	double y_if_traps_cost_more;
};

/* All per nanosecond of CPU time. The margins are half-widths of a 95% interval, and add up. */
struct rate {
	double bytes;
	double calls;
	double random_margin;
	double systematic_margin;
};

double window_untraced_ns(const struct window_sample *sample);

void evidence_add(struct evidence *evidence, const struct window_sample *sample);
void evidence_merge(struct evidence *sum, const struct evidence *part);
/* Scales it down to at most this many windows, so that new ones count for more. */
void evidence_fade(struct evidence *evidence, double windows);

/* False if there are too few windows to tell. */
bool evidence_rate(const struct evidence *evidence, struct rate *rate);
