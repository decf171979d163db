// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Follows forks, execs, renames and exits. */
#include "bpf/budget.h"
#include "bpf/counter.h"

/* User space is told to fetch last records after this many. */
#define LAST_RECORDS_PER_EVENT 1024

#define TASK_ARGUMENT(ctx, index) ((struct task_struct *)(ctx)[index])

static __always_inline __u32 allocate_slot(void)
{
	__u32 slot = 0;

	/* Fresh slots come first, so that a freed one rests for long before it is used again. */
	if (status.next_slot < config.slots)
		slot = __sync_fetch_and_add(&status.next_slot, 1) + 1;
	if (slot && slot < config.slots)
		return slot;
	return bpf_map_pop_elem(&free_slots, &slot) ? 0 : slot;
}

static __always_inline void start_from_zero(struct thread *thread)
{
	for (int i = 0; i < HT_COUNTERS; i++)
		thread->counters[i] = (struct counter_state){.started = true};
}

static __always_inline void inherit_baseline(struct thread *child, __u32 index,
					     const struct reading *reading)
{
	child->counters[index].started = true;
	child->counters[index].baseline = reading->bytes;
	child->counters[index].calls_baseline = reading->calls;
}

/* The child's memory is a copy of the parent's, so its counters start where the parent's stand. */
static __always_inline void inherit_counters(struct thread *child, struct ht_process *process,
					     const struct ht_process *parent, __u32 parent_slot)
{
	struct reading reading = {0};

	if (preload_read_own(&reading))
		inherit_baseline(child, COUNTER_PRELOAD, &reading);
	if (!parent)
		return;
	process->has_preload = parent->has_preload;
	for (int i = 0; i < HT_PARAMS; i++)
		process->params[i] = parent->params[i];
#pragma unroll
	for (__u32 i = COUNTER_PRELOAD + 1; i < HT_COUNTERS; i++) {
		const struct ht_counter *counter = counter_of(parent, parent_slot, i);
		__u32 key = HT_COUNTER_KEY(child->slot, i);
		struct ht_counter *copy;

		if (!counter || counter->per_process || !counter_read_own(counter, &reading) ||
		    bpf_map_update_elem(&counters, &key, counter, BPF_ANY))
			continue;
		copy = bpf_map_lookup_elem(&counters, &key);
		if (copy)
			copy->exec_count = 0;
		inherit_baseline(child, i, &reading);
		process->has_counters = true;
	}
}

static __always_inline void follow_process(struct task_struct *parent_task,
					   struct task_struct *task, __u32 parent_slot)
{
	const struct ht_process *parent = parent_slot ? process_at(parent_slot) : NULL;
	__u32 pid = pid_number(task->thread_pid);
	__u32 slot = pid ? allocate_slot() : 0;
	struct ht_process *process = slot ? process_at(slot) : NULL;
	struct thread *thread;

	if (!process) {
		if (pid)
			count_one(&status.lost_processes);
		return;
	}
	/* User space may have seen it in /proc a moment ago. */
	if (bpf_map_update_elem(&slots_by_pid, &pid, &slot, BPF_NOEXIST)) {
		bpf_map_push_elem(&free_slots, &slot, 0);
		return;
	}
	process->parent_slot = parent_slot;
	process->forked = true;
	process->anchor = pid;
	process->traced_since_ns = bpf_ktime_get_ns();
	process->unarmings = status.unarmings_done;
	if (parent && parent->watched) {
		process->head_start = HT_HEAD_START_TRAPPED;
		process->witness = parent->witness;
	}
	BPF_CORE_READ_STR_INTO(&process->comm, task, comm);
	process_note_rss(process, parent_task);
	thread = thread_enroll(task, slot);
	if (thread) {
		thread->young = true;
		/* A child of vfork() would report its parent's counters as its own. */
		if (BPF_CORE_READ(task, mm) != BPF_CORE_READ(parent_task, mm))
			inherit_counters(thread, process, parent, parent_slot);
		else
			for (int i = 0; i < HT_COUNTERS; i++)
				thread->counters[i].suspended = true;
	}
	process->pid = pid;
	notify(slot);
}

/* It would pay for its parent's large sites with no budget, until those are closed. */
static __always_inline void spare_child(struct task_struct *parent, struct task_struct *child,
					__u32 parent_slot)
{
	struct ht_process *process = process_at(parent_slot);

	if (process && process->large_level && child->mm != parent->mm)
		budget_disarm_large(process, parent_slot);
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *ctx)
{
	struct task_struct *parent = TASK_ARGUMENT(ctx, 0);
	struct task_struct *child = TASK_ARGUMENT(ctx, 1);
	struct thread *thread = thread_current();
	__u32 slot = thread ? thread->slot : 0;

	if (child->flags & PF_KTHREAD || (!slot && !config.follow_all))
		return 0;
	if (child->tgid != parent->tgid) {
		spare_child(parent, child, slot);
		follow_process(parent, child, slot);
		return 0;
	}
	thread = slot ? thread_enroll(child, slot) : NULL;
	if (thread) {
		thread->young = true;
		start_from_zero(thread);
	}
	return 0;
}

