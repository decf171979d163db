// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Gathers what the kernel has counted, and makes snapshots of it. */
#include "trace/session.h"

#include <bpf/libbpf.h>
#include <unistd.h>

/* A thread that was enrolled as it exited never ends its record. */
#define STRAGGLER_NS (5 * NS_PER_SEC)

static char *name_thread(void *context, uint8_t heap, uint64_t object)
{
	const struct target *target = context;

	list_for_each(struct attachment, attachment, target->attachments) {
		const struct adapter *adapter = attachment->instance.plan->adapter;

		if (attachment->links && attachment->loaded->heap == heap && adapter->name_thread &&
		    !attachment->bind_error)
			return adapter->name_thread(&attachment->instance, object);
	}
	return NULL;
}

static void absorb_records(struct tracer *tracer, GArray *records, bool last)
{
	array_for_each(struct ht_thread_record, record, records) {
		struct target *target;

		/* The iterator can meet a record that an exec is just clearing. */
		if (!record->serial || !record->slot)
			continue;
		target = tracer->by_slot[record->slot];
		if (!target || record->exec_count > target->exec_count)
			target = target_reconcile(tracer, record->slot);
		if (!target || !target->selected)
			continue;
		if (target_is_counting(tracer, target))
			target->watch.last_ran_ns = record->now_ns;
		ledger_absorb(&target->ledger, record, target_is_counting(tracer, target), last,
			      name_thread, target);
	}
	g_array_unref(records);
}

static void tidy(struct tracer *tracer, struct target *target)
{
	list_for_each(struct attachment, attachment, target->attachments)
		counting_read_shared(tracer, target, attachment);
	if (target->process->lost_threads) {
		list_for_each(struct heap_account, heap, target->ledger.heaps)
			heap_account_mark_gap(heap, "lost");
		target_note(target,
			    plan_sentence("The kernel had no room for some of its threads."));
		target->process->lost_threads = 0;
	}
	if (target->retiring) {
		target_retire(tracer, target);
		return;
	}
	/* They stayed until now only to name their last pauses. */
	for (unsigned i = target->exited ? 0 : target->attachments->len; i--;) {
		if (!((struct attachment *)target->attachments->pdata[i])->links)
			g_ptr_array_remove_index(target->attachments, i);
	}
}

/* Keeps the order, in one pass. */
static void drop_targets(struct tracer *tracer, bool reported)
{
	GPtrArray *targets = tracer->targets;
	unsigned kept = 0;

	for (unsigned i = 0; i < targets->len; i++) {
		struct target *target = targets->pdata[i];

		if (!target->slot && (!target->selected || reported))
			target_free(target);
		else
			targets->pdata[kept++] = target;
	}
	g_ptr_array_set_size(targets, (int)kept);
}

void report_gather(struct tracer *tracer, bool all)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	list_for_each(struct target, target, tracer->targets) {
		if (!target->exited && target->process->exited &&
		    now_ns > target->process->exited_ns + STRAGGLER_NS) {
			target->process->threads = 0;
			target_reconcile(tracer, target->slot);
		}
		target->retiring =
			target->slot && target->exited && target->watch.state == WATCH_OFF;
	}
	/* In this order, a thread's last record is the last that is seen of it. */
	if (all)
		absorb_records(tracer, kernel_collect_threads(&tracer->kernel), false);
	absorb_records(tracer, kernel_take_last_records(&tracer->kernel), true);
	pauses_absorb(tracer);
	if (tracer->pause_events)
		ring_buffer__consume(tracer->pause_events);
	list_for_each(struct target, target, tracer->targets) {
		if (all)
			schedule_note_load(target, now_ns - tracer->gathered_ns);
		if (target->slot)
			tidy(tracer, target);
		target->needs_baseline &= !(all && target->scanned);
	}
	if (all) {
		tracer->gathered_ns = now_ns;
		images_prune(tracer->images);
	}
	drop_targets(tracer, false);
	tracer->baselines_due &= !all;
	tracer->records_due = false;
	tracer->unretired_at_gather = tracer->unretired;
}

static const char *explain_silence(const struct target *target)
{
	if (target->ever_scanned && target->scanned_exec_count == target->exec_count &&
	    !target->process->has_preload)
		return plan_sentence(
			"It has no known allocator or runtime; --allocator can name one.");
	if (target->exited)
		return plan_sentence("It exited before heaptop could look at it.");
	return plan_sentence("heaptop has not looked at it yet.");
}

/* Other reasons have left a note of their own. */
static const char *explain_heap(const struct tracer *tracer, const struct heap_report *heap)
{
	if (!g_strcmp0(heap->reason, "unreadable"))
		return plan_sentence("A counter of its %s heap could not be read.", heap->name);
	if (g_strcmp0(heap->reason, "budget") != 0)
		return NULL;
	if (tracer->options->request.exact)
		return plan_sentence(
			"Its %s calls from before the probes were attached are missing.",
			heap->name);
	if (tracer->options->budget_percent <= 0)
		return plan_sentence("Its %s heap needs probes, which --budget 0 rules out.",
				     heap->name);
	if (heap->total.accuracy == ACCURACY_ESTIMATED)
		return plan_sentence("To keep to the budget, its %s heap was measured in short "
				     "windows; --exact counts every call.",
				     heap->name);
	return plan_sentence("Its %s heap was not watched all the time, and in too few windows for "
			     "an estimate; --exact counts every call.",
			     heap->name);
}

