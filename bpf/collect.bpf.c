// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The task iterators, which report live threads. */
#include "bpf/counter.h"

/* The scheduler brings a running task's CPU time up to date at least this often. */
#define MAX_TICK_NS 10000000

/* If the output is full, the kernel runs the program again for the same task. */
static __always_inline bool report(struct bpf_iter__task *ctx, struct thread *thread)
{
	return !bpf_seq_write(ctx->meta->seq, &thread->record, sizeof(thread->record));
}

/*
 * Most threads are idle, and to reach a thread's own storage takes three cache misses. So the mark
 * of its last report is also kept in a table that the iterator passes through in order.
 */
#define RECENT_REPORTS 32768

struct recent_report {
	__u64 mark;
	__u32 slot;
};

ARRAY_MAP(recent_reports, struct recent_report, RECENT_REPORTS);

/* Changes when the thread runs, or user space wants it read again, and differs between threads. */
static __always_inline __u64 mark_of(struct task_struct *task, __u64 runtime_ns,
				     const struct ht_process *process)
{
	return (task->start_time ^ (__u64)process->revision << 48) + runtime_ns;
}

/* Reports each thread that has run since its last report. */
SEC("iter.s/task")
int collect_threads(struct bpf_iter__task *ctx)
{
	struct reader reader = {ctx->task, .remote = true};
	struct recent_report *recent;
	struct ht_process *process;
	struct thread *thread;
	bool complete = true;
	__u64 runtime_ns;
	bool running;
	__u32 index;
	__u64 mark;

	if (!reader.task)
		return 0;
	running = task_is_running(reader.task);
	runtime_ns = reader.task->se.sum_exec_runtime;
	index = (__u32)reader.task->pid % RECENT_REPORTS;
	recent = bpf_map_lookup_elem(&recent_reports, &index);
	process = recent ? process_at(recent->slot) : NULL;
	if (!process || (!running && recent->mark == mark_of(reader.task, runtime_ns, process)))
		return 0;
	thread = thread_of(reader.task);
	process = thread ? process_at(thread->record.slot) : NULL;
	if (!process || !process->pid || process->ignored || thread->left)
		return 0;
	mark = mark_of(reader.task, runtime_ns, process);
	if (!running && mark == thread->reported_mark)
		return 0;
#pragma unroll
	for (__u32 i = 0; i < HT_COUNTERS; i++)
		complete &= counter_update(reader, thread, process, i);
	if (thread->left)
		return 0;
	process_note_rss(process, reader.task);
	thread_stamp(thread, reader.task, runtime_ns);
	if (report(ctx, thread) && complete) {
		thread->reported_mark = mark;
		*recent = (struct recent_report){mark, thread->record.slot};
	}
	return 0;
}

/* From the scheduler's clock to CLOCK_MONOTONIC. */
static __u64 scheduler_clock_offset;

/*
 * A window is shorter than a tick, so this adds what a running task has used since the last one.
 * The caller has just asked for its own CPU time, which brought its run queue's clock up to date.
 */
static __always_inline __u64 precise_runtime_ns(struct task_struct *task)
{
	__u64 runtime_ns = task->se.sum_exec_runtime;
	__u64 counted_to_ns = task->se.exec_start;
	const struct rq *queue;
	__u64 uncounted_ns;

	if (!bpf_core_field_exists(task->se.cfs_rq) || !task_is_running(task))
		return runtime_ns;
	queue = BPF_CORE_READ(task, se.cfs_rq, rq);
	/* Task clocks leave out interrupts and steal time. */
	counted_to_ns += BPF_CORE_READ(queue, clock) - BPF_CORE_READ(queue, clock_task);
	uncounted_ns = since(bpf_ktime_get_ns(), counted_to_ns + scheduler_clock_offset);
	if (runtime_ns != *(volatile __u64 *)&task->se.sum_exec_runtime)
		return task->se.sum_exec_runtime;
	return runtime_ns + (uncounted_ns < MAX_TICK_NS ? uncounted_ns : MAX_TICK_NS);
}

/* Tells each thread of one process that its probes were just armed, or are about to be taken away.
 */
SEC("iter/task")
int switch_watch(struct bpf_iter__task *ctx)
{
	struct task_struct *self = bpf_get_current_task_btf();
	struct task_struct *task = ctx->task;
	struct thread *thread = task ? thread_of(task) : NULL;
	const struct ht_process *process = thread ? process_at(thread->record.slot) : NULL;
	__u64 runtime_ns;
	__u64 cpu_ns;

	if (!ctx->meta->seq_num && bpf_core_field_exists(self->se.cfs_rq))
		scheduler_clock_offset =
			bpf_ktime_get_ns() - BPF_CORE_READ(self, se.cfs_rq, rq, clock);
	if (!process || thread->record.last)
		return 0;
	runtime_ns = precise_runtime_ns(task);
	cpu_ns = thread_cpu_ns(thread, task, runtime_ns);
	if (process->watched && !thread->watched)
		thread->watch_opened_cpu_ns = thread_missed_nothing(task, process) ? 0 : cpu_ns;
	if (!process->watched && thread->watched)
		thread->watched_cpu_ns += since(cpu_ns, thread->watch_opened_cpu_ns);
	/* The last link may have gone between a nested call and its callee. */
	if (process->watched && !thread->watched && !process->head_start)
		thread->nested = false;
	thread->window_hits = 0;
	if (!process->watched)
		thread->last_address = 0;
	thread->watched = process->watched;
	thread_stamp(thread, task, runtime_ns);
	report(ctx, thread);
	return 0;
}
