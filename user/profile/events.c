// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/events.h"

#include "profile/native/native.h"
#include "profile/space.h"

struct events {
	struct sampling *sampling;
	struct modules *modules;
	GAsyncQueue *queue;
	GPtrArray *processes;
	GHashTable *announced; /* by slot */
};

static void post(struct events *events, struct event event)
{
	event.time_ns = clock_ns(CLOCK_MONOTONIC);
	g_async_queue_push(events->queue, g_memdup2(&event, sizeof(event)));
}

static void on_loaded(void *context, struct bpf_object *object)
{
	struct events *events = context;

	events->sampling->object = object;
	native_configure(events->sampling);
}

static void on_process_changed(void *context, uint32_t slot, uint64_t id, pid_t pid)
{
	struct events *events = context;
	struct process *process = g_hash_table_lookup(events->announced, GUINT_TO_POINTER(slot));

	if (!process || process->public.id != id) {
		process = g_new(struct process, 1);
		process->public = (struct sampled_process){events->sampling, id, slot, pid,
							   space_new(events->modules, pid)};
		process->attachments = g_array_new(FALSE, FALSE, sizeof(struct attachment));
		g_ptr_array_add(events->processes, process);
		g_hash_table_insert(events->announced, GUINT_TO_POINTER(slot), process);
	}
	post(events,
	     (struct event){.process = process, .regions = space_read(process->public.space)});
}

static void on_instance_changed(void *context, uint32_t slot, struct instance *instance, bool bound)
{
	struct events *events = context;
	struct process *process = g_hash_table_lookup(events->announced, GUINT_TO_POINTER(slot));

	for (const struct sampler *const *sampler = samplers_all(); process && *sampler;
	     sampler++) {
		struct attachment attachment = {*sampler, instance, NULL};

		if ((*sampler)->adapter != instance->plan->adapter)
			continue;
		if (bound)
			attachment.state = (*sampler)->attach(&process->public, instance);
		if (!bound || attachment.state)
			post(events, (struct event){.process = process, .attachment = attachment});
	}
}

static void on_window(void *context, uint32_t slot, const struct window_report *window)
{
	struct events *events = context;
	struct process *process = g_hash_table_lookup(events->announced, GUINT_TO_POINTER(slot));

	if (process)
		post(events, (struct event){.process = process, .window = *window});
}

static void process_free(void *data)
{
	struct process *process = data;

	space_free(process->public.space);
	g_array_unref(process->attachments);
	g_free(process);
}

static void event_free(void *data)
{
	struct event *event = data;

	if (event->regions)
		g_array_unref(event->regions);
	g_free(event);
}

struct events *events_new(struct sampling *sampling, struct modules *modules,
			  struct tracer_observer *observer)
{
	struct events *events = g_new(struct events, 1);

	*events = (struct events){
		.sampling = sampling,
		.modules = modules,
		.queue = g_async_queue_new_full(event_free),
		.processes = g_ptr_array_new_with_free_func(process_free),
		.announced = g_hash_table_new(NULL, NULL),
	};
	*observer = (struct tracer_observer){
		.context = events,
		.loaded = on_loaded,
		.process_changed = on_process_changed,
		.instance_changed = on_instance_changed,
		.window = on_window,
	};
	return events;
}

void events_free(struct events *events)
{
	g_async_queue_unref(events->queue);
	g_hash_table_unref(events->announced);
	g_ptr_array_unref(events->processes);
	g_free(events);
}

struct event *events_take(struct events *events, uint64_t time_ns)
{
	struct event *event = g_async_queue_try_pop(events->queue);

	if (!event || event->time_ns <= time_ns)
		return event;
	g_async_queue_push_front(events->queue, event);
	return NULL;
}
