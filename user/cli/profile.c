// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/run.h"
#include "output/profile/formats.h"
#include "profile/profiler.h"

#define ERASE_LINE "\r\033[K"

typedef void write_fn(GString *out, const struct profile_report *report);

static write_fn *writer_for(const char *path)
{
	static const struct {
		const char *suffix;
		write_fn *write;
	} formats[] = {
		{".pb.gz", profile_write_pprof},   {".pprof", profile_write_pprof},
		{".folded", profile_write_folded}, {".html", profile_write_flame},
		{".txt", profile_write_table},
	};
	g_autofree char *lower = NULL;

	if (!path || !strcmp(path, "-") || g_str_has_prefix(path, "/dev/"))
		return profile_write_table;
	lower = g_ascii_strdown(path, -1);
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		if (g_str_has_suffix(lower, formats[i].suffix))
			return formats[i].write;
	}
	return NULL;
}

static void wait_for_end(const struct options *options, const struct profiler *profiler)
{
	/* A command has the terminal to itself. */
	bool progress = isatty(STDERR_FILENO) && !options->selection.command;
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	enum run_event event;

	while ((event = run_wait(-1)) != RUN_END) {
		if (progress && event == RUN_REFRESH)
			fprintf(stderr,
				ERASE_LINE "heaptop: %.0f s, %" PRIu64 " samples, %" PRIu64
					   " lost; Ctrl-C ends the profile",
				(double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / NS_PER_SEC,
				profiler_samples(profiler), profiler_lost_samples(profiler));
	}
	if (progress)
		fputs(ERASE_LINE, stderr);
}

static int write_profile(destination *out, write_fn *write, const struct profile_report *report)
{
	g_autoptr(GString) file = g_string_new(NULL);
	g_autofree char *summary = profile_summary(report);
	int error;

	write(file, report);
	error = destination_write(out, file->str, file->len);
	if (error)
		return error;
	if (write != profile_write_table)
		say("%s", summary);
	list_for_each(const char, note, report->notes)
		say("%s", note);
	return 0;
}

int command_profile(const struct options *options)
{
	struct tracer_options tracing = options_for_tracer(options);
	write_fn *write = writer_for(options->output);
	g_autoptr(destination) out = NULL;
	struct profiler *profiler;
	struct snapshot *snapshot;
	struct tracer *tracer;
	int status = EXIT_FAILURE;
	int error;

	if (!write)
		return fail(EXIT_USAGE,
			    "cannot tell the format of %s: end its name in .pb.gz, .folded, .html "
			    "or .txt",
			    options->output);
	if (destination_open(options->output, DESTINATION_REPORT, &out))
		return EXIT_FAILURE;
	profiler = profiler_new(options->live, options->sample_bytes, &tracing);
	if (!run_start(options, &tracing, &tracer)) {
		error = profiler_start(profiler);
		if (!error)
			wait_for_end(options, profiler);
		snapshot = tracer_stop(tracer);
		if (!error)
			error = write_profile(out, write, profiler_finish(profiler, snapshot));
		snapshot_free(snapshot);
		status = run_finish(error);
	}
	profiler_free(profiler);
	return status;
}
