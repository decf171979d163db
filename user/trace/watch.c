// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Decides who is counted exactly, who in windows, and when. docs/budget.md has the reasoning. */
#include "trace/session.h"

#include "process/memory.h"

/* Parts of the budget. The rest is for the time that disarming takes, and for heaptop's own noise.
 */
#define HELD_PART 0.9
#define WINDOW_PART 0.7
#define CALM_PART 0.6
#define SAVING_HORIZON_NS (600 * NS_PER_MS)

#define MAX_ARMED_PER_PLAN 16
#define MAX_OPEN_WINDOWS 12
#define ROUNDS_PER_SECOND_AND_PLAN 80
#define WINDOW_WORK_SHARE 0.012
#define ADOPTIONS_PER_SECOND 20
#define TICK_NS (20 * NS_PER_MS)
#define IDLE_AFTER_NS (3 * NS_PER_SEC)
#define SECOND_OF_SAVINGS NS_PER_SEC
/* A process that was held for this long has made up for its earlier overruns. */
#define FORGIVEN_AFTER_NS (20 * NS_PER_SEC)
/* Perf links take so long to close that an overrun costs a good part of 10 seconds' budget. */
#define PERF_LINK_REST_NS (10 * NS_PER_SEC)

static double budget_share(const struct tracer *tracer)
{
	return tracer->options->budget_percent / 100;
}

static bool is_exact(const struct tracer *tracer)
{
	return tracer->options->request.exact;
}

static bool is_active(const struct target *target)
{
	return clock_ns(CLOCK_MONOTONIC_COARSE) < target->watch.last_ran_ns + IDLE_AFTER_NS;
}

void watch_configure(struct tracer *tracer)
{
	tracer->kernel.status->budget_ppm =
		MAX((uint64_t)(budget_share(tracer) * HELD_PART * 1e6), 1);
	tracer->kernel.status->budget_horizon_ns = SAVING_HORIZON_NS;
}

static bool needs_arming(const struct attachment *attachment)
{
	return attachment->links && attachment->counted && !attachment->unusable &&
	       attachment->loaded->budgeted->len &&
	       (attachment->loaded->heap || !attachment->bind_error);
}

static void add_armed(struct target *target, const struct attachment *attachment, GPtrArray *sets)
{
	struct loaded_plan *loaded = attachment->loaded;

	if (loaded->heap)
		ledger_heap(&target->ledger, loaded->heap)->watched = true;
	if (!target->watch.armed->len)
		target->watch.witness =
			attachment->instance.bias +
			g_array_index(loaded->plan->sites, struct plan_site, 0).site.address;
	loaded->armed++;
	image_use(loaded->image);
	g_ptr_array_add(target->watch.armed, loaded);
	g_ptr_array_extend(sets, loaded->budgeted, NULL, NULL);
}

static void drop_armed(struct target *target, unsigned keep)
{
	while (target->watch.armed->len > keep) {
		struct loaded_plan *loaded =
			g_ptr_array_steal_index(target->watch.armed, target->watch.armed->len - 1);

		loaded->armed--;
		image_release(loaded->image);
	}
}

static void fail_armed(struct target *target, unsigned first, int error)
{
	list_for_each(struct attachment, attachment, target->attachments) {
		unsigned index;

		/* The time of a process that has exited is unwatched, and is reported as that. */
		if (error != -ESRCH && error != -ECANCELED &&
		    g_ptr_array_find(target->watch.armed, attachment->loaded, &index) &&
		    index >= first)
			attachment_fail(target, attachment, error);
	}
}

static void mark_gap(struct target *target, const struct loaded_plan *loaded)
{
	if (!loaded->heap)
		return;
	heap_account_mark_gap(ledger_heap(&target->ledger, loaded->heap), "late");
	target_note(
		target,
		plan_sentence(
			"Calls in the moment before its %s probes were attached may be missing.",
			loaded->plan->heap.name));
}