static void explain(const struct tracer *tracer, const struct target *target,
		    struct process_report *report)
{
	if (!report->heaps->len && !report->collectors->len && !report->notes->len)
		g_ptr_array_add(report->notes, (void *)explain_silence(target));
	array_for_each(struct heap_report, heap, report->heaps) {
		const char *sentence = explain_heap(tracer, heap);

		if (sentence)
			g_ptr_array_add(report->notes, (void *)sentence);
	}
}

/* The count that BPF can read leaves out each CPU's last few pages, which a small process is made
 * of. */
static uint64_t resident_bytes(const struct target *target)
{
	if (!target->process->rss_pages && !target->exited)
		target->process->rss_pages =
			proc_read_resident_bytes(target->anchor) / getpagesize();
	return target->process->rss_pages ? target->process->rss_pages * getpagesize() : HT_UNKNOWN;
}

static struct process_report report_target(struct tracer *tracer, struct target *target, bool final,
					   uint64_t now_ns, uint64_t boot_unix_ns)
{
	const struct ht_process *process = target->process;
	uint64_t from_ns = MAX(process->traced_since_ns, tracer->start_ns);
	uint64_t until_ns = target->exited ? process->exited_ns : now_ns;
	struct process_report report = {
		.id = target->id,
		.pid = target->pid,
		.comm = g_strndup(process->comm, sizeof(process->comm)),
		.cgroup = g_strdup(target->cgroup),
		/* Until it is retired, it will be in another snapshot. */
		.exited = final ? target->exited : !target->slot,
		.started_unix_ns = boot_unix_ns + process->start_boottime_ns,
		.watched_ns = until_ns > from_ns ? until_ns - from_ns : 0,
		.rss_bytes = resident_bytes(target),
		.probe_ns = target->ledger.probe_ns,
		.recent_probe_ns = target->ledger.probe_ns - target->ledger.reported_probe_ns,
		.heaps = g_array_new(FALSE, FALSE, sizeof(struct heap_report)),
		.collectors = g_array_new(FALSE, FALSE, sizeof(struct collector_report)),
		.notes = g_ptr_array_copy(target->notes, NULL, NULL),
	};

	target->ledger.reported_probe_ns = target->ledger.probe_ns;
	pauses_read_regions(target);
	ledger_report(&target->ledger, final || target->exited, report.heaps);
	pause_ledger_report(target->collectors, report.collectors);
	explain(tracer, target, &report);
	if (!tracer->options->keep_exited) {
		ledger_drop_exited(&target->ledger);
		pause_ledger_drop_ended(target->collectors);
	}
	return report;
}

static int compare_processes(const void *a, const void *b)
{
	const struct process_report *left = a;
	const struct process_report *right = b;

	return left->pid != right->pid ? left->pid - right->pid
				       : compare_u64(&left->id, &right->id);
}

struct snapshot *report_snapshot(struct tracer *tracer, bool final)
{
	const struct ht_status *status = tracer->kernel.status;
	uint64_t boot_unix_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);
	uint64_t cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	uint64_t now_ns = tracer->gathered_ns;
	struct snapshot *snapshot = g_new(struct snapshot, 1);

	*snapshot = (struct snapshot){
		.start_unix_ns = tracer->start_unix_ns,
		.duration_ns = now_ns - tracer->start_ns,
		.recent_ns = now_ns - tracer->reported_ns,
		.own_cpu_ns = cpu_ns - tracer->start_cpu_ns,
		.own_recent_cpu_ns = cpu_ns - tracer->reported_cpu_ns,
		.own_rss_bytes = proc_read_resident_bytes(getpid()),
		.processes = g_array_new(FALSE, FALSE, sizeof(struct process_report)),
		.lost =
			{
				.pause_events = status->lost_pause_events,
				.pauses = status->lost_pauses,
				.threads = status->lost_threads,
				.processes = status->lost_processes,
			},
	};
	tracer->reported_ns = now_ns;
	tracer->reported_cpu_ns = cpu_ns;
	list_for_each(struct target, target, tracer->targets) {
		struct process_report report;

		if (!target->selected ||
		    (target->exited && target->process->exited_ns < tracer->start_ns))
			continue;
		report = report_target(tracer, target, final, now_ns, boot_unix_ns);
		g_array_append_val(snapshot->processes, report);
	}
	g_array_sort(snapshot->processes, compare_processes);
	drop_targets(tracer, !tracer->options->keep_exited);
	return snapshot;
}
