// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/hotspot/watch.h"

#include "trace/programs.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * Besides its traps, an armed watchpoint slows the processor's string instructions many times over.
 * So all the time that a thread runs with one counts, and is kept to this share.
 */
#define ARMED_SHARE 0.01
/* A burst that waited a whole poll for its hits costs a second. A needed one may borrow. */
#define BORROWED_NS (3 * NS_PER_SEC)

void watch_init(struct watch *watch, const struct sampled_process *process)
{
	*watch = (struct watch){
		.pid = process->pid,
		.program = programs_get("sample_jvm_glimpse"),
		.fd = -1,
	};
}

void watch_clear(struct watch *watch)
{
	if (watch->fd >= 0)
		close(watch->fd);
	watch->fd = -1;
}

bool watch_can_reach(const struct watch *watch, pid_t tid)
{
	return !tgkill(watch->pid, tid, 0) || errno != ESRCH;
}

void watch_ask(struct watch *watch, struct burst burst)
{
	if (burst.needed || !watch->asked.needed)
		watch->asked = burst;
}

static int start_burst(struct watch *watch, struct burst burst)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_BREAKPOINT,
		.size = sizeof(attributes),
		.bp_type = HW_BREAKPOINT_W,
		.bp_addr = burst.address,
		.bp_len = HW_BREAKPOINT_LEN_8,
		.sample_period = 1,
		.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = true,
		.exclude_kernel = true,
		.remove_on_exec = true,
	};

	if (!watch_can_reach(watch, burst.tid))
		return -ESRCH;
	watch->fd = (int)syscall(SYS_perf_event_open, &attributes, burst.tid, -1, -1,
				 PERF_FLAG_FD_CLOEXEC);
	if (watch->fd < 0 || ioctl(watch->fd, PERF_EVENT_IOC_SET_BPF, watch->program) ||
	    ioctl(watch->fd, PERF_EVENT_IOC_REFRESH, burst.hits))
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
	allowance_spend(&watch->armed, now_ns, spent.running_ns, ARMED_SHARE);
}

void watch_poll(struct watch *watch)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	int error;

	if (watch->fd >= 0)
		end_burst(watch, now_ns);
	if (!watch->asked.tid ||
	    !allowance_open(&watch->armed, now_ns, watch->asked.needed ? BORROWED_NS : 0))
		return;
	error = start_burst(watch, watch->asked);
	watch->asked = (struct burst){0};
	if (error)
		watch_clear(watch);
	if (error && error != -ESRCH)
		watch->error = error;
}
