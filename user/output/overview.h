/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The lines above top's table, and plain periodic top. */
#pragma once

#include "output/columns.h"

/* Totals of all processes and heaptop's own cost. */
void overview_header(GString *page, const struct snapshot *snapshot);

/* One refresh as text, with at most `limit` rows unless that is 0. */
void report_top(GString *page, const struct snapshot *snapshot, const struct listing *listing,
		uint64_t limit);

/* A line on what was lost, if anything was. */
void report_losses(GString *page, const struct lost_report *lost);
