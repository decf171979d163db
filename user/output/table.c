// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/table.h"

#include <string.h>

#include "output/page.h"

struct table {
	unsigned indent;
	GArray *columns; /* struct table_column; a width of 0 hides one */
	GString *cells;	 /* their texts, each with its terminator */
	unsigned next_column;
};

table *table_new(unsigned indent)
{
	table *grid = g_new0(table, 1);

	grid->indent = indent;
	grid->columns = g_array_new(FALSE, FALSE, sizeof(struct table_column));
	grid->cells = g_string_new(NULL);
	return grid;
}

void table_free(table *grid)
{
	g_array_unref(grid->columns);
	g_string_free(grid->cells, TRUE);
	g_free(grid);
}

void table_add_column(table *grid, const struct table_column *column)
{
	struct table_column added = *column;

	added.width = MAX(added.width, page_width(added.title));
	g_array_append_val(grid->columns, added);
}

void table_add_columns(table *grid, const struct table_column *columns, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		table_add_column(grid, &columns[i]);
}

void table_add_text(table *grid, const char *style, const char *text)
{
	struct table_column *column =
		&g_array_index(grid->columns, struct table_column, grid->next_column);
	unsigned width = page_width(text);

	column->width = MAX(column->width, width);
	if (*style)
		g_string_append_c(grid->cells, *style);
	g_string_append_len(grid->cells, text, (gssize)strlen(text) + 1);
	if (++grid->next_column == grid->columns->len)
		grid->next_column = 0;
}

void table_add(table *grid, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	table_add_text(grid, "", text);
}

void table_add_figure(table *grid, struct figure figure)
{
	bool doubtful = figure.applies && figure.accuracy != ACCURACY_EXACT;
	const char *style = !figure.value ? STYLE_FAINT : doubtful ? STYLE_WARNING : "";

	table_add_text(grid, style, figure_text(figure).text);
}

static unsigned least_width(const struct table_column *column)
{
	return column->shrinks_to ? MIN(column->shrinks_to, column->width) : column->width;
}

static unsigned total_width(const table *grid, bool shrunk)
{
	unsigned total = grid->indent;

	array_for_each(struct table_column, column, grid->columns)
		if (column->width)
			total += (shrunk ? least_width(column) : column->width) + 1;
	return total - 1;
}

static bool hide_one(table *grid)
{
	struct table_column *last = NULL;

	array_for_each(struct table_column, column, grid->columns)
		if (column->width && column->rank && !column->sorted &&
		    (!last || column->rank >= last->rank))
			last = column;
	if (last)
		last->width = 0;
	return last;
}

static bool shrink_one(table *grid)
{
	struct table_column *widest = NULL;

	array_for_each(struct table_column, column, grid->columns)
		if (column->width > least_width(column) &&
		    (!widest || column->width > widest->width))
			widest = column;
	if (widest)
		widest->width--;
	return widest;
}

static void print_group(GString *page, const char *title, unsigned width)
{
	const char *rule = page_has_unicode() ? "─" : "-";
	g_autoptr(GString) text = g_string_new(title);

	if (title && page_width(title) + 4 <= width) {
		g_string_printf(text, " %s ", title);
		for (unsigned used = page_width(text->str); used < width; used++)
			g_string_insert(text, used % 2 ? 0 : -1, rule);
	}
	page_append_cell(page, text->str, width, false);
	g_string_append_c(page, ' ');
}

static void print_groups(const table *grid, GString *page)
{
	const char *group = NULL;
	unsigned width = grid->indent;

	g_string_append(page, STYLE_ACCENT);
	array_for_each(struct table_column, column, grid->columns) {
		if (!column->width)
			continue;
		if (g_strcmp0(column->group, group)) {
			if (width)
				print_group(page, group, width - 1);
			group = column->group;
			width = 0;
		}
		width += column->width + 1;
	}
	if (group)
		print_group(page, group, width - 1);
	g_string_append_c(page, '\n');
}

static void print_titles(const table *grid, GString *page)
{
	array_for_each(struct table_column, column, grid->columns) {
		if (column->group) {
			print_groups(grid, page);
			break;
		}
	}
	page_append_cell(page, "", grid->indent, true);
	array_for_each(struct table_column, column, grid->columns) {
		if (!column->width)
			continue;
		g_string_append(page, column->sorted ? STYLE_SORTED : STYLE_TITLE);
		page_append_cell(page, column->title, column->width, column->left);
		g_string_append(page, STYLE_TITLE " ");
	}
	g_string_append_c(page, '\n');
}

/* Returns the first cell of the next row. */
static const char *print_row(const table *grid, GString *page, const char *cell)
{
	page_append_cell(page, "", grid->indent, true);
	array_for_each(struct table_column, column, grid->columns) {
		if (column->width) {
			page_append_cell(page, cell, column->width, column->left);
			g_string_append_c(page, *STYLE_PLAIN);
			g_string_append_c(page, ' ');
		}
		cell += strlen(cell) + 1;
	}
	g_string_append_c(page, '\n');
	return cell;
}

void table_print(table *grid, GString *page, unsigned width)
{
	while (width && total_width(grid, true) > width && hide_one(grid))
		continue;
	while (width && total_width(grid, false) > width && shrink_one(grid))
		continue;
	print_titles(grid, page);
	for (const char *cell = grid->cells->str; cell < grid->cells->str + grid->cells->len;)
		cell = print_row(grid, page, cell);
}
