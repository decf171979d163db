// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/run.h"
#include "output/json.h"

int command_stat(const struct options *options)
{
	struct tracer_options tracing = options_for_tracer(options);
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(destination) out = NULL;
	struct snapshot *snapshot;
	struct tracer *tracer;

	tracing.keep_exited = true;
	if (destination_open(options->output, DESTINATION_REPORT, &out) ||
	    run_start(options, &tracing, &tracer))
		return EXIT_FAILURE;
	while (run_wait(-1) != RUN_END)
		continue;
	snapshot = tracer_stop(tracer);
	report_json(text, snapshot, false);
	snapshot_free(snapshot);
	return run_finish(destination_write(out, text->str, text->len));
}
