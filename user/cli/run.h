/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The life of a tracing command: signals, duration, refreshes and the exit status. A process has
 * one run:
 *
 *	if (run_start(options, &tracing, &tracer))
 *		return EXIT_FAILURE;
 *	while ((event = run_wait(-1)) != RUN_END)
 *		...
 *	error = write_report(tracer_stop(tracer));
 *	return run_finish(error);
 */
#pragma once

#include "cli/options.h"

enum run_event {
	RUN_REFRESH, /* the interval has passed */
	RUN_WAKE, /* run_wake() was called, the descriptor is readable, or a signal was handled */
	RUN_END,  /* which stands for the last refresh too */
};

/* Takes over `tracing->observer.finished`; the observer's context stays the caller's. */
int run_start(const struct options *options, struct tracer_options *tracing,
	      struct tracer **tracer);

/* Also watches `fd`, unless it is -1. */
enum run_event run_wait(int fd);

/* Brings the next refresh forward, if it is further away than this. */
void run_refresh_within(uint64_t ns);

/* Obeys Ctrl-Z, with the budgeted probes taken away. run_wait() does; so must other long waits. */
void run_suspend_if_asked(void);

/* Names a function, or NULL, that takes a display off the terminal for that time. */
void run_on_suspend(void (*set_visible)(bool visible));

/* For any thread. Never blocks. */
void run_wake(void);

/* Frees the tracer, which must have been stopped. Returns heaptop's exit status. */
int run_finish(int error);
