// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/metrics.h"

#include <math.h>

#include "output/families.h"
#include "output/origin.h"

/* Labels grow on the way down a snapshot, and are cut back on the way up. */
struct walk {
	struct registry *registry;
	const struct metrics_options *options;
	GString *labels;
	uint64_t recent_ns;
};

/* Returns the length to cut the labels back to. */
static size_t push_label(const struct walk *walk, const char *name, const char *value)
{
	size_t length = walk->labels->len;

	labels_add(walk->labels, name, value);
	return length;
}

static struct series *touch(const struct walk *walk, enum metric metric)
{
	return registry_touch(walk->registry, metric, walk->labels->str);
}

static void add(const struct walk *walk, enum metric metric, uint64_t value)
{
	if (value != HT_UNKNOWN)
		touch(walk, metric)->value += value;
}

static void add_labelled(const struct walk *walk, enum metric metric, const char *name,
			 const char *label, uint64_t value)
{
	size_t length = push_label(walk, name, label);

	add(walk, metric, value);
	g_string_truncate(walk->labels, length);
}

static void add_ratio(const struct walk *walk, enum metric metric, double sum, double weight)
{
	struct window *window = touch(walk, metric)->windows;

	window->sum += sum;
	window->weight += weight;
}

static void add_amount(const struct walk *walk, const struct heap_report *heap, const char *thread,
		       const struct amount *amount)
{
	add_labelled(walk, METRIC_BYTES, "thread", thread, amount->bytes);
	if (heap->has_calls)
		add_labelled(walk, METRIC_CALLS, "thread", thread, amount->calls);
}

static void add_threads(const struct walk *walk, const struct heap_report *heap)
{
	struct amount rest = heap->recent;

	array_for_each(struct thread_report, thread, heap->threads) {
		if (thread->total.accuracy == ACCURACY_UNKNOWN)
			continue;
		add_amount(walk, heap, thread->name, &thread->recent);
		rest.bytes -= MIN(rest.bytes, thread->recent.bytes);
		rest.calls -= MIN(rest.calls, thread->recent.calls);
	}
	if (rest.bytes || rest.calls)
		add_amount(walk, heap, NULL, &rest);
}

static void add_heap(const struct walk *walk, const struct heap_report *heap)
{
	const struct amount *recent = &heap->recent;
	size_t length = push_label(walk, "heap", heap->name);
	double coverage = recent->accuracy == ACCURACY_UNKNOWN ? 0 : heap->coverage;

	if (walk->options->label_thread && heap->threads->len)
		add_threads(walk, heap);
	else if (heap->total.accuracy != ACCURACY_UNKNOWN)
		add_amount(walk, heap, NULL, recent);
	add_ratio(walk, METRIC_ERROR,
		  recent->accuracy > ACCURACY_ESTIMATED ? INFINITY : recent->margin,
		  (double)recent->bytes);
	add_ratio(walk, METRIC_COVERAGE, coverage * (double)walk->recent_ns,
		  (double)walk->recent_ns);
	g_string_truncate(walk->labels, length);
}

static void add_kind(const struct walk *walk, const struct pause_kind_report *kind)
{
	const struct pause_stats *recent = &kind->recent;
	size_t length = push_label(walk, "kind", kind->name);

	if (kind->gc) {
		struct series *histogram = touch(walk, METRIC_PAUSES);

		histogram->value += recent->pause_ns;
		pause_histogram_add(histogram->buckets, recent);
		/* Only a pause can tell whether the runtime gives these. */
		if (kind->total.stopping_ns != HT_UNKNOWN)
			add(walk, METRIC_STOPPING, recent->pauses ? recent->stopping_ns : 0);
		if (kind->total.survived_bytes != HT_UNKNOWN)
			add(walk, METRIC_SURVIVED, recent->pauses ? recent->survived_bytes : 0);
		if (kind->reason)
			add_labelled(walk, METRIC_REASONS, "reason", kind->reason, recent->pauses);
	} else {
		add(walk, METRIC_OTHER_PAUSES, recent->pauses);
		add(walk, METRIC_OTHER_TIME, recent->pause_ns);
	}
	g_string_truncate(walk->labels, length);
}

