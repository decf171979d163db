// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/session.h"

#include <bpf/bpf.h>
#include <string.h>

static struct collector_account *collector_of(struct target *target,
					      const struct attachment *attachment)
{
	const struct collector_plan *plan = &attachment->instance.plan->collector;

	if (!attachment->loaded->collector)
		return NULL;
	return pause_ledger_account(target->collectors, attachment->loaded->collector,
				    g_intern_string(plan->runtime),
				    plan->scope == HT_PAUSE_THREAD ? target->pid : 0);
}

static void give_up_heap(struct target *target, struct attachment *attachment, const char *reason,
			 const char *sentence)
{
	struct heap_account *heap =
		sentence ? ledger_heap(&target->ledger, attachment->loaded->heap) : NULL;

	if (!heap)
		return;
	attachment->unusable = true;
	heap->unknown = true;
	heap->reason = reason;
	target_note(target, sentence);
}

static void doubt_collector(struct target *target, const struct attachment *attachment,
			    enum accuracy accuracy, const char *reason, const char *sentence)
{
	struct collector_account *collector = sentence ? collector_of(target, attachment) : NULL;

	if (!collector || collector->accuracy >= accuracy)
		return;
	collector->accuracy = accuracy;
	collector->reason = reason;
	target_note(target, sentence);
}

void attachment_fail(struct target *target, struct attachment *attachment, int error)
{
	const char *sentence = error == -ESRCH
				       ? plan_sentence("It exited before its probes were attached.")
				       : plan_sentence("Its %s probes could not be attached: %s.",
						       attachment->instance.plan->adapter->name,
						       g_strerror(-error));

	give_up_heap(target, attachment, "attach", sentence);
	doubt_collector(target, attachment, ACCURACY_UNKNOWN, "attach", sentence);
	if (!attachment->loaded->heap && !attachment->loaded->collector)
		target_note(target, sentence);
}

static void open_steady(struct tracer *tracer, struct target *target, struct attachment *attachment,
			typeof(links_open) *open_set)
{
	struct link_scope scope = target_scope(tracer, target);
	int error = attachment->loaded->error;

	list_for_each(struct probe_set, set, attachment->loaded->steady) {
		if (!error)
			error = open_set(set, &scope, attachment->links);
	}
	if (error)
		attachment_fail(target, attachment, error);
}

static void close_steady(struct tracer *tracer, struct attachment *attachment)
{
	arming_discard(tracer->arming, attachment->links);
	attachment->links = links_new();
}

void attachment_add(struct tracer *tracer, struct target *target, struct loaded_plan *loaded,
		    uint64_t bias)
{
	struct attachment *attachment = g_new0(struct attachment, 1);
	const struct plan *plan = loaded->plan;

	attachment->instance = (struct instance){.plan = plan, .pid = target->anchor, .bias = bias};
	attachment->loaded = loaded;
	attachment->links = links_new();
	attachment->bind_error = -EAGAIN;
	attachment->attached_ns = clock_ns(CLOCK_MONOTONIC);
	attachment->from_zero =
		target_is_counting(tracer, target) && (target->exec_count || target->scanned);
	attachment->late =
		!target->held && (attachment->from_zero ||
				  (target_is_counting(tracer, target) && target->process->forked));
	image_use(loaded->image);
	/* A file that turns up after the command was loaded may hold what that lacked. */
	if (tracer->missing_probes && !loaded->ever_attached &&
	    !strcmp(plan->adapter->name, "custom"))
		g_ptr_array_set_size(tracer->missing_probes, 0);
	loaded->ever_attached = true;
	g_ptr_array_add(target->attachments, attachment);
	list_for_each(const char, note, plan->notes)
		target_note(target, note);
	collector_of(target, attachment);
	give_up_heap(target, attachment, "unsupported", plan->heap.unknown);
	doubt_collector(target, attachment, ACCURACY_UNKNOWN, "unsupported",
			plan->collector.unknown);
	doubt_collector(target, attachment, ACCURACY_LOWER_BOUND, "unsupported",
			plan->collector.partial);
	open_steady(tracer, target, attachment, links_open);
	if (attachment->late && loaded->collector &&
	    (!plan->adapter->has_paused || plan->adapter->has_paused(&attachment->instance)))
		doubt_collector(target, attachment, ACCURACY_LOWER_BOUND, "late",
				plan_sentence("Pauses in its first milliseconds, before the probes "
					      "were attached, may be missing."));
}

void attachments_reanchor(struct tracer *tracer, struct target *target)
{
	list_for_each(struct attachment, attachment, target->attachments) {
		if (!attachment->links || attachment->instance.declined || attachment->yielded)
			continue;
		attachment->instance.pid = target->anchor;
		open_steady(tracer, target, attachment, links_reanchor);
		if (!tracer->kernel.has_multi_links)
			doubt_collector(target, attachment, ACCURACY_LOWER_BOUND, "late",
					plan_sentence("Its probes were attached anew when a thread "
						      "exited, and may have missed a pause."));
	}
}

