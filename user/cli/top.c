// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/pause_queue.h"
#include "cli/report.h"
#include "cli/run.h"
#include "output/overview.h"
#include "output/top/screen.h"
#include "output/top/top.h"

#define FIRST_REFRESH_NS (300 * NS_PER_MS)
#define PARTING_ROWS 15

static struct pause_queue queue;

/* Returns whether the user quit. */
static bool interact(struct top *top, struct tracer *tracer)
{
	enum run_event event;

	run_refresh_within(FIRST_REFRESH_NS);
	top_draw(top);
	while ((event = run_wait(screen_input())) != RUN_END) {
		if (event == RUN_REFRESH) {
			struct snapshot *snapshot = tracer_collect(tracer);
			g_autoptr(GArray) pauses = pause_queue_take(&queue);

			top_update(top, snapshot, pauses);
		}
		if (!top_read_keys(top))
			return true;
		top_draw(top);
	}
	return false;
}

/* The screen vanishes, so a run that ended by itself leaves its last figures behind. */
static int write_parting(const struct options *options, const struct snapshot *snapshot)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(destination) out = NULL;
	int error = destination_open(NULL, DESTINATION_STREAM, &out);

	report_top(text, snapshot, &options->listing, options->rows ? options->rows : PARTING_ROWS);
	return error ? error : destination_write(out, text->str, text->len);
}

static int run_live(const struct options *options)
{
	struct tracer_options tracing = options_for_tracer(options);
	struct snapshot *last;
	struct tracer *tracer;
	bool quit = false;
	int error;

	tracing.observer = pause_queue_observer(&queue);
	if (run_start(options, &tracing, &tracer))
		return EXIT_FAILURE;
	error = screen_open(options->selection.command);
	if (!error) {
		struct top *top = top_new(&options->listing, options->rows);

		run_on_suspend(screen_set_visible);
		quit = interact(top, tracer);
		run_on_suspend(NULL);
		screen_close();
		top_free(top);
	}
	last = tracer_stop(tracer);
	if (!error && !quit)
		error = write_parting(options, last);
	snapshot_free(last);
	return run_finish(error);
}

int command_top(const struct options *options)
{
	if (options->batch || options->output || options->format != FORMAT_TEXT || !screen_usable())
		return report_run(options, true);
	return run_live(options);
}
