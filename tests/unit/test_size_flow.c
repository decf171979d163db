// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Which branches part large sizes from the rest, in functions read from this test's own file. */
#include "binary/size_flow.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* The size comes in %rdi, and any count in %rsi. NAME_site is where the probe belongs. */
__asm__(".pushsection .text\n"
	".macro function name\n .globl \\name\n .type \\name, @function\n \\name:\n .endm\n"
	".macro site name\n .globl \\name\\()_site\n \\name\\()_site:\n .endm\n"
	".macro finish\n call nothing\n 9: ret\n .endm\n"
	"nothing: ret\n"

	"function plain\n cmp $0x3fff, %rdi\n jbe 9f\n site plain\n finish\n"

	"function rounded\n lea 23(%rdi), %rbx\n and $-16, %rbx\n mov $32, %eax\n"
	"cmp $31, %rbx\n cmovbe %rax, %rbx\n call nothing\n mov %rbx, %rcx\n shr $9, %rcx\n"
	"cmp $31, %rcx\n mov $0, %eax\n ja 1f\n ret\n 1: xor %ecx, %ecx\n site rounded\n finish\n"

	"function multiplied\n mov %rdi, %rax\n mul %rsi\n cmp $0x3fff, %rax\n jbe 9f\n"
	"site multiplied\n finish\n"

	"function passed_on\n mov %rdi, %rsi\n call inner\n ret\n"
	"inner: cmp $0x3fff, %rsi\n jbe 9f\n site passed_on\n finish\n"

	"function or_aligned\n cmp $0x3fff, %rdi\n ja 1f\n test %edx, %edx\n jne 1f\n ret\n"
	"1: site or_aligned\n finish\n"

	"function one_factor\n cmp $0x3fff, %rdi\n jbe 9f\n finish\n"
	"function clobbered\n call nothing\n cmp $0x3fff, %rdi\n jbe 9f\n finish\n"
	"function lost_on_one_way\n test %edx, %edx\n je 1f\n mov (%rdx), %rdi\n"
	"1: cmp $0x3fff, %rdi\n jbe 9f\n finish\n"
	"function other_flags\n cmp $0x3fff, %rdi\n sub %rdx, %rcx\n jbe 9f\n finish\n"
	"function shared\n cmp $0x3fff, %rdi\n ja 1f\n inc %edx\n 1: finish\n"
	"function impossible\n cmp $0x7fffffff, %rdi\n jbe 9f\n finish\n"
	"function only_computes\n cmp $0x3fff, %rdi\n jbe 9f\n jmp 9f\n 9: ret\n"
	"function calls_public\n call plain\n ret\n"
	".popsection");

static const struct {
	const char *name;
	enum ht_register count;
	enum ht_register found; /* HT_REGISTERS if there is to be no site */
} cases[] = {
	{"plain", HT_REGISTERS, HT_RDI},
	{"rounded", HT_REGISTERS, HT_RBX},
	{"multiplied", HT_RSI, HT_RAX},
	{"passed_on", HT_REGISTERS, HT_RSI},
	{"or_aligned", HT_REGISTERS, HT_RDI},
	{"one_factor", HT_RSI, HT_REGISTERS},
	{"clobbered", HT_REGISTERS, HT_REGISTERS},
	{"lost_on_one_way", HT_REGISTERS, HT_REGISTERS},
	{"other_flags", HT_REGISTERS, HT_REGISTERS},
	{"shared", HT_REGISTERS, HT_REGISTERS},
	{"impossible", HT_REGISTERS, HT_REGISTERS},
	{"only_computes", HT_REGISTERS, HT_REGISTERS},
	{"calls_public", HT_REGISTERS, HT_REGISTERS},
};

static void test_a_site_surely_has_a_large_size(void **state G_GNUC_UNUSED)
{
	struct binary *binary;

	assert_int_equal(binary_open(open("/proc/self/exe", O_RDONLY), "self", &binary), 0);
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *site = g_strconcat(cases[i].name, "_site", NULL);
		g_autoptr(GArray) starts = g_array_new(FALSE, FALSE, sizeof(struct size_start));
		struct size_start start = {binary_symbol_address(binary, cases[i].name), HT_RDI,
					   cases[i].count};
		g_autoptr(GArray) found =
			size_flow_branches(binary, g_array_append_val(starts, start));

		assert_int_not_equal(start.address, 0);
		if (found->len != (cases[i].found != HT_REGISTERS))
			fail_msg("%s has %u sites", cases[i].name, found->len);
		array_for_each(const struct size_branch, branch, found) {
			assert_int_equal(branch->place.address,
					 binary_symbol_address(binary, site));
			assert_int_equal(branch->place.reg, cases[i].found);
			assert_int_equal(branch->least, 0x4000);
		}
	}
	binary_unref(binary);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_site_surely_has_a_large_size)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
