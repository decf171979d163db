// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * CoreCLR fires allocation events only while a session asks for them. A probe takes those, with
 * their stacks; two more sessions tell the names of the methods.
 */
#include "profile/coreclr/coreclr.h"

#include "runtime/coreclr/internals.h"

#include <unistd.h>

/* From vm/ClrEtwAll.man in the runtime. */
#define RUNTIME_PROVIDER "Microsoft-Windows-DotNETRuntime"
#define KEYWORD_GC 0x1ULL
#define KEYWORD_JIT 0x10ULL
#define KEYWORD_COMPILATION_DIAGNOSTIC 0x2000000000ULL
#define KEYWORD_ALLOCATION_SAMPLING 0x80000000000ULL

#define ALLOCATIONS_MEGABYTES 1
#define METHODS_MEGABYTES 16
#define RUNDOWN_MEGABYTES 256
#define MAX_REFUSALS 2
#define SWEEP_NS NS_PER_SEC
#define MAX_RETRY_NS (10 * NS_PER_SEC)
/* A process that is younger may still be starting, or be a child on its way to exec. */
#define SOCKET_DUE_NS (200 * NS_PER_MS)
#define STOP_NS (5 * NS_PER_SEC)
#define STOP_POLL_US 2000

/* The runtime serves requests in order, so no method falls between the last two. */
enum session {
	ALLOCATIONS, /* its events are discarded */
	NEW_METHODS,
	OLD_METHODS, /* is stopped at once, for its rundown */
	SESSIONS,
};

/* Arguments are numbered from 1. */
struct allocation_event {
	const char *name;
	uint64_t keyword;
	unsigned type_argument;
	unsigned size_argument;
	unsigned tick_argument;
};

/* The best comes first. */
static const struct allocation_event allocation_events[] = {
	{"DotNETRuntime:AllocationSampled", KEYWORD_ALLOCATION_SAMPLING, 4, 6, 0},
	{"DotNETRuntime:GCAllocationTick_V4", KEYWORD_GC, 6, 9, 4},
};

struct facts {
	const struct allocation_event *event; /* NULL if the runtime has none */
	const char *version;
};

struct coreclr_process {
	const struct sampled_process *process;
	struct facts facts;
	struct methods *methods;
	struct backlog *backlog;
	int endpoint; /* or why there is none */
	struct eventpipe_session *sessions[SESSIONS];
	bool refused;	   /* one of the present sessions */
	unsigned refusals; /* of whole rounds of them */
	uint64_t attached_ns;
	uint64_t tried_ns;
	uint64_t retry_ns;
	uint64_t sweep_ns;
};

static const struct adapter sampling_adapter;

static void add_site(struct plan *plan, const struct allocation_event *event, uint64_t function,
		     bool exact)
{
	const struct ht_operand args[] = {
		[HT_CORECLR_ARG_TYPE_NAME] = operand_argument(event->type_argument),
		[HT_CORECLR_ARG_OBJECT_SIZE] = operand_argument(event->size_argument),
		[HT_CORECLR_ARG_TICK_BYTES] = event->tick_argument
						      ? operand_argument(event->tick_argument)
						      : (struct ht_operand){0},
		[HT_CORECLR_ARG_EXACT] = operand_constant(exact),
	};

	plan_add_entry_site(plan, HT_ROLE_PRIVATE, function, event->name, args, G_N_ELEMENTS(args))
		->program = "sample_coreclr";
}

static void plan_coreclr(struct binary *binary, const struct plan_request *request,
			 GPtrArray *plans)
{
	struct facts *facts;
	struct plan *plan;
	uint64_t function;

	if (!coreclr_is_runtime(binary))
		return;
	plan = plan_new(&sampling_adapter, binary, plans);
	plan->facts = facts = g_new0(struct facts, 1);
	facts->version = coreclr_version(binary);
	for (size_t i = 0; i < G_N_ELEMENTS(allocation_events) && !facts->event; i++) {
		if (coreclr_event_functions(binary, &allocation_events[i].name, 1, &function))
			facts->event = &allocation_events[i];
	}
	if (facts->event)
		add_site(plan, facts->event, function, request->exact);
}

static const struct adapter sampling_adapter = {.name = "coreclr samples", .plan = plan_coreclr};

static void *coreclr_attach(const struct sampled_process *process, const struct instance *instance)
{
	struct coreclr_process *clr = g_new0(struct coreclr_process, 1);

	clr->process = process;
	clr->facts = *(const struct facts *)instance->plan->facts;
	clr->methods = methods_new();
	clr->backlog = backlog_new(process, clr->methods);
	clr->endpoint = -ENOENT;
	clr->attached_ns = clr->tried_ns = clock_ns(CLOCK_MONOTONIC);
	return clr;
}