static void prepare_hold(const struct tracer *tracer, struct target *target, uint64_t now_ns)
{
	struct ht_process *process = target->process;
	uint8_t byte = 0;

	process->over_budget = false;
	process->budgeted = !is_exact(tracer);
	/* Children could otherwise each spend a full saving in a life of a few milliseconds. */
	process->budget_due_ns = target->parent_id ? now_ns + SAVING_HORIZON_NS * 3 / 4 : 0;
	if (target->held && !target->watch.held_since_ns)
		process->head_start = HT_HEAD_START_NONE;
	else if (!memory_read(target->anchor, process->witness, &byte, sizeof(byte)) ||
		 byte != HT_BREAKPOINT)
		process->head_start = HT_HEAD_START_UNSEEN;
	process->witness = target->watch.witness;
}

/* Arms whatever is not armed yet, until further notice. */
static void hold(struct tracer *tracer, struct target *target)
{
	struct link_scope scope = target_scope(tracer, target);
	g_autoptr(GPtrArray) sets = g_ptr_array_new();
	struct watch *watch = &target->watch;
	bool adding = watch->state == WATCH_HELD;
	unsigned first = watch->armed->len;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	int error;

	list_for_each(struct attachment, attachment, target->attachments) {
		if (!needs_arming(attachment) ||
		    g_ptr_array_find(watch->armed, attachment->loaded, NULL))
			continue;
		add_armed(target, attachment, sets);
		if (adding && !target->held)
			mark_gap(target, attachment->loaded);
	}
	if (!sets->len)
		return;
	if (!adding)
		prepare_hold(tracer, target, now_ns);
	error = arming_hold(tracer->arming, &scope, sets, adding);
	if (error) {
		fail_armed(target, first, error);
		drop_armed(target, first);
	} else if (!adding) {
		watch->state = WATCH_HELD;
		watch->held_since_ns = now_ns;
		ledger_forget_windows(&target->ledger);
	}
}

void watch_release(struct tracer *tracer, struct target *target)
{
	if (target->watch.state != WATCH_HELD)
		return;
	target->watch.state = WATCH_BUSY;
	arming_release(tracer->arming, target->slot);
}

static void set_back(struct tracer *tracer, struct watch *watch)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (now_ns - watch->held_since_ns > FORGIVEN_AFTER_NS)
		watch->setbacks = 0;
	watch->setbacks = MIN(watch->setbacks + 1, 4);
	watch->calm_windows = 0;
	watch->calm_share_sum = 0;
	if (!tracer->kernel.has_multi_links)
		watch->windows.due_ns = now_ns + (PERF_LINK_REST_NS << (watch->setbacks - 1));
}

/* Closing any link also clears its breakpoints out of every process that has no link of its own. */
void watch_abandon_child(struct tracer *tracer, struct target *child)
{
	struct target *parent = tracer->by_slot[child->process->parent_slot];

	child->watch.exact_at_once = false;
	if (parent && parent->id == child->parent_id && parent->watch.state == WATCH_HELD &&
	    !child->exec_count) {
		set_back(tracer, &parent->watch);
		watch_release(tracer, parent);
	}
}

/* Some room is kept for windows, which must go on when the rest is taken. */
static bool has_room(const struct target *target, unsigned limit, uint64_t now_ns)
{
	list_for_each(struct attachment, attachment, target->attachments) {
		if (needs_arming(attachment) &&
		    (attachment->loaded->armed >= limit ||
		     !allowance_open(&attachment->loaded->rounds, now_ns, SECOND_OF_SAVINGS)))
			return false;
	}
	return true;
}

static void count_round(struct target *target, uint64_t now_ns)
{
	list_for_each(struct loaded_plan, loaded, target->watch.armed)
		allowance_spend(&loaded->rounds, now_ns, NS_PER_SEC / ROUNDS_PER_SECOND_AND_PLAN,
				1);
}

static bool may_arm(const struct tracer *tracer)
{
	return !tracer->stopping &&
	       (is_exact(tracer) || (budget_share(tracer) > 0 && !tracer->suspended));
}

static bool try_adoption(struct tracer *tracer, struct target *target)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!has_room(target, MAX_ARMED_PER_PLAN, now_ns) ||
	    !allowance_open(&tracer->adoptions, now_ns, SECOND_OF_SAVINGS))
		return false;
	hold(tracer, target);
	count_round(target, now_ns);
	allowance_spend(&tracer->adoptions, now_ns, NS_PER_SEC / ADOPTIONS_PER_SECOND, 1);
	return true;
}

