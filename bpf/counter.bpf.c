// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Counters as a thread reads them itself, when they are about to go away. */
#include "bpf/counter.h"
#include "bpf/site.h"

__noinline int counter_read_own(const struct ht_counter *counter, struct reading *reading)
{
	struct reader reader = {.task = bpf_get_current_task_btf()};

	return counter && reading && counter_read(reader, counter, reading);
}

__noinline int preload_read_own(struct reading *reading)
{
	struct reader reader = {.task = bpf_get_current_task_btf()};

	return reading && preload_read(reader, reading);
}

__noinline int counter_update_own(__u32 index)
{
	struct reader reader = {.task = bpf_get_current_task_btf()};
	struct thread *thread = bpf_task_storage_get(&threads, reader.task, NULL, 0);
	const struct ht_process *process = thread ? process_at(thread->slot) : NULL;

	return process && index < HT_COUNTERS && counter_update(reader, thread, process, index);
}

SEC("uprobe")
int counter_switch(struct pt_regs *ctx)
{
	__u64 object = 0;
	struct hit hit;

	if (!hit_begin(ctx, &hit))
		return 0;
	hit_arg(&hit, HT_ARG_OBJECT, &object);
#pragma unroll
	for (__u32 i = COUNTER_PRELOAD + 1; i < HT_COUNTERS; i++) {
		const struct ht_counter *counter = counter_of(hit.process, hit.thread->slot, i);
		struct counter_state *state = &hit.thread->counters[i];
		struct ht_count *count = &hit.thread->record.counters[i];

		if (!counter || counter->heap != hit.site->heap)
			continue;
		if (!object) {
			state->has_gap |= !counter_update_own(i);
			state->banked = count->bytes > state->banked ? count->bytes : state->banked;
			state->baseline = 0;
			state->started = true;
			count->object = 0;
		}
		state->suspended = !object;
		__sync_fetch_and_add(&state->switches, 1);
	}
	return 0;
}
