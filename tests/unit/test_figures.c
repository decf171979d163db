// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Numbers for people, and how top and stat choose and order them. */
#include <math.h>

#include "snapshots.h"

#include "output/json.h"
#include "output/overview.h"
#include "output/page.h"
#include "output/text.h"

static const char *squeezed(GString *page)
{
	while (g_string_replace(page, "  ", " ", 0))
		continue;
	return page->str;
}

static void test_figures_have_three_digits_and_a_mark(void **state G_GNUC_UNUSED)
{
	static const struct {
		struct figure figure;
		const char *text;
	} cases[] = {
		{{0}, "-"},
		{{true, UNIT_BYTES, ACCURACY_UNKNOWN, 0}, "?"},
		{{true, UNIT_BYTES, ACCURACY_EXACT, 0}, "0"},
		{{true, UNIT_BYTES, ACCURACY_LOWER_BOUND, 0}, ">0"},
		{{true, UNIT_BYTES, ACCURACY_EXACT, 0.2}, "0.20B"},
		{{true, UNIT_BYTES, ACCURACY_EXACT, 999}, "999B"},
		{{true, UNIT_BYTES, ACCURACY_EXACT, 1000}, "0.98K"},
		{{true, UNIT_BYTES, ACCURACY_ESTIMATED, 26111439440}, "~24.3G"},
		{{true, UNIT_COUNT, ACCURACY_EXACT, 7}, "7"},
		{{true, UNIT_COUNT, ACCURACY_EXACT, 999999}, "1.00M"},
		{{true, UNIT_NS, ACCURACY_EXACT, 9.996e6}, "10.0ms"},
		{{true, UNIT_NS, ACCURACY_EXACT, 4.3e9}, "4.30s"},
		{{true, UNIT_SHARE, ACCURACY_EXACT, 1}, "100%"},
		{{true, UNIT_SHARE, ACCURACY_EXACT, 0.00123}, "0.12%"},
	};

	for (unsigned i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_string_equal(figure_text(cases[i].figure).text, cases[i].text);
}

static void test_bytes_read_back_within_their_rounding(void **state G_GNUC_UNUSED)
{
	static const char units[] = "BKMGTPE";
	g_autoptr(GRand) random = g_rand_new_with_seed(6);

	for (unsigned round = 0; round < 100000; round++) {
		double bytes = floor(exp2(g_rand_double_range(random, 0, 64)));
		struct short_text shown = figure_text(figure_of(UNIT_BYTES, ACCURACY_EXACT, bytes));
		char *unit;
		double number = g_ascii_strtod(shown.text, &unit);

		assert_in_range(strlen(shown.text), 2, 5);
		assert_true(fabs(ldexp(number, 10 * (strchr(units, *unit) - units)) / bytes - 1) <
			    0.0052);
	}
}

static struct snapshot *mixed_machine(void)
{
	struct snapshot *snapshot = make_snapshot(1);
	struct process_report *process = add_process(snapshot, 1, "java");
	struct collector_report *collector = add_collector(process, "hotspot");

	add_thread(add_heap(process, "hotspot", (struct amount){.bytes = 2048}), 5, "a long name",
		   2048);
	add_thread(add_heap(process, "glibc", (struct amount){ACCURACY_ESTIMATED, 100, 3, 4}), 5,
		   "a lo", 100);
	add_pause(collector, "young", "full eden", true, 10 * NS_PER_MS);
	add_pause(collector, "young", "asked", true, 30 * NS_PER_MS);
	add_pause(collector, "dump", NULL, false, 500 * NS_PER_MS);

	process = add_process(snapshot, 2, "python");
	add_heap(process, "cpython", (struct amount){.accuracy = ACCURACY_UNKNOWN});
	add_heap(process, "glibc", (struct amount){.bytes = 4096, .calls = 2});
	add_collector(process, "cpython")->current_pause_ns = 5 * NS_PER_SEC;

	add_collector(add_process(snapshot, 3, "odd"), "coreclr")->accuracy = ACCURACY_UNKNOWN;
	return snapshot;
}

static void test_top_keeps_heaps_apart_and_never_shows_unknown_as_zero(void **state G_GNUC_UNUSED)
{
	struct snapshot *snapshot = mixed_machine();
	g_autoptr(GString) page = g_string_new(NULL);

	report_top(page, snapshot, &(struct listing){0}, 0);
	assert_contains(squeezed(page), "3 processes, 2 with unknown bytes\nAllocating ~6.10K/s");
	assert_contains(page->str,
			" 2 python cpython - >4.00K - 2 >4.00K ? 0 100% - - 5.00s 0%\n"
			" 1 java hotspot - 2.00K ~100B ~3 2.00K ? 2 4.00% 30.0ms 30.0ms - 0%\n"
			" 3 odd coreclr - ? - - ? ? ? ? - - - 0%\n");
	report_top(g_string_truncate(page, 0), snapshot,
		   &(struct listing){true, column_find("pid"), false}, 1);
	assert_contains(squeezed(page), " 1 java 5 a long name 2.00K 100B 0 2.00K - - - - -\n\n");
	snapshot_free(snapshot);
}

static void test_stat_sums_reasons_under_their_kind(void **state G_GNUC_UNUSED)
{
	struct snapshot *snapshot = mixed_machine();
	g_autoptr(GString) page = g_string_new(NULL);

	report_text(page, snapshot, 0, false);
	assert_contains(squeezed(page), "estimated +/-4.0%");
	assert_contains(page->str,
			" young 2 40.0ms 4.00% 10.0ms 30.0ms 30.0ms - -\n full eden 1 10.0ms");
	assert_contains(page->str, " stops other than GC 1 500ms");
	assert_contains(page->str, "Paused now, for 5.00s so far");
	assert_contains(page->str, " coreclr ? ? ? ");

	report_json(g_string_truncate(page, 0), snapshot, false);
	assert_contains(page->str,
			"\"kinds\": [{\"name\": \"young\", \"pauses\": 2, \"pause_ns\": 40000000,");
	assert_contains(page->str, "\"other_kinds\": [{\"name\": \"dump\", \"pauses\": 1,");
	assert_contains(page->str, "\"accuracy\": \"unknown\", \"bytes\": null");
	assert_contains(page->str, "\"accuracy\": \"unknown\", \"pauses\": null");
	snapshot_free(snapshot);
}

static void test_top_fits_every_width(void **state G_GNUC_UNUSED)
{
	struct snapshot *snapshot = mixed_machine();
	g_autoptr(GArray) rows = rows_of_processes(snapshot);
	struct listing listing = {.sort = column_find("cost")};

	for (unsigned width = 32; width < 200; width++) {
		g_autoptr(GString) page = g_string_new(NULL);
		g_autoptr(table) grid = table_new(0);
		g_auto(GStrv) lines = NULL;

		listing_add_columns(&listing, grid, rows);
		array_for_each(struct row, row, rows)
			listing_add_row(&listing, grid, row);
		table_print(grid, page, width);
		page_remove_styles(page);
		assert_contains(page->str, "COST");
		lines = g_strsplit(page->str, "\n", 0);
		for (char **line = lines; *line; line++)
			assert_in_range(strlen(*line), 0, width);
	}
	snapshot_free(snapshot);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_figures_have_three_digits_and_a_mark),
		cmocka_unit_test(test_bytes_read_back_within_their_rounding),
		cmocka_unit_test(test_top_keeps_heaps_apart_and_never_shows_unknown_as_zero),
		cmocka_unit_test(test_stat_sums_reasons_under_their_kind),
		cmocka_unit_test(test_top_fits_every_width),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
