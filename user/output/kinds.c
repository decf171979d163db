// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/kinds.h"

static void clear_sum(void *element)
{
	struct kind_sum *sum = element;

	pause_stats_clear(&sum->total);
	g_ptr_array_unref(sum->reasons);
}

static struct kind_sum *sum_for(GArray *sums, const char *name)
{
	struct kind_sum added = {.name = name};

	array_for_each(struct kind_sum, sum, sums)
		if (sum->name == name)
			return sum;
	pause_stats_init(&added.total);
	added.reasons = g_ptr_array_new();
	g_array_append_val(sums, added);
	return &g_array_index(sums, struct kind_sum, sums->len - 1);
}

static int compare_sums(const void *first, const void *second)
{
	const struct kind_sum *a = first, *b = second;

	return (a->total.pause_ns < b->total.pause_ns) - (a->total.pause_ns > b->total.pause_ns);
}

GArray *kinds_by_name(const struct collector_report *collector, bool gc)
{
	GArray *sums = g_array_new(FALSE, FALSE, sizeof(struct kind_sum));

	g_array_set_clear_func(sums, clear_sum);
	array_for_each(struct pause_kind_report, kind, collector->kinds) {
		struct kind_sum *sum;

		if (kind->gc != gc)
			continue;
		sum = sum_for(sums, kind->name);
		pause_stats_add(&sum->total, &kind->total);
		if (kind->reason)
			g_ptr_array_add(sum->reasons, kind);
	}
	g_array_sort(sums, compare_sums);
	return sums;
}

const uint64_t pause_edges_ns[PAUSE_EDGES] = {
	10 * NS_PER_US,	 25 * NS_PER_US,   50 * NS_PER_US,   100 * NS_PER_US, 250 * NS_PER_US,
	500 * NS_PER_US, NS_PER_MS,	   2500 * NS_PER_US, 5 * NS_PER_MS,   10 * NS_PER_MS,
	25 * NS_PER_MS,	 50 * NS_PER_MS,   100 * NS_PER_MS,  250 * NS_PER_MS, 500 * NS_PER_MS,
	NS_PER_SEC,	 2500 * NS_PER_MS, 5 * NS_PER_SEC,   10 * NS_PER_SEC,
};

void pause_histogram_add(uint64_t counts[PAUSE_EDGES + 1], const struct pause_stats *stats)
{
	array_for_each(struct pause_bucket, bucket, stats->buckets) {
		unsigned edge = 0;

		if (!bucket->pauses)
			continue;
		/* A fine bucket can lie across an edge. Its mean says on which side most of it is.
		 */
		while (edge < PAUSE_EDGES &&
		       bucket->pause_ns / bucket->pauses > pause_edges_ns[edge])
			edge++;
		counts[edge] += bucket->pauses;
	}
}
