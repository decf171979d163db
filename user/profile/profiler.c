// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Merges the tracer's events with the ring by time: a record meets its process as it was then. */
#include "profile/profiler.h"

#include "profile/events.h"
#include "profile/native/native.h"
#include "profile/space.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <signal.h>
#include <stdatomic.h>

#define DRAIN_US 10000

struct profiler {
	struct sampling sampling;
	struct modules *modules;
	struct native *native;
	GPtrArray *adapters;
	struct events *events;
	GThread *thread;
	atomic_bool stopping;
	_Atomic uint64_t samples;
	struct ring_buffer *ring;
	uint64_t drain_ns;
	GHashTable *by_slot;
	GPtrArray *attached; /* processes that have attachments */
};

/* With a NULL `instance`, all of them. */
static void detach(struct profiler *profiler, struct process *process,
		   const struct instance *instance)
{
	for (unsigned i = process->attachments->len; i--;) {
		struct attachment *attachment =
			&g_array_index(process->attachments, struct attachment, i);

		if (instance && attachment->instance != instance)
			continue;
		attachment->sampler->finish(attachment->state);
		g_array_remove_index(process->attachments, i);
	}
	if (!process->attachments->len)
		g_ptr_array_remove_fast(profiler->attached, process);
}

static void apply(struct profiler *profiler, const struct event *event)
{
	struct process *process = event->process;

	if (event->regions) {
		g_hash_table_insert(profiler->by_slot, GUINT_TO_POINTER(process->public.slot),
				    process);
		space_update(process->public.space, event->regions);
	} else if (event->window.tid) {
		native_window(profiler->native, process->public.id, &event->window);
	} else if (event->attachment.state) {
		if (!process->attachments->len)
			g_ptr_array_add(profiler->attached, process);
		g_array_append_val(process->attachments, event->attachment);
	} else {
		detach(profiler, process, event->attachment.instance);
	}
}

static void catch_up(struct profiler *profiler, uint64_t time_ns)
{
	for (struct event *event; (event = events_take(profiler->events, time_ns)); g_free(event))
		apply(profiler, event);
}

static bool deliver(struct profiler *profiler, const struct ht_sample *record, size_t size)
{
	struct process *process =
		g_hash_table_lookup(profiler->by_slot, GUINT_TO_POINTER(record->slot));

	if (!process)
		return false;
	if (record->kind == HT_SAMPLE_NATIVE) {
		native_decode(profiler->native, &process->public, record, size);
		return true;
	}
	array_for_each(const struct attachment, attachment, process->attachments) {
		if (attachment->sampler->kind == record->kind && attachment->sampler->decode) {
			attachment->sampler->decode(attachment->state, record, size);
			return true;
		}
	}
	return false;
}

static int on_record(void *context, void *data, size_t size)
{
	struct profiler *profiler = context;
	const struct ht_sample *record = data;

	catch_up(profiler, record->time_ns);
	/* Sites fire before the tracer tells of the instance that they belong to. */
	if (!deliver(profiler, record, size)) {
		catch_up(profiler, UINT64_MAX);
		deliver(profiler, record, size);
	}
	/* A ring that never runs dry must not keep the polls, or the end, waiting. */
	return record->time_ns > profiler->drain_ns ? -EINTR : 0;
}

static void drain(struct profiler *profiler)
{
	profiler->drain_ns = clock_ns(CLOCK_MONOTONIC);
	ring_buffer__consume(profiler->ring);
	catch_up(profiler, profiler->drain_ns);
	profiler->samples = profile_sample_count(profiler->sampling.profile);
}

static void *work(void *context)
{
	struct profiler *profiler = context;
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	while (!profiler->stopping) {
		drain(profiler);
		list_for_each(struct process, process, profiler->attached) {
			array_for_each(const struct attachment, attachment, process->attachments) {
				if (attachment->sampler->poll)
					attachment->sampler->poll(attachment->state);
			}
		}
		g_usleep(DRAIN_US);
	}
	drain(profiler);
	while (profiler->attached->len)
		detach(profiler, profiler->attached->pdata[0], NULL);
	return NULL;
}

struct profiler *profiler_new(bool live, uint64_t sample_bytes, struct tracer_options *tracing)
{
	struct profiler *profiler = g_new0(struct profiler, 1);

	profiler->sampling = (struct sampling){profile_new(live), NULL, live,
					       tracing->request.exact, sample_bytes};
	profiler->modules = modules_new();
	profiler->adapters = g_ptr_array_new();
	profiler->native = native_new(&profiler->sampling, profiler->adapters);
	for (const struct sampler *const *sampler = samplers_all(); *sampler; sampler++)
		g_ptr_array_add(profiler->adapters, (void *)(*sampler)->adapter);
	g_ptr_array_add(profiler->adapters, NULL);
	profiler->events = events_new(&profiler->sampling, profiler->modules, &tracing->observer);
	profiler->by_slot = g_hash_table_new(NULL, NULL);
	profiler->attached = g_ptr_array_new();
	tracing->request.samplers = (const struct adapter *const *)profiler->adapters->pdata;
	tracing->keep_exited = true;
	return profiler;
}

int profiler_start(struct profiler *profiler)
{
	int ring = bpf_object__find_map_fd_by_name(profiler->sampling.object, "sample_ring");

	profiler->ring = ring_buffer__new(ring, on_record, profiler, NULL);
	if (!profiler->ring)
		return fail(-ENOMEM, "cannot map the ring of samples: %s", g_strerror(errno));
	profiler->thread = g_thread_new("profiler", work, profiler);
	return 0;
}

uint64_t profiler_samples(const struct profiler *profiler)
{
	return profiler->samples;
}

uint64_t profiler_lost_samples(const struct profiler *profiler)
{
	struct ht_sample_status status = {0};

	bpf_map_lookup_elem(
		bpf_object__find_map_fd_by_name(profiler->sampling.object, "sample_status"),
		&(uint32_t){0}, &status);
	return status.lost;
}

const struct profile_report *profiler_finish(struct profiler *profiler, struct snapshot *snapshot)
{
	profiler->stopping = true;
	g_thread_join(profiler->thread);
	snapshot->lost.samples = profiler_lost_samples(profiler);
	native_finish(profiler->native);
	modules_name_frames(profiler->modules, profiler->sampling.profile);
	return profile_finish(profiler->sampling.profile, snapshot);
}

void profiler_free(struct profiler *profiler)
{
	ring_buffer__free(profiler->ring);
	events_free(profiler->events);
	g_ptr_array_unref(profiler->attached);
	g_hash_table_unref(profiler->by_slot);
	g_ptr_array_unref(profiler->adapters);
	native_free(profiler->native);
	modules_free(profiler->modules);
	profile_free(profiler->sampling.profile);
	g_free(profiler);
}
