// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A process's sessions: one turns the allocation events on, and two tell the names of methods. */
#include "profile/coreclr/coreclr.h"

#include <unistd.h>

/* From vm/ClrEtwAll.man in the runtime. */
#define RUNTIME_PROVIDER "Microsoft-Windows-DotNETRuntime"
#define KEYWORD_JIT 0x10ULL
#define KEYWORD_COMPILATION_DIAGNOSTIC 0x2000000000ULL

#define ALLOCATIONS_MEGABYTES 1
#define METHODS_MEGABYTES 16
#define RUNDOWN_MEGABYTES 256
#define MAX_REFUSALS 2
#define MAX_RETRY_NS (10 * NS_PER_SEC)
/* A process that is younger may still be starting, or be a child on its way to exec. */
#define SOCKET_DUE_NS (200 * NS_PER_MS)
/* A process that has run for less than this has most of its methods still to call. */
#define YOUNG_CPU_NS NS_PER_SEC
#define STOP_NS (5 * NS_PER_SEC)
#define STOP_POLL_US 2000

/* The runtime serves requests in order, so no method falls between the last two. */
enum kind {
	ALLOCATIONS, /* its events are discarded */
	NEW_METHODS,
	OLD_METHODS, /* is stopped at once, for its rundown */
	KINDS,
};

struct sessions {
	pid_t pid;
	const struct coreclr_sampling *facts;
	struct methods *methods;
	int endpoint; /* or why there is none */
	struct eventpipe_session *open[KINDS];
	bool paused;	   /* the allocations' session is to end, or has, while the others go on */
	bool refused;	   /* one of the present sessions */
	unsigned refusals; /* of whole rounds of them */
	uint64_t created_ns;
	uint64_t tried_ns;
	uint64_t retry_ns;
};

struct sessions *sessions_new(pid_t pid, const struct coreclr_sampling *facts,
			      struct methods *methods)
{
	struct sessions *sessions = g_new(struct sessions, 1);

	*sessions = (struct sessions){
		.pid = pid, .facts = facts, .methods = methods, .endpoint = -ENOENT};
	sessions->created_ns = sessions->tried_ns = clock_ns(CLOCK_MONOTONIC);
	return sessions;
}

/* .NET 8 refuses the request that spares it a stack walk for each event. */
bool sessions_walk_stacks(const struct sessions *sessions)
{
	return sessions->refusals;
}

/* A stack walk for each precompiled method's first call costs more than one list at the end. */
static bool lists_methods_at_end(const struct sessions *sessions)
{
	clockid_t clock;

	return sessions_walk_stacks(sessions) && !clock_getcpuclockid(sessions->pid, &clock) &&
	       clock_ns(clock) < YOUNG_CPU_NS;
}

static int open_session(struct sessions *sessions, enum kind kind)
{
	const bool without_stacks = !sessions_walk_stacks(sessions);
	struct eventpipe_request requests[KINDS] = {
		[ALLOCATIONS] = {RUNTIME_PROVIDER, sessions->facts->keyword, ALLOCATIONS_MEGABYTES,
				 false, without_stacks},
		[NEW_METHODS] = {RUNTIME_PROVIDER, KEYWORD_JIT | KEYWORD_COMPILATION_DIAGNOSTIC,
				 METHODS_MEGABYTES, false, without_stacks},
		[OLD_METHODS] = {"heaptop", 0, RUNDOWN_MEGABYTES, true, without_stacks},
	};

	if (kind == NEW_METHODS && lists_methods_at_end(sessions))
		requests[kind] = (struct eventpipe_request){RUNTIME_PROVIDER, KEYWORD_JIT,
							    RUNDOWN_MEGABYTES, true, false};
	return eventpipe_open(
		sessions->endpoint, sessions->pid, &requests[kind],
		kind == ALLOCATIONS ? NULL : nettrace_new(methods_take_event, sessions->methods),
		&sessions->open[kind]);
}

static void begin_round(struct sessions *sessions, uint64_t now_ns)
{
	int error = 0;

	sessions->tried_ns = now_ns;
	sessions->retry_ns = now_ns + MIN((now_ns - sessions->created_ns) / 4, MAX_RETRY_NS);
	if (sessions->endpoint < 0)
		sessions->endpoint = eventpipe_find(sessions->pid);
	for (enum kind kind = 0; kind < KINDS && sessions->endpoint >= 0 && !error; kind++)
		error = open_session(sessions, kind);
}

static void close_session(struct sessions *sessions, enum kind kind)
{
	g_clear_pointer(&sessions->open[kind], eventpipe_close);
	/* .NET 8 and 9 put their ticks right by themselves, at the next collection. */
	if (kind == ALLOCATIONS && !sessions->facts->ticks)
		eventpipe_refresh_keywords(sessions->endpoint, sessions->pid, RUNTIME_PROVIDER);
}

/* Returns whether any is left. If one of the first two breaks off, the other is of no use. */
static bool read_all(struct sessions *sessions, bool stop_all)
{
	bool left = false;

	stop_all |=
		!sessions->open[NEW_METHODS] || (!sessions->open[ALLOCATIONS] && !sessions->paused);
	for (enum kind kind = 0; kind < KINDS; kind++) {
		bool stop = stop_all || kind == OLD_METHODS ||
			    (kind == ALLOCATIONS && sessions->paused);
		int ended = sessions->open[kind] ? eventpipe_read(sessions->open[kind], stop) : 0;

		if (ended)
			close_session(sessions, kind);
		sessions->refused |= ended == -EPROTO;
		left |= sessions->open[kind] != NULL;
	}
	return left;
}

/* Sessions begin anew if they were cut, as they are while heaptop is stopped. */
void sessions_poll(struct sessions *sessions, bool want_allocations)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (sessions->paused && want_allocations && !sessions->open[ALLOCATIONS] &&
	    sessions->open[NEW_METHODS])
		open_session(sessions, ALLOCATIONS);
	sessions->paused = !want_allocations;
	if (read_all(sessions, false))
		return;
	sessions->refusals += sessions->refused;
	sessions->refused = false;
	if (sessions->facts->keyword && sessions->refusals < MAX_REFUSALS &&
	    now_ns >= sessions->retry_ns)
		begin_round(sessions, now_ns);
}

bool sessions_have_allocations(const struct sessions *sessions)
{
	return sessions->open[ALLOCATIONS];
}

bool sessions_in_rundown(const struct sessions *sessions)
{
	return sessions->open[OLD_METHODS];
}

const char *sessions_hindrance(const struct sessions *sessions)
{
	if (!sessions->facts->keyword)
		return "its runtime has no tracepoint for allocations";
	if (sessions->refusals >= MAX_REFUSALS)
		return "its runtime refused a diagnostics session, or garbled it";
	if (sessions->endpoint == -EPERM)
		return "another process listens on its diagnostics socket";
	if (sessions->endpoint < 0 && sessions->tried_ns > sessions->created_ns + SOCKET_DUE_NS)
		return "its diagnostics socket is deleted, or turned off by "
		       "DOTNET_EnableDiagnostics=0";
	return NULL;
}

/* A runtime that does not answer finds the connection closed when it next writes to it. */
void sessions_free(struct sessions *sessions)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + STOP_NS;

	while (read_all(sessions, true) && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
		g_usleep(STOP_POLL_US);
	for (enum kind kind = 0; kind < KINDS; kind++)
		g_clear_pointer(&sessions->open[kind], eventpipe_close);
	if (sessions->endpoint >= 0)
		close(sessions->endpoint);
	g_free(sessions);
}
