// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A user's own preloaded library. Its constructor runs before that of the one in front. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

static int calls;

void *malloc(size_t size)
{
	static void *(*next)(size_t size);

	if (!next)
		next = (void *(*)(size_t))dlsym(RTLD_NEXT, "malloc");
	calls++;
	return next(size);
}

__attribute__((constructor)) static void start(void)
{
	free(calloc(1, 100));
}

__attribute__((destructor)) static void end(void)
{
	static const char message[] = "wrapper was called\n";

	if (calls && write(STDOUT_FILENO, message, sizeof(message) - 1) < 0)
		_exit(1);
}
