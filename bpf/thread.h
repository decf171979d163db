/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A traced thread's record: finding it, counting in it, and its share of watched time. */
#pragma once

#include "bpf/state.h"

static __always_inline const struct upid *pid_at_level(struct pid *pid, __u64 level)
{
	const struct upid *numbers = __builtin_preserve_access_index(&pid->numbers[0]);
	__u64 offset = level * bpf_core_type_size(struct upid);

	/* Linux 6.1's verifier knows no bounds of a product, so the mask comes last. */
	barrier_var(offset);
	return (const void *)((const char *)numbers + (offset & 0xfff));
}

/* The number in heaptop's PID namespace, or 0 if it has none there. */
static __always_inline __u32 pid_number(struct pid *pid)
{
	const struct upid *id = pid_at_level(pid, status.pid_level);

	if (pid->level < status.pid_level || (__u64)BPF_CORE_READ(id, ns) != status.pid_namespace)
		return 0;
	return BPF_CORE_READ(id, nr);
}

static __always_inline void thread_identify(struct thread *thread, struct task_struct *task)
{
	thread->tid = pid_number(task->thread_pid);
	thread->record.tid = thread->tid;
	thread->record.start_ns = task->start_time;
	thread->record.serial = __sync_fetch_and_add(&status.next_serial, 1) + 1;
}

static __always_inline struct thread *thread_enroll(struct task_struct *task, __u32 slot)
{
	struct ht_process *process = process_at(slot);
	struct thread *thread;

	if (!process)
		return NULL;
	/* The iterator may race with the thread or its parent, and only one can create it. */
	thread = bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE)
			 ?: bpf_task_storage_get(&threads, task, NULL, 0);
	if (!thread) {
		process->lost_threads = 1;
		count_one(&status.lost_threads);
		return NULL;
	}
	if (__sync_val_compare_and_swap(&thread->slot, 0, slot))
		return thread;
	thread_identify(thread, task);
	thread->cpu_origin_ns = task->se.sum_exec_runtime;
	process->start_boottime_ns = BPF_CORE_READ(task, group_leader, start_boottime);
	thread->watched = process->watched;
	thread->record.exec_count = process->exec_count;
	thread->record.slot = slot;
	__sync_fetch_and_add(&process->threads, 1);
	return thread;
}

/* NULL if the task is not traced. */
static __always_inline struct thread *thread_of(struct task_struct *task)
{
	struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);
	__u32 *slot;
	__u32 pid;

	if (thread)
		return thread;
	/* It may be past the hook that would end its record. */
	if (task->flags & PF_EXITING)
		return NULL;
	pid = pid_number(task->group_leader->thread_pid);
	slot = bpf_map_lookup_elem(&slots_by_pid, &pid);
	return slot ? thread_enroll(task, *slot) : NULL;
}

/* Out of line, as it is rare and would make every program slower to verify. */
extern int thread_enroll_current(void);

static __always_inline struct thread *thread_current(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);

	if (thread || !thread_enroll_current())
		return thread;
	return bpf_task_storage_get(&threads, task, NULL, 0);
}

/* Only the thread itself may call this. Returns the lane, or NULL if none is left. */
static __always_inline struct ht_count *thread_count(struct thread *thread, __u8 heap, __u64 bytes,
						     __u64 calls)
{
	for (int i = 0; i < HT_LANES; i++) {
		struct ht_count *lane = &thread->record.lanes[i];

		if (lane->heap != heap && lane->heap)
			continue;
		lane->heap = heap;
		lane->bytes += bytes;
		lane->calls += calls;
		return lane;
	}
	struct ht_process *process = process_at(thread->slot);

	if (process && !process->lost_threads) {
		process->lost_threads = 1;
		count_one(&status.lost_threads);
	}
	return NULL;
}

static __always_inline __u64 since(__u64 now, __u64 then)
{
	return now > then ? now - then : 0;
}

/* Credits a new process's thread with all its time so far, if it cannot have allocated unseen. */
static __always_inline bool thread_missed_nothing(struct task_struct *task,
						  const struct ht_process *process)
{
	/* The kernel gives a task its utask at the first breakpoint, whether or not we run. */
	return process->head_start == HT_HEAD_START_NONE ||
	       (process->head_start == HT_HEAD_START_TRAPPED && !BPF_CORE_READ(task, utask) &&
		process->unarmings == status.unarmings);
}

static __always_inline bool task_is_running(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

/* The scheduler's count lags behind a running task, which must not pass for one that never ran. */
static __always_inline __u64 thread_cpu_ns(const struct thread *thread, struct task_struct *task,
					   __u64 runtime_ns)
{
	return since(runtime_ns, thread->cpu_origin_ns) + task_is_running(task);
}

/* Brings the record's header up to date. `runtime_ns` is the task's CPU time. */
static __always_inline void thread_stamp(struct thread *thread, struct task_struct *task,
					 __u64 runtime_ns)
{
	struct ht_thread_record *record = &thread->record;
	__u64 cpu_ns = thread_cpu_ns(thread, task, runtime_ns);

	record->now_ns = bpf_ktime_get_ns();
	record->cpu_ns = cpu_ns;
	record->sleeps = task->nvcsw;
	record->asleep = task->__state != 0;
	record->unwatched_cpu_ns = since(thread->watched ? thread->watch_opened_cpu_ns : cpu_ns,
					 thread->watched_cpu_ns);
	BPF_CORE_READ_STR_INTO(&record->comm, task, comm);
	for (int i = 0; i < HT_COUNTERS; i++) {
		/* The iterator may have overwritten the thread's own, later reading. */
		if (record->counters[i].bytes < thread->counters[i].banked)
			record->counters[i].bytes = thread->counters[i].banked;
	}
}

static __always_inline void process_note_rss(struct ht_process *process, struct task_struct *task)
{
	struct mm_struct *mm = task->mm;
	struct mm_struct___atomic *old = (void *)mm;
	__s64 pages;

	if (bpf_core_field_exists(mm->rss_stat[0].count))
		pages = BPF_CORE_READ(mm, rss_stat[MM_FILEPAGES].count) +
			BPF_CORE_READ(mm, rss_stat[MM_ANONPAGES].count) +
			BPF_CORE_READ(mm, rss_stat[MM_SHMEMPAGES].count);
	else if (bpf_core_field_exists(old->rss_stat.count))
		pages = BPF_CORE_READ(old, rss_stat.count[MM_FILEPAGES].counter) +
			BPF_CORE_READ(old, rss_stat.count[MM_ANONPAGES].counter) +
			BPF_CORE_READ(old, rss_stat.count[MM_SHMEMPAGES].counter);
	else
		return;
	if (pages > 0)
		process->rss_pages = pages;
}
