// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/rows.h"

#define TID_BITS 22 /* the kernel's PID_MAX_LIMIT */

struct sum {
	bool applies;
	struct amount amount;
};

/* A row while its parts are added up. */
struct draft {
	struct row row;
	struct sum total, recent, native, calls;
};

static void sum_add(struct sum *sum, const struct amount *part)
{
	if (sum->applies)
		amount_add(&sum->amount, part);
	else
		*sum = (struct sum){true, *part};
}

static struct figure sum_figure(const struct sum *sum, enum unit unit)
{
	uint64_t value = unit == UNIT_BYTES ? sum->amount.bytes : sum->amount.calls;

	if (!sum->applies)
		return (struct figure){0};
	return figure_of(unit, sum->amount.accuracy, (double)value);
}

static bool has_measured_runtime(const struct process_report *process)
{
	array_for_each(struct heap_report, heap, process->heaps)
		if (heap->managed && heap->total.accuracy != ACCURACY_UNKNOWN)
			return true;
	return false;
}

static const char *runtime_of(const struct process_report *process)
{
	const struct heap_report *busiest = NULL;

	array_for_each(struct heap_report, heap, process->heaps) {
		if (heap->managed)
			return heap->name;
		if (!busiest || heap->total.bytes > busiest->total.bytes)
			busiest = heap;
	}
	if (process->collectors->len)
		return g_array_index(process->collectors, struct collector_report, 0).runtime;
	return busiest ? busiest->name : "";
}

static struct draft draft_new(const struct process_report *process)
{
	return (struct draft){.row = {.process = process, .runtime = runtime_of(process)}};
}

static void draft_add(struct draft *draft, const struct heap_report *heap,
		      const struct amount *total, const struct amount *recent)
{
	if (!heap->managed && has_measured_runtime(draft->row.process)) {
		sum_add(&draft->native, recent);
	} else {
		sum_add(&draft->total, total);
		sum_add(&draft->recent, recent);
	}
	if (heap->has_calls)
		sum_add(&draft->calls, recent);
}

/* A process has the pauses of all its collectors; a thread, of those that stop it alone. */
static void set_pauses(struct row *row, bool whole, uint64_t recent_ns)
{
	struct figure *figures = row->figures;
	struct pause_stats total = {0};
	struct sum recent = {0};
	uint64_t now_ns = 0, worst_ns = 0;

	array_for_each(struct collector_report, collector, row->process->collectors) {
		if (!whole && (!row->tid || collector->tid != row->tid))
			continue;
		if (!recent.applies)
			pause_stats_init(&total);
		pause_stats_add(&total, &collector->total);
		sum_add(&recent, &(struct amount){.accuracy = collector->accuracy,
						  .calls = collector->recent.pauses});
		now_ns = MAX(now_ns, collector->current_pause_ns);
		/* Collectors of single threads overlap, so their times do not add up. */
		worst_ns = MAX(worst_ns, collector->recent.pause_ns + collector->current_pause_ns);
	}
	if (!recent.applies)
		return;
	if (recent.amount.calls && recent.amount.accuracy == ACCURACY_UNKNOWN)
		recent.amount.accuracy = ACCURACY_LOWER_BOUND;
	figures[ROW_PAUSE_RATE] = figure_rate(sum_figure(&recent, UNIT_COUNT), recent_ns);
	figures[ROW_PAUSE_SHARE] = figure_rate(
		figure_of(UNIT_NS, recent.amount.accuracy, (double)MIN(worst_ns, recent_ns)),
		recent_ns);
	figures[ROW_PAUSE_P99] = figure_quantile(&total, 0.99);
	figures[ROW_PAUSE_MAX] = figure_quantile(&total, 1);
	if (now_ns)
		figures[ROW_PAUSE_NOW] = figure_exact(UNIT_NS, now_ns);
	pause_stats_clear(&total);
}

static struct row *draft_finish(struct draft *draft, bool whole, uint64_t recent_ns)
{
	struct figure *figures = draft->row.figures;

	figures[ROW_TOTAL] = sum_figure(&draft->total, UNIT_BYTES);
	figures[ROW_RATE] = figure_rate(sum_figure(&draft->recent, UNIT_BYTES), recent_ns);
	figures[ROW_NATIVE_RATE] = figure_rate(sum_figure(&draft->native, UNIT_BYTES), recent_ns);
	figures[ROW_CALL_RATE] = figure_rate(sum_figure(&draft->calls, UNIT_COUNT), recent_ns);
	set_pauses(&draft->row, whole, recent_ns);
	return &draft->row;
}

GArray *rows_of_processes(const struct snapshot *snapshot)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));

	array_for_each(struct process_report, process, snapshot->processes) {
		struct draft draft = draft_new(process);
		struct row *row;

		array_for_each(struct heap_report, heap, process->heaps)
			draft_add(&draft, heap, &heap->total, &heap->recent);
		/* It allocates somehow, so with no heap in sight its bytes are unknown. */
		if (!process->heaps->len)
			draft.total = draft.recent =
				(struct sum){true, {.accuracy = ACCURACY_UNKNOWN}};
		row = draft_finish(&draft, true, snapshot->recent_ns);
		row->exited = process->exited;
		row->figures[ROW_RESIDENT] = figure_exact(UNIT_BYTES, process->rss_bytes);
		row->figures[ROW_COST] = figure_rate(
			figure_exact(UNIT_NS, process->recent_probe_ns), snapshot->recent_ns);
		g_array_append_vals(rows, row, 1);
	}
	return rows;
}

static struct draft *draft_for(GHashTable *drafts, const struct process_report *process, pid_t tid)
{
	struct draft *draft = g_hash_table_lookup(drafts, &tid);

	if (!draft) {
		draft = g_new(struct draft, 1);
		*draft = draft_new(process);
		draft->row.tid = tid;
		draft->row.thread = tid ? "" : "(all threads)";
		draft->row.exited = process->exited;
		g_hash_table_insert(drafts, &draft->row.tid, draft);
	}
	return draft;
}

static void add_threads(GArray *rows, const struct process_report *process, uint64_t recent_ns)
{
	g_autoptr(GHashTable) drafts = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, g_free);
	GHashTableIter each;
	struct draft *draft;

	array_for_each(struct heap_report, heap, process->heaps) {
		if (!heap->threads->len && heap->total.bytes)
			draft_add(draft_for(drafts, process, 0), heap, &heap->total, &heap->recent);
		array_for_each(struct thread_report, thread, heap->threads) {
			draft = draft_for(drafts, process, thread->tid);
			draft_add(draft, heap, &thread->total, &thread->recent);
			draft->row.exited = thread->exited;
			if (thread->name && (heap->managed || !*draft->row.thread))
				draft->row.thread = thread->name;
		}
	}
	g_hash_table_iter_init(&each, drafts);
	while (g_hash_table_iter_next(&each, NULL, (void **)&draft))
		g_array_append_vals(rows, draft_finish(draft, false, recent_ns), 1);
}

GArray *rows_of_threads(const struct snapshot *snapshot)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));

	array_for_each(struct process_report, process, snapshot->processes)
		add_threads(rows, process, snapshot->recent_ns);
	return rows;
}

double row_rate(const struct row *row)
{
	return row->figures[ROW_RATE].value + row->figures[ROW_NATIVE_RATE].value;
}

uint64_t row_key_of(uint64_t process_id, pid_t tid)
{
	return process_id << TID_BITS | tid;
}

uint64_t row_key(const struct row *row)
{
	return row_key_of(row->process->id, row->tid);
}
