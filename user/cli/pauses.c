// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <inttypes.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/pause_queue.h"
#include "cli/run.h"
#include "output/json.h"
#include "output/text.h"

static struct pause_queue queue = {.wakes = true};

static int write_pauses(destination *out, enum format format)
{
	g_autoptr(GArray) pauses = pause_queue_take(&queue);
	g_autoptr(GString) text = g_string_new(NULL);

	array_for_each(struct pause_report, pause, pauses) {
		if (format == FORMAT_JSON)
			report_json_pause(text, pause);
		else
			report_text_pause(text, pause, true);
	}
	return destination_write(out, text->str, text->len);
}

static int write_titles(destination *out, enum format format)
{
	g_autoptr(GString) text = g_string_new(NULL);

	if (format == FORMAT_TEXT)
		report_text_pause_titles(text, true);
	return destination_write(out, text->str, text->len);
}

static void say_losses(const struct lost_report *lost)
{
	uint64_t missed = lost->pause_events + lost->pauses;

	if (missed)
		say("%" PRIu64 " pauses came too fast to be listed; heaptop stat keeps totals",
		    missed);
	if (queue.dropped)
		say("%" PRIu64
		    " pauses were left out while the output was blocked; write to a file "
		    "with -o",
		    queue.dropped);
}

int command_pauses(const struct options *options)
{
	struct tracer_options tracing = options_for_tracer(options);
	g_autoptr(destination) out = NULL;
	struct snapshot *snapshot;
	struct tracer *tracer;
	enum run_event event;
	int error;

	/* No bytes are shown, and a collector's own calls of malloc would lengthen its pauses. */
	tracing.budget_percent = 0;
	tracing.observer = pause_queue_observer(&queue);
	if (destination_open(options->output, DESTINATION_STREAM, &out) ||
	    run_start(options, &tracing, &tracer))
		return EXIT_FAILURE;
	error = write_titles(out, options->format);
	while (!error && (event = run_wait(-1)) != RUN_END) {
		/* Exited processes are only dropped once a snapshot has had them. */
		if (event == RUN_REFRESH)
			snapshot_free(tracer_collect(tracer));
		error = write_pauses(out, options->format);
	}
	snapshot = tracer_stop(tracer);
	if (!error)
		error = write_pauses(out, options->format);
	if (!error)
		say_losses(&snapshot->lost);
	snapshot_free(snapshot);
	return run_finish(error);
}