void watch_update(struct tracer *tracer, struct target *target)
{
	struct watch *watch = &target->watch;
	bool counted_otherwise = false;
	bool probed = false;

	watch->wanted = false;
	list_for_each(struct attachment, attachment, target->attachments) {
		watch->wanted |= needs_arming(attachment);
		probed |= needs_arming(attachment) && attachment->loaded->heap;
		counted_otherwise |= attachment->links && attachment->loaded->heap;
	}
	/* With no heap in sight it may be loading or exiting, and then nothing is known. */
	if (probed || counted_otherwise)
		ledger_set_probed(&target->ledger, target->exec_count, probed);
	/* After an exec the libraries are still to come, and links that stay will cover them. */
	if (!watch->wanted && !is_exact(tracer) && target->process->has_preload)
		watch_release(tracer, target);
	if (!watch->wanted || !may_arm(tracer) || watch->state == WATCH_BUSY)
		return;
	if (is_exact(tracer) || watch->state == WATCH_HELD)
		hold(tracer, target);
	else if (watch->exact_at_once && !try_adoption(tracer, target))
		watch_abandon_child(tracer, target);
	watch->exact_at_once = false;
	tracer->next_window_tick_ns =
		MIN(tracer->next_window_tick_ns, clock_ns(CLOCK_MONOTONIC) + TICK_NS);
}

void watch_reanchor(struct tracer *tracer, struct target *target)
{
	struct link_scope scope = target_scope(tracer, target);
	g_autoptr(GPtrArray) sets = g_ptr_array_new();
	int error;

	if (target->watch.state != WATCH_HELD)
		return;
	list_for_each(struct loaded_plan, loaded, target->watch.armed) {
		g_ptr_array_extend(sets, loaded->budgeted, NULL, NULL);
		if (!scope.multi)
			mark_gap(target, loaded);
	}
	error = arming_reanchor(tracer->arming, &scope, sets);
	if (error)
		fail_armed(target, 0, error);
}

static void open_window(struct tracer *tracer, struct target *target, uint64_t now_ns)
{
	struct link_scope scope = target_scope(tracer, target);
	GPtrArray *sets = g_ptr_array_new();

	target->process->in_window = true;
	target->process->head_start = HT_HEAD_START_UNSEEN;
	target->process->first_hit_ns = 0;
	target->process->last_hit_ns = 0;
	list_for_each(struct attachment, attachment, target->attachments) {
		if (needs_arming(attachment))
			add_armed(target, attachment, sets);
	}
	count_round(target, now_ns);
	target->process->budgeted = false;
	target->process->over_budget = false;
	target->watch.state = WATCH_BUSY;
	target->watch.unwatched_at_window_ns = target->ledger.unwatched_ns;
	tracer->open_windows++;
	target->watch.window_opened_ns = now_ns;
	arming_window(tracer->arming, &scope, sets);
}

static void take_window(struct tracer *tracer, struct target *target,
			const struct arming_result *result)
{
	struct watch *watch = &target->watch;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	watch->armed_ns = result->armed_ns;
	allowance_spend(&tracer->window_work, now_ns, result->own_cpu_ns, WINDOW_WORK_SHARE);
	if (result->error) {
		fail_armed(target, 0, result->error);
		watch_update(tracer, target);
		return;
	}
	watch->calm_share_sum += window_absorb(tracer, target, result);
	watch->calm_windows++;
	if (watch->calm_share_sum > budget_share(tracer) * CALM_PART * (2 << watch->setbacks * 2)) {
		watch->calm_share_sum = 0;
		watch->calm_windows = 0;
	}
}

/*
 * The gap follows from the time armed and not from the calls seen, or calm phases would get more
 * than their share of windows. But if the traps outlasted the plan, that has to be paid for.
 */
static void schedule_next_window(struct tracer *tracer, struct target *target)
{
	struct watch *watch = &target->watch;
	uint64_t cost_ns =
		MAX(watch->armed_ns, target->process->last_hit_ns - target->process->first_hit_ns);
	double gap_ns = (double)cost_ns / (budget_share(tracer) * WINDOW_PART);

	watch->windows.due_ns =
		watch->window_opened_ns + (uint64_t)(gap_ns * g_random_double_range(0.7, 1.3));
	target->process->in_window = false;
	tracer->open_windows--;
}

