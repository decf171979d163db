// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Settles which attachment counts each heap, and hands its counter to the kernel. */
#include "trace/session.h"

#include <bpf/bpf.h>

void counting_read_shared(struct tracer *tracer, struct target *target,
			  struct attachment *attachment)
{
	uint32_t key = HT_COUNTER_KEY(target->slot, attachment->counter_index);
	struct ht_counter counter;

	if (!attachment->counter_index || !attachment->instance.counter.per_process ||
	    bpf_map_lookup_elem(tracer->kernel.counters, &key, &counter) ||
	    counter.bytes < attachment->shared_bytes)
		return;
	if (target_is_counting(tracer, target) && counter.bytes > attachment->shared_bytes)
		ledger_add_shared(&target->ledger, attachment->loaded->heap,
				  counter.bytes - attachment->shared_bytes);
	attachment->shared_bytes = counter.bytes;
}

static bool uses_musl(const struct target *target)
{
	list_for_each(struct attachment, attachment, target->attachments) {
		if (attachment->links && !g_strcmp0(attachment->instance.plan->heap.name, "musl"))
			return true;
	}
	return false;
}

/* A forked child has its parent's counters already, with baselines that only BPF could take. */
static int choose_counter_index(struct tracer *tracer, const struct target *target, uint8_t heap,
				bool *inherited)
{
	int unused = -ENOSPC;

	for (int index = HT_COUNTERS - 1; index; index--) {
		uint32_t key = HT_COUNTER_KEY(target->slot, index);
		struct ht_counter counter;

		if (bpf_map_lookup_elem(tracer->kernel.counters, &key, &counter) ||
		    counter.exec_count != target->exec_count) {
			unused = index;
		} else if (counter.heap == heap) {
			*inherited = true;
			return index;
		}
	}
	return unused;
}

static void install_counter(struct tracer *tracer, struct target *target,
			    struct attachment *attachment)
{
	struct ht_counter counter = attachment->instance.counter;
	bool inherited = false;
	int index = choose_counter_index(tracer, target, attachment->loaded->heap, &inherited);
	uint32_t key = HT_COUNTER_KEY(target->slot, index);
	int error = MIN(index, 0);

	counter.heap = attachment->loaded->heap;
	counter.exec_count = target->exec_count;
	counter.from_zero = attachment->from_zero;
	if (counter.object.base == HT_BASE_IMAGE) {
		counter.object.base = HT_BASE_ZERO;
		counter.object.offset[0] += (int64_t)attachment->instance.bias;
	}
	if (counter.object.base == HT_BASE_TLS_MODULE && uses_musl(target))
		counter.object.base = HT_BASE_MUSL_TLS_MODULE;
	if (!error && !inherited)
		error = bpf_map_update_elem(tracer->kernel.counters, &key, &counter, BPF_ANY);
	if (error) {
		attachment_fail(target, attachment, error);
		return;
	}
	attachment->counter_index = index;
	target->process->has_counters = true;
	target->process->revision++;
	tracer->baselines_due |= !inherited && !counter.from_zero;
	if (!inherited && target_is_counting(tracer, target) &&
	    (counter.from_zero ? target->process->ended_threads && !counter.per_process
			       : attachment->late)) {
		heap_account_mark_gap(ledger_heap(&target->ledger, attachment->loaded->heap),
				      "late");
		target_note(target, plan_sentence("What it allocated before its counters were "
						  "found may be missing."));
	}
}

static bool is_preloaded(const struct target *target, const struct plan *counted)
{
	bool preloaded = false;

	list_for_each(struct attachment, other, target->attachments) {
		const struct plan *plan = other->instance.plan;

		if (!other->links)
			continue;
		if (!g_strcmp0(plan->bypasses_preload_of, counted->heap.name))
			return false;
		preloaded |= plan->heap.source == SOURCE_PRELOAD &&
			     (!other->bind_error || other->bind_error == -EAGAIN);
	}
	return preloaded && counted->interposable;
}

/* A process that exits while it is scanned can show its allocator, and no longer the library. */
static bool shows_preload(const struct target *target)
{
	list_for_each(struct attachment, other, target->attachments) {
		if (other->links && other->instance.plan->heap.source == SOURCE_PRELOAD)
			return true;
	}
	return false;
}

/* Whether the malloc that the process really calls is that of another allocator that we know. */
static bool is_replaced(const struct target *target, const struct attachment *attachment)
{
	uint64_t address = attachment->instance.replaced_by;

	array_for_each(struct mapped_file, file, target->files) {
		if (address < file->start || address >= file->end ||
		    file->image == attachment->loaded->image)
			continue;
		array_for_each(struct loaded_plan, loaded, file->image->plans) {
			if (loaded->heap &&
			    loaded->plan->adapter == attachment->instance.plan->adapter)
				return true;
		}
	}
	return false;
}

void counting_choose(struct tracer *tracer, struct target *target, struct attachment *attachment)
{
	const struct plan *plan = attachment->instance.plan;
	bool replaced = is_replaced(target, attachment);
	bool was_counted = attachment->counted;
	struct heap_account *heap;

	if (plan->heap.source == SOURCE_PRELOAD) {
		target->process->revision += !target->process->has_preload;
		target->process->has_preload = true;
		return;
	}
	attachment->counted = !plan->heap.name || (!is_preloaded(target, plan) &&
						   (!replaced || tracer->options->request.exact));
	if (!attachment->loaded->heap || (!attachment->counted && !was_counted))
		return;
	heap = ledger_heap(&target->ledger, attachment->loaded->heap);
	if (attachment->counted && !was_counted) {
		heap->hidden = false;
		if (shows_preload(target))
			ledger_bypass_preload(&target->ledger, heap->plan->name,
					      plan->heap.source == SOURCE_COUNTER);
	}
	if ((replaced || !attachment->counted) && !heap->used)
		heap->hidden = true;
	if (attachment->counted && !attachment->unusable && !attachment->bind_error &&
	    attachment->instance.counter.words && !attachment->counter_index)
		install_counter(tracer, target, attachment);
}

void counting_end(struct tracer *tracer, struct target *target, struct attachment *attachment)
{
	uint32_t key = HT_COUNTER_KEY(target->slot, attachment->counter_index);

	counting_read_shared(tracer, target, attachment);
	if (attachment->counter_index)
		bpf_map_delete_elem(tracer->kernel.counters, &key);
	attachment->counter_index = 0;
}
