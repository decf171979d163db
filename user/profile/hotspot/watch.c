// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/hotspot/watch.h"

#include "process/memory.h"

#include <bpf/libbpf.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BURST_HITS 16
/*
 * Besides its traps, an armed watchpoint slows the processor's string instructions many times over.
 * So all the time that a thread runs with one counts, and is kept to one part in so many.
 */
#define REST_FACTOR 100

void watch_init(struct watch *watch, const struct sampled_process *process,
		const struct ht_jvm_layout *layout)
{
	*watch = (struct watch){
		.pid = process->pid,
		.program = bpf_program__fd(bpf_object__find_program_by_name(
			process->sampling->object, "sample_jvm_glimpse")),
		.layout = *layout,
		.fd = -1,
	};
}

void watch_clear(struct watch *watch)
{
	if (watch->fd >= 0)
		close(watch->fd);
	watch->fd = -1;
}

void watch_tlab(struct watch *watch, const struct ht_jvm_record *record)
{
	watch->asked = (struct watchpoint){(pid_t)record->header.tid,
					   record->thread + watch->layout.tlab_top};
}

static void ask_for_eden(struct watch *watch)
{
	watch->asked = (struct watchpoint){watch->followed.tid,
					   watch->followed.thread + watch->layout.allocated_bytes};
}

void watch_eden(struct watch *watch, const struct ht_jvm_record *event)
{
	watch->followed.tid = (pid_t)event->header.tid;
	watch->followed.thread = event->thread;
	if (event->silent_bytes)
		ask_for_eden(watch);
}

static void follow(struct watch *watch)
{
	uint64_t thread = watch->followed.thread;
	uint64_t top = memory_read_word(watch->pid, thread + watch->layout.tlab_top);
	uint64_t bytes = memory_read_word(watch->pid, thread + watch->layout.allocated_bytes);

	if (top == watch->followed.top && bytes > watch->followed.allocated_bytes)
		ask_for_eden(watch);
	watch->followed.top = top;
	watch->followed.allocated_bytes = bytes;
}

static int start_burst(struct watch *watch, struct watchpoint point)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_BREAKPOINT,
		.size = sizeof(attributes),
		.bp_type = HW_BREAKPOINT_W,
		.bp_addr = point.address,
		.bp_len = HW_BREAKPOINT_LEN_8,
		.sample_period = 1,
		.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = true,
		.exclude_kernel = true,
		.remove_on_exec = true,
	};

	/* The thread may have ended, and its number be another process's by now. */
	if (tgkill(watch->pid, point.tid, 0) && errno == ESRCH)
		return -ESRCH;
	watch->fd = (int)syscall(SYS_perf_event_open, &attributes, point.tid, -1, -1,
				 PERF_FLAG_FD_CLOEXEC);
	if (watch->fd < 0 || ioctl(watch->fd, PERF_EVENT_IOC_SET_BPF, watch->program) ||
	    ioctl(watch->fd, PERF_EVENT_IOC_REFRESH, BURST_HITS))
		return -errno;
	return 0;
}

/* A thread that has not run since keeps its watchpoint, unless another is asked for. */
static void end_burst(struct watch *watch, uint64_t now_ns)
{
	struct {
		uint64_t hits;
		uint64_t running_ns;
	} spent = {0};

	if (read(watch->fd, &spent, sizeof(spent)) == sizeof(spent) && !spent.running_ns &&
	    !watch->asked.tid)
		return;
	watch_clear(watch);
	watch->due_ns = now_ns + spent.running_ns * REST_FACTOR;
}

void watch_poll(struct watch *watch)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	int error;

	if (watch->followed.tid)
		follow(watch);
	if (watch->fd >= 0)
		end_burst(watch, now_ns);
	if (!watch->asked.tid || now_ns < watch->due_ns)
		return;
	error = start_burst(watch, watch->asked);
	watch->asked.tid = 0;
	if (error)
		watch_clear(watch);
	if (error && error != -ESRCH)
		watch->error = error;
}
