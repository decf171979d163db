// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/json.h"

#include <jansson.h>

#include "output/kinds.h"

#define SCHEMA 1

static void put(json_t *object, const char *key, json_t *value)
{
	json_object_set_new_nocheck(object, key, value);
}

static json_t *number(uint64_t value)
{
	return value == HT_UNKNOWN ? json_null() : json_integer((json_int_t)MIN(value, INT64_MAX));
}

static json_t *number_if(bool known, uint64_t value)
{
	return number(known ? value : HT_UNKNOWN);
}

static json_t *string(const char *text)
{
	g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;

	return valid ? json_string(valid) : json_null();
}

static json_t *timestamp(uint64_t unix_ns, bool microseconds)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc((gint64)(unix_ns / NS_PER_SEC));
	g_autofree char *seconds = g_date_time_format(time, "%Y-%m-%dT%H:%M:%S");

	if (!unix_ns || unix_ns == HT_UNKNOWN)
		return json_null();
	if (!microseconds)
		return json_sprintf("%sZ", seconds);
	return json_sprintf("%s.%06lluZ", seconds, unix_ns % NS_PER_SEC / NS_PER_US);
}

static json_t *put_amount(json_t *object, const struct amount *amount, bool has_calls)
{
	bool known = amount->accuracy != ACCURACY_UNKNOWN;

	put(object, "accuracy", json_string(accuracy_name(amount->accuracy)));
	if (amount->accuracy == ACCURACY_ESTIMATED)
		put(object, "error", json_real(amount_error(amount)));
	put(object, "bytes", number_if(known, amount->bytes));
	put(object, "calls", number_if(known && has_calls, amount->calls));
	return object;
}

static json_t *thread_object(const struct thread_report *thread, bool has_calls, bool recent)
{
	json_t *object = json_pack("{si so sb}", "tid", thread->tid, "name", string(thread->name),
				   "exited", thread->exited);

	put_amount(object, &thread->total, has_calls);
	if (recent)
		put(object, "recent", put_amount(json_object(), &thread->recent, has_calls));
	return object;
}

static json_t *heap_object(const struct heap_report *heap, bool recent)
{
	json_t *threads = json_array();
	json_t *object = json_pack("{so so so}", "name", string(heap->name), "source",
				   string(heap->source), "basis", string(heap->basis));

	put_amount(object, &heap->total, heap->has_calls);
	if (heap->reason)
		put(object, "reason", string(heap->reason));
	if (recent) {
		json_t *part = put_amount(json_object(), &heap->recent, heap->has_calls);

		put(part, "coverage", json_real(heap->coverage));
		put(object, "recent", part);
	}
	array_for_each(struct thread_report, thread, heap->threads)
		json_array_append_new(threads, thread_object(thread, heap->has_calls, recent));
	put(object, "threads", threads);
	return object;
}

static json_t *put_pauses(json_t *object, const struct pause_stats *stats, bool known)
{
	bool any = known && stats->pauses && stats->buckets->len;

	put(object, "pauses", number_if(known, stats->pauses));
	put(object, "pause_ns", number_if(known, stats->pause_ns));
	put(object, "max_ns", number_if(known, stats->max_ns));
	put(object, "p50_ns", number(any ? pause_stats_quantile(stats, 0.5) : HT_UNKNOWN));
	put(object, "p99_ns", number(any ? pause_stats_quantile(stats, 0.99) : HT_UNKNOWN));
	put(object, "stopping_ns", number_if(any, stats->stopping_ns));
	put(object, "survived_bytes", number_if(any, stats->survived_bytes));
	return object;
}

static json_t *named_pauses(const char *name, const struct pause_stats *stats)
{
	return put_pauses(json_pack("{so}", "name", string(name)), stats, true);
}

static json_t *kind_list(const struct collector_report *collector, bool gc)
{
	g_autoptr(GArray) kinds = kinds_by_name(collector, gc);
	json_t *list = json_array();

	array_for_each(struct kind_sum, kind, kinds) {
		json_t *object = named_pauses(kind->name, &kind->total), *reasons = json_array();

		list_for_each(struct pause_kind_report, part, kind->reasons)
			json_array_append_new(reasons, named_pauses(part->reason, &part->total));
		put(object, "reasons", reasons);
		json_array_append_new(list, object);
	}
	return list;
}

static json_t *region_list(const struct region_report *regions, unsigned count)
{
	json_t *list = json_array();

	for (unsigned i = 0; i < count; i++)
		json_array_append_new(list, json_pack("{so so}", "name", string(regions[i].name),
						      "bytes", number(regions[i].bytes)));
	return list;
}

