// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A runtime whose events are not read blocks in a write, and then cannot exit, nor release the lock
 * that it holds in a rundown. A stopped heaptop can neither read nor hang up, so a child does that.
 */
#include "profile/coreclr/eventpipe.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define SILENCE_MS 2000

/* This follows a fork() among threads, so nothing here may take a lock. */
static void close_all_but(int first, int second, int third)
{
	int last = MAX(first, MAX(second, third));

	for (int descriptor = 0; descriptor < last; descriptor++) {
		if (descriptor != first && descriptor != second && descriptor != third)
			close(descriptor);
	}
	close_range(last + 1, ~0U, 0);
}

/* Returns the last session ID, once the pulses have ended. */
static uint64_t wait_for_silence(int pulse)
{
	struct pollfd waited = {.fd = pulse, .events = POLLIN};
	uint64_t session_id = 0;

	while (poll(&waited, 1, SILENCE_MS) > 0 && read(pulse, &session_id, sizeof(session_id)) > 0)
		;
	return session_id;
}

int guard_start(struct guard *guard, int connection, int kept, guard_stop_fn *stop,
		const void *context)
{
	int ends[2];
	int error;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends))
		return -errno;
	*guard = (struct guard){.pid = fork(), .pulse = ends[1]};
	error = guard->pid < 0 ? -errno : 0;
	if (!guard->pid) {
		uint64_t session_id;

		/* Signals for heaptop's job are not for its guard. */
		setsid();
		close_all_but(connection, kept, ends[0]);
		session_id = wait_for_silence(ends[0]);
		shutdown(connection, SHUT_RDWR);
		if (session_id)
			stop(context, session_id);
		_exit(0);
	}
	close(ends[0]);
	if (error)
		close(ends[1]);
	return error;
}

void guard_pulse(const struct guard *guard, uint64_t session_id)
{
	send(guard->pulse, &session_id, sizeof(session_id), MSG_NOSIGNAL);
}

void guard_end(const struct guard *guard)
{
	kill(guard->pid, SIGKILL);
	waitpid(guard->pid, NULL, 0);
	close(guard->pulse);
}
