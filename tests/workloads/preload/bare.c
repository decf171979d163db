// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Needs the dynamic linker and no C library. `int $0x80` works in 32-bit and 64-bit programs. */
#include <stddef.h>

#define CALL_EXIT 1

void *malloc(size_t size);
void start(void);

void start(void)
{
	int status = 0;

#ifdef ALLOCATES
	status = !malloc(100);
#endif
	__asm__ volatile("int $0x80" : : "a"(CALL_EXIT), "b"(status));
}
