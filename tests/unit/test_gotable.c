// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Go's function table against the ELF symbols of the same program. */
#include "binary/gotable.h"

#include <fcntl.h>
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void check_function(struct gotable *table, const struct symbol *symbol, GRand *random)
{
	uint64_t inside = symbol->address + g_rand_int_range(random, 0, (int)symbol->size);
	struct go_function by_address, by_name;

	assert_true(gotable_function_at(table, inside, &by_address));
	assert_int_equal(by_address.start, symbol->address);
	assert_true(gotable_find(table, symbol->name, &by_name));
	assert_memory_equal(&by_name, &by_address, sizeof(by_name));
}

static void check_program(const char *path, GRand *random)
{
	struct go_function function;
	struct gotable *table;
	const GArray *symbols;
	struct binary *binary;
	unsigned checked = 0;

	assert_int_equal(binary_open(open(path, O_RDONLY), path, &binary), 0);
	assert_true(gotable_release(binary) >= 19);
	table = gotable_open(binary);
	assert_non_null(table);
	symbols = binary_symbols(binary);
	array_for_each(const struct symbol, symbol, symbols) {
		/* Methods: the table spells generic and assembly functions in another way. */
		if (symbol->type == STT_FUNC && strstr(symbol->name, ".(*") &&
		    !strchr(symbol->name, '[')) {
			check_function(table, symbol, random);
			checked++;
		}
	}
	assert_true(checked > 400);
	assert_false(gotable_find(table, "runtime.mallocg", &function));
	assert_false(gotable_function_at(table, gotable_layout(table)->text - 1, &function));
	gotable_free(table);
	binary_unref(binary);
}

static void agrees_with_the_symbols(G_GNUC_UNUSED void **state)
{
	g_autofree char *pattern = g_build_filename(g_getenv("HEAPTOP_BUILD") ?: "build",
						    "workloads/go*/symbols", NULL);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	glob_t programs;

	assert_int_equal(glob(pattern, 0, NULL, &programs), 0);
	for (size_t i = 0; i < programs.gl_pathc; i++)
		check_program(programs.gl_pathv[i], random);
	globfree(&programs);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_the_symbols)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