static void tell_observer(struct tracer *tracer, struct target *target,
			  struct attachment *attachment, bool bound)
{
	const struct tracer_observer *observer = &tracer->options->observer;

	if (observer->instance_changed && !attachment->bind_error)
		observer->instance_changed(observer->context, target->slot, &attachment->instance,
					   bound);
}

void attachment_detach(struct tracer *tracer, struct target *target, struct attachment *attachment)
{
	const struct heap_plan *heap = &attachment->instance.plan->heap;

	if (!attachment->links)
		return;
	tell_observer(tracer, target, attachment, false);
	arming_discard(tracer->arming, g_steal_pointer(&attachment->links));
	if (attachment->bind_error == -EAGAIN && attachment->counted &&
	    heap->source == SOURCE_COUNTER)
		give_up_heap(target, attachment, "late",
			     plan_sentence("Its %s counters were not found before the run or the "
					   "program ended.",
					   heap->name));
	/* The last threads of a process that has exited may still be reading it. */
	if (!target->exited)
		counting_end(tracer, target, attachment);
}

void attachment_free(void *data)
{
	struct attachment *attachment = data;

	image_release(attachment->loaded->image);
	g_free(attachment->instance.state);
	g_free(attachment);
}

static void resume_open_pause(struct tracer *tracer, const struct target *target,
			      const struct attachment *attachment)
{
	struct ht_collector_key key = {.slot = target->slot,
				       .collector = attachment->loaded->collector};
	struct ht_open_pause open = {.begin_ns = clock_ns(CLOCK_MONOTONIC) -
						 attachment->instance.paused_for_ns};

	/* If the pause has ended since, its probe has made an entry, which stays. */
	if (attachment->instance.paused_for_ns)
		bpf_map_update_elem(tracer->kernel.open_pauses, &key, &open, BPF_NOEXIST);
}

static void bind(struct tracer *tracer, struct target *target, struct attachment *attachment)
{
	struct instance *instance = &attachment->instance;
	const struct plan *plan = instance->plan;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	attachment->bind_error = plan->adapter->bind ? plan->adapter->bind(instance) : 0;
	if (attachment->bind_error == -EAGAIN) {
		attachment->from_zero |= plan->heap.managed;
		attachment->retry_ns = now_ns + CLAMP((now_ns - attachment->attached_ns) / 16,
						      NS_PER_MS, NS_PER_SEC);
		return;
	}
	if (attachment->bind_error && plan->heap.source != SOURCE_PRELOAD &&
	    !instance->heap_unknown)
		instance->heap_unknown =
			plan_sentence("Its %s heap could not be read: %s.", plan->adapter->name,
				      g_strerror(-attachment->bind_error));
	for (unsigned i = 0; i < HT_PARAMS; i++) {
		if (instance->params[i])
			target->process->params[i] = instance->params[i];
	}
	target_note(target, instance->note);
	if (plan->heap.source != SOURCE_PRELOAD)
		give_up_heap(target, attachment, "unsupported", instance->heap_unknown);
	doubt_collector(target, attachment, ACCURACY_UNKNOWN, "unsupported",
			instance->collector_unknown);
	if (instance->declined)
		close_steady(tracer, attachment);
	resume_open_pause(tracer, target, attachment);
	tell_observer(tracer, target, attachment, true);
}

void attachments_update(struct tracer *tracer, struct target *target)
{
	bool waiting = false;

	list_for_each(struct attachment, attachment, target->attachments) {
		if (attachment->links && attachment->bind_error == -EAGAIN)
			bind(tracer, target, attachment);
		waiting |= attachment->links && attachment->bind_error == -EAGAIN;
	}
	list_for_each(struct attachment, attachment, target->attachments) {
		if (attachment->links)
			counting_choose(tracer, target, attachment);
	}
	g_ptr_array_remove_fast(tracer->binding, target);
	if (waiting)
		g_ptr_array_add(tracer->binding, target);
	watch_update(tracer, target);
}

void attachments_yield(struct tracer *tracer, struct target *target)
{
	list_for_each(struct attachment, attachment, target->attachments) {
		if (!attachment->links || !attachment->instance.plan->yields || attachment->yielded)
			continue;
		close_steady(tracer, attachment);
		attachment->yielded = true;
		watch_update(tracer, target);
	}
}

static uint64_t next_retry_ns(const struct target *target)
{
	uint64_t next_ns = UINT64_MAX;

	list_for_each(struct attachment, attachment, target->attachments) {
		if (attachment->links && attachment->bind_error == -EAGAIN)
			next_ns = MIN(next_ns, attachment->retry_ns);
	}
	return next_ns;
}

uint64_t attachments_retry(struct tracer *tracer)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t next_ns = UINT64_MAX;

	for (unsigned i = tracer->binding->len; i--;) {
		struct target *target = tracer->binding->pdata[i];

		if (next_retry_ns(target) <= now_ns)
			attachments_update(tracer, target);
		next_ns = MIN(next_ns, next_retry_ns(target));
	}
	return next_ns;
}
