/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What watch.c, schedule.c and window.c share. */
#pragma once

#include "trace/session.h"

/* Parts of the budget. The rest is for cold caches, which make a trap dearer than as calibrated. */
#define HELD_PART 0.75
#define WINDOW_PART 0.65
#define LARGE_PART 0.12 /* beside the windows */
/* For how long a thread can save up its budget. */
#define SAVING_HORIZON_NS (700 * NS_PER_MS)

#define MAX_ARMED_PER_PLAN 16
#define SECOND_OF_SAVINGS NS_PER_SEC

static inline double budget_share(const struct tracer *tracer)
{
	return tracer->options->budget_percent / 100;
}

bool watch_needs_arming(const struct attachment *attachment);
bool watch_may_arm(const struct tracer *tracer);
/* Whether each of its plans is armed in fewer than `limit` processes, and may take another round.
 */
bool watch_has_room(const struct target *target, unsigned limit, uint64_t now_ns);
/* False if there is no room, or too many have been armed lately. */
bool watch_try_hold(struct tracer *tracer, struct target *target);
void watch_open_window(struct tracer *tracer, struct target *target, uint64_t now_ns,
		       uint64_t length_ns);

void schedule_soon(struct tracer *tracer);
/* The process cannot stay armed, and has to show that it is calm before the next try. */
void schedule_set_back(struct tracer *tracer, struct target *target);
void schedule_take_window(struct tracer *tracer, struct target *target,
			  const struct arming_result *result);
void schedule_end_window(struct tracer *tracer, struct target *target);
void schedule_review_large(struct tracer *tracer, struct target *target);

struct window_summary window_absorb(struct tracer *tracer, struct target *target,
				    const struct arming_result *result);
