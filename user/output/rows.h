/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A process or a thread, reduced to the figures of one line of top. */
#pragma once

#include "output/figure.h"

enum row_figure {
	/* The runtime's own heap where that is measured, and otherwise every heap. */
	ROW_RATE,
	ROW_TOTAL,
	ROW_NATIVE_RATE, /* the native heap below a measured runtime */
	ROW_CALL_RATE,
	ROW_RESIDENT,
	ROW_PAUSE_RATE,
	ROW_PAUSE_SHARE,
	ROW_PAUSE_P99,
	ROW_PAUSE_MAX,
	ROW_PAUSE_NOW,
	ROW_COST,
	ROW_FIGURES,
};

/* Points into its snapshot. */
struct row {
	const struct process_report *process;
	pid_t tid; /* 0 for a process, and for what a runtime does not count by thread */
	const char *thread;
	const char *runtime;
	bool exited;
	struct figure figures[ROW_FIGURES];
};

/* Both return struct row. */
GArray *rows_of_processes(const struct snapshot *snapshot);
GArray *rows_of_threads(const struct snapshot *snapshot);

/* Bytes a second in all heaps. */
double row_rate(const struct row *row);

/* Unique in a run, but for a TID that one process has had twice. */
uint64_t row_key(const struct row *row);
uint64_t row_key_of(uint64_t process_id, pid_t tid);
