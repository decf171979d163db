// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/columns.h"

#include "output/origin.h"
#include "output/page.h"

#define ALLOCATED "allocated"
#define PAUSES "GC pauses"

enum {
	PROCESSES = 1,
	THREADS = 2,
	BOTH = PROCESSES | THREADS
};

struct column {
	const char *key;
	unsigned listings;
	char *(*text)(const struct row *row); /* NULL for a figure */
	enum row_figure figure;
	struct table_column layout;
};

static char *pid_text(const struct row *row)
{
	return g_strdup_printf("%d", row->process->pid);
}

static char *tid_text(const struct row *row)
{
	return row->tid ? g_strdup_printf("%d", row->tid) : g_strdup("-");
}

static char *command_text(const struct row *row)
{
	return page_name(row->process->comm);
}

static char *thread_text(const struct row *row)
{
	return page_name(row->thread);
}

static char *runtime_text(const struct row *row)
{
	return page_name(row->runtime);
}

static char *unit_text(const struct row *row)
{
	return origin_name(row->process->cgroup);
}

/* clang-format off */
static const struct column columns[] = {
	{"pid", BOTH, pid_text, 0, {"PID", .width = 5}},
	{"command", BOTH, command_text, 0, {"COMMAND", .left = true, .width = 15, .shrinks_to = 10}},
	{"tid", THREADS, tid_text, 0, {"TID", .width = 5, .rank = 1}},
	{"thread", THREADS, thread_text, 0, {"THREAD", .left = true, .width = 15, .shrinks_to = 24}},
	{"runtime", PROCESSES, runtime_text, 0, {"RUNTIME", .left = true, .width = 8, .shrinks_to = 8, .rank = 3}},
	{"unit", PROCESSES, unit_text, 0, {"UNIT", .left = true, .shrinks_to = 12, .rank = 9}},
	{"alloc", BOTH, NULL, ROW_RATE, {"ALLOC/s", .group = ALLOCATED}},
	{"native", BOTH, NULL, ROW_NATIVE_RATE, {"NATIVE/s", .group = ALLOCATED, .rank = 4}},
	{"calls", BOTH, NULL, ROW_CALL_RATE, {"CALLS/s", .group = ALLOCATED, .rank = 7}},
	{"total", BOTH, NULL, ROW_TOTAL, {"TOTAL", .group = ALLOCATED, .width = 6, .rank = 2}},
	{"rss", PROCESSES, NULL, ROW_RESIDENT, {"RSS", .group = "in RAM", .width = 6, .rank = 5}},
	{"pauses", BOTH, NULL, ROW_PAUSE_RATE, {"GC/s", .group = PAUSES, .width = 5, .rank = 6}},
	{"gc", BOTH, NULL, ROW_PAUSE_SHARE, {"GC%", .group = PAUSES, .width = 6, .rank = 1}},
	{"p99", BOTH, NULL, ROW_PAUSE_P99, {"P99", .group = PAUSES, .width = 6, .rank = 8}},
	{"max", BOTH, NULL, ROW_PAUSE_MAX, {"MAX", .group = PAUSES, .width = 6, .rank = 3}},
	{"now", BOTH, NULL, ROW_PAUSE_NOW, {"NOW", .group = PAUSES, .width = 6, .rank = 30}},
	{"cost", PROCESSES, NULL, ROW_COST, {"COST", .group = "probes", .width = 6, .rank = 10}},
};
/* clang-format on */

#define EMPTY_RANK 20 /* added for a column that applies to no row */

const struct column *column_find(const char *key)
{
	for (unsigned i = 0; i < G_N_ELEMENTS(columns); i++)
		if (g_ascii_strcasecmp(key, columns[i].key) == 0 ||
		    g_ascii_strcasecmp(key, columns[i].layout.title) == 0)
			return &columns[i];
	return NULL;
}

const char *column_keys(void)
{
	g_autoptr(GString) keys = g_string_new("one of");

	for (unsigned i = 0; i < G_N_ELEMENTS(columns); i++)
		g_string_append_printf(keys, "%s %s", i ? "," : "", columns[i].key);
	return g_intern_string(keys->str);
}

bool listing_has(const struct listing *listing, const struct column *column)
{
	return column->listings & (listing->threads ? THREADS : PROCESSES);
}

static const struct column *sort_column(const struct listing *listing)
{
	return listing->sort && listing_has(listing, listing->sort) ? listing->sort
								    : column_find("alloc");
}

