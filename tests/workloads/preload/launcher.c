// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* launcher UID FUNCTION...: becomes that user, and starts a shell by each of the functions. */
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHELL "/bin/sh"
/* The variable shows which environment arrived, and the map whether the library did. */
#define SCRIPT "echo $0 $WHOSE $(grep -c -m1 libheaptop /proc/$$/maps)"

static void launch(char *way)
{
	char *words[] = {"sh", "-c", SCRIPT, way, NULL};
	char *given[] = {"WHOSE=given", "PATH=/usr/bin:/bin", NULL, NULL};
	pid_t child;

	if (asprintf(&given[2], "LD_PRELOAD=%s", getenv("LD_PRELOAD") ?: "") < 0)
		err(1, "asprintf");
	if (!strcmp(way, "execl"))
		execl(SHELL, "sh", "-c", SCRIPT, way, NULL);
	if (!strcmp(way, "execlp"))
		execlp("sh", "sh", "-c", SCRIPT, way, NULL);
	if (!strcmp(way, "execle"))
		execle(SHELL, "sh", "-c", SCRIPT, way, "past", "the", "registers", NULL, given);
	if (!strcmp(way, "execv"))
		execv(SHELL, words);
	if (!strcmp(way, "execvp"))
		execvp("sh", words);
	if (!strcmp(way, "execve"))
		execve(SHELL, words, given);
	if (!strcmp(way, "execvpe"))
		execvpe("sh", words, given);
	if (!strcmp(way, "fexecve"))
		fexecve(open(SHELL, O_RDONLY), words, given);
#ifdef __GLIBC__
	if (!strcmp(way, "execveat"))
		execveat(AT_FDCWD, SHELL, words, given, 0);
#endif
	if (!strcmp(way, "posix_spawn"))
		posix_spawn(&child, SHELL, NULL, NULL, words, given);
	if (!strcmp(way, "posix_spawnp"))
		posix_spawnp(&child, "sh", NULL, NULL, words, given);
	if (!strcmp(way, "system") && system(SCRIPT))
		errx(1, "system");
	if (!strcmp(way, "popen"))
		pclose(popen(SCRIPT, "w"));
	wait(NULL);
	free(given[2]);
}

int main(int argc, char **argv)
{
	if (argc < 2 || setuid(strtoul(argv[1], NULL, 10)) || setenv("WHOSE", "own", 1))
		err(1, "usage: launcher UID FUNCTION...");
	for (int i = 2; i < argc; i++) {
		if (!fork()) {
			launch(argv[i]);
			return 0;
		}
		wait(NULL);
	}
	return 0;
}
