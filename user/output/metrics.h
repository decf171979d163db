/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Snapshots as Prometheus metrics. docs/prometheus.md describes them. */
#pragma once

#include "output/registry.h"

struct metrics_options {
	bool label_pid;
	bool label_thread;
	uint64_t max_series;
	uint64_t expire_ns;
};

struct registry *metrics_new(const struct metrics_options *options);

/* Adds what is recent, so every snapshot of the run must come here, once. */
void metrics_add(struct registry *registry, const struct metrics_options *options,
		 const struct snapshot *snapshot);
