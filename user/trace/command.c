// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The holding is done with ptrace, which the kernel undoes if heaptop dies. */
#include "trace/command.h"

#include "process/proc.h"
#include "trace/spawn.h"

#include <elf.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Following a program's system calls slows each of them, so it ends at the first of these. */
#define MAX_CALLS_WITHOUT_CODE 1000
#define MAX_LOADING_NS NS_PER_SEC
/* Interrupts the thread's wait. By default it is ignored, so one from elsewhere does no harm. */
#define WAKE_SIGNAL SIGURG
#define WAKE_INTERVAL_US 100
#define SYSCALL_STOP (SIGTRAP | 0x80)

/*
 * A process from its exec to its first thread or child. By then the dynamic loader is done, and a
 * launcher such as java or dotnet has opened its runtime.
 */
struct loading {
	uint64_t began_ns;
	uint64_t loader_start; /* both 0 once code outside the dynamic loader has run */
	uint64_t loader_end;
	unsigned quiet_calls;
	bool maps_code;
};

struct command {
	struct command_setup setup;
	pthread_t thread;
	sem_t forked;
	int pid;
	int status;
	bool held;
	int stopping;
	GHashTable *loading; /* by PID */
};

static bool is_loading(const struct command *command, pid_t pid)
{
	return g_hash_table_contains(command->loading, GINT_TO_POINTER(pid));
}

static void begin_loading(struct command *command, pid_t pid)
{
	struct loading loading = {.began_ns = clock_ns(CLOCK_MONOTONIC)};
	g_autoptr(GArray) mappings = proc_read_mappings(pid);
	uint64_t loader = proc_read_auxv(pid, AT_BASE);

	for (unsigned i = 0; loader && mappings && i < mappings->len && !loading.loader_end; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);

		if (mapping->start >= loader) {
			loading.loader_start = mapping->start;
			loading.loader_end = mapping->end;
		}
	}
	g_hash_table_insert(command->loading, GINT_TO_POINTER(pid),
			    g_memdup2(&loading, sizeof(loading)));
}

static bool ends_loading(const struct loading *loading, uint64_t call)
{
	/* A debugger or leak checker that the program starts needs it for itself. */
	return call == SYS_clone || call == SYS_clone3 || call == SYS_fork || call == SYS_vfork ||
	       call == SYS_ptrace || call == SYS_exit_group ||
	       loading->quiet_calls > MAX_CALLS_WITHOUT_CODE ||
	       clock_ns(CLOCK_MONOTONIC) - loading->began_ns > MAX_LOADING_NS;
}

static void follow_loading(struct command *command, pid_t pid)
{
	struct loading *loading = g_hash_table_lookup(command->loading, GINT_TO_POINTER(pid));
	struct __ptrace_syscall_info call;

	if (!loading || ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(call), &call) < 0)
		return;
	if (call.op == PTRACE_SYSCALL_INFO_EXIT) {
		uint64_t held_at_ns = clock_ns(CLOCK_MONOTONIC);

		if (loading->maps_code)
			command->setup.held(command->setup.context, pid, false);
		loading->began_ns += clock_ns(CLOCK_MONOTONIC) - held_at_ns;
		loading->quiet_calls =
			loading->maps_code ? 0 : loading->quiet_calls + !call.exit.is_error;
		return;
	}
	loading->maps_code = call.entry.nr == SYS_mmap && call.entry.args[2] & PROT_EXEC;
	if (ends_loading(loading, call.entry.nr)) {
		g_hash_table_remove(command->loading, GINT_TO_POINTER(pid));
		command->setup.held(command->setup.context, pid, true);
	} else if (loading->loader_end && (call.instruction_pointer < loading->loader_start ||
					   call.instruction_pointer > loading->loader_end)) {
		/* The libraries are relocated by now, so adapters that had to wait can bind. */
		loading->loader_start = loading->loader_end = 0;
		command->setup.held(command->setup.context, pid, false);
	}
}

