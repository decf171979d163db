// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Decides who gets a window next, and who may go back to being counted exactly. */
#include "trace/watch.h"

#include <math.h>

/* A process is calm below this part of the budget. */
#define CALM_PART 0.5
#define MAX_SETBACKS 3
#define MAX_OPEN_WINDOWS 12
/* Shorter ones would be mostly arming and cold caches. */
#define MIN_WINDOW_NS 1e6
#define MAX_WINDOW_NS 20e6
#define TICK_NS (20 * NS_PER_MS)
#define IDLE_TICK_NS (250 * NS_PER_MS)
#define IDLE_AFTER_NS (3 * NS_PER_SEC)
/* A process that was held for this long has made up for its earlier overruns. */
#define FORGIVEN_AFTER_NS (20 * NS_PER_SEC)
/* Perf links take so long to close that an overrun costs a good part of 10 seconds' budget. */
#define PERF_LINK_REST_NS (10 * NS_PER_SEC)

/* Where arming is dear, processes that use less CPU than a window takes get this much of a core. */
#define SLIGHT_WORK_SHARE 0.001
#define CHEAP_WINDOW_NS NS_PER_MS
#define SLIGHT_SAVINGS_NS (10 * NS_PER_SEC)

/* Arming takes longer the more processes map the file, so a large machine gets less of it. */
static void spend_work(struct tracer *tracer, uint64_t cpu_ns)
{
	double share = CLAMP(10.0 / tracer->targets->len, 0.01, 0.05);

	allowance_spend(&tracer->window_work, clock_ns(CLOCK_MONOTONIC), cpu_ns, share);
}

void schedule_soon(struct tracer *tracer)
{
	uint64_t soon_ns = clock_ns(CLOCK_MONOTONIC) + TICK_NS / 4;

	tracer->next_window_tick_ns = MIN(tracer->next_window_tick_ns, soon_ns);
}

void schedule_note_load(struct target *target, uint64_t elapsed_ns)
{
	struct watch *watch = &target->watch;

	watch->load = (double)(target->ledger.cpu_ns - watch->loaded_cpu_ns) / (double)elapsed_ns;
	watch->loaded_cpu_ns = target->ledger.cpu_ns;
}

static void forget_calm(struct watch *watch)
{
	watch->calm_windows = 0;
	watch->calm = (struct window_summary){0};
}

void schedule_set_back(struct tracer *tracer, struct target *target)
{
	struct watch *watch = &target->watch;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (now_ns - watch->held_since_ns > FORGIVEN_AFTER_NS)
		watch->setbacks = 0;
	watch->setbacks = MIN(watch->setbacks + 1, MAX_SETBACKS);
	watch->last_ran_ns = now_ns;
	watch->windows.due_ns = now_ns;
	forget_calm(watch);
	if (!tracer->kernel.has_multi_links)
		watch->next_window_ns = now_ns + (PERF_LINK_REST_NS << (watch->setbacks - 1));
}

/* Each overrun makes a process show more calm windows before the next try: 2, 12, 24, 48. */
static unsigned calm_windows_needed(const struct watch *watch)
{
	return watch->setbacks ? 6U << watch->setbacks : 2;
}

/* Windows that found a busy process waiting for a CPU say nothing about it. */
static bool is_calm(const struct watch *watch)
{
	return watch->calm_windows >= calm_windows_needed(watch) &&
	       (watch->load < 0.01 ||
		watch->calm.cpu_ns >= fmin(watch->load, 1) * watch->calm.wall_ns / 2);
}

void schedule_take_window(struct tracer *tracer, struct target *target,
			  const struct arming_result *result)
{
	struct watch *watch = &target->watch;

	watch->window_work_ns = result->work_ns;
	watch->window = (struct window_summary){0};
	tracer->window_work_ns = result->work_ns;
	spend_work(tracer, result->work_ns);
	if (result->error)
		return;
	watch->window = window_absorb(tracer, target, result);
	watch->calm_windows++;
	watch->calm.wall_ns += watch->window.wall_ns;
	watch->calm.cpu_ns += watch->window.cpu_ns;
	watch->calm.probe_share += watch->window.probe_share;
	if (watch->calm.probe_share >
	    budget_share(tracer) * CALM_PART * MAX(watch->calm_windows, calm_windows_needed(watch)))
		forget_calm(watch);
}

