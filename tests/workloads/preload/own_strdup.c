// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Behind an older mimalloc, this does what a newer one does: it copies strings past malloc(). */
#include <dlfcn.h>
#include <string.h>

/* Not imported, as heaptop would leave the process to probes for that. */
static void *(*allocate)(size_t size);

__attribute__((constructor)) static void start(void)
{
	allocate = (void *(*)(size_t))dlsym(RTLD_DEFAULT, "mi_malloc");
}

char *strndup(const char *text, size_t limit)
{
	size_t length = strnlen(text, limit);
	char *copy = allocate(length + 1);

	copy[length] = 0;
	return memcpy(copy, text, length);
}

char *strdup(const char *text)
{
	size_t size = strlen(text) + 1;

	return memcpy(allocate(size), text, size);
}
