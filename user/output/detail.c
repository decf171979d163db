// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/detail.h"

#include "output/origin.h"
#include "output/page.h"
#include "output/table.h"

void detail_heading(GString *page, const struct process_report *process, unsigned width)
{
	g_autofree char *comm = page_name(process->comm);
	g_autofree char *origin = origin_name(process->cgroup);
	struct figure cost = figure_exact(UNIT_NS, process->probe_ns);
	g_autofree char *facts = g_strdup_printf(
		"watched for %s, %s resident, probes cost it %s (%s of a core)",
		figure_text(figure_exact(UNIT_NS, process->watched_ns)).text,
		figure_text(figure_exact(UNIT_BYTES, process->rss_bytes)).text,
		figure_text(cost).text, figure_text(figure_rate(cost, process->watched_ns)).text);

	g_string_append_printf(page, STYLE_STRONG "%s" STYLE_PLAIN ", PID %d%s%s%s\n", comm,
			       process->pid, *origin ? ", in " : "", origin,
			       process->exited ? ", " STYLE_WARNING "exited" : "");
	page_append_wrapped(page, facts, DETAIL_INDENT, width);
}

struct heap_table {
	table *grid;
	const struct heap_report *heap;
	uint64_t rate_ns;
	bool recent;
};

static void add_amounts(const struct heap_table *view, const struct amount *total,
			const struct amount *recent)
{
	const struct amount *rated = view->recent ? recent : total;
	struct figure calls = figure_of(UNIT_COUNT, total->accuracy, (double)total->calls);
	struct figure call_rate = figure_of(UNIT_COUNT, rated->accuracy, (double)rated->calls);
	struct figure byte_rate = figure_of(UNIT_BYTES, rated->accuracy, (double)rated->bytes);

	if (!view->heap->has_calls)
		calls = call_rate = (struct figure){0};
	table_add_figure(view->grid, figure_of(UNIT_BYTES, total->accuracy, (double)total->bytes));
	table_add_figure(view->grid, figure_rate(byte_rate, view->rate_ns));
	table_add_figure(view->grid, calls);
	table_add_figure(view->grid, figure_rate(call_rate, view->rate_ns));
}

static void add_method(table *grid, const struct heap_report *heap)
{
	g_autofree char *accuracy = g_strdup(accuracy_name(heap->total.accuracy));
	g_autoptr(GString) text = g_string_new(g_strdelimit(accuracy, "_", ' '));

	if (heap->total.accuracy == ACCURACY_ESTIMATED)
		g_string_append_printf(text, " +/-%.1f%%", 100 * amount_error(&heap->total));
	if (heap->reason)
		g_string_append_printf(text, " (%s)", heap->reason);
	table_add(grid, " %s", text->str);
	if (heap->total.accuracy == ACCURACY_UNKNOWN)
		table_add(grid, "%s", "");
	else
		table_add(grid, " %s, %s bytes", heap->source, heap->basis);
}

static int compare_threads(const void *first, const void *second)
{
	const struct thread_report *a = *(void *const *)first, *b = *(void *const *)second;

	return (a->total.bytes < b->total.bytes) - (a->total.bytes > b->total.bytes);
}

static void end_thread_row(table *grid, bool exited)
{
	table_add(grid, STYLE_FAINT "%s", exited ? " exited" : "");
	table_add(grid, "%s", "");
}

static void add_threads(const struct heap_table *view, unsigned limit)
{
	g_autoptr(GPtrArray) threads = g_ptr_array_new();
	struct amount total = {0}, recent = {0};
	unsigned listed = 0;

	array_for_each(struct thread_report, thread, view->heap->threads)
		if (thread->total.bytes || thread->total.calls)
			g_ptr_array_add(threads, thread);
	g_ptr_array_sort(threads, compare_threads);
	list_for_each(struct thread_report, thread, threads) {
		g_autofree char *name = NULL;

		if (listed == limit && threads->len > limit + 1) {
			amount_add(&total, &thread->total);
			amount_add(&recent, &thread->recent);
			continue;
		}
		listed++;
		name = page_name(thread->name);
		table_add(view->grid, "  %s", name);
		table_add(view->grid, "%d", thread->tid);
		add_amounts(view, &thread->total, &thread->recent);
		end_thread_row(view->grid, thread->exited);
	}
	if (listed == threads->len)
		return;
	table_add(view->grid, STYLE_FAINT "  %u more threads", threads->len - listed);
	table_add(view->grid, "%s", "");
	add_amounts(view, &total, &recent);
	end_thread_row(view->grid, false);
}

void detail_heaps(GString *page, const struct process_report *process,
		  const struct detail_options *options)
{
	static const struct table_column columns[] = {
		{"HEAP, THREAD", .left = true, .width = 18, .shrinks_to = 24},
		{"TID", .width = 6},
		{"ALLOCATED", .width = 10},
		{"ALLOC/s", .width = 8},
		{"CALLS", .width = 7, .rank = 3},
		{"CALLS/s", .width = 8, .rank = 1},
		{" ACCURACY", .left = true, .shrinks_to = 20, .rank = 2},
		{" SOURCE", .left = true, .rank = 4},
	};
	g_autoptr(table) grid = table_new(DETAIL_INDENT);
	struct heap_table view = {
		.grid = grid,
		.rate_ns = options->recent_ns ? options->recent_ns : process->watched_ns,
		.recent = options->recent_ns,
	};

	if (!process->heaps->len)
		return;
	table_add_columns(grid, columns, G_N_ELEMENTS(columns));
	array_for_each(struct heap_report, heap, process->heaps) {
		g_autofree char *name = page_name(heap->name);

		view.heap = heap;
		table_add(grid, STYLE_STRONG "%s", name);
		table_add(grid, "%s", "");
		add_amounts(&view, &heap->total, &heap->recent);
		add_method(grid, heap);
		add_threads(&view, options->threads);
	}
	g_string_append_c(page, '\n');
	table_print(grid, page, options->width);
}

void detail_notes(GString *page, const struct process_report *process, unsigned width)
{
	if (process->notes->len)
		g_string_append_c(page, '\n');
	list_for_each(const char, note, process->notes) {
		g_autofree char *safe = page_name(note);
		g_autofree char *text =
			g_strconcat(STYLE_WARNING "Note:" STYLE_PLAIN " ", safe, NULL);

		page_append_wrapped(page, text, DETAIL_INDENT, width);
	}
}
