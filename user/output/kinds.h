/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Pauses summed by the name of their kind, and by length. */
#pragma once

#include "trace/snapshot.h"

struct kind_sum {
	const char *name;
	struct pause_stats total;
	GPtrArray *reasons; /* the struct pause_kind_report of this name that have a reason */
};

/* struct kind_sum, of the kinds that are GC or of the others, with the most time first. */
GArray *kinds_by_name(const struct collector_report *collector, bool gc);

#define PAUSE_EDGES 19

/* The inclusive upper ends of a coarse histogram, from 10 us to 10 s. */
extern const uint64_t pause_edges_ns[PAUSE_EDGES];

/* The last count is for pauses beyond every edge. */
void pause_histogram_add(uint64_t counts[PAUSE_EDGES + 1], const struct pause_stats *stats);
