/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Traces a selection of processes. The tracer works on threads of its own, which block all signals,
 * so a caller that waits for a terminal or a pipe never keeps probes armed past their budget.
 */
#pragma once

#include "runtime/plan.h"
#include "trace/snapshot.h"

#include <signal.h>

struct tracer;
struct bpf_object;

/* A process is traced if it matches any of pids, comms, cgroups and command, or if none is given.
 */
struct selection {
	GArray *pids; /* pid_t; any of these may be NULL */
	char **comms;
	char **cgroups;
	char **command;
	char **excludes;
};

/* What a window saw of one thread. Times are CLOCK_MONOTONIC. */
struct window_report {
	pid_t tid;
	uint64_t begin_ns;
	uint64_t end_ns;
	double untraced_ns; /* how long that work would have taken without probes */
};

/* Callbacks run on the tracer's threads, one at a time. They must not block or call the tracer. */
struct tracer_observer {
	void *context;
	/* Single pauses are only delivered if this is set. */
	void (*pause)(void *context, const struct pause_report *pause);
	/* The last of the named PIDs, and the command, has exited. */
	void (*finished)(void *context);
	/* The programs are loaded, and nothing is attached yet. */
	void (*loaded)(void *context, struct bpf_object *object);
	/*
	 * A process is now traced, or has called exec or mapped more code. Its BPF `slot` is reused
	 * some time after it exits; `process_id` is as in snapshots.
	 */
	void (*process_changed)(void *context, uint32_t slot, uint64_t process_id, pid_t pid);
	void (*window)(void *context, uint32_t slot, const struct window_report *window);
	/* An adapter has bound `instance`, or, with `bound` false, is about to release it. */
	void (*instance_changed)(void *context, uint32_t slot, struct instance *instance,
				 bool bound);
};

struct tracer_options {
	struct selection selection;
	struct plan_request request;
	double budget_percent; /* unless request.exact */
	bool no_preload;
	sigset_t inherited_ignores; /* signals that were ignored, until heaptop came to handle them
				     */
	/* Otherwise, exited processes and threads appear in one more snapshot and are then dropped.
	 */
	bool keep_exited;
	struct tracer_observer observer;
};

/*
 * Attaches, reads baselines and prints the "tracing" line; then lets the command run, if there is
 * one. On failure it has said why. `options` must outlive the tracer.
 */
int tracer_start(const struct tracer_options *options, struct tracer **tracer);

/* The caller owns the result. Any one thread may call this at a time. */
struct snapshot *tracer_collect(struct tracer *tracer);

/* A stopped heaptop cannot keep to the budget: this takes the budgeted probes away for that time.
 */
void tracer_suspend(struct tracer *tracer);
void tracer_resume(struct tracer *tracer);

/* Stops counting, delivers the pauses still queued, starts to detach, and takes the last snapshot.
 */
struct snapshot *tracer_stop(struct tracer *tracer);

/* The command's exit status as a shell reports it, or -1 if there is none or it still runs. */
int tracer_command_status(struct tracer *tracer);

/* The command's PID, or 0 if there is none or it has exited. */
pid_t tracer_command_pid(struct tracer *tracer);

/* Waits until the probes are gone. A command that still runs is left running. */
void tracer_free(struct tracer *tracer);
