// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The functions that start a program. After a change of user or root the library may be out of
 * reach, and glibc would say so on the new program's stderr: these take it out of LD_PRELOAD then.
 */
#include "preload/preload.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>

#define NEXT(name) ((launch_fn *)(void (*)(void))chain_next(ENTRY_##name))
#define OWN_ENVIRONMENT (&environ ? environ : NULL)

/* Each takes at most six integers or pointers. */
typedef void *launch_fn(void *, void *, void *, void *, void *, void *);

/* access() leaves out the capabilities that end at exec, and only open() obeys a sandbox. */
static bool is_in_reach(void)
{
	const struct link_map *own = objects_own();
	long fd;

	if (!own || system_call(SYS_access, (long)own->l_name, R_OK, 0))
		return false;
	fd = system_call(SYS_openat, AT_FDCWD, (long)own->l_name, O_RDONLY | O_CLOEXEC);
	if (fd >= 0)
		system_call(SYS_close, fd, 0, 0);
	return fd >= 0;
}

/* With spaces, which need no memory after vfork(), and which two threads can write at once. */
static void blank_if_out_of_reach(char *list)
{
	for (char *entry = list, *at = list; *at; at++) {
		const char *end = text_after("/" PRELOAD_COMMAND_PATH, at);

		if (*at == ':' || *at == ' ')
			entry = at + 1;
		if (!end || is_in_reach())
			continue;
		while (entry < end)
			*(volatile char *)entry++ = ' ';
	}
}

static void prepare(char *const *environment)
{
	for (; environment && *environment; environment++) {
		char *list = (char *)text_after("LD_PRELOAD=", *environment);

		if (list)
			blank_if_out_of_reach(list);
	}
}

#define DEFINE_LAUNCH(name, environment)                                                           \
	EXPORT launch_fn entry_##name __asm__(#name);                                              \
	void *entry_##name(void *first, void *second, void *third, void *fourth, void *fifth,      \
			   void *sixth)                                                            \
	{                                                                                          \
		prepare(environment);                                                              \
		return NEXT(name)(first, second, third, fourth, fifth, sixth);                     \
	}

DEFINE_LAUNCH(execv, OWN_ENVIRONMENT)
DEFINE_LAUNCH(execvp, OWN_ENVIRONMENT)
DEFINE_LAUNCH(system, OWN_ENVIRONMENT)
DEFINE_LAUNCH(popen, OWN_ENVIRONMENT)
DEFINE_LAUNCH(execve, third)
DEFINE_LAUNCH(execvpe, third)
DEFINE_LAUNCH(fexecve, third)
DEFINE_LAUNCH(execveat, fourth)
DEFINE_LAUNCH(posix_spawn, sixth)
DEFINE_LAUNCH(posix_spawnp, sixth)

static void *launch_list(launch_fn *launch, bool has_environment, void *path, char *first,
			 va_list rest)
{
	size_t count = 1; /* with the closing NULL */
	char **environment;
	char **words;
	va_list ahead;

	va_copy(ahead, rest);
	for (const char *word = first; word; word = va_arg(ahead, char *))
		count++;
	environment = has_environment ? va_arg(ahead, char **) : OWN_ENVIRONMENT;
	va_end(ahead);
	words = __builtin_alloca(count * sizeof(*words));
	for (size_t i = 0; i < count; i++)
		words[i] = i ? va_arg(rest, char *) : first;
	prepare(environment);
	return launch(path, words, environment, NULL, NULL, NULL);
}

#define DEFINE_LIST_LAUNCH(name, with_array, has_environment)                                      \
	EXPORT void *entry_##name(void *path, char *first, ...) __asm__(#name);                    \
	void *entry_##name(void *path, char *first, ...)                                           \
	{                                                                                          \
		va_list rest;                                                                      \
		void *result;                                                                      \
                                                                                                   \
		va_start(rest, first);                                                             \
		result = launch_list(NEXT(with_array), has_environment, path, first, rest);        \
		va_end(rest);                                                                      \
		return result;                                                                     \
	}

DEFINE_LIST_LAUNCH(execl, execv, false)
DEFINE_LIST_LAUNCH(execlp, execvp, false)
DEFINE_LIST_LAUNCH(execle, execve, true)
