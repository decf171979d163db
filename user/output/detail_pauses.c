// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <inttypes.h>
#include <math.h>

#include "output/detail.h"
#include "output/kinds.h"
#include "output/page.h"
#include "output/table.h"

#define BAR_CELLS 40

struct pause_table {
	table *grid;
	enum accuracy accuracy;
	uint64_t watched_ns;
};

static struct figure if_told(enum unit unit, uint64_t value, uint64_t pauses)
{
	return value == HT_UNKNOWN || !pauses ? (struct figure){0} : figure_exact(unit, value);
}

static void add_stats(const struct pause_table *view, const char *prefix, const char *name,
		      const struct pause_stats *stats)
{
	struct figure time = figure_of(UNIT_NS, view->accuracy, (double)stats->pause_ns);
	g_autofree char *safe = page_name(name);

	table_add(view->grid, "%s%s", prefix, safe);
	if (view->accuracy == ACCURACY_EXACT)
		table_add(view->grid, "%" PRIu64, stats->pauses);
	else
		table_add_figure(view->grid,
				 figure_of(UNIT_COUNT, view->accuracy, (double)stats->pauses));
	table_add_figure(view->grid, time);
	table_add_figure(view->grid, figure_rate(time, view->watched_ns));
	table_add_figure(view->grid, figure_quantile(stats, 0.5));
	table_add_figure(view->grid, figure_quantile(stats, 0.99));
	table_add_figure(view->grid, figure_quantile(stats, 1));
	table_add_figure(view->grid, if_told(UNIT_NS, stats->stopping_ns, stats->pauses));
	table_add_figure(view->grid, if_told(UNIT_BYTES, stats->survived_bytes, stats->pauses));
}

static void add_kinds(const struct pause_table *view, const struct collector_report *collector,
		      bool gc)
{
	g_autoptr(GArray) kinds = kinds_by_name(collector, gc);

	array_for_each(struct kind_sum, kind, kinds) {
		const struct pause_kind_report *first =
			kind->reasons->len ? kind->reasons->pdata[0] : NULL;

		if (first && first->total.pauses == kind->total.pauses) {
			g_autofree char *both =
				g_strdup_printf("%s (%s)", kind->name, first->reason);

			add_stats(view, "  ", both, &kind->total);
			continue;
		}
		add_stats(view, "  ", kind->name, &kind->total);
		list_for_each(struct pause_kind_report, part, kind->reasons)
			add_stats(view, "    ", part->reason, &part->total);
	}
}

static void add_collector(struct pause_table *view, const struct collector_report *collector)
{
	g_autofree char *name =
		collector->tid ? g_strdup_printf("%s, TID %d", collector->runtime, collector->tid)
			       : g_strdup(collector->runtime);

	view->accuracy = collector->accuracy;
	add_stats(view, STYLE_STRONG, name, &collector->total);
	add_kinds(view, collector, true);
	if (collector->other.pauses) {
		add_stats(view, STYLE_STRONG, "stops other than GC", &collector->other);
		add_kinds(view, collector, false);
	}
}

void detail_regions(GString *page, const struct region_report *regions, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		g_string_append_printf(
			page, "%s%s %s", i ? ", " : "", regions[i].name,
			figure_text(figure_exact(UNIT_BYTES, regions[i].bytes)).text);
}

static void append_state(GString *page, const struct collector_report *collector, unsigned width)
{
	g_autoptr(GString) line = g_string_new(STYLE_ACCENT "Regions:" STYLE_PLAIN " ");

	if (collector->current_pause_ns)
		g_string_append_printf(
			page, "  " STYLE_ALERT "Paused now, for %s so far\n",
			figure_text(figure_exact(UNIT_NS, collector->current_pause_ns)).text);
	if (!collector->regions->len)
		return;
	detail_regions(line, (const void *)collector->regions->data, collector->regions->len);
	page_append_wrapped(page, line->str, DETAIL_INDENT, width);
}

void detail_pauses(GString *page, const struct process_report *process, unsigned width)
{
	static const struct table_column columns[] = {
		{"GC, KIND, REASON", .left = true, .width = 18, .shrinks_to = 19},
		{"PAUSES", .width = 6},
		{"TOTAL", .width = 6},
		{"TIME%", .width = 6},
		{"P50", .width = 6, .rank = 3},
		{"P99", .width = 6},
		{"MAX", .width = 6},
		{"TO STOP", .rank = 1},
		{"SURVIVED", .rank = 2},
	};
	g_autoptr(table) grid = table_new(DETAIL_INDENT);
	struct pause_table view = {.grid = grid, .watched_ns = process->watched_ns};

	if (!process->collectors->len)
		return;
	table_add_columns(grid, columns, G_N_ELEMENTS(columns));
	array_for_each(struct collector_report, collector, process->collectors)
		add_collector(&view, collector);
	g_string_append_c(page, '\n');
	table_print(grid, page, width);
	array_for_each(struct collector_report, collector, process->collectors)
		append_state(page, collector, width);
}

static void add_bar(table *grid, unsigned edge, uint64_t pauses, uint64_t most)
{
	g_autoptr(GString) bar = g_string_new(STYLE_ACCENT " ");
	unsigned cells = (unsigned)ceil((double)pauses * BAR_CELLS / (double)most);
	bool beyond = edge == PAUSE_EDGES;

	while (cells--)
		g_string_append(bar, page_has_unicode() ? "■" : "#");
	table_add(grid, "%s %s", beyond ? "over" : "up to",
		  figure_text(figure_exact(UNIT_NS, pause_edges_ns[edge - beyond])).text);
	table_add(grid, "%" PRIu64, pauses);
	table_add(grid, "%s", bar->str);
}

void detail_histogram(GString *page, const struct process_report *process, unsigned width)
{
	g_autoptr(table) grid = table_new(DETAIL_INDENT);
	uint64_t counts[PAUSE_EDGES + 1] = {0}, most = 0;
	unsigned first = PAUSE_EDGES, last = 0;

	array_for_each(struct collector_report, collector, process->collectors)
		pause_histogram_add(counts, &collector->total);
	for (unsigned i = 0; i <= PAUSE_EDGES; i++) {
		if (counts[i]) {
			first = MIN(first, i);
			last = i;
			most = MAX(most, counts[i]);
		}
	}
	if (!most)
		return;
	table_add_column(grid, &(struct table_column){"GC PAUSE LENGTH", .left = true});
	table_add_column(grid, &(struct table_column){"PAUSES", .width = 7});
	table_add_column(grid, &(struct table_column){"", .left = true, .shrinks_to = 1});
	for (unsigned i = first; i <= last; i++)
		add_bar(grid, i, counts[i], most);
	g_string_append_c(page, '\n');
	table_print(grid, page, width);
}
