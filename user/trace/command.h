/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Starts the command, and holds it each time that it has new code, until probes are attached. */
#pragma once

#include "base/base.h"

#include <signal.h>
#include <sys/resource.h>

struct command;

struct command_setup {
	char *path;
	char **arguments;
	char **environment;
	/* As heaptop was started with. */
	struct rlimit open_files;
	sigset_t blocked_signals;
	sigset_t ignored_signals;
	/* Hold its descendants too, for all its life, and not only the command until it is loaded.
	 */
	bool hold_descendants;
	/* Both are called on the command's own thread. */
	void (*held)(void *context, pid_t pid, bool last_time); /* until its next exec */
	void (*exited)(void *context);
	void *context;
};

/* The file to run, to g_free(). If there is none, it has said so and returns NULL. */
char *command_find(const char *name);

/* Takes over `path` and `environment`. */
struct command *command_start(const struct command_setup *setup);
/* Lets go of whatever still runs. */
void command_free(struct command *command);

/* False if ptrace is ruled out here. */
bool command_is_held(const struct command *command);
/* As a shell reports it, or -1 while it runs. */
int command_status(const struct command *command);
/* 0 once it has exited. */
pid_t command_pid(const struct command *command);
