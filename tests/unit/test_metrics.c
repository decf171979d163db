// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "snapshots.h"

#include "output/metrics.h"
#include "output/origin.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define BYTES "heaptop_allocated_bytes_total"

static struct metrics_options options;
static struct registry *registry;
static GString *text;

static int set_up(void **state G_GNUC_UNUSED)
{
	options = (struct metrics_options){.max_series = 100, .expire_ns = 10 * NS_PER_SEC};
	registry = metrics_new(&options);
	text = g_string_new(NULL);
	return 0;
}

static int tear_down(void **state G_GNUC_UNUSED)
{
	registry_free(registry);
	g_string_free(text, TRUE);
	return 0;
}

static const char *scrape(bool announce)
{
	registry_print(registry, g_string_truncate(text, 0), announce);
	return text->str;
}

static const char *collect(struct snapshot *snapshot)
{
	metrics_add(registry, &options, snapshot);
	snapshot_free(snapshot);
	return scrape(false);
}

static const char *collect_amount(unsigned second, pid_t pid, struct amount amount)
{
	struct snapshot *snapshot = make_snapshot(second);

	add_heap(add_process(snapshot, pid, "a"), "glibc", amount);
	return collect(snapshot);
}

static uint64_t sum_of(const char *metric)
{
	g_autofree char *start = g_strdup_printf("\n%s{", metric);
	uint64_t sum = 0;

	for (const char *at = text->str; (at = strstr(at, start)); at++)
		sum += g_ascii_strtoull(strstr(at, "} ") + 2, NULL, 10);
	return sum;
}

static void test_a_counter_outlives_its_process_and_then_expires(void **state G_GNUC_UNUSED)
{
	collect_amount(1, 7, (struct amount){.bytes = 100});
	collect_amount(2, 8, (struct amount){.bytes = 11});
	for (unsigned second = 3; second <= 12; second++)
		assert_contains(collect(make_snapshot(second)),
				BYTES "{comm=\"a\",heap=\"glibc\"} 111\n");
	assert_lacks(collect(make_snapshot(13)), "comm=");
	assert_int_equal(registry_size(registry), 0);
}

static void test_a_live_process_outlasts_a_long_interval(void **state G_GNUC_UNUSED)
{
	collect_amount(100, 7, (struct amount){.bytes = 1});
	collect_amount(200, 7, (struct amount){.bytes = 2});
	assert_int_equal(sum_of(BYTES), 3);
}

static void test_the_cap_loses_no_bytes(void **state G_GNUC_UNUSED)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(6);
	uint64_t expected = 0;

	for (unsigned second = 1; second <= 10; second++) {
		struct snapshot *snapshot = make_snapshot(second);

		for (pid_t pid = 1; pid <= 200; pid++) {
			g_autofree char *comm =
				g_strdup_printf("p%d", g_rand_int_range(random, 0, 300));
			struct amount amount = {.bytes = g_rand_int(random)};

			add_heap(add_process(snapshot, pid, comm), "glibc", amount);
			expected += amount.bytes;
		}
		assert_contains(collect(snapshot), BYTES "{overflow=\"true\"} ");
		assert_int_equal(sum_of(BYTES), expected);
		assert_int_equal(registry_size(registry), options.max_series);
	}
	assert_lacks(text->str, "heaptop_series_overflow_total 0");
}

static void test_a_scraper_sees_zero_once(void **state G_GNUC_UNUSED)
{
	collect_amount(1, 7, (struct amount){.bytes = 100});
	assert_int_equal(sum_of(BYTES), 100);
	assert_contains(scrape(true), BYTES "{comm=\"a\",heap=\"glibc\"} 0\n");
	scrape(true);
	assert_int_equal(sum_of(BYTES), 100);
}

static void test_an_old_series_is_not_shown_as_zero(void **state G_GNUC_UNUSED)
{
	collect_amount(1, 7, (struct amount){.bytes = 100});
	collect_amount(600, 7, (struct amount){.bytes = 100});
	scrape(true);
	assert_int_equal(sum_of(BYTES), 200);
}

static void test_accuracy_shows(void **state G_GNUC_UNUSED)
{
#define ERROR "heaptop_allocation_error_ratio{comm=\"a\",heap=\"glibc\"} "
	assert_lacks(collect_amount(1, 7, (struct amount){.accuracy = ACCURACY_UNKNOWN}), BYTES);
	assert_contains(text->str, ERROR "+Inf\n");
	assert_contains(text->str, "coverage_ratio{comm=\"a\",heap=\"glibc\"} 0\n");
	assert_contains(text->str, "heaptop_targets{accuracy=\"unknown\"} 1\n");
	assert_contains(collect_amount(60, 7, (struct amount){.bytes = 500}), ERROR "+Inf\n");
	assert_contains(collect_amount(120, 7, (struct amount){0}), ERROR "0\n");
	assert_contains(collect_amount(121, 7, (struct amount){ACCURACY_ESTIMATED, 500, 1, 40}),
			ERROR "0.04\n");
	assert_contains(collect_amount(122, 7, (struct amount){ACCURACY_LOWER_BOUND, 5, 1, 0}),
			ERROR "+Inf\n");
}