static json_t *collector_object(const struct collector_report *collector, bool recent)
{
	bool known = collector->accuracy != ACCURACY_UNKNOWN;
	json_t *object = json_pack("{so so ss}", "runtime", string(collector->runtime), "tid",
				   number_if(collector->tid, collector->tid), "accuracy",
				   accuracy_name(collector->accuracy));

	if (collector->reason)
		put(object, "reason", string(collector->reason));
	put_pauses(object, &collector->total, known);
	put(object, "current_pause_ns", number_if(known, collector->current_pause_ns));
	put(object, "kinds", kind_list(collector, true));
	put(object, "other_pauses", number_if(known, collector->other.pauses));
	put(object, "other_pause_ns", number_if(known, collector->other.pause_ns));
	put(object, "other_kinds", kind_list(collector, false));
	put(object, "regions",
	    region_list((const void *)collector->regions->data, collector->regions->len));
	if (recent)
		put(object, "recent", put_pauses(json_object(), &collector->recent, known));
	return object;
}

static json_t *process_object(const struct process_report *process, bool recent)
{
	json_t *heaps = json_array(), *collectors = json_array(), *notes = json_array();
	json_t *object =
		json_pack("{si so so sb}", "pid", process->pid, "comm", string(process->comm),
			  "cgroup", string(process->cgroup), "exited", process->exited);

	put(object, "started", timestamp(process->started_unix_ns, false));
	put(object, "watched_ns", number(process->watched_ns));
	put(object, "rss_bytes", number(process->rss_bytes));
	put(object, "probe_ns", number(process->probe_ns));
	if (recent)
		put(object, "recent_probe_ns", number(process->recent_probe_ns));
	array_for_each(struct heap_report, heap, process->heaps)
		json_array_append_new(heaps, heap_object(heap, recent));
	array_for_each(struct collector_report, collector, process->collectors)
		json_array_append_new(collectors, collector_object(collector, recent));
	list_for_each(const char, note, process->notes)
		json_array_append_new(notes, string(note));
	put(object, "heaps", heaps);
	put(object, "collectors", collectors);
	put(object, "notes", notes);
	return object;
}

static int append(const char *text, size_t size, void *out)
{
	g_string_append_len(out, text, (gssize)size);
	return 0;
}

/* Takes over `value`. ASCII only, so that nothing in a name acts on a terminal. */
static void append_value(GString *out, json_t *value, size_t flags)
{
	json_dump_callback(value, append, out, flags | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
	json_decref(value);
}

static json_t *opening_fields(const struct snapshot *snapshot, bool recent)
{
	json_t *object = json_pack("{si so so}", "schema", SCHEMA, "start",
				   timestamp(snapshot->start_unix_ns, false), "duration_ns",
				   number(snapshot->duration_ns));

	if (recent)
		put(object, "recent_ns", number(snapshot->recent_ns));
	return object;
}

static json_t *closing_fields(const struct snapshot *snapshot)
{
	const struct lost_report *lost = &snapshot->lost;
	json_t *object = json_object();

	put(object, "lost",
	    json_pack("{so so so so so}", "pause_events", number(lost->pause_events), "pauses",
		      number(lost->pauses), "threads", number(lost->threads), "processes",
		      number(lost->processes), "samples", number(lost->samples)));
	put(object, "heaptop",
	    json_pack("{ss so so}", "version", HEAPTOP_VERSION, "cpu_ns",
		      number(snapshot->own_cpu_ns), "rss_bytes", number(snapshot->own_rss_bytes)));
	return object;
}

/* A process at a time: the objects take ten times the memory of their text. */
void report_json(GString *out, const struct snapshot *snapshot, bool recent)
{
	const char *separator = "";

	g_string_append_c(out, '{');
	append_value(out, opening_fields(snapshot, recent), JSON_EMBED);
	g_string_append(out, ", \"processes\": [");
	array_for_each(struct process_report, process, snapshot->processes) {
		g_string_append(out, separator);
		append_value(out, process_object(process, recent), 0);
		separator = ", ";
	}
	g_string_append(out, "], ");
	append_value(out, closing_fields(snapshot), JSON_EMBED);
	g_string_append(out, "}\n");
}

void report_json_pause(GString *out, const struct pause_report *pause)
{
	json_t *object = json_object();

	put(object, "time", timestamp(pause->unix_ns, true));
	put(object, "pid", number(pause->pid));
	put(object, "tid", number_if(pause->tid, pause->tid));
	put(object, "comm", string(pause->comm));
	put(object, "runtime", string(pause->runtime));
	put(object, "kind", string(pause->kind));
	put(object, "reason", string(pause->reason));
	put(object, "gc", json_boolean(pause->gc));
	put(object, "pause_ns", number(pause->pause_ns));
	put(object, "stopping_ns", number(pause->stopping_ns));
	put(object, "survived_bytes", number(pause->survived_bytes));
	put(object, "regions", region_list(pause->regions, pause->region_count));
	append_value(out, object, 0);
	g_string_append_c(out, '\n');
}
