// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A shared malloc() that needs no C library, and that its own constructor already calls. */
#include <stddef.h>

void *malloc(size_t size);

void *malloc(size_t size)
{
	static char pool[4096];
	static size_t used;

	if (size > sizeof(pool) - used)
		return NULL;
	used += size;
	return pool + used - size;
}

__attribute__((constructor)) static void start(void)
{
	if (!malloc(64))
		__builtin_trap();
}
