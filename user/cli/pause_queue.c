// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/pause_queue.h"

#include "cli/run.h"

#define MAX_QUEUED 65536 /* about 12 MB */

static GArray *new_list(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct pause_report));
}

static void on_pause(void *context, const struct pause_report *pause)
{
	struct pause_queue *queue = context;
	bool first;

	g_mutex_lock(&queue->lock);
	first = !queue->pauses;
	if (first)
		queue->pauses = new_list();
	if (queue->pauses->len < MAX_QUEUED)
		g_array_append_vals(queue->pauses, pause, 1);
	else
		queue->dropped++;
	g_mutex_unlock(&queue->lock);
	if (first && queue->wakes)
		run_wake();
}

struct tracer_observer pause_queue_observer(struct pause_queue *queue)
{
	return (struct tracer_observer){.context = queue, .pause = on_pause};
}

GArray *pause_queue_take(struct pause_queue *queue)
{
	GArray *pauses;

	g_mutex_lock(&queue->lock);
	pauses = g_steal_pointer(&queue->pauses);
	g_mutex_unlock(&queue->lock);
	return pauses ? pauses : new_list();
}
