/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Aligned columns on a page. Add every column, then the cells of whole rows, then print. */
#pragma once

#include "output/figure.h"

struct table_column {
	const char *title;
	const char *group; /* a title above neighbours that share it, or NULL */
	bool left;
	bool sorted;
	unsigned width; /* the least */
	/* In a narrow place, a column with a `shrinks_to` is cut, and high ranks are left out. */
	unsigned shrinks_to;
	unsigned rank;
};

typedef struct table table;

table *table_new(unsigned indent);
void table_free(table *grid);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(table, table_free)

void table_add_column(table *grid, const struct table_column *column);
void table_add_columns(table *grid, const struct table_column *columns, unsigned count);

/* The text must be safe for a page, and may hold styles. */
void table_add(table *grid, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The same, for a text as it is. `style` is a STYLE_, or "". */
void table_add_text(table *grid, const char *style, const char *text);
void table_add_figure(table *grid, struct figure figure);

/* Fits the table into `width` cells, unless that is 0. */
void table_print(table *grid, GString *page, unsigned width);
