// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The sites of LTTng-UST tracepoints, as each compiler and kind of binary lays them out. */
#include "binary/code.h"
#include "binary/lttng.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#define BUILDS 11

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static char *sorted_and_joined(GPtrArray *words)
{
	g_ptr_array_sort(words, compare_strings);
	g_ptr_array_add(words, NULL);
	return g_strjoinv(" ", (char **)words->pdata);
}

static void check_names(struct binary *binary)
{
	g_autoptr(GPtrArray) names = lttng_names(binary);
	g_autofree char *joined = sorted_and_joined(names);

	assert_string_equal(joined, "pool:begin pool:end");
}

static void check_sites(struct binary *binary)
{
	static const char *const names[] = {"pool:absent", "pool:end", "pool:begin"};
	g_autoptr(GArray) sites = lttng_find_sites(binary, names, G_N_ELEMENTS(names));
	g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *joined = NULL;

	array_for_each(const struct lttng_site, site, sites) {
		struct instruction probed;
		uint64_t start;
		uint64_t end;

		assert_true(binary_function_bounds(binary, site->address, &start, &end));
		assert_true(code_decode(binary, site->address, &probed));
		assert_true(code_is_emulated(&probed));
		g_ptr_array_add(found, g_strconcat(binary_symbol_at(binary, start)->name, "/",
						   names[site->tracepoint], NULL));
	}
	joined = sorted_and_joined(found);
	assert_string_equal(
		joined,
		"fires_begin_in_a_loop/pool:begin fires_both/pool:begin fires_both/pool:end");
}

static void test_every_build(void **state G_GNUC_UNUSED)
{
	g_autofree char *folder =
		g_build_filename(g_getenv("HEAPTOP_BUILD"), "workloads", "lttng", NULL);
	g_autoptr(GDir) builds = g_dir_open(folder, 0, NULL);
	unsigned count = 0;

	assert_non_null(builds);
	for (const char *name; (name = g_dir_read_name(builds)); count++) {
		g_autofree char *path = g_build_filename(folder, name, NULL);
		struct binary *binary;

		print_message("%s\n", name);
		assert_int_equal(binary_open(open(path, O_RDONLY | O_CLOEXEC), path, &binary), 0);
		check_names(binary);
		check_sites(binary);
		binary_unref(binary);
	}
	assert_int_equal(count, BUILDS);
}

static void test_binary_without_tracepoints(void **state G_GNUC_UNUSED)
{
	static const char *const wanted[] = {"pool:begin"};
	g_autoptr(GPtrArray) names = NULL;
	g_autoptr(GArray) sites = NULL;
	struct binary *binary;

	assert_int_equal(binary_open(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), "self", &binary),
			 0);
	names = lttng_names(binary);
	sites = lttng_find_sites(binary, wanted, G_N_ELEMENTS(wanted));
	assert_int_equal(names->len + sites->len, 0);
	binary_unref(binary);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_build),
		cmocka_unit_test(test_binary_without_tracepoints),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