static void begin_sessions(struct coreclr_process *clr, uint64_t now_ns)
{
	/* .NET 8 refuses the request that spares it a stack walk for each event. */
	const bool without_stacks = !clr->refusals;
	const struct eventpipe_request requests[SESSIONS] = {
		[ALLOCATIONS] = {RUNTIME_PROVIDER, clr->facts.event->keyword, ALLOCATIONS_MEGABYTES,
				 false, without_stacks},
		[NEW_METHODS] = {RUNTIME_PROVIDER, KEYWORD_JIT | KEYWORD_COMPILATION_DIAGNOSTIC,
				 METHODS_MEGABYTES, false, without_stacks},
		[OLD_METHODS] = {"heaptop", 0, RUNDOWN_MEGABYTES, true, without_stacks},
	};
	int error = 0;

	clr->tried_ns = now_ns;
	clr->retry_ns = now_ns + MIN((now_ns - clr->attached_ns) / 4, MAX_RETRY_NS);
	if (clr->endpoint < 0)
		clr->endpoint = eventpipe_find(clr->process->pid);
	for (enum session i = 0; i < SESSIONS && clr->endpoint >= 0 && !error; i++)
		error = eventpipe_open(
			clr->endpoint, clr->process->pid, &requests[i],
			i == ALLOCATIONS ? NULL : nettrace_new(methods_take_event, clr->methods),
			&clr->sessions[i]);
}

/* Returns whether any is left. Without one of the first two, the other is of no use. */
static bool read_sessions(struct coreclr_process *clr, bool stopping)
{
	bool left = false;

	stopping |= !clr->sessions[ALLOCATIONS] || !clr->sessions[NEW_METHODS];
	for (enum session i = 0; i < SESSIONS; i++) {
		int ended = clr->sessions[i]
				    ? eventpipe_read(clr->sessions[i], stopping || i == OLD_METHODS)
				    : 0;

		if (ended)
			g_clear_pointer(&clr->sessions[i], eventpipe_close);
		clr->refused |= ended == -EPROTO;
		left |= clr->sessions[i] != NULL;
	}
	return left;
}

/* Sessions begin anew if they were cut, as they are while heaptop is stopped. */
static void coreclr_poll(void *state)
{
	struct coreclr_process *clr = state;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!read_sessions(clr, false)) {
		clr->refusals += clr->refused;
		clr->refused = false;
		if (clr->facts.event && clr->refusals < MAX_REFUSALS && now_ns >= clr->retry_ns)
			begin_sessions(clr, now_ns);
	}
	if (!clr->sessions[OLD_METHODS] && now_ns >= clr->sweep_ns) {
		backlog_sweep(clr->backlog, now_ns - SWEEP_NS);
		clr->sweep_ns = now_ns + SWEEP_NS;
	}
}

static void coreclr_decode(void *state, const struct ht_sample *record, G_GNUC_UNUSED size_t size)
{
	const struct coreclr_process *clr = state;

	backlog_add(clr->backlog, (const void *)record);
}

/* A runtime that does not answer finds the connection closed when it next writes to it. */
static void end_sessions(struct coreclr_process *clr)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + STOP_NS;

	while (read_sessions(clr, true) && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
		g_usleep(STOP_POLL_US);
	for (enum session i = 0; i < SESSIONS; i++)
		g_clear_pointer(&clr->sessions[i], eventpipe_close);
}

/* Why the process gave no samples, or NULL. */
static const char *hindrance(const struct coreclr_process *clr)
{
	if (!clr->facts.event)
		return "its runtime has no tracepoint for allocations";
	if (clr->refusals >= MAX_REFUSALS)
		return "its runtime refused a diagnostics session, or garbled it";
	if (clr->endpoint == -EPERM)
		return "another process listens on its diagnostics socket";
	if (clr->endpoint < 0 && clr->tried_ns > clr->attached_ns + SOCKET_DUE_NS)
		return "its diagnostics socket is deleted, or turned off by "
		       "DOTNET_EnableDiagnostics=0";
	return NULL;
}

static void add_notes(const struct coreclr_process *clr)
{
	const struct sampling *sampling = clr->process->sampling;

	if (hindrance(clr)) {
		profile_note(sampling->profile,
			     "process %d, on %s, lacks managed stacks and types: %s",
			     clr->process->pid, clr->facts.version, hindrance(clr));
		return;
	}
	if (clr->facts.event->tick_argument)
		profile_note(sampling->profile,
			     "%s samples at fixed steps of 100 KB, so a strictly periodic loop can "
			     "hide one site behind another; .NET 10 samples at random",
			     clr->facts.version);
	if (sampling->live)
		profile_note(sampling->profile,
			     "what a .NET heap still holds is unknown and left out");
}

static void coreclr_finish(void *state)
{
	struct coreclr_process *clr = state;

	end_sessions(clr);
	add_notes(clr);
	if (clr->endpoint >= 0)
		close(clr->endpoint);
	backlog_free(clr->backlog);
	methods_free(clr->methods);
	g_free(clr);
}

const struct sampler coreclr_sampler = {
	.adapter = &sampling_adapter,
	.kind = HT_SAMPLE_CORECLR,
	.attach = coreclr_attach,
	.poll = coreclr_poll,
	.decode = coreclr_decode,
	.finish = coreclr_finish,
};