static void test_histogram_edges_are_inclusive(void **state G_GNUC_UNUSED)
{
	struct snapshot *snapshot = make_snapshot(1);
	struct collector_report *collector = add_collector(add_process(snapshot, 7, "a"), "go");

	add_pause(collector, "k", "one", true, 2500 * NS_PER_US);
	add_pause(collector, "k", "two", true, 2500 * NS_PER_US + 1);
	add_pause(collector, "k", "three", true, 11 * NS_PER_SEC);
	add_pause(collector, "dump", NULL, false, NS_PER_SEC);
	assert_contains(collect(snapshot), "kind=\"k\",le=\"0.001\"} 0\n");
	assert_contains(text->str, "kind=\"k\",le=\"0.0025\"} 1\n");
	assert_contains(text->str, "kind=\"k\",le=\"10\"} 2\n");
	assert_contains(text->str, "kind=\"k\",le=\"+Inf\"} 3\n");
	assert_contains(text->str,
			"seconds_sum{comm=\"a\",runtime=\"go\",kind=\"k\"} 11.005000001\n");
	assert_int_equal(sum_of("heaptop_gc_pause_seconds_count"), 3);
	assert_int_equal(sum_of("heaptop_other_pause_seconds_total"), 1);
	assert_lacks(text->str, "survived");
}

static void test_thread_labels_keep_the_sum(void **state G_GNUC_UNUSED)
{
	struct snapshot *snapshot = make_snapshot(1);
	struct heap_report *heap =
		add_heap(add_process(snapshot, 7, "a"), "hotspot", (struct amount){.bytes = 10});

	options.label_pid = options.label_thread = true;
	add_thread(heap, 8, "pool", 3);
	add_thread(heap, 9, "pool", 4);
	assert_contains(collect(snapshot),
			"{comm=\"a\",pid=\"7\",heap=\"hotspot\",thread=\"pool\"} 7\n");
	assert_int_equal(sum_of(BYTES), 10);
	assert_lacks(text->str, "heaptop_allocations_total");
}

static void test_cgroups_tell_units_containers_and_pods(void **state G_GNUC_UNUSED)
{
	static const char *const cases[][2] = {
		{"/", ""},
		{"/system.slice/shop.service/worker", "unit=\"shop.service\""},
		{"/user.slice/user@1000.service/app.slice/term.scope", "unit=\"term.scope\""},
		{"/system.slice/podman.service", "unit=\"podman.service\""},
		{"/system.slice/docker-" ID ".scope", "container=\"0123456789ab\""},
		{"/../../docker/" ID, "container=\"0123456789ab\""},
		{"/machine.slice/libpod-conmon-" ID ".scope",
		 "unit=\"libpod-conmon-" ID ".scope\""},
		{"/lxc.payload.db/system.slice/cron.service", "container=\"db\""},
		{"/kubepods.slice/kubepods-burstable.slice/"
		 "kubepods-burstable-pod2c48913c_b29f_11e7_9350_020968147796.slice/"
		 "cri-containerd-" ID ".scope",
		 "container=\"0123456789ab\",pod=\"2c48913c-b29f-11e7-9350-020968147796\""},
		{"/kubepods/besteffort/pod2c48913cb29f11e79350020968147796/" ID,
		 "container=\"0123456789ab\",pod=\"2c48913cb29f11e79350020968147796\""},
	};

	for (unsigned i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct origin origin = origin_from_cgroup(cases[i][0]);

		labels_add(g_string_truncate(text, 0), "unit", origin.unit);
		labels_add(text, "container", origin.container);
		labels_add(text, "pod", origin.pod);
		assert_string_equal(text->str, cases[i][1]);
		origin_clear(&origin);
	}
}

#define with_registry(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		with_registry(test_a_counter_outlives_its_process_and_then_expires),
		with_registry(test_a_live_process_outlasts_a_long_interval),
		with_registry(test_the_cap_loses_no_bytes),
		with_registry(test_a_scraper_sees_zero_once),
		with_registry(test_an_old_series_is_not_shown_as_zero),
		with_registry(test_accuracy_shows),
		with_registry(test_histogram_edges_are_inclusive),
		with_registry(test_thread_labels_keep_the_sum),
		with_registry(test_cgroups_tell_units_containers_and_pods),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