static void add_collector(const struct walk *walk, const struct collector_report *collector)
{
	size_t length = push_label(walk, "runtime", collector->runtime);

	if (collector->accuracy != ACCURACY_UNKNOWN) {
		struct series *current = touch(walk, METRIC_CURRENT_PAUSE);

		current->value = MAX(current->value, collector->current_pause_ns);
	}
	array_for_each(struct pause_kind_report, kind, collector->kinds)
		add_kind(walk, kind);
	array_for_each(struct region_report, region, collector->regions)
		add_labelled(walk, METRIC_REGION, "region", region->name, region->bytes);
	g_string_truncate(walk->labels, length);
}

static void add_process(const struct walk *walk, const struct process_report *process)
{
	struct origin origin = origin_from_cgroup(process->cgroup);

	push_label(walk, "comm", process->comm);
	push_label(walk, "unit", origin.unit);
	push_label(walk, "container", origin.container);
	push_label(walk, "pod", origin.pod);
	origin_clear(&origin);
	if (walk->options->label_pid)
		g_string_append_printf(walk->labels, "%spid=\"%d\"", walk->labels->len ? "," : "",
				       process->pid);
	array_for_each(struct heap_report, heap, process->heaps)
		add_heap(walk, heap);
	array_for_each(struct collector_report, collector, process->collectors)
		add_collector(walk, collector);
	add(walk, METRIC_PROBE_TIME, process->recent_probe_ns);
	if (!process->exited)
		add(walk, METRIC_RESIDENT, process->rss_bytes);
	g_string_truncate(walk->labels, 0);
}

static void add_target(const struct walk *walk, const struct process_report *process)
{
	bool seen = process->heaps->len || process->collectors->len;
	enum accuracy worst = seen ? ACCURACY_EXACT : ACCURACY_UNKNOWN;
	const char *reason = seen ? NULL : "unrecognised";

	array_for_each(struct heap_report, heap, process->heaps) {
		if (heap->recent.accuracy > worst) {
			worst = heap->recent.accuracy;
			reason = heap->reason;
		}
	}
	array_for_each(struct collector_report, collector, process->collectors) {
		if (collector->accuracy > worst) {
			worst = collector->accuracy;
			reason = collector->reason;
		}
	}
	push_label(walk, "accuracy", accuracy_name(worst));
	add_labelled(walk, METRIC_TARGETS, "reason", reason, 1);
	g_string_truncate(walk->labels, 0);
}

static void set_lost(const struct walk *walk, const char *what, uint64_t total)
{
	push_label(walk, "what", what);
	touch(walk, METRIC_LOST)->value = total;
	g_string_truncate(walk->labels, 0);
}

static void set_own(const struct walk *walk, const struct snapshot *snapshot)
{
	set_lost(walk, "pause_events", snapshot->lost.pause_events);
	set_lost(walk, "pauses", snapshot->lost.pauses);
	set_lost(walk, "threads", snapshot->lost.threads);
	set_lost(walk, "processes", snapshot->lost.processes);
	touch(walk, METRIC_OVERFLOWS)->value = registry_overflows(walk->registry);
	touch(walk, METRIC_OWN_CPU)->value = snapshot->own_cpu_ns;
	add(walk, METRIC_OWN_RESIDENT, snapshot->own_rss_bytes);
	add(walk, METRIC_SERIES, registry_size(walk->registry));
	add(walk, METRIC_LAST_COLLECTION, clock_ns(CLOCK_REALTIME));
	add_labelled(walk, METRIC_TARGETS, "accuracy", accuracy_name(ACCURACY_EXACT), 0);
	add_labelled(walk, METRIC_BUILD, "version", HEAPTOP_VERSION, 1);
}

struct registry *metrics_new(const struct metrics_options *options)
{
	return registry_new(metric_families, METRICS, options->max_series, options->expire_ns);
}

void metrics_add(struct registry *registry, const struct metrics_options *options,
		 const struct snapshot *snapshot)
{
	g_autoptr(GString) labels = g_string_new(NULL);
	struct walk walk = {registry, options, labels, snapshot->recent_ns};

	registry_begin(registry, snapshot->duration_ns);
	array_for_each(struct process_report, process, snapshot->processes) {
		add_process(&walk, process);
		add_target(&walk, process);
	}
	set_own(&walk, snapshot);
}
