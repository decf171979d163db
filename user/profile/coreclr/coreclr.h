/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The parts of the .NET sampler. */
#pragma once

#include "bpf/sample_chain_types.h"
#include "profile/coreclr/eventpipe.h"
#include "profile/coreclr/gaps.h"
#include "profile/sampler.h"

/* ---- sites.c ---- */

/* A plan's facts. */
struct coreclr_sampling {
	const char *version;
	uint64_t keyword; /* that turns the allocation event on; 0 if the runtime has none */
	bool ticks;	  /* the event comes at fixed steps, and not at random */
};

extern const struct adapter coreclr_sampling_adapter;

/* names.c: a type as C# spells it, from the runtime's List`1[System.Int32][]. To g_free(). */
char *coreclr_spell_type(const char *name);

/* ---- methods.c: where the code of each method is ---- */

struct methods;

struct methods *methods_new(void);
void methods_free(struct methods *methods);
/* A nettrace_event_fn. */
void methods_take_event(void *methods, uint32_t event_id, const uint8_t *payload, size_t size);
/* NULL if no known method holds the address. */
const struct frame *methods_frame(struct methods *methods, uint64_t address,
				  struct profile *profile);

/* ---- sessions.c ---- */

struct sessions;

/* `facts` and `methods` must outlive the result. */
struct sessions *sessions_new(pid_t pid, const struct coreclr_sampling *facts,
			      struct methods *methods);
/* Begins, reads and stops them. Call it often. */
void sessions_poll(struct sessions *sessions, bool want_allocations);
/* True from the request until the runtime has ended that session. */
bool sessions_have_allocations(const struct sessions *sessions);
/* The names of the methods that were there before are still to come. */
bool sessions_in_rundown(const struct sessions *sessions);
bool sessions_walk_stacks(const struct sessions *sessions);
/* Why the process gives no samples, or NULL. */
const char *sessions_hindrance(const struct sessions *sessions);
/* Stops them, and waits for the last names. */
void sessions_free(struct sessions *sessions);

/* ---- unwind.c ---- */

/* In place of a return address that the sample did not reach. */
#define CORECLR_MISSED_RETURN 1

/* Appends the sample's return addresses. `frame_sizes` is a cache, and starts as an empty table. */
void coreclr_unwind(pid_t pid, GHashTable *frame_sizes, const struct ht_chain_sample *sample,
		    GArray *addresses);

/* ---- meter.c ---- */

#define METERED_THREADS 64

/* Starts as zeros. */
struct meter {
	struct metered_thread {
		uint64_t address; /* 0 if the place is free */
		uint64_t bytes;
	} threads[METERED_THREADS];
	unsigned oldest;
	uint64_t cpu_ns;
};

/* `address` is a sample's `counts`. */
void meter_follow(struct meter *meter, pid_t pid, uint64_t address);
/* What those threads have allocated since the last call. */
uint64_t meter_read_bytes(struct meter *meter, pid_t pid);
/* For how much of the `length_ns` since the last call the process has run. */
uint64_t meter_read_time(struct meter *meter, pid_t pid, uint64_t length_ns);

/* ---- backlog.c: samples wait here, as the names of their methods come later than they do ---- */

struct backlog;

struct backlog *backlog_new(const struct sampled_process *process, struct methods *methods,
			    struct gaps *gaps);
void backlog_add(struct backlog *backlog, const struct ht_chain_sample *sample);
/* The samples since the last call also go to `gaps`, at `stretch` times their weight, if any. */
void backlog_end_step(struct backlog *backlog, unsigned level, double stretch);
/* Adds to the profile those that were taken before `before_ns` and whose methods are all known. */
void backlog_sweep(struct backlog *backlog, uint64_t before_ns);
/* Adds the rest, but for a step that has not been ended. */
void backlog_free(struct backlog *backlog);
