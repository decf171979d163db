/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The columns of top: their order, their text, and sorting and filtering by them. */
#pragma once

#include "output/rows.h"
#include "output/table.h"

struct column;

/* How rows are listed. */
struct listing {
	bool threads;
	const struct column *sort; /* NULL: by allocation rate */
	bool reverse;
};

/* By the key that --sort takes, in any case, or NULL. */
const struct column *column_find(const char *key);
/* Every key, for messages. Interned. */
const char *column_keys(void);

bool listing_has(const struct listing *listing, const struct column *column);

/* Moves the sort by one column to the left (-1) or right (1). */
void listing_move_sort(struct listing *listing, int step);

/* Pointers to the rows that have `filter` in an ID or name, in order. */
GPtrArray *listing_arrange(const struct listing *listing, const GArray *rows, const char *filter);

/* In a narrow table, columns that say nothing for any of `rows` are the first to go. */
void listing_add_columns(const struct listing *listing, table *grid, const GArray *rows);
void listing_add_row(const struct listing *listing, table *grid, const struct row *row);
