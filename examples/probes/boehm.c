// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A program on the Boehm collector. It prints the figures that the collector's own events give, to
 * compare with heaptop's. docs/custom-probes.md has the command.
 */
#define GC_THREADS
#include <gc.h>

#include "stopwatch.h"

#define KEPT 100000

static struct stopwatch pauses;
static void *volatile kept[KEPT];

static void on_event(GC_EventType event)
{
	if (event == GC_EVENT_PRE_STOP_WORLD)
		stopwatch_start(&pauses);
	else if (event == GC_EVENT_PRE_START_WORLD)
		stopwatch_stop(&pauses);
}

int main(void)
{
	size_t bytes = 0, calls;

	GC_set_on_collection_event(on_event);
	GC_INIT();
	for (calls = 0; calls < 300000; calls++) {
		size_t size = 16 * (calls % 32 + 1);

		kept[calls % KEPT] = GC_MALLOC(size);
		bytes += size;
	}
	stopwatch_print(&pauses, bytes, calls);
	return 0;
}
