// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Arms a process's budgeted sites, for good or for one window. docs/budget.md has the reasoning. */
#include "trace/watch.h"

#include "process/memory.h"

#define ROUNDS_PER_SECOND_AND_PLAN 80
#define ADOPTIONS_PER_SECOND 20

static bool is_exact(const struct tracer *tracer)
{
	return tracer->options->request.exact;
}

bool watch_needs_arming(const struct attachment *attachment)
{
	return attachment->links && attachment->counted && !attachment->unusable &&
	       attachment->loaded->budgeted->len &&
	       attachment->yielded == attachment->instance.plan->yields &&
	       (attachment->loaded->heap || !attachment->bind_error);
}

void watch_configure(struct tracer *tracer)
{
	tracer->kernel.status->budget_ppm =
		MAX((uint64_t)(budget_share(tracer) * HELD_PART * 1e6), 1);
	tracer->kernel.status->budget_horizon_ns = SAVING_HORIZON_NS;
	large_configure(tracer);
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

/* Plans begin with their most used site. */
static uint32_t guess_hot_site(const struct target *target, const GPtrArray *sets)
{
	if (target->process->hottest_site || !sets->len)
		return target->process->hottest_site;
	return g_array_index(((const struct probe_set *)sets->pdata[0])->site_ids, uint64_t, 0);
}

static void prepare_hold(const struct tracer *tracer, struct target *target, uint64_t now_ns)
{
	struct ht_process *process = target->process;
	uint8_t byte = 0;

	process->over_budget = false;
	process->budgeted = !is_exact(tracer);
	/* Children could otherwise each spend a full saving in a life of a few milliseconds. */
	process->budget_due_ns = target->parent_id ? now_ns + SAVING_HORIZON_NS * 3 / 4 : 0;
	if (target->held && !target->watch.held_since_ns && !target->watch.window_opened_ns)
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
		if (!watch_needs_arming(attachment) ||
		    g_ptr_array_find(watch->armed, attachment->loaded, NULL))
			continue;
		add_armed(target, attachment, sets);
		if (adding && !target->held)
			mark_gap(target, attachment->loaded);
	}
	if (!sets->len)
		return;
	large_release(tracer, target);
	if (!adding)
		prepare_hold(tracer, target, now_ns);
	if (!is_exact(tracer))
		scope.hot_site_id = guess_hot_site(target, sets);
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
	large_release(tracer, target);
	if (target->watch.state != WATCH_HELD)
		return;
	target->watch.state = WATCH_BUSY;
	arming_release(tracer->arming, target->slot);
}

/* Closing any link also clears its breakpoints out of every process that has no link of its own. */
void watch_abandon_child(struct tracer *tracer, struct target *child)
{
	struct target *parent = tracer->by_slot[child->process->parent_slot];

	child->watch.exact_at_once = false;
	if (parent && parent->id == child->parent_id && parent->watch.state == WATCH_HELD &&
	    !child->exec_count) {
		schedule_set_back(tracer, parent);
		watch_release(tracer, parent);
	}
}

bool watch_has_room(const struct target *target, unsigned limit, uint64_t now_ns)
{
	list_for_each(struct attachment, attachment, target->attachments) {
		if (watch_needs_arming(attachment) &&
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

bool watch_may_arm(const struct tracer *tracer)
{
	return !tracer->stopping &&
	       (is_exact(tracer) || (budget_share(tracer) > 0 && !tracer->suspended));
}

bool watch_try_hold(struct tracer *tracer, struct target *target)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!watch_has_room(target, MAX_ARMED_PER_PLAN, now_ns) ||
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
		watch->wanted |= watch_needs_arming(attachment);
		probed |= watch_needs_arming(attachment) && attachment->loaded->heap;
		counted_otherwise |= attachment->links && attachment->loaded->heap;
	}
	/* With no heap in sight it may be loading or exiting, and then nothing is known. */
	if (probed || counted_otherwise)
		ledger_set_probed(&target->ledger, target->exec_count, probed);
	/* After an exec the libraries are still to come, and links that stay will cover them. */
	if (!watch->wanted && !is_exact(tracer) && target->process->has_preload)
		watch_release(tracer, target);
	if (!watch->wanted || !watch_may_arm(tracer) || watch->state == WATCH_BUSY)
		return;
	if (is_exact(tracer) || watch->state == WATCH_HELD)
		hold(tracer, target);
	else if (watch->exact_at_once && !watch_try_hold(tracer, target))
		watch_abandon_child(tracer, target);
	watch->exact_at_once = false;
	schedule_soon(tracer);
}

void watch_reanchor(struct tracer *tracer, struct target *target)
{
	struct link_scope scope = target_scope(tracer, target);
	g_autoptr(GPtrArray) sets = g_ptr_array_new();
	int error;

	large_release(tracer, target);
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

void watch_open_window(struct tracer *tracer, struct target *target, uint64_t now_ns,
		       uint64_t length_ns)
{
	struct link_scope scope = target_scope(tracer, target);
	struct ht_process *process = target->process;
	GPtrArray *sets = g_ptr_array_new();

	list_for_each(struct attachment, attachment, target->attachments) {
		if (watch_needs_arming(attachment))
			add_armed(target, attachment, sets);
	}
	count_round(target, now_ns);
	scope.hot_site_id = guess_hot_site(target, sets);
	process->in_window = true;
	process->budgeted = false;
	process->over_budget = false;
	process->head_start = HT_HEAD_START_UNSEEN;
	process->busy_cpu = 0;
	process->first_hit_ns = 0;
	process->last_hit_ns = 0;
	process->window_hits = 0;
	target->watch.state = WATCH_BUSY;
	arming_window(tracer->arming, &scope, sets, length_ns);
}

void watch_take_results(struct tracer *tracer)
{
	for (struct arming_result *result; (result = arming_take_result(tracer->arming));
	     arming_result_free(result)) {
		struct target *target = tracer->by_slot[result->slot];

		if (result->news == ARMING_LARGE_OVERRAN) {
			if (target && target->process->large_overrun)
				schedule_review_large(tracer, target);
			continue;
		}
		if (result->error)
			fail_armed(target, 0, result->error);
		if (result->news == ARMING_MEASURED) {
			schedule_take_window(tracer, target, result);
			continue;
		}
		if (result->news == ARMING_OVERRAN) {
			schedule_set_back(tracer, target);
			schedule_review_large(tracer, target);
			continue;
		}
		if (target->process->in_window)
			schedule_end_window(tracer, target);
		target->process->in_window = false;
		target->watch.state = WATCH_OFF;
		drop_armed(target, 0);
		watch_update(tracer, target);
	}
}
