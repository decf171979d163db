/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* All that is known about one process, for stat and for top's detail view. */
#pragma once

#include "trace/snapshot.h"

#define DETAIL_INDENT 2

struct detail_options {
	unsigned width;	    /* 0: no limit */
	unsigned threads;   /* the most to list for a heap; the rest are summed */
	uint64_t recent_ns; /* rates are for this last interval; if 0, for the whole run */
};

void detail_heading(GString *page, const struct process_report *process, unsigned width);
void detail_heaps(GString *page, const struct process_report *process,
		  const struct detail_options *options);
/* With the heap's regions. */
void detail_pauses(GString *page, const struct process_report *process, unsigned width);
void detail_histogram(GString *page, const struct process_report *process, unsigned width);
void detail_notes(GString *page, const struct process_report *process, unsigned width);

/* Such as "gen0 1.20M, gen1 300K". */
void detail_regions(GString *page, const struct region_report *regions, unsigned count);
