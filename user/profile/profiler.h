/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Takes the samples of a tracer's run, on a thread of its own, and makes a profile of them. */
#pragma once

#include "profile/profile.h"
#include "trace/tracer.h"

struct profiler;

/* Sets the samplers and the observer in `tracing`. Free it after the tracer. */
struct profiler *profiler_new(bool live, uint64_t sample_bytes, struct tracer_options *tracing);
void profiler_free(struct profiler *profiler);

/* Once the tracer has started. On failure it has said why. */
int profiler_start(struct profiler *profiler);

/* So far. Any thread may ask. */
uint64_t profiler_samples(const struct profiler *profiler);
uint64_t profiler_lost_samples(const struct profiler *profiler);

/* `snapshot` is from tracer_stop(), and gets the lost samples. The result is the profiler's. */
const struct profile_report *profiler_finish(struct profiler *profiler, struct snapshot *snapshot);
