// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/spawn.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

char *command_find(const char *name)
{
	char *path = g_find_program_in_path(name);

	if (path)
		return path;
	if (access(name, F_OK) && strpbrk(name, " ="))
		say("cannot run %s: command not found; give its arguments as separate words, and "
		    "variables through `env`",
		    name);
	else if (!strchr(name, '/'))
		say("cannot run %s: command not found; check the name, or give its path", name);
	else if (access(name, F_OK))
		say("cannot run %s: %s; check the path", name, g_strerror(errno));
	else if (g_file_test(name, G_FILE_TEST_IS_DIR))
		say("cannot run %s: it is a folder; name a program", name);
	else
		say("cannot run %s: it is not an executable file; try `chmod +x`", name);
	return NULL;
}

/* Between fork and exec, in a program with threads: nothing here may allocate. */
G_GNUC_NORETURN static void become_command(const struct command_setup *setup, int go,
					   const char *complaint)
{
	const char *cause;
	char byte;

	/* heaptop's handlers must not run here. */
	for (int number = 1; number < NSIG; number++) {
		if (signal(number, SIG_DFL) == SIG_IGN ||
		    sigismember(&setup->ignored_signals, number) == 1)
			signal(number, SIG_IGN);
	}
	sigprocmask(SIG_SETMASK, &setup->blocked_signals, NULL);
	if (read(go, &byte, 1) != 1)
		_exit(STATUS_CANNOT_RUN);
	setrlimit(RLIMIT_NOFILE, &setup->open_files);
	execvpe(setup->path, setup->arguments, setup->environment);
	/* The file itself was found a moment ago. */
	cause = errno == ENOENT ? "its interpreter is missing; check its #! line or its C library"
				: strerrordesc_np(errno);
	writev(STDERR_FILENO,
	       (struct iovec[]){{(char *)complaint, strlen(complaint)},
				{(char *)cause, strlen(cause)},
				{"\n", 1}},
	       3);
	_exit(STATUS_CANNOT_RUN);
}

pid_t spawn_command(const struct command_setup *setup, bool *held)
{
	g_autofree char *name = text_printable(setup->path);
	g_autofree char *complaint = g_strdup_printf("heaptop: cannot run %s: ", name);
	long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;
	int go[2];
	pid_t pid;

	if (pipe2(go, O_CLOEXEC))
		return -errno;
	pid = fork();
	if (!pid) {
		close(go[1]);
		become_command(setup, go[0], complaint);
	}
	if (pid < 0)
		pid = -errno;
	if (setup->hold_descendants)
		options |= PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
	/* Without it the command is traced like any new process, and its report says what was
	 * missed. */
	*held = pid > 0 && !ptrace(PTRACE_SEIZE, pid, NULL, options);
	if (pid > 0 && write(go[1], "", 1) != 1)
		kill(pid, SIGKILL);
	close(go[0]);
	close(go[1]);
	return pid;
}