void listing_move_sort(struct listing *listing, int step)
{
	size_t index = sort_column(listing) - columns;

	do
		index = (index + G_N_ELEMENTS(columns) + step) % G_N_ELEMENTS(columns);
	while (!listing_has(listing, &columns[index]));
	listing->sort = &columns[index];
}

static bool matches(const struct row *row, const char *folded_filter)
{
	for (unsigned i = 0; i < G_N_ELEMENTS(columns) && columns[i].text; i++) {
		g_autofree char *text = columns[i].text(row);
		g_autofree char *folded = g_utf8_casefold(text, -1);

		if (strstr(folded, folded_filter))
			return true;
	}
	return false;
}

/* Names and IDs rise; figures fall, and end with the unknown and those that do not apply. */
struct sort_key {
	const struct row *row;
	char *name;
	double value;
};

static struct sort_key sort_key_of(const struct column *column, const struct row *row)
{
	const struct figure *figure = &row->figures[column->figure];
	struct sort_key key = {.row = row};

	if (column->text == pid_text || column->text == tid_text)
		key.value = -(column->text == pid_text ? row->process->pid : row->tid);
	else if (column->text)
		key.name = column->text(row);
	else if (column->figure == ROW_RATE && row_rate(row))
		key.value = row_rate(row);
	else if (!figure->applies)
		key.value = -2;
	else
		key.value = figure->accuracy == ACCURACY_UNKNOWN ? -1 : figure->value;
	return key;
}

static int compare_falling(double a, double b)
{
	return (a < b) - (a > b);
}

static int compare_keys(const void *first, const void *second)
{
	const struct sort_key *a = first, *b = second;
	int order = a->name ? g_ascii_strcasecmp(a->name, b->name)
			    : compare_falling(a->value, b->value);

	if (!order)
		order = compare_falling(a->row->figures[ROW_TOTAL].value,
					b->row->figures[ROW_TOTAL].value);
	if (!order)
		order = a->row->process->pid - b->row->process->pid;
	return order ? order : a->row->tid - b->row->tid;
}

GPtrArray *listing_arrange(const struct listing *listing, const GArray *rows, const char *filter)
{
	g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(struct sort_key));
	g_autofree char *folded = g_utf8_casefold(filter, -1);
	const struct column *column = sort_column(listing);
	GPtrArray *arranged = g_ptr_array_new();

	array_for_each(struct row, row, rows) {
		if (!*filter || matches(row, folded)) {
			struct sort_key key = sort_key_of(column, row);

			g_array_append_val(keys, key);
		}
	}
	g_array_sort(keys, compare_keys);
	for (unsigned i = 0; i < keys->len; i++) {
		struct sort_key *key = &g_array_index(keys, struct sort_key,
						      listing->reverse ? keys->len - 1 - i : i);

		g_ptr_array_add(arranged, (void *)key->row);
		g_free(key->name);
	}
	return arranged;
}

static bool is_empty(const struct column *column, const GArray *rows)
{
	array_for_each(struct row, row, rows) {
		g_autofree char *text = column->text ? column->text(row) : NULL;

		if (text ? *text : row->figures[column->figure].applies)
			return false;
	}
	return true;
}

void listing_add_columns(const struct listing *listing, table *grid, const GArray *rows)
{
	for (unsigned i = 0; i < G_N_ELEMENTS(columns); i++) {
		struct table_column layout = columns[i].layout;

		layout.sorted = &columns[i] == sort_column(listing);
		/* Few threads have a collector of their own. */
		if (listing->threads && g_strcmp0(layout.group, PAUSES) == 0)
			layout.rank += EMPTY_RANK / 2;
		if (layout.rank && is_empty(&columns[i], rows))
			layout.rank += EMPTY_RANK;
		if (listing_has(listing, &columns[i]))
			table_add_column(grid, &layout);
	}
}

void listing_add_row(const struct listing *listing, table *grid, const struct row *row)
{
	for (unsigned i = 0; i < G_N_ELEMENTS(columns); i++) {
		const struct column *column = &columns[i];
		g_autofree char *text = NULL;

		if (!listing_has(listing, column))
			continue;
		if (!column->text) {
			table_add_figure(grid, row->figures[column->figure]);
			continue;
		}
		text = column->text(row);
		table_add_text(grid, row->exited ? STYLE_FAINT : "", *text ? text : "-");
	}
}
