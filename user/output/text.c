// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/text.h"

#include "output/detail.h"
#include "output/overview.h"
#include "output/page.h"

#define LISTED_THREADS 20
#define FEW_PROCESSES 10 /* among more, those that did nothing are only counted */

static double activity(const struct process_report *process)
{
	double sum = 0;

	array_for_each(struct heap_report, heap, process->heaps)
		sum += (double)heap->total.bytes;
	array_for_each(struct collector_report, collector, process->collectors)
		sum += collector->total.pauses || collector->current_pause_ns;
	return sum;
}

static int compare_processes(const void *first, const void *second)
{
	double a = activity(*(void *const *)first), b = activity(*(void *const *)second);

	return (a < b) - (a > b);
}

static void append_heading(GString *page, const struct snapshot *snapshot)
{
	unsigned count = snapshot->processes->len;

	g_string_append_printf(page,
			       "%u process%s in %s from %s; heaptop itself used %s of CPU and %s\n",
			       count, count == 1 ? "" : "es",
			       figure_text(figure_exact(UNIT_NS, snapshot->duration_ns)).text,
			       clock_text(snapshot->start_unix_ns, false).text,
			       figure_text(figure_exact(UNIT_NS, snapshot->own_cpu_ns)).text,
			       figure_text(figure_exact(UNIT_BYTES, snapshot->own_rss_bytes)).text);
	report_losses(page, &snapshot->lost);
}

void report_text(GString *page, const struct snapshot *snapshot, uint64_t limit, bool all_threads)
{
	struct detail_options options = {.threads = all_threads ? INT_MAX : LISTED_THREADS};
	g_autoptr(GPtrArray) processes = g_ptr_array_new();
	unsigned listed = 0;

	append_heading(page, snapshot);
	array_for_each(struct process_report, process, snapshot->processes)
		g_ptr_array_add(processes, process);
	g_ptr_array_sort(processes, compare_processes);
	list_for_each(struct process_report, process, processes) {
		bool idle = processes->len > FEW_PROCESSES && !activity(process);

		if (idle || (limit && listed == limit)) {
			g_string_append_printf(page, "\nAnd %u more%s; --format json lists them.\n",
					       processes->len - listed,
					       idle ? " in which no allocation or pause was seen"
						    : "");
			break;
		}
		listed++;
		g_string_append_c(page, '\n');
		detail_heading(page, process, 0);
		detail_heaps(page, process, &options);
		detail_pauses(page, process, 0);
		detail_notes(page, process, 0);
	}
	page_remove_styles(page);
}

/* Lines come one at a time, so columns have fixed widths, which a long name only pushes right. */
static void append_word(GString *page, const char *raw, unsigned width)
{
	g_autofree char *name = page_name(raw);

	g_string_append_c(page, ' ');
	page_append_cell(page, name, MAX(width, page_width(name)), true);
}

static void append_fields(GString *page, const char *runtime, const char *length,
			  const char *stopping, const char *kind)
{
	append_word(page, runtime, strlen("hotspot"));
	g_string_append_printf(page, " %8s %8s ", length, stopping);
	append_word(page, kind, 0);
}

void report_text_pause_titles(GString *page, bool process)
{
	g_string_append_printf(page, "%-12s", "TIME");
	if (process) {
		g_string_append_printf(page, " %7s", "PID");
		append_word(page, "COMMAND", HT_COMM_LENGTH - 1);
	}
	append_fields(page, "RUNTIME", "PAUSE", "TO STOP", "KIND");
	g_string_append_c(page, '\n');
}

void report_text_pause(GString *page, const struct pause_report *pause, bool process)
{
	struct figure stopping = figure_exact(UNIT_NS, pause->stopping_ns);

	stopping.applies = pause->stopping_ns != HT_UNKNOWN;
	g_string_append(page, clock_text(pause->unix_ns, true).text);
	if (process) {
		g_string_append_printf(page, " %7d", pause->pid);
		append_word(page, pause->comm, HT_COMM_LENGTH - 1);
	}
	append_fields(page, pause->runtime,
		      figure_text(figure_exact(UNIT_NS, pause->pause_ns)).text,
		      figure_text(stopping).text, pause->kind);
	if (pause->reason) {
		g_autofree char *reason = page_name(pause->reason);

		g_string_append_printf(page, " (%s)", reason);
	}
	if (!pause->gc)
		g_string_append(page, ", not GC");
	if (pause->tid)
		g_string_append_printf(page, ", TID %d", pause->tid);
	if (pause->survived_bytes != HT_UNKNOWN)
		g_string_append_printf(
			page, ", %s survived",
			figure_text(figure_exact(UNIT_BYTES, pause->survived_bytes)).text);
	if (pause->region_count)
		g_string_append(page, "; then ");
	detail_regions(page, pause->regions, pause->region_count);
	g_string_append_c(page, '\n');
}
