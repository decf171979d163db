// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/snapshot.h"

#include <math.h>

static void clear_heap(struct heap_report *heap)
{
	array_for_each(struct thread_report, thread, heap->threads)
		g_free(thread->name);
	g_array_unref(heap->threads);
}

static void clear_collector(struct collector_report *collector)
{
	array_for_each(struct pause_kind_report, kind, collector->kinds) {
		pause_stats_clear(&kind->total);
		pause_stats_clear(&kind->recent);
	}
	pause_stats_clear(&collector->total);
	pause_stats_clear(&collector->recent);
	pause_stats_clear(&collector->other);
	g_array_unref(collector->kinds);
	g_array_unref(collector->regions);
}

void snapshot_free(struct snapshot *snapshot)
{
	if (!snapshot)
		return;
	array_for_each(struct process_report, process, snapshot->processes) {
		array_for_each(struct heap_report, heap, process->heaps)
			clear_heap(heap);
		array_for_each(struct collector_report, collector, process->collectors)
			clear_collector(collector);
		g_array_unref(process->heaps);
		g_array_unref(process->collectors);
		g_ptr_array_unref(process->notes);
		g_free(process->comm);
		g_free(process->cgroup);
	}
	g_array_unref(snapshot->processes);
	g_free(snapshot);
}

const char *accuracy_name(enum accuracy accuracy)
{
	static const char *const names[] = {
		[ACCURACY_EXACT] = "exact",
		[ACCURACY_ESTIMATED] = "estimated",
		[ACCURACY_LOWER_BOUND] = "lower_bound",
		[ACCURACY_UNKNOWN] = "unknown",
	};

	return names[accuracy];
}

void amount_add(struct amount *sum, const struct amount *part)
{
	sum->accuracy = MAX(sum->accuracy, part->accuracy);
	sum->bytes += part->bytes;
	sum->calls += part->calls;
	sum->margin += part->margin;
	if (sum->accuracy == ACCURACY_UNKNOWN && sum->bytes)
		sum->accuracy = ACCURACY_LOWER_BOUND;
}

double amount_error(const struct amount *amount)
{
	return amount->bytes ? amount->margin / (double)amount->bytes : 0;
}

void pause_stats_init(struct pause_stats *stats)
{
	*stats = (struct pause_stats){
		.stopping_ns = HT_UNKNOWN,
		.survived_bytes = HT_UNKNOWN,
		.buckets = g_array_new(FALSE, FALSE, sizeof(struct pause_bucket)),
	};
}

void pause_stats_clear(struct pause_stats *stats)
{
	g_clear_pointer(&stats->buckets, g_array_unref);
}

static void add_if_known(uint64_t *sum, uint64_t part)
{
	if (part != HT_UNKNOWN)
		*sum = (*sum == HT_UNKNOWN ? 0 : *sum) + part;
}

void pause_stats_add(struct pause_stats *sum, const struct pause_stats *part)
{
	unsigned at = 0;

	sum->pauses += part->pauses;
	sum->pause_ns += part->pause_ns;
	sum->max_ns = MAX(sum->max_ns, part->max_ns);
	add_if_known(&sum->stopping_ns, part->stopping_ns);
	add_if_known(&sum->survived_bytes, part->survived_bytes);
	array_for_each(const struct pause_bucket, bucket, part->buckets) {
		struct pause_bucket *own = (struct pause_bucket *)(void *)sum->buckets->data;

		while (at < sum->buckets->len && own[at].upper_ns < bucket->upper_ns)
			at++;
		if (at == sum->buckets->len || own[at].upper_ns != bucket->upper_ns) {
			g_array_insert_vals(sum->buckets, at, bucket, 1);
			continue;
		}
		own[at].pauses += bucket->pauses;
		own[at].pause_ns += bucket->pause_ns;
	}
}

uint64_t pause_bucket_upper_ns(uint32_t bucket)
{
	uint64_t upper_ns = (11 + (uint64_t)bucket % HT_BUCKETS_PER_DECADE) * HT_BUCKET_UNIT_NS;

	for (uint32_t decade = bucket / HT_BUCKETS_PER_DECADE; decade; decade--)
		upper_ns *= 10;
	return upper_ns;
}

/* The mean is exact for a lone pause, but must stay within 5% of both ends of the bucket. */
static uint64_t typical_ns(const struct pause_bucket *bucket)
{
	uint32_t index = ht_bucket_of(bucket->upper_ns);
	uint64_t lower_ns = index ? pause_bucket_upper_ns(index - 1) : bucket->upper_ns;
	uint64_t mean_ns = bucket->pause_ns / bucket->pauses;

	if (bucket->pauses == 1)
		return mean_ns;
	return CLAMP(mean_ns, bucket->upper_ns - bucket->upper_ns / 21, lower_ns + lower_ns / 21);
}

uint64_t pause_stats_quantile(const struct pause_stats *stats, double quantile)
{
	uint64_t rank = (uint64_t)ceil(quantile * (double)stats->pauses);
	uint64_t seen = 0;

	array_for_each(const struct pause_bucket, bucket, stats->buckets) {
		seen += bucket->pauses;
		if (seen >= rank && rank < stats->pauses)
			return MIN(typical_ns(bucket), stats->max_ns);
	}
	return stats->max_ns;
}
