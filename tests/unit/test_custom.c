// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Suggestions for mistyped names, from the functions of this very program. */
#include "runtime/custom/custom.h"
#include "runtime/custom/names.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define LONG_NAME 16

/* Adds, drops or replaces one character. */
static char *mistype(const char *name, GRand *random)
{
	GString *text = g_string_new(name);
	int at = g_rand_int_range(random, 0, (int)text->len);
	int how = g_rand_int_range(random, 0, 3);

	if (how != 0)
		g_string_erase(text, at, 1);
	if (how != 1)
		g_string_insert_c(text, at, 'Q');
	return g_string_free(text, FALSE);
}

static GPtrArray *missing(const char *name, const GPtrArray *binaries)
{
	g_autofree char *spec = g_strconcat(name, ":1", NULL);
	struct plan_request request = {.allocators = (char *[]){spec, NULL}};

	return custom_missing(&request, binaries);
}

static void check_name(const char *name, const GPtrArray *binaries, GRand *random)
{
	g_autofree char *typed = mistype(name, random);
	g_autoptr(GPtrArray) for_name = missing(name, binaries);
	g_autoptr(GPtrArray) for_typed = missing(typed, binaries);

	assert_int_equal(for_name->len, 0);
	if (for_typed->len) /* else it is another function's name */
		assert_non_null(strstr(strstr(for_typed->pdata[0], "nearest"), name));
}

static void a_typing_error_suggests_the_name(G_GNUC_UNUSED void **state)
{
	g_autoptr(GPtrArray) binaries =
		g_ptr_array_new_with_free_func((GDestroyNotify)binary_unref);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GPtrArray) names = NULL;
	struct binary *self;
	unsigned checked = 0;

	assert_int_equal(binary_open(open("/proc/self/exe", O_RDONLY), "self", &self), 0);
	g_ptr_array_add(binaries, self);
	names = probe_list(self, PROBE_FUNCTION);
	list_for_each(const char, name, names) {
		if (strlen(name) >= LONG_NAME && strlen(name) < 64 && checked++ < 200)
			check_name(name, binaries, random);
	}
	assert_true(checked > 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(a_typing_error_suggests_the_name)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