static void resume(struct command *command, pid_t pid, int signal_number, bool loaded_now)
{
	enum __ptrace_request request = PTRACE_CONT;

	if (is_loading(command, pid))
		request = PTRACE_SYSCALL;
	else if (loaded_now && !command->setup.hold_descendants)
		request = PTRACE_DETACH;
	ptrace(request, pid, NULL, (long)signal_number);
}

static void handle_stop(struct command *command, pid_t pid, int status)
{
	int signal_number = WSTOPSIG(status);
	int event = status >> 16;

	if (signal_number == SYSCALL_STOP) {
		follow_loading(command, pid);
	} else if (event == PTRACE_EVENT_EXEC) {
		begin_loading(command, pid);
		command->setup.held(command->setup.context, pid, false);
	} else if (event == PTRACE_EVENT_STOP && signal_number != SIGTRAP) {
		/* Job control has stopped it, and it has to stay so. */
		ptrace(PTRACE_LISTEN, pid, NULL, NULL);
		return;
	} else if (event == PTRACE_EVENT_STOP && !tgkill(pid, pid, 0)) {
		command->setup.held(command->setup.context, pid, true);
	}
	resume(command, pid, event || signal_number == SYSCALL_STOP ? 0 : signal_number,
	       signal_number == SYSCALL_STOP || event == PTRACE_EVENT_EXEC);
}

static void finish(struct command *command, int status)
{
	g_atomic_int_set(&command->status, status);
	g_atomic_int_set(&command->pid, 0);
	command->setup.exited(command->setup.context);
}

static void *run(void *context)
{
	struct command *command = context;
	sigset_t wake;
	pid_t child;

	child = spawn_command(&command->setup, &command->held);
	g_atomic_int_set(&command->pid, MAX(child, 0));
	sem_post(&command->forked);
	if (child < 0) {
		say("cannot start the command: %s", g_strerror(-child));
		finish(command, STATUS_CANNOT_RUN);
	}
	sigemptyset(&wake);
	sigaddset(&wake, WAKE_SIGNAL);
	pthread_sigmask(SIG_UNBLOCK, &wake, NULL);
	while (!g_atomic_int_get(&command->stopping)) {
		int status;
		pid_t pid = waitpid(-1, &status, __WALL | __WNOTHREAD);

		if (pid < 0 && errno != EINTR)
			break;
		if (pid > 0 && WIFSTOPPED(status))
			handle_stop(command, pid, status);
		else if (pid > 0)
			g_hash_table_remove(command->loading, GINT_TO_POINTER(pid));
		if (pid == child && !WIFSTOPPED(status))
			finish(command,
			       WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
	}
	return NULL;
}

struct command *command_start(const struct command_setup *setup)
{
	struct command *command = g_new0(struct command, 1);

	command->setup = *setup;
	command->status = -1;
	command->loading = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	sem_init(&command->forked, 0, 0);
	/* If heaptop inherited this as ignored, the exit status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	if (pthread_create(&command->thread, NULL, run, command))
		g_error("cannot start a thread");
	sem_wait(&command->forked);
	return command;
}

static void on_wake(G_GNUC_UNUSED int number)
{
}

void command_free(struct command *command)
{
	sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = on_wake}, NULL);
	g_atomic_int_set(&command->stopping, true);
	/* Repeated, as a signal that comes just before the wait does not end it. */
	while (pthread_tryjoin_np(command->thread, NULL) == EBUSY) {
		pthread_kill(command->thread, WAKE_SIGNAL);
		g_usleep(WAKE_INTERVAL_US);
	}
	g_hash_table_unref(command->loading);
	g_strfreev(command->setup.environment);
	g_free(command->setup.path);
	g_free(command);
}

bool command_is_held(const struct command *command)
{
	return command->held;
}

int command_status(const struct command *command)
{
	return g_atomic_int_get(&command->status);
}

pid_t command_pid(const struct command *command)
{
	return g_atomic_int_get(&command->pid);
}
