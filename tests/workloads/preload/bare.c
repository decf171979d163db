// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Needs the dynamic linker and nothing else. `int $0x80` works in 32-bit and 64-bit programs. */
#define CALL_EXIT 1

void start(void);

void start(void)
{
	__asm__ volatile("int $0x80" : : "a"(CALL_EXIT), "b"(0));
}
