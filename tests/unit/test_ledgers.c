// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Totals and quantiles, from records and cells in any order that the kernel may give them. */
#include "trace/ledger.h"
#include "trace/names.h"
#include "trace/pause_ledger.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static char *no_name(void *context G_GNUC_UNUSED, uint8_t heap G_GNUC_UNUSED,
		     uint64_t object G_GNUC_UNUSED)
{
	return NULL;
}

static struct ht_thread_record record_of(uint64_t serial, uint64_t bytes)
{
	struct heap_plan heap = {.name = "glibc", .source = SOURCE_PROBE, .has_calls = true};

	return (struct ht_thread_record){
		.serial = serial,
		.start_ns = serial,
		.slot = 1,
		.tid = 100 + serial % 4,
		.exited = true,
		.lanes = {{.heap = heap_id(&heap), .bytes = bytes, .calls = bytes / 8}},
	};
}

/* Returns the report of the only heap, without its threads. */
static struct heap_report report(struct ledger *ledger, bool final)
{
	g_autoptr(GArray) heaps = g_array_new(FALSE, FALSE, sizeof(struct heap_report));
	struct heap_report heap;

	ledger_report(ledger, final, heaps);
	assert_int_equal(heaps->len, 1);
	heap = g_array_index(heaps, struct heap_report, 0);
	array_for_each(struct thread_report, thread, heap.threads)
		g_free(thread->name);
	g_clear_pointer(&heap.threads, g_array_unref);
	return heap;
}

static void test_totals_survive_stale_readings_and_reused_tids(void **state G_GNUC_UNUSED)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	uint64_t serials[4] = {4, 5, 6, 7};
	uint64_t counted[4] = {0};
	uint64_t recent_sum = 0;
	uint64_t truth = 0;
	struct ledger ledger;

	ledger_init(&ledger);
	for (unsigned step = 0; step < 20000; step++) {
		unsigned thread = g_rand_int_range(random, 0, 4);
		uint64_t more = 8 * (uint64_t)g_rand_int_range(random, 1, 1 << 30);
		bool last = !g_rand_int_range(random, 0, 10);
		struct ht_thread_record stale = record_of(serials[thread], counted[thread]);
		struct ht_thread_record now = record_of(serials[thread], counted[thread] += more);
		struct heap_report heap;

		truth += more;
		ledger_absorb(&ledger, &now, true, last, no_name, NULL);
		if (last) {
			serials[thread] += 4;
			counted[thread] = 0;
		} else {
			ledger_absorb(&ledger, &stale, true, false, no_name, NULL);
		}
		if (step % 7)
			continue;
		heap = report(&ledger, false);
		recent_sum += heap.recent.bytes;
		assert_int_equal(heap.total.accuracy, ACCURACY_EXACT);
		assert_int_equal(heap.total.bytes, truth);
		assert_int_equal(heap.total.calls, truth / 8);
		assert_int_equal(recent_sum, truth);
		ledger_drop_exited(&ledger);
		assert_in_range(g_hash_table_size(ledger.threads), 0, 4);
	}
	ledger_clear(&ledger);
}

static void test_unwatched_time_is_never_exact(void **state G_GNUC_UNUSED)
{
	struct ht_thread_record before = record_of(1, 0);
	struct ht_thread_record after = record_of(1, 800);
	struct window_sample timing = {.hits = 100, .wall_ns = 1e6, .cpu_ns = 1e6};
	struct heap_report heap;
	struct ledger ledger;

	ledger_init(&ledger);
	after.cpu_ns = after.unwatched_cpu_ns = 1000000000;
	ledger_absorb(&ledger, &after, true, false, no_name, NULL);
	ledger_heap(&ledger, after.lanes[0].heap)->watched = true;
	heap = report(&ledger, false);
	assert_int_equal(heap.total.accuracy, ACCURACY_LOWER_BOUND);
	assert_int_equal(heap.total.bytes, 800);

	/* The estimate waited for these, and is then added once. */
	for (unsigned i = 0; i < 6; i++)
		ledger_add_window(&ledger, &before, &after, timing);
	for (unsigned i = 0; i < 2; i++) {
		heap = report(&ledger, false);
		assert_int_equal(heap.total.accuracy, ACCURACY_ESTIMATED);
		assert_int_equal(heap.total.bytes, 800 + 800000);
		assert_true(heap.total.margin > 0);
	}
	assert_int_equal(heap.recent.accuracy, ACCURACY_EXACT);
	ledger_clear(&ledger);
}

static void test_buckets_nest_in_decimal_bounds(void **state G_GNUC_UNUSED)
{
	for (uint64_t bound_ns = 1000; bound_ns <= 100 * NS_PER_SEC; bound_ns *= 10) {
		for (uint64_t tenths = 10; tenths < 100; tenths++) {
			uint64_t ns = bound_ns / 10 * tenths;

			assert_int_equal(pause_bucket_upper_ns(ht_bucket_of(ns)), ns);
			assert_int_equal(ht_bucket_of(ns + 1), ht_bucket_of(ns) + 1);
		}
	}
}

static void test_quantiles_are_within_five_percent(void **state G_GNUC_UNUSED)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);

	for (unsigned round = 0; round < 300; round++) {
		g_autoptr(GPtrArray) ledger = pause_ledger_new();
		struct collector_account *account = pause_ledger_account(ledger, 1, "test", 0);
		unsigned count = g_rand_int_range(random, 1, 400);
		double low = g_rand_double_range(random, 3, 9);
		double high = low + g_rand_double_range(random, 0.001, 2);
		const struct pause_stats *stats;
		uint64_t lengths[400];

		for (unsigned i = 0; i < count; i++) {
			uint64_t ns = lengths[i] =
				(uint64_t)pow(10, g_rand_double_range(random, low, high));

			collector_account_add(
				account, (struct pause_kind){.name = "gc", .gc = true},
				ht_bucket_of(ns), &(struct ht_pause_cell){0},
				&(struct ht_pause_cell){.pauses = 1, .pause_ns = ns, .max_ns = ns});
		}
		qsort(lengths, count, sizeof(*lengths), compare_u64);
		stats = &g_array_index(account->kinds, struct pause_kind_report, 0).recent;
		for (unsigned percent = 1; percent <= 100; percent++) {
			double truth = (double)lengths[(unsigned)ceil(percent / 100.0 * count) - 1];

			assert_true(
				fabs((double)pause_stats_quantile(stats, percent / 100.0) / truth -
				     1) <= 0.05);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_totals_survive_stale_readings_and_reused_tids),
		cmocka_unit_test(test_unwatched_time_is_never_exact),
		cmocka_unit_test(test_buckets_nest_in_decimal_bounds),
		cmocka_unit_test(test_quantiles_are_within_five_percent),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
