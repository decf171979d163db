// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A C program that loads each argument as a plug-in, runs it, and unloads it. With DEEP it binds
 * plug-ins to their own libraries first, and with APART it gives them a namespace.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(DEEP)
#define OPEN(name) dlopen(name, RTLD_LAZY | RTLD_DEEPBIND)
#elif defined(APART)
#define OPEN(name) dlmopen(LM_ID_NEWLM, name, RTLD_NOW)
#else
#define OPEN(name) dlopen(name, RTLD_NOW | RTLD_LOCAL)
#endif

int main(int argc, char **argv)
{
	const char *error;

	/* The first use of an entry point must not disturb a pending error. */
	dlopen("/nonexistent/plug-in", RTLD_NOW);
	free(aligned_alloc(64, 64));
	error = dlerror();
	printf("%s\n", error ? "error kept" : "error lost");
	for (int i = 1; i < argc; i++) {
		void *plugin = OPEN(argv[i]);
		int (*run)(void) = plugin ? (int (*)(void))dlsym(plugin, "run") : NULL;

		if (!run)
			errx(1, "%s", dlerror());
		run();
		dlclose(plugin);
	}
	return 0;
}