/* A window is as long as the savings would pay for if the process did nothing but trap. */
static uint64_t plan_window(const struct tracer *tracer, struct watch *watch, uint64_t now_ns)
{
	double saved_ns;

	/* A process that may not live long has saved nothing. */
	if (!watch->windows.due_ns)
		watch->windows.due_ns = now_ns;
	saved_ns = allowance_saved_ns(&watch->windows, now_ns, SAVING_HORIZON_NS) *
		   budget_share(tracer) * WINDOW_PART;
	return (uint64_t)CLAMP(saved_ns - (double)watch->window_work_ns, MIN_WINDOW_NS,
			       MAX_WINDOW_NS);
}

/*
 * How long traps went on past the plan, as when a link is slow to close. The times alone would also
 * count a thread that only lost its CPU in the middle of a trap.
 */
static double overstay_ns(const struct tracer *tracer, const struct target *target)
{
	const struct ht_process *process = target->process;
	const struct watch *watch = &target->watch;
	double by_time_ns = (double)process->last_hit_ns - (double)process->first_hit_ns -
			    watch->window.wall_ns - (double)watch->window_work_ns;
	double by_hits_ns = ((double)process->window_hits - watch->window.hits) *
			    (double)tracer->kernel.status->trap_ns[process->busy_trap];

	return fmax(fmin(by_time_ns, by_hits_ns), 0);
}

/* heaptop's own work counts, as it may have taken the CPU from the target. */
static double window_cost_ns(const struct tracer *tracer, const struct target *target)
{
	const struct window_summary *window = &target->watch.window;

	return (double)target->watch.window_work_ns +
	       fmin(window->probe_share, 1) * window->wall_ns + overstay_ns(tracer, target);
}

static bool can_have_windows(const struct tracer *tracer, const struct target *target)
{
	return tracer->kernel.has_multi_links && target->anchor == target->pid;
}

void schedule_review_large(struct tracer *tracer, struct target *target)
{
	const struct watch *watch = &target->watch;
	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	bool was_busy = !watch->calm_windows && (watch->setbacks || watch->window.hits > 0);

	large_review(tracer, target,
		     watch->wanted && watch_may_arm(tracer) &&
			     (watch->state != WATCH_HELD || target->process->over_budget) &&
			     can_have_windows(tracer, target) &&
			     (was_busy || (watch->large.armed->len && !is_calm(watch))));
	spend_work(tracer, clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
}

/*
 * The gap pays for the shortest window, whatever this one saw: otherwise calm phases would get more
 * than their share of windows. Only traps that outlasted the plan put the next one off.
 */
void schedule_end_window(struct tracer *tracer, struct target *target)
{
	struct watch *watch = &target->watch;
	double share = budget_share(tracer) * WINDOW_PART;
	double gap_ns = ((double)watch->window_work_ns + MIN_WINDOW_NS) / share;
	uint64_t next_ns =
		watch->window_opened_ns + (uint64_t)(gap_ns * g_random_double_range(0.7, 1.5));

	allowance_spend(&watch->windows,
			allowance_horizon(watch->window_opened_ns, SAVING_HORIZON_NS),
			(uint64_t)window_cost_ns(tracer, target), share);
	watch->next_window_ns =
		MAX(next_ns + (uint64_t)gap_ns, watch->windows.due_ns) - (uint64_t)gap_ns;
	tracer->open_windows--;
	schedule_review_large(tracer, target);
}

static bool is_active(const struct target *target, uint64_t now_ns)
{
	return now_ns < target->watch.last_ran_ns + IDLE_AFTER_NS;
}

/* Idle processes leave half of the places to those that may need them more. */
static bool has_place(const struct target *target, uint64_t now_ns)
{
	return watch_has_room(
		target, is_active(target, now_ns) ? MAX_ARMED_PER_PLAN : MAX_ARMED_PER_PLAN / 2,
		now_ns);
}

static uint64_t unwatched_since_window(const struct target *target)
{
	return target->ledger.unwatched_ns - target->watch.unwatched_at_window_ns;
}

static bool is_slight(const struct tracer *tracer, const struct target *target)
{
	return unwatched_since_window(target) + CHEAP_WINDOW_NS < tracer->window_work_ns;
}

static int most_unwatched_first(const void *a, const void *b)
{
	uint64_t left = unwatched_since_window(*(struct target *const *)a);
	uint64_t right = unwatched_since_window(*(struct target *const *)b);

	return compare_u64(&right, &left);
}

/* An idle process loses nothing by being unwatched, so it gives its place to one that is busy. */
static void evict_idle(struct tracer *tracer, const struct target *waiting, uint64_t now_ns)
{
	list_for_each(struct target, target, tracer->targets) {
		if (target->watch.state != WATCH_HELD || is_active(target, now_ns) || target->named)
			continue;
		list_for_each(struct attachment, attachment, waiting->attachments) {
			if (watch_needs_arming(attachment) &&
			    attachment->loaded->armed >= MAX_ARMED_PER_PLAN &&
			    g_ptr_array_find(target->watch.armed, attachment->loaded, NULL)) {
				watch_release(tracer, target);
				return;
			}
		}
	}
}

/* Returns whether it armed anything. */
static bool serve(struct tracer *tracer, struct target *target, uint64_t now_ns)
{
	bool has_windows = can_have_windows(tracer, target);
	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (is_calm(&target->watch) || !has_windows) {
		if (has_place(target, now_ns) && watch_try_hold(tracer, target)) {
			/* Closing the link later will cost as much again. */
			spend_work(tracer, 2 * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns));
			return true;
		}
		evict_idle(tracer, target, now_ns);
	}
	if (!has_windows || !watch_has_room(target, MAX_ARMED_PER_PLAN + MAX_OPEN_WINDOWS, now_ns))
		return false;
	if (is_slight(tracer, target))
		allowance_spend(&tracer->slight_work, now_ns, tracer->window_work_ns,
				SLIGHT_WORK_SHARE);
	/* After its first window it keeps its turn, so that a second can get it a free place. */
	if (target->watch.window_opened_ns || !has_place(target, now_ns))
		target->watch.unwatched_at_window_ns = target->ledger.unwatched_ns;
	target->watch.window_opened_ns = now_ns;
	tracer->open_windows++;
	watch_open_window(tracer, target, now_ns, plan_window(tracer, &target->watch, now_ns));
	return true;
}

