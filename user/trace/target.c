// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/session.h"

#include "trace/command.h"

bool target_is_counting(const struct tracer *tracer, const struct target *target)
{
	return tracer->counting && !target->needs_baseline;
}

void target_note(struct target *target, const char *sentence)
{
	const unsigned max_notes = 32;

	if (sentence && target->notes->len < max_notes &&
	    !g_ptr_array_find(target->notes, sentence, NULL))
		g_ptr_array_add(target->notes, (void *)sentence);
}

struct link_scope target_scope(const struct tracer *tracer, const struct target *target)
{
	return (struct link_scope){tracer->kernel.has_multi_links, target->slot, target->pid,
				   target->anchor, 0};
}

struct target *target_of_pid(const struct tracer *tracer, pid_t pid)
{
	return tracer->by_slot[kernel_slot_of(&tracer->kernel, pid)];
}

void target_queue_scan(struct tracer *tracer, struct target *target)
{
	if (target->scan_link.data || !target->selected || target->exited)
		return;
	target->scan_link.data = target;
	/* One pays for inherited breakpoints; the other may be armed for the wrong library. */
	if (target->watch.exact_at_once || target->scanned)
		g_queue_push_head_link(&tracer->scan_queue, &target->scan_link);
	else
		g_queue_push_tail_link(&tracer->scan_queue, &target->scan_link);
}

/* Until it is armed, a held process runs only the kernel's code and the loader's. */
static void excuse_held_time(struct target *target)
{
	if (target->held)
		ledger_set_probed(&target->ledger, target->exec_count, false);
}

static struct target *target_new(struct tracer *tracer, uint32_t slot, const struct target *parent)
{
	struct target *target = g_new0(struct target, 1);

	target->id = ++tracer->last_target_id;
	target->slot = slot;
	target->process = &tracer->kernel.processes[slot];
	target->pid = (pid_t)target->process->pid;
	target->anchor = target->pid;
	target->files = g_array_new(FALSE, FALSE, sizeof(struct mapped_file));
	target->attachments = g_ptr_array_new_with_free_func(attachment_free);
	target->notes = g_ptr_array_new();
	target->collectors = pause_ledger_new();
	target->watch.armed = g_ptr_array_new();
	target->watch.large.armed = g_ptr_array_new();
	target->watch.exact_at_once = parent && parent->watch.state == WATCH_HELD;
	target->parent_id = parent ? parent->id : 0;
	if (target->process->parent_slot == tracer->own_slot)
		target->ptraced = tracer->command && command_is_held(tracer->command);
	else
		target->ptraced = parent && parent->ptraced && tracer->options->request.exact;
	target->held = target->ptraced;
	ledger_init(&target->ledger);
	excuse_held_time(target);
	g_ptr_array_add(tracer->targets, target);
	tracer->by_slot[slot] = target;
	return target;
}

void target_free(void *data)
{
	struct target *target = data;

	g_array_unref(target->files);
	g_ptr_array_unref(target->attachments);
	g_ptr_array_unref(target->notes);
	g_ptr_array_unref(target->collectors);
	g_ptr_array_unref(target->watch.armed);
	g_ptr_array_unref(target->watch.large.armed);
	ledger_clear(&target->ledger);
	g_free(target->cgroup);
	g_free(target);
}

void target_detach(struct tracer *tracer, struct target *target)
{
	if (target->scan_link.data)
		g_queue_unlink(&tracer->scan_queue, &target->scan_link);
	target->scan_link.data = NULL;
	target->watch.wanted = false;
	scan_forget(tracer, target);
	watch_release(tracer, target);
}

/* Most programs that call exec are a parent's copy that did nothing else, and not worth a row. */
static void forget_unused(struct target *target)
{
	bool kept = false;

	for (unsigned i = target->collectors->len; i--;) {
		if (((struct collector_account *)target->collectors->pdata[i])->kinds->len)
			kept = true;
		else
			g_ptr_array_remove_index(target->collectors, i);
	}
	list_for_each(struct heap_account, heap, target->ledger.heaps) {
		kept |= heap->used;
		heap->hidden |= !heap->used;
		heap->unknown &= heap->used;
	}
	if (!kept)
		g_ptr_array_set_size(target->notes, 0);
}

static void handle_exec(struct tracer *tracer, struct target *target)
{
	target->exec_count = target->process->exec_count;
	target->judged = false;
	target->process->costly = false;
	large_release(tracer, target);
	target->held = target->ptraced;
	excuse_held_time(target);
	scan_forget(tracer, target);
	forget_unused(target);
	/* Links outlive an exec and cover the new program's libraries, if their task made the call.
	 */
	if (target->anchor != target->pid || target->process->anchor != (uint32_t)target->pid) {
		watch_release(tracer, target);
		target->anchor = target->pid;
		target->process->anchor = target->pid;
	}
}

static void handle_exit(struct tracer *tracer, struct target *target, const struct target *parent)
{
	bool unseen = !target->ledger.heaps->len && !target->exec_count;

	/* It ran its parent's program, so the report can at least say which heaps were missed. */
	for (unsigned i = 0; parent && unseen && i < parent->ledger.heaps->len; i++) {
		const struct heap_account *heap = parent->ledger.heaps->pdata[i];

		if (heap->plan->source == SOURCE_PROBE && !heap->hidden)
			ledger_heap(&target->ledger, heap->id);
	}
	target->exited = true;
	tracer->unretired++;
	tracer->live_named -= target->named;
	target_detach(tracer, target);
}

static void replace_anchor(struct tracer *tracer, struct target *target)
{
	pid_t thread = proc_live_thread(target->pid);

	if (!thread)
		return;
	target->anchor = thread;
	target->process->anchor = thread;
	attachments_reanchor(tracer, target);
	watch_reanchor(tracer, target);
}

struct target *target_reconcile(struct tracer *tracer, uint32_t slot)
{
	const struct ht_process *process = &tracer->kernel.processes[slot];
	const struct target *parent = tracer->by_slot[process->parent_slot];
	struct target *target = tracer->by_slot[slot];

	if (!process->pid || slot == tracer->own_slot)
		return NULL;
	if (!target)
		target = target_new(tracer, slot, parent);
	if (target->exited)
		return target;
	if (target->exec_count != process->exec_count)
		handle_exec(tracer, target);
	if (parent && parent->id != target->parent_id)
		parent = NULL;
	discovery_select(tracer, target, parent);
	/* Its other threads may still be writing their last records. */
	if (process->exited && !process->threads)
		handle_exit(tracer, target, parent);
	if (process->exited)
		return target;
	if (!process->anchor && target->scanned)
		replace_anchor(tracer, target);
	if (process->costly)
		attachments_yield(tracer, target);
	if (!target->scanned)
		target_queue_scan(tracer, target);
	return target;
}

void target_retire(struct tracer *tracer, struct target *target)
{
	target->final = *target->process;
	target->process = &target->final;
	g_ptr_array_set_size(target->attachments, 0);
	tracer->by_slot[target->slot] = NULL;
	kernel_free_slot(&tracer->kernel, target->slot);
	target->slot = 0;
	tracer->unretired--;
}