void watch_take_results(struct tracer *tracer)
{
	for (struct arming_result *result; (result = arming_take_result(tracer->arming));
	     arming_result_free(result)) {
		struct target *target = tracer->by_slot[result->slot];

		if (result->news == ARMING_MEASURED) {
			take_window(tracer, target, result);
			continue;
		}
		if (result->over_budget)
			set_back(tracer, &target->watch);
		if (target->process->in_window)
			schedule_next_window(tracer, target);
		target->watch.state = WATCH_OFF;
		drop_armed(target, 0);
		watch_update(tracer, target);
	}
}

/* Each overrun makes a process show four times as many calm windows before the next try. */
static bool is_calm(const struct watch *watch)
{
	return watch->calm_windows >= (2U << watch->setbacks * 2);
}

static bool has_windows(const struct tracer *tracer, const struct target *target)
{
	return tracer->kernel.has_multi_links && target->anchor == target->pid;
}

static uint64_t unwatched_since_window(const struct target *target)
{
	return target->ledger.unwatched_ns - target->watch.unwatched_at_window_ns;
}

static int most_unwatched_first(const void *a, const void *b)
{
	uint64_t left = unwatched_since_window(*(struct target *const *)a);
	uint64_t right = unwatched_since_window(*(struct target *const *)b);

	return compare_u64(&right, &left);
}

/* An idle process loses nothing by being unwatched, so it gives its place to one that is busy. */
static void evict_idle(struct tracer *tracer, const struct target *waiting)
{
	list_for_each(struct target, target, tracer->targets) {
		if (target->watch.state != WATCH_HELD || is_active(target) || target->named)
			continue;
		list_for_each(struct attachment, attachment, waiting->attachments) {
			if (needs_arming(attachment) &&
			    attachment->loaded->armed >= MAX_ARMED_PER_PLAN &&
			    g_ptr_array_find(target->watch.armed, attachment->loaded, NULL)) {
				watch_release(tracer, target);
				return;
			}
		}
	}
}

static void serve(struct tracer *tracer, struct target *target, uint64_t now_ns)
{
	bool windows = has_windows(tracer, target);
	/* Idle processes leave half of the places to those that may need them more. */
	unsigned places = is_active(target) ? MAX_ARMED_PER_PLAN : MAX_ARMED_PER_PLAN / 2;
	bool has_place = has_room(target, places, now_ns);

	if (is_calm(&target->watch) || !windows) {
		uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		if (has_place && try_adoption(tracer, target)) {
			allowance_spend(&tracer->window_work, now_ns,
					clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns,
					WINDOW_WORK_SHARE);
			return;
		}
		if (is_active(target))
			evict_idle(tracer, target);
	}
	if (windows && (is_active(target) || has_place) &&
	    has_room(target, MAX_ARMED_PER_PLAN + MAX_OPEN_WINDOWS, now_ns))
		open_window(tracer, target, now_ns);
}

uint64_t watch_schedule(struct tracer *tracer)
{
	g_autoptr(GPtrArray) due = NULL;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	bool waiting = false;

	if (now_ns < tracer->next_window_tick_ns)
		return tracer->next_window_tick_ns;
	due = g_ptr_array_new();
	list_for_each(struct target, target, tracer->targets) {
		if (!target->watch.wanted || target->watch.state != WATCH_OFF || !may_arm(tracer) ||
		    is_exact(tracer))
			continue;
		waiting = true;
		if (allowance_open(&target->watch.windows, now_ns, 0) &&
		    allowance_open(&tracer->window_work, now_ns, SECOND_OF_SAVINGS))
			g_ptr_array_add(due, target);
	}
	g_ptr_array_sort(due, most_unwatched_first);
	/* One at a time: two windows at once would each pay for the other's arming. */
	for (unsigned i = 0, open = tracer->open_windows;
	     i < due->len && tracer->open_windows == open && open < MAX_OPEN_WINDOWS; i++)
		serve(tracer, due->pdata[i], now_ns);
	tracer->next_window_tick_ns =
		waiting ? now_ns + (uint64_t)(TICK_NS * g_random_double_range(0.3, 1.3))
			: UINT64_MAX;
	return tracer->next_window_tick_ns;
}