/* Returns the earliest time at which one of the others will be due, or UINT64_MAX. */
static uint64_t list_due(struct tracer *tracer, uint64_t now_ns, GPtrArray *due)
{
	bool serves_slight = allowance_open(&tracer->slight_work, now_ns, SLIGHT_SAVINGS_NS);
	uint64_t next_ns = UINT64_MAX;

	list_for_each(struct target, target, tracer->targets) {
		if (!target->watch.wanted || target->watch.state != WATCH_OFF)
			continue;
		if (!is_active(target, now_ns))
			large_release(tracer, target);
		if (now_ns < target->watch.next_window_ns)
			next_ns = MIN(next_ns, target->watch.next_window_ns);
		else if ((is_active(target, now_ns) || has_place(target, now_ns)) &&
			 (serves_slight || !is_slight(tracer, target)))
			g_ptr_array_add(due, target);
		else
			next_ns = MIN(next_ns, now_ns + IDLE_TICK_NS);
	}
	return next_ns;
}

uint64_t schedule_run(struct tracer *tracer)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t *next_ns = &tracer->next_window_tick_ns;
	g_autoptr(GPtrArray) due = NULL;
	bool served = false;

	if (!watch_may_arm(tracer) || tracer->options->request.exact)
		return UINT64_MAX;
	if (!allowance_open(&tracer->window_work, now_ns, SECOND_OF_SAVINGS))
		*next_ns = MAX(*next_ns, tracer->window_work.due_ns - SECOND_OF_SAVINGS);
	if (now_ns < *next_ns)
		return *next_ns;
	due = g_ptr_array_new();
	*next_ns = list_due(tracer, now_ns, due);
	g_ptr_array_sort(due, most_unwatched_first);
	/* One at a time: two windows at once would each pay for the other's arming. */
	for (unsigned i = 0; i < due->len && !served && tracer->open_windows < MAX_OPEN_WINDOWS;
	     i++)
		served = serve(tracer, due->pdata[i], now_ns);
	if (due->len > served) {
		uint64_t tick_ns = now_ns + (uint64_t)(TICK_NS * g_random_double_range(0.3, 1.3));

		*next_ns = MIN(*next_ns, tick_ns);
	}
	return *next_ns;
}
