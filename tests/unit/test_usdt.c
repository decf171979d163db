// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* USDT notes and their arguments, read from this very program. */
#include "binary/usdt.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier): <sys/sdt.h> asks for it */
#include <sys/sdt.h>

__attribute__((section(".probes"))) volatile unsigned short unit_twice_semaphore;

static struct binary *self;

static bool parse(char *arguments, unsigned number, struct ht_operand *operand)
{
	return usdt_argument(self, &(struct usdt_probe){.arguments = arguments}, number, operand);
}

static void finds_each_place(G_GNUC_UNUSED void **state)
{
	g_autoptr(GArray) probes = usdt_find(self, "unit", "twice");
	g_autoptr(GArray) others = usdt_find(self, "other", NULL);
	int64_t expected = 0;

	DTRACE_PROBE1(unit, twice, -7);
	DTRACE_PROBE1(unit, twice, 9);
	assert_int_equal(others->len, 0);
	assert_int_equal(probes->len, 2);
	array_for_each(const struct usdt_probe, probe, probes) {
		struct ht_operand argument;
		uint8_t instruction;

		assert_true(binary_read(self, probe->address, &instruction, 1));
		assert_int_equal(instruction, 0x90);
		assert_int_equal(probe->semaphore,
				 binary_symbol_address(self, "unit_twice_semaphore"));
		assert_true(usdt_argument(self, probe, 1, &argument));
		assert_false(usdt_argument(self, probe, 2, &argument));
		expected += argument.offset[0];
	}
	assert_int_equal(expected, -7 + 9);
}

static void parses_each_form(G_GNUC_UNUSED void **state)
{
	int64_t global = (int64_t)binary_symbol_address(self, "unit_twice_semaphore");
	const struct {
		char *text;
		struct ht_operand operand;
	} cases[] = {
		{"8@%rdi", {HT_BASE_REGISTER, 0, 0, false, HT_RDI, {0}}},
		{"-4@%r15d", {HT_BASE_REGISTER, 0, 4, true, HT_R15, {0}}},
		{"1@%sil", {HT_BASE_REGISTER, 0, 1, false, HT_RSI, {0}}},
		{"-4@$-1", {HT_BASE_ZERO, 0, 4, true, 0, {-1}}},
		{"2@(%rax)", {HT_BASE_REGISTER, 1, 2, false, HT_RAX, {0}}},
		{"-8@-0x20(%rbp)", {HT_BASE_REGISTER, 1, 0, true, HT_RBP, {-32}}},
		{"8@unit_twice_semaphore+8(%rip)", {HT_BASE_IMAGE, 1, 0, false, 0, {global + 8}}},
		{"8@16+unit_twice_semaphore(%rip)", {HT_BASE_IMAGE, 1, 0, false, 0, {global + 16}}},
	};
	char *const refused[] = {"",
				 "%rdi",
				 "3@%rdi",
				 "1@%ah",
				 "8f@%xmm0",
				 "8@(%rax,%rdx,8)",
				 "8@absent(%rip)",
				 "8@4(%rip)",
				 "8@$",
				 "8@%fs:8"};
	struct ht_operand operand;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *second = g_strconcat("8@%rax ", cases[i].text, " 8@%rbx", NULL);

		assert_true(parse(second, 2, &operand));
		assert_memory_equal(&operand, &cases[i].operand, sizeof(operand));
	}
	for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
		assert_false(parse(refused[i], 1, &operand));
}

static void garbage_never_gives_a_bad_operand(G_GNUC_UNUSED void **state)
{
	static const char *const pieces[] = {"8@", "-4@", "%", "rax", "rip", "(",   ")",
					     "$",  "-",	  "+", "16",  ",",   "main"};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	unsigned accepted = 0;

	for (int round = 0; round < 100000; round++) {
		g_autoptr(GString) text = g_string_new(NULL);
		struct ht_operand operand;

		for (int count = g_rand_int_range(random, 1, 7); count; count--)
			g_string_append(text,
					pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
		if (!parse(text->str, 1, &operand))
			continue;
		accepted++;
		assert_true(operand.index < HT_REGISTERS && operand.loads <= 1);
	}
	assert_true(accepted > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_each_place),
		cmocka_unit_test(parses_each_form),
		cmocka_unit_test(garbage_never_gives_a_bad_operand),
	};

	if (binary_open(open("/proc/self/exe", O_RDONLY), "self", &self))
		return 1;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
