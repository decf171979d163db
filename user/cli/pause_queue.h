/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Carries single pauses from the tracer's threads, which must not wait, to the main one. */
#pragma once

#include "trace/tracer.h"

/* Lives in static storage, where zero is a valid state. */
struct pause_queue {
	GMutex lock;
	GArray *pauses;
	uint64_t dropped; /* because the queue was full; read it after tracer_stop() */
	bool wakes;	  /* whether a pause ends run_wait() */
};

struct tracer_observer pause_queue_observer(struct pause_queue *queue);

/* All that is queued, as struct pause_report, for the caller to unref. */
GArray *pause_queue_take(struct pause_queue *queue);
