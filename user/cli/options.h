/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The command line, checked and turned into values. */
#pragma once

#include "output/address.h"
#include "output/columns.h"
#include "output/metrics.h"
#include "trace/tracer.h"

#define EXIT_USAGE 2

enum command {
	COMMAND_TOP,
	COMMAND_STAT,
	COMMAND_PAUSES,
	COMMAND_PROFILE,
	COMMAND_SERVE,
	COMMAND_CHECK,
	COMMANDS,
};

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_PROMETHEUS,
};

struct options {
	enum command command;
	bool help;
	bool version;

	struct selection selection; /* .command points into argv */
	struct plan_request request;
	double budget_percent;
	bool no_preload;

	uint64_t duration_ns; /* 0: no limit */
	uint64_t interval_ns;
	uint64_t count; /* of refreshes; 0: no limit */

	enum format format;
	const char *output; /* NULL: standard output */

	bool batch;
	struct listing listing;
	uint64_t rows; /* 0: all */

	struct address listen_address;
	struct metrics_options metrics;

	bool live;
	uint64_t sample_bytes; /* 0: not given */
};

/* On wrong usage it has said why. Call options_clear() either way. */
int options_parse(int argc, char **argv, struct options *options);
void options_clear(struct options *options);

/* Shares the strings of `options`. The caller adds keep_exited, samplers and its observer. */
struct tracer_options options_for_tracer(const struct options *options);
