// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Ends a V8 pause, and counts what the heap grew by since the one before. */
#include "bpf/pause.h"
#include "bpf/runtime_types.h"

enum {
	LAST_TRACER,
	LAST_SIZE,
};

/* If so, all that is in the heap at its first collection was allocated while traced. */
static __always_inline bool isolate_is_new(const struct hit *hit)
{
	const struct ht_process *process = hit->process;

	return process->exec_count || (hit->thread->tid != process->pid &&
				       hit->thread->record.start_ns >= process->traced_since_ns);
}

static __always_inline void count_growth(const struct hit *hit, struct ht_open_pause *open)
{
	__u64 tracer = 0, before = 0, after = 0, growth = 0;

	if (!hit_arg(hit, HT_V8_ARG_TRACER, &tracer) ||
	    !hit_arg(hit, HT_V8_ARG_SIZE_BEFORE, &before) ||
	    !hit_arg(hit, HT_V8_ARG_SIZE_AFTER, &after) || before >= HT_MAX_REQUEST)
		return;
	if (open->scratch[LAST_TRACER] == tracer)
		growth = since(before, open->scratch[LAST_SIZE]);
	else if (!open->scratch[LAST_TRACER] && isolate_is_new(hit))
		growth = before;
	open->scratch[LAST_TRACER] = tracer;
	open->scratch[LAST_SIZE] = after;
	thread_count(hit->thread, hit->site->heap, growth, 0);
}

SEC("uprobe")
int v8_pause_end(struct pt_regs *ctx)
{
	struct ht_pause_event pause;
	struct ht_open_pause *open;
	struct hit hit;

	open = pause_hit(ctx, &hit);
	if (!open)
		return 0;
	if (pause_end(&hit, open, &pause))
		pause_commit(&pause);
	count_growth(&hit, open);
	return 0;
}