static __always_inline bool is_breakpoint(__u64 address)
{
	__u8 byte = 0;

	bpf_probe_read_user(&byte, sizeof(byte), (void *)address);
	return byte == HT_BREAKPOINT;
}

/* Takes the last readings while the current task still has its memory. */
static __always_inline int leave_address_space(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_current();
	struct ht_process *process = thread ? process_at(thread->slot) : NULL;

	if (!process || thread->left)
		return 0;
	thread->left = true;
	if (process->ignored)
		return 0;
	if (!thread->watched && thread_missed_nothing(task, process) &&
	    (process->head_start == HT_HEAD_START_NONE || is_breakpoint(process->witness))) {
		thread->watch_opened_cpu_ns = 0;
		thread->watched = true;
	}
	for (__u32 i = 0; i < HT_COUNTERS; i++)
		counter_update_own(i);
	process_note_rss(process, task);
	return 0;
}

static __always_inline void end_record(struct thread *thread, struct ht_process *process,
				       struct task_struct *task)
{
	thread->record.last = true;
	if (process->ignored)
		return;
	thread_stamp(thread, task, task->se.sum_exec_runtime);
	if (bpf_map_update_elem(&last_records, &thread->record.serial, &thread->record, BPF_ANY)) {
		process->lost_threads = 1;
		count_one(&status.lost_threads);
	}
	if (!((__sync_fetch_and_add(&status.last_records, 1) + 1) % LAST_RECORDS_PER_EVENT))
		notify(0);
}

/* One program for sched_prepare_exec and sched_process_exit, as it is slow to verify. */
SEC("raw_tp")
int before_leaving(void *ctx __attribute__((unused)))
{
	return leave_address_space();
}

/*
 * Before Linux 6.16 the exit tracepoint comes after the memory has gone. These two stand in for the
 * program above.
 */
SEC("fentry/exit_mm_release")
int old_before_exit(void *ctx __attribute__((unused)))
{
	leave_address_space();
	return 0;
}

SEC("fentry/exec_mm_release")
int old_before_exec(void *ctx __attribute__((unused)))
{
	leave_address_space();
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *ctx)
{
	struct task_struct *task = TASK_ARGUMENT(ctx, 0);
	struct thread *thread = thread_current();
	struct ht_process *process = thread ? process_at(thread->slot) : NULL;
	struct ht_thread_record *record;

	if (!process)
		return 0;
	record = &thread->record;
	end_record(thread, process, task);
	__builtin_memset(record, 0, sizeof(*record));
	thread_identify(thread, task);
	record->exec_count = process->exec_count + 1;
	record->slot = thread->slot;
	thread->cpu_origin_ns = task->se.sum_exec_runtime;
	thread->watched_cpu_ns = 0;
	thread->watch_opened_cpu_ns = 0;
	thread->watched = process->watched;
	thread->nested = false;
	start_from_zero(thread);
	for (int i = 0; i < HT_PARAMS; i++)
		process->params[i] = 0;
	process->head_start = HT_HEAD_START_UNSEEN;
	process->has_preload = false;
	process->ignored = false;
	process->rss_pages = 0;
	process->ended_threads = 0;
	BPF_CORE_READ_STR_INTO(&process->comm, task, comm);
	__sync_fetch_and_add(&process->exec_count, 1);
	thread->left = false;
	notify(thread->slot);
	return 0;
}

SEC("tp_btf/task_rename")
int on_rename(__u64 *ctx)
{
	struct task_struct *task = TASK_ARGUMENT(ctx, 0);
	struct thread *thread = task->pid == task->tgid ? thread_of(task) : NULL;
	struct ht_process *process = thread ? process_at(thread->slot) : NULL;

	/* The rename that is part of an exec is reported with that. */
	if (!process || thread->left)
		return 0;
	bpf_probe_read_kernel_str(process->comm, sizeof(process->comm), (const char *)ctx[1]);
	notify(thread->slot);
	return 0;
}

SEC("tp_btf/cgroup_attach_task")
int on_cgroup_move(__u64 *ctx)
{
	struct thread *thread = thread_of(TASK_ARGUMENT(ctx, 2));

	if (thread)
		notify(thread->slot);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_thread_exit(__u64 *ctx)
{
	struct task_struct *task = TASK_ARGUMENT(ctx, 0);
	struct thread *thread = thread_current();
	struct ht_process *process = thread ? process_at(thread->slot) : NULL;
	bool was_anchor;
	__u32 pid;

	if (!process)
		return 0;
	thread->left = true;
	thread->record.exited = true;
	end_record(thread, process, task);
	__sync_fetch_and_add(&process->ended_threads, 1);
	if (!task->signal->live.counter && !process->exited) {
		pid = process->pid;
		bpf_map_delete_elem(&slots_by_pid, &pid);
		process->exited_ns = bpf_ktime_get_ns();
		process->exited = true;
	}
	was_anchor = thread->tid == process->anchor && !(task->signal->flags & SIGNAL_GROUP_EXIT);
	if (was_anchor)
		process->anchor = 0;
	if ((__sync_fetch_and_add(&process->threads, -1) == 1 && process->exited) || was_anchor)
		notify(thread->slot);
	return 0;
}
