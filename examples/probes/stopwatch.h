/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How the examples keep their own figures. */
#pragma once

#include <stdio.h>
#include <time.h>

struct stopwatch {
	long long laps;
	long long total_ns;
};

static inline long long stopwatch_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static inline void stopwatch_start(struct stopwatch *watch)
{
	watch->total_ns -= stopwatch_now();
}

static inline void stopwatch_stop(struct stopwatch *watch)
{
	watch->total_ns += stopwatch_now();
	watch->laps++;
}

static inline void stopwatch_print(const struct stopwatch *pauses, size_t bytes, size_t calls)
{
	printf("{\"bytes\": %zu, \"calls\": %zu, \"pauses\": %lld, \"pause_ns\": %lld}\n", bytes,
	       calls, pauses->laps, pauses->total_ns);
}
