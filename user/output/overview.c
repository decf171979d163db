// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/overview.h"

#include <inttypes.h>

#include "output/page.h"

struct totals {
	unsigned processes;
	unsigned unmeasured; /* processes with a heap whose bytes are unknown, or with no heap */
	unsigned paused;
	struct amount allocated;
	bool has_allocated;
	bool has_calls;
	uint64_t pauses;
	uint64_t longest_ns;
	uint64_t probe_ns;
};

static void add_process(struct totals *totals, const struct process_report *process)
{
	bool unmeasured = !process->heaps->len, paused = false;

	array_for_each(struct heap_report, heap, process->heaps) {
		if (heap->recent.accuracy == ACCURACY_UNKNOWN) {
			unmeasured = true;
			continue;
		}
		amount_add(&totals->allocated, &heap->recent);
		totals->has_allocated = true;
		totals->has_calls |= heap->has_calls;
	}
	array_for_each(struct collector_report, collector, process->collectors) {
		totals->pauses += collector->recent.pauses;
		totals->longest_ns = MAX(totals->longest_ns, collector->recent.max_ns);
		paused |= collector->current_pause_ns > 0;
	}
	totals->processes++;
	totals->unmeasured += unmeasured;
	totals->paused += paused;
	totals->probe_ns += process->recent_probe_ns;
}

static void append_figure(GString *page, const char *before, struct figure figure,
			  const char *after)
{
	g_string_append_printf(page, "%s" STYLE_STRONG "%s" STYLE_PLAIN "%s", before,
			       figure_text(figure).text, after);
}

static struct figure recent_rate(const struct snapshot *snapshot, enum unit unit, uint64_t value)
{
	return figure_rate(figure_exact(unit, value), snapshot->recent_ns);
}

static void append_activity(GString *page, const struct snapshot *snapshot,
			    const struct totals *totals)
{
	struct figure bytes = recent_rate(snapshot, UNIT_BYTES, totals->allocated.bytes);
	struct figure calls = recent_rate(snapshot, UNIT_COUNT, totals->allocated.calls);

	bytes.accuracy = calls.accuracy = MAX(bytes.accuracy, totals->allocated.accuracy);
	if (totals->unmeasured && !totals->has_allocated)
		bytes.accuracy = ACCURACY_UNKNOWN;
	append_figure(page, STYLE_ACCENT "Allocating ", bytes, "/s");
	if (totals->has_calls)
		append_figure(page, ", ", calls, " calls/s");
	append_figure(page, STYLE_ACCENT "   GC ",
		      recent_rate(snapshot, UNIT_COUNT, totals->pauses), " pauses/s");
	if (totals->paused)
		g_string_append_printf(page, ", " STYLE_ALERT "%u paused now", totals->paused);
	else if (totals->pauses)
		append_figure(page, ", longest ",
			      figure_of(UNIT_NS, ACCURACY_ESTIMATED, (double)totals->longest_ns),
			      "");
}

void overview_header(GString *page, const struct snapshot *snapshot)
{
	uint64_t seconds = snapshot->duration_ns / NS_PER_SEC;
	struct totals totals = {0};

	array_for_each(struct process_report, process, snapshot->processes)
		add_process(&totals, process);
	g_string_append_printf(
		page,
		STYLE_STRONG "heaptop" STYLE_PLAIN " %s, watching for %" PRIu64 ":%02" PRIu64
			     ":%02" PRIu64 ", %u process%s",
		clock_text(snapshot->start_unix_ns + snapshot->duration_ns, false).text,
		seconds / 3600, seconds / 60 % 60, seconds % 60, totals.processes,
		totals.processes == 1 ? "" : "es");
	if (totals.unmeasured)
		g_string_append_printf(page, ", %u with unknown bytes", totals.unmeasured);
	g_string_append_c(page, '\n');
	append_activity(page, snapshot, &totals);
	append_figure(page, "\n" STYLE_ACCENT "Own cost   ",
		      recent_rate(snapshot, UNIT_NS, snapshot->own_recent_cpu_ns), " of a core, ");
	append_figure(page, "", figure_exact(UNIT_BYTES, snapshot->own_rss_bytes), " resident");
	append_figure(page, STYLE_ACCENT "   Probes ",
		      recent_rate(snapshot, UNIT_NS, totals.probe_ns), " of a core\n");
	report_losses(page, &snapshot->lost);
}

void report_losses(GString *page, const struct lost_report *lost)
{
	const struct {
		const char *name;
		uint64_t count;
	} losses[] = {
		{"processes", lost->processes},
		{"threads", lost->threads},
		{"pauses", lost->pauses},
		{"samples", lost->samples},
		{"pause events (totals have them)", lost->pause_events},
	};
	bool any = false;

	for (unsigned i = 0; i < G_N_ELEMENTS(losses); i++) {
		if (!losses[i].count)
			continue;
		g_string_append_printf(page, "%s %" PRIu64 " %s",
				       any ? "," : STYLE_WARNING "Lost:", losses[i].count,
				       losses[i].name);
		any = true;
	}
	if (any)
		g_string_append_c(page, '\n');
}

void report_top(GString *page, const struct snapshot *snapshot, const struct listing *listing,
		uint64_t limit)
{
	g_autoptr(GArray) rows = (listing->threads ? rows_of_threads : rows_of_processes)(snapshot);
	g_autoptr(GPtrArray) arranged = listing_arrange(listing, rows, "");
	g_autoptr(table) grid = table_new(0);

	overview_header(page, snapshot);
	listing_add_columns(listing, grid, rows);
	for (unsigned i = 0; i < arranged->len && (!limit || i < limit); i++)
		listing_add_row(listing, grid, arranged->pdata[i]);
	table_print(grid, page, 0);
	g_string_append_c(page, '\n');
	page_remove_styles(page);
}
