// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Where probes go, on functions written for the purpose and read from this test's own file. */
#include "binary/code.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define FUNCTION(name, body) ".globl " #name "\n.type " #name ", @function\n" #name ":\n" body "\n"
#define SITE(name) ".globl " #name "_site\n" #name "_site:\n"

__asm__(".pushsection .text\n" FUNCTION(
	already_cheap,
	SITE(already_cheap) "push %rbx\n pop %rbx\n "
			    "ret") FUNCTION(marked,
					    "endbr64\n" SITE(marked) "push %r12\n pop %r12\n ret")
		FUNCTION(compared, "cmp $4096, %rdi\n" SITE(compared) "ja 1f\n 1: ret") FUNCTION(
			moved, "mov %rdi, %rsi\n mov %fs:0, %rdi\n sub $24, %rsp\n" SITE(
				       moved) "jne 1f\n 1: add $24, %rsp\n ret")
			FUNCTION(narrowed,
				 SITE(narrowed) "mov %edi, %esi\n xor %edi, %edi\n jne "
						"1f\n 1: ret") FUNCTION(changed,
									SITE(changed) "add $7, "
										      "%rdi\n jne "
										      "1f\n 1: ret")
				FUNCTION(
					looping,
					SITE(looping) "mov $3, %eax\n 1: dec %eax\n jne "
						      "1b\n ret") FUNCTION(revisited,
									   SITE(revisited) "test "
											   "%rdi, "
											   "%rdi\n "
											   "1: js "
											   "2f\n "
											   "ret\n "
											   "2: xor "
											   "%edi, "
											   "%edi\n "
											   "jmp 1b")
					FUNCTION(returning, SITE(returning) "mov %rdi, %rax\n ret")
						FUNCTION(storing, SITE(storing) "movq $1, (%rsi)\n "
										"jne 1f\n 1: ret")
							FUNCTION(
								switching,
								SITE(switching) "cmp $3, %rdi\n ja "
										"1f\n jmp *%rdx\n "
										"1: ret") ".popsect"
											  "ion");

static void test_sites_move_only_where_that_is_safe(void **state G_GNUC_UNUSED)
{
	static const struct {
		const char *name;
		enum ht_register size_register;
		int stack_growth;
	} cases[] = {
		{"already_cheap", HT_RDI, 0}, {"marked", HT_RDI, 0},	{"compared", HT_RDI, 0},
		{"moved", HT_RSI, 24},	      {"narrowed", HT_RDI, 0},	{"changed", HT_RDI, 0},
		{"looping", HT_RDI, 0},	      {"revisited", HT_RDI, 0}, {"returning", HT_RDI, 0},
		{"storing", HT_RDI, 0},	      {"switching", HT_RDI, 0},
	};
	struct binary *binary;

	assert_int_equal(binary_open(open("/proc/self/exe", O_RDONLY), "self", &binary), 0);
	for (unsigned i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *label = g_strconcat(cases[i].name, "_site", NULL);
		uint64_t entry = binary_symbol_address(binary, cases[i].name);
		struct entry_site site = code_entry_site(binary, entry, 1 << HT_RDI);

		assert_int_not_equal(entry, 0);
		if (site.address != binary_symbol_address(binary, label))
			fail_msg("%s is probed at +%d", cases[i].name, (int)(site.address - entry));
		assert_int_equal(site.moved_to[HT_RDI], cases[i].size_register);
		assert_int_equal(site.stack_growth, cases[i].stack_growth);
	}
	binary_unref(binary);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_sites_move_only_where_that_is_safe),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
