/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The live display. top.c keeps its state, keys.c changes it, and draw.c shows it. */
#pragma once

#include "output/columns.h"
#include "output/top/history.h"

enum top_view {
	VIEW_LIST,
	VIEW_DETAIL,
	VIEW_HELP,
};

struct top {
	struct snapshot *snapshot; /* NULL before the first refresh */
	GArray *rows;		   /* struct row */
	GPtrArray *arranged;	   /* those that pass the filter, in order */
	struct history *history;

	enum top_view view;
	struct listing listing;
	uint64_t row_limit;
	GString *filter;
	bool typing; /* keys go to the filter */
	bool frozen;
	bool skipped; /* a refresh since the snapshot */

	unsigned cursor; /* in `arranged` */
	bool following;	 /* the cursor has been moved, and now stays with the row of `cursor_key` */
	uint64_t cursor_key;
	unsigned first_row;  /* on the screen */
	unsigned first_line; /* of the detail or the help */
	uint64_t detail_id;
	bool detail_gone; /* the snapshot is kept, as the last that has the process */
};

struct top *top_new(const struct listing *listing, uint64_t row_limit);
void top_free(struct top *top);

/* Takes over the snapshot. `pauses` are struct pause_report. */
void top_update(struct top *top, struct snapshot *snapshot, const GArray *pauses);

/* After a change of the listing or the filter. */
void top_rearrange(struct top *top);

/* Returns false to quit. */
bool top_read_keys(struct top *top);

void top_draw(struct top *top);
