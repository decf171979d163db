// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Windows miss rare requests, which may hold most of the bytes. So a process that is seen in
 * windows keeps probes on the paths of large requests, from the lowest size that it can afford.
 */
#include "trace/watch.h"

#include <math.h>

/* Savings are for bursts. They start small, so that a level that is too dear soon ends. */
#define SAVINGS_NS (5.0 * NS_PER_MS)
#define LONGEST_HORIZON_NS (2.0 * NS_PER_SEC)
#define FIRST_SAVINGS 0.125
#define STEP_DOWN_NS (4 * NS_PER_SEC)
/* Each fork takes the probes away, and one may follow the other. */
#define REST_AFTER_FORK_NS NS_PER_SEC

void large_configure(struct tracer *tracer)
{
	double share = MAX(budget_share(tracer) * LARGE_PART, 1e-6);

	tracer->kernel.status->large_ppm = (uint64_t)llround(share * 1e6);
	tracer->kernel.status->large_horizon_ns =
		(uint64_t)MIN(SAVINGS_NS / share, LONGEST_HORIZON_NS);
}

void large_release(struct tracer *tracer, struct target *target)
{
	struct large_watch *large = &target->watch.large;

	if (!large->armed->len)
		return;
	target->process->large_level = 0;
	arming_release(tracer->arming, target->slot | HT_LARGE_SITES);
	list_for_each(struct loaded_plan, loaded, large->armed) {
		loaded->armed_large--;
		image_release(loaded->image);
	}
	g_ptr_array_set_size(large->armed, 0);
}

static void arm(struct tracer *tracer, struct target *target)
{
	struct large_watch *large = &target->watch.large;
	struct link_scope scope = target_scope(tracer, target);
	g_autoptr(GPtrArray) sets = g_ptr_array_new();

	list_for_each(struct attachment, attachment, target->attachments) {
		struct loaded_plan *loaded = attachment->loaded;

		if (!watch_needs_arming(attachment) || loaded->armed_large >= MAX_ARMED_PER_PLAN ||
		    g_ptr_array_find(large->armed, loaded, NULL) ||
		    large->level >= images_large_sets(tracer->images, loaded)->len)
			continue;
		loaded->armed_large++;
		image_use(loaded->image);
		g_ptr_array_add(large->armed, loaded);
		g_ptr_array_add(sets, loaded->large->pdata[large->level]);
	}
	if (!sets->len)
		return;
	target->process->large_due_ns =
		clock_ns(CLOCK_MONOTONIC) +
		(uint64_t)((1 - FIRST_SAVINGS) * (double)tracer->kernel.status->large_horizon_ns);
	target->process->large_level = large->level + 1;
	/* Windows then tell of those requests as of the rest. */
	if (arming_hold_large(tracer->arming, &scope, sets))
		large_release(tracer, target);
}

void large_review(struct tracer *tracer, struct target *target, bool wanted)
{
	struct large_watch *large = &target->watch.large;
	struct ht_process *process = target->process;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (process->large_overrun || (large->level && now_ns > large->step_down_ns)) {
		large->level += process->large_overrun ? 1 : -1;
		large->step_down_ns = now_ns + STEP_DOWN_NS;
		large_release(tracer, target);
		process->large_overrun = false;
	} else if (large->armed->len && !process->large_level) {
		large->rest_until_ns = now_ns + REST_AFTER_FORK_NS;
		large_release(tracer, target);
	}
	if (!wanted)
		large_release(tracer, target);
	else if (!large->armed->len && now_ns >= large->rest_until_ns)
		arm(tracer, target);
}
