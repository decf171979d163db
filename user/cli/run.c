// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/run.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Signals closer together than this are one request: timeout(1), for one, sends two. */
#define REPEAT_NS NS_PER_SEC
#define COMMAND_POLL_MS 10

static struct {
	const struct options *options;
	struct tracer *tracer;
	int wake_fd;
	uint64_t end_ns;
	uint64_t refresh_ns;
	uint64_t refreshes;
	void (*set_visible)(bool visible);
	atomic_bool suspending;
	atomic_bool finished;
	atomic_int signal;
	atomic_bool signal_from_terminal;
	_Atomic uint64_t signal_ns;
} run;

void run_wake(void)
{
	eventfd_write(run.wake_fd, 1);
}

static void on_finished(void *context G_GNUC_UNUSED)
{
	run.finished = true;
	run_wake();
}

static void on_end_signal(int number, siginfo_t *info, void *context G_GNUC_UNUSED)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	int saved = errno;

	if (!run.signal) {
		run.signal_ns = now;
		run.signal_from_terminal = info->si_code == SI_KERNEL;
		run.signal = number;
		run_wake();
	} else if (now - run.signal_ns > REPEAT_NS) {
		/* The way out when a reader has stalled or the command will not end. */
		signal(number, SIG_DFL);
		raise(number);
	}
	errno = saved;
}

static void on_write_signal(int number G_GNUC_UNUSED)
{
}

static void on_suspend_signal(int number G_GNUC_UNUSED)
{
	int saved = errno;

	run.suspending = true;
	run_wake();
	errno = saved;
}

static void handle_unless_ignored(int number, const struct sigaction *action)
{
	struct sigaction inherited;

	sigaction(number, NULL, &inherited);
	if (inherited.sa_handler != SIG_IGN)
		sigaction(number, action, NULL);
}

static void handle_always(int number, const struct sigaction *action, sigset_t *ignored)
{
	struct sigaction inherited;

	sigaction(number, action, &inherited);
	if (inherited.sa_handler == SIG_IGN)
		sigaddset(ignored, number);
}

/* Handlers, unlike masks and SIG_IGN, do not pass to the command. */
static void handle_signals(sigset_t *ignored)
{
	struct sigaction end = {.sa_sigaction = on_end_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
	struct sigaction fail_write = {.sa_handler = on_write_signal, .sa_flags = SA_RESTART};
	/* Not restarted, so that a write to a stopped pager returns. */
	struct sigaction suspend = {.sa_handler = on_suspend_signal};

	sigfillset(&end.sa_mask);
	/* A script's background job starts with SIGINT ignored, and is still sent it. */
	handle_always(SIGINT, &end, ignored);
	handle_always(SIGTERM, &end, ignored);
	handle_unless_ignored(SIGHUP, &end);
	handle_unless_ignored(SIGPIPE, &fail_write);
	handle_unless_ignored(SIGXFSZ, &fail_write);
	handle_unless_ignored(SIGTSTP, &suspend);
}

int run_start(const struct options *options, struct tracer_options *tracing, struct tracer **tracer)
{
	uint64_t now;
	int error;

	run.options = options;
	run.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (run.wake_fd < 0)
		return fail(-EMFILE, "cannot make an eventfd: %s; raise ulimit -n",
			    g_strerror(errno));
	handle_signals(&tracing->inherited_ignores);
	tracing->observer.finished = on_finished;
	error = tracer_start(tracing, tracer);
	if (error)
		return error;
	run.tracer = *tracer;
	now = clock_ns(CLOCK_MONOTONIC);
	run.end_ns = options->duration_ns ? now + options->duration_ns : UINT64_MAX;
	run.refresh_ns = now + options->interval_ns;
	return 0;
}

void run_on_suspend(void (*set_visible)(bool visible))
{
	run.set_visible = set_visible;
}

void run_suspend_if_asked(void)
{
	struct sigaction ours;

	if (!run.tracer || !atomic_exchange(&run.suspending, false))
		return;
	tracer_suspend(run.tracer);
	if (run.set_visible)
		run.set_visible(false);
	sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
	raise(SIGTSTP);
	sigaction(SIGTSTP, &ours, NULL);
	/* Probes stay off until after this, as the terminal stops a background job once more. */
	if (run.set_visible)
		run.set_visible(true);
	tracer_resume(run.tracer);
}

void run_refresh_within(uint64_t ns)
{
	uint64_t soon = clock_ns(CLOCK_MONOTONIC) + ns;

	run.refresh_ns = MIN(run.refresh_ns, soon);
}

/* Whether the time for a refresh has come. Those that a slow caller missed are skipped. */
static bool take_refresh(uint64_t now)
{
	uint64_t interval = run.options->interval_ns;

	if (now < run.refresh_ns)
		return false;
	run.refresh_ns += interval;
	if (run.refresh_ns < now + interval / 2)
		run.refresh_ns = now + interval;
	run.refreshes++;
	return true;
}

enum run_event run_wait(int fd)
{
	struct pollfd sources[] = {{run.wake_fd, POLLIN, 0}, {fd, POLLIN, 0}};
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	uint64_t next = MIN(run.refresh_ns, run.end_ns);
	uint64_t wait = next > now && !run.finished && !run.signal ? next - now : 0;
	struct timespec timeout = {(time_t)(wait / NS_PER_SEC), (long)(wait % NS_PER_SEC)};
	eventfd_t wakes;

	ppoll(sources, G_N_ELEMENTS(sources), &timeout, NULL);
	if (sources[0].revents)
		eventfd_read(run.wake_fd, &wakes);
	run_suspend_if_asked();
	now = clock_ns(CLOCK_MONOTONIC);
	if (run.finished || run.signal || now >= run.end_ns)
		return RUN_END;
	if (!take_refresh(now))
		return RUN_WAKE;
	return run.refreshes == run.options->count ? RUN_END : RUN_REFRESH;
}

/* A command that was told to end gets the time to do so, as it would without heaptop. */
static void settle_command(void)
{
	pid_t pid = tracer_command_pid(run.tracer);
	uint64_t notice_ns = clock_ns(CLOCK_MONOTONIC) + REPEAT_NS;

	if (!pid)
		return;
	if (run.signal == SIGTERM || run.signal == SIGHUP) {
		kill(pid, run.signal);
	} else if (!run.signal_from_terminal) {
		say("the command goes on, untraced, as PID %d", pid);
		return;
	}
	while (tracer_command_pid(run.tracer)) {
		if (clock_ns(CLOCK_MONOTONIC) > notice_ns) {
			say("waiting for the command, PID %d; signal again to leave it running",
			    pid);
			notice_ns = UINT64_MAX;
		}
		poll(NULL, 0, COMMAND_POLL_MS);
		run_suspend_if_asked();
	}
}

int run_finish(int error)
{
	int status;

	settle_command();
	status = tracer_command_status(run.tracer);
	tracer_free(g_steal_pointer(&run.tracer));
	return error ? EXIT_FAILURE : MAX(status, EXIT_SUCCESS);
}
