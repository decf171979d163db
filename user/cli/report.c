// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/report.h"

#include <stdlib.h>

#include "cli/destination.h"
#include "cli/run.h"
#include "output/json.h"
#include "output/overview.h"
#include "output/text.h"

struct reporter {
	const struct options *options;
	bool periodic;
	destination *out;
	struct registry *registry;
};

/* Frees the snapshot. */
static int report(const struct reporter *reporter, struct snapshot *snapshot)
{
	const struct options *options = reporter->options;
	g_autoptr(GString) text = g_string_new(NULL);

	if (options->format == FORMAT_JSON) {
		report_json(text, snapshot, reporter->periodic);
	} else if (options->format == FORMAT_PROMETHEUS) {
		metrics_add(reporter->registry, &options->metrics, snapshot);
		registry_print(reporter->registry, text, false);
	} else if (reporter->periodic) {
		report_top(text, snapshot, &options->listing, options->rows);
	} else {
		report_text(text, snapshot, options->rows, options->listing.threads);
	}
	snapshot_free(snapshot);
	return destination_write(reporter->out, text->str, text->len);
}

int report_run(const struct options *options, bool periodic)
{
	bool stream = periodic && options->format != FORMAT_PROMETHEUS;
	struct tracer_options tracing = options_for_tracer(options);
	struct reporter reporter = {.options = options, .periodic = periodic};
	g_autoptr(destination) out = NULL;
	struct snapshot *last;
	struct tracer *tracer;
	enum run_event event;
	int error = 0;

	tracing.keep_exited = !periodic;
	if (destination_open(options->output, stream ? DESTINATION_STREAM : DESTINATION_REPORT,
			     &out) ||
	    run_start(options, &tracing, &tracer))
		return EXIT_FAILURE;
	reporter.out = out;
	reporter.registry = metrics_new(&options->metrics);
	while (!error && (event = run_wait(-1)) != RUN_END)
		if (periodic && event == RUN_REFRESH)
			error = report(&reporter, tracer_collect(tracer));
	last = tracer_stop(tracer);
	if (error)
		snapshot_free(last);
	else
		error = report(&reporter, last);
	registry_free(reporter.registry);
	return run_finish(error);
}
