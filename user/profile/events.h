/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The tracer's callbacks must not wait, so they only queue what happened, for the profiler. */
#pragma once

#include "profile/sampler.h"
#include "trace/tracer.h"

struct events;
struct modules;

/* One sampler at work in one process. */
struct attachment {
	const struct sampler *sampler;
	const struct instance *instance; /* only to be compared */
	void *state;
};

struct process {
	struct sampled_process public;
	GArray *attachments;
};

struct event {
	uint64_t time_ns;
	struct process *process;
	/* One of these is set. */
	GArray *regions;
	struct attachment attachment; /* without a state, it has ended */
	struct window_report window;
};

/* Fills in `observer`, and `sampling->object` once the programs are loaded. */
struct events *events_new(struct sampling *sampling, struct modules *modules,
			  struct tracer_observer *observer);
/* Frees the processes as well. */
void events_free(struct events *events);

/* The oldest event, to g_free(), unless it came after `time_ns`. Its regions are the caller's. */
struct event *events_take(struct events *events, uint64_t time_ns);
