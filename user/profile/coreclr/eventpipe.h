/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A client of CoreCLR's diagnostics socket. Nothing here waits long, or trusts the peer. */
#pragma once

#include "profile/coreclr/cursor.h"

/* ---- socket.c ---- */

/* A descriptor that names the process's socket, or a negative errno. */
int eventpipe_find(pid_t pid);
/* A connection, or a negative errno: -EPERM if another process listens there. */
int eventpipe_connect(int endpoint, pid_t pid);

/* ---- nettrace.c ---- */

struct nettrace;

typedef void nettrace_event_fn(void *context, uint32_t event_id, const uint8_t *payload,
			       size_t size);

struct nettrace *nettrace_new(nettrace_event_fn *on_event, void *context);
void nettrace_free(struct nettrace *stream);
/* Takes the stream in pieces of any size. False once it has proved malformed. */
bool nettrace_feed(struct nettrace *stream, const uint8_t *bytes, size_t size);

/* ---- guard.c ---- */

/* A child process that ends a session when this one dies, or stops saying that it reads it. */
struct guard {
	pid_t pid;
	int pulse;
};

/* Runs in the child, where only the descriptor `kept` and the connection are open. */
typedef bool guard_stop_fn(const void *context, uint64_t session_id);

int guard_start(struct guard *guard, int connection, int kept, guard_stop_fn *stop,
		const void *context);
/* `session_id` is 0 unless there is a session that has not been asked to stop. */
void guard_pulse(const struct guard *guard, uint64_t session_id);
void guard_end(const struct guard *guard);

/* ---- eventpipe.c ---- */

struct eventpipe_request {
	const char *provider;
	uint64_t keywords;
	uint32_t buffer_megabytes; /* the most that the runtime holds before it drops events */
	bool rundown;		   /* when it is stopped, the runtime lists its methods */
	bool without_stacks;	   /* needs .NET 9 */
};

struct eventpipe_session;

/* `endpoint` must outlive the session. It takes over `stream`; NULL discards the events. */
int eventpipe_open(int endpoint, pid_t pid, const struct eventpipe_request *request,
		   struct nettrace *stream, struct eventpipe_session **session);
/*
 * Reads what has come and, with `stop`, asks the runtime to end the session. Call it often. Returns
 * 0 while the session lasts; then -EPIPE, or -EPROTO if it was refused or garbled.
 */
int eventpipe_read(struct eventpipe_session *session, bool stop);
void eventpipe_close(struct eventpipe_session *session);

/*
 * The runtime keeps a stopped session's keywords on until another session of that provider begins
 * or ends. This is one that asks for nothing, and is hung up on before it has begun.
 */
void eventpipe_refresh_keywords(int endpoint, pid_t pid, const char *provider);
