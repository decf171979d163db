// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The tracer's own thread: waits for the kernel's events and for deadlines. */
#include "trace/session.h"

#include "trace/code_events.h"
#include "trace/command.h"

#include <bpf/libbpf.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A little longer than a display's refresh, which gathers too. */
#define GATHER_INTERVAL_NS (1100 * NS_PER_MS)
#define PAUSE_POLL_NS (25 * NS_PER_MS)
/* New code is reported for the whole machine. A flood that is none of ours wakes us this often. */
#define IDLE_CODE_WAKE_NS (10 * NS_PER_MS)
/* Slots are given back early when this many more processes have exited. */
#define RETIRE_BATCH 256

static int on_event(void *context, void *data, G_GNUC_UNUSED size_t size)
{
	struct tracer *tracer = context;
	ht_event slot = *(ht_event *)data;

	if (slot)
		target_reconcile(tracer, slot);
	else
		tracer->records_due = true;
	return 0;
}

static void on_new_code(void *context, pid_t pid, const struct mapping *mapping)
{
	struct tracer *tracer = context;

	if (mapping) {
		scan_new_code(tracer, pid, mapping);
		return;
	}
	list_for_each(struct target, target, tracer->targets)
		target_queue_scan(tracer, target);
}

/* A mutex is not fair. With a turnstile before it, a busy loop cannot shut a waiting caller out. */
void session_lock(struct tracer *tracer)
{
	g_mutex_lock(&tracer->turnstile);
	g_mutex_lock(&tracer->lock);
	g_mutex_unlock(&tracer->turnstile);
}

void session_unlock(struct tracer *tracer)
{
	g_mutex_unlock(&tracer->lock);
}

int loop_open(struct tracer *tracer)
{
	bool streams = tracer->options->observer.pause;

	tracer->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (tracer->wake_fd >= 0)
		tracer->arming = arming_new(&tracer->kernel, tracer->wake_fd);
	if (tracer->arming)
		tracer->events = ring_buffer__new(tracer->kernel.events, on_event, tracer, NULL);
	if (tracer->events && streams)
		tracer->pause_events = ring_buffer__new(tracer->kernel.pause_events,
							pauses_on_event, tracer, NULL);
	if (tracer->events && (tracer->pause_events || !streams))
		tracer->code_events = code_events_open(on_new_code, tracer);
	if (tracer->code_events)
		return 0;
	return fail(-errno, "cannot listen to the kernel's events: %s; %s", g_strerror(errno),
		    errno == EMFILE ? "raise the limit with `ulimit -n`" : "run `heaptop check`");
}

void loop_close(struct tracer *tracer)
{
	g_clear_pointer(&tracer->code_events, code_events_close);
	g_clear_pointer(&tracer->pause_events, ring_buffer__free);
	g_clear_pointer(&tracer->events, ring_buffer__free);
	g_clear_pointer(&tracer->arming, arming_free);
	if (tracer->wake_fd >= 0)
		close(tracer->wake_fd);
}

void loop_wake(struct tracer *tracer)
{
	eventfd_write(tracer->wake_fd, 1);
}

void loop_drain(struct tracer *tracer)
{
	uint64_t lost_events = tracer->kernel.status->lost_events;

	ring_buffer__consume(tracer->events);
	/* Events only point at slots, so looking at every slot makes up for any that were lost. */
	if (lost_events != tracer->seen_lost_events) {
		tracer->seen_lost_events = lost_events;
		tracer->records_due = true;
		for (uint32_t slot = 1; slot < tracer->kernel.slots; slot++)
			target_reconcile(tracer, slot);
	}
	code_events_consume(tracer->code_events);
	watch_take_results(tracer);
}

static void check_finished(struct tracer *tracer)
{
	const struct tracer_options *options = tracer->options;

	if (tracer->finished || tracer->live_named || discovery_follows_all(&options->selection) ||
	    (tracer->command && command_status(tracer->command) < 0))
		return;
	tracer->finished = true;
	if (options->observer.finished)
		options->observer.finished(options->observer.context);
}

/* MIN() would evaluate a call twice. */
static uint64_t earlier(uint64_t a_ns, uint64_t b_ns)
{
	return MIN(a_ns, b_ns);
}

/* Returns when it has to run again at the latest. */
static uint64_t run_once(struct tracer *tracer)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t next_ns;

	loop_drain(tracer);
	/* Someone is starting up, and will map more. */
	if (tracer->scan_queue.head)
		tracer->code_wakes.due_ns = 0;
	next_ns = scan_queued(tracer);
	next_ns = earlier(next_ns, attachments_retry(tracer));
	if (tracer->baselines_due || now_ns >= tracer->gathered_ns + GATHER_INTERVAL_NS) {
		report_gather(tracer, true);
	} else if (tracer->records_due ||
		   tracer->unretired >= tracer->unretired_at_gather + RETIRE_BATCH) {
		report_gather(tracer, false);
	}
	next_ns = earlier(next_ns, tracer->gathered_ns + GATHER_INTERVAL_NS);
	next_ns = earlier(next_ns, schedule_run(tracer));
	if (tracer->pause_events) {
		ring_buffer__consume(tracer->pause_events);
		next_ns = earlier(next_ns, now_ns + PAUSE_POLL_NS);
	}
	check_finished(tracer);
	return next_ns;
}

static void wait_until(struct tracer *tracer, uint64_t deadline_ns)
{
	struct pollfd watched[] = {
		{.fd = tracer->wake_fd, .events = POLLIN},
		{.fd = ring_buffer__epoll_fd(tracer->events), .events = POLLIN},
		{.fd = code_events_fd(tracer->code_events), .events = POLLIN},
	};
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	bool watch_code = allowance_open(&tracer->code_wakes, now_ns, NS_PER_SEC);
	uint64_t until_ns = watch_code
				    ? deadline_ns
				    : earlier(deadline_ns, tracer->code_wakes.due_ns - NS_PER_SEC);
	uint64_t wait_ns = MAX(until_ns, now_ns) - now_ns;
	struct timespec timeout = {(time_t)(wait_ns / NS_PER_SEC), (long)(wait_ns % NS_PER_SEC)};
	eventfd_t wakes;

	ppoll(watched, G_N_ELEMENTS(watched) - !watch_code, &timeout, NULL);
	if (watched[0].revents)
		eventfd_read(tracer->wake_fd, &wakes);
	if (watched[2].revents)
		allowance_spend(&tracer->code_wakes, now_ns, IDLE_CODE_WAKE_NS, 1);
}

void *loop_run(void *context)
{
	struct tracer *tracer = context;

	arming_raise_priority();
	for (;;) {
		uint64_t deadline_ns;

		session_lock(tracer);
		deadline_ns = tracer->stopping ? 0 : run_once(tracer);
		session_unlock(tracer);
		if (!deadline_ns)
			return NULL;
		wait_until(tracer, deadline_ns);
	}
}
