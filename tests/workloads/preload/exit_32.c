// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A 32-bit program that needs the dynamic linker and nothing else. */
#define CALL_EXIT 1

void start(void);

void start(void)
{
	__asm__ volatile("int $0x80" : : "a"(CALL_EXIT), "b"(0));
}
