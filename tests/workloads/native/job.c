/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Rates are kept by fixed work between calls, not by the clock. Like a real program, the job
 * therefore slows down by whatever a tracer costs it, and its calls per second show how much.
 */
#include "workload.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NS_PER_MS 1000000ULL
#define NS_PER_SEC 1000000000ULL
#define CALL_NS 20 /* about what malloc and free take */

struct run {
	const struct job *job;
	const struct entry *entry;
	size_t entry_count;
	void (*round)(struct run *run, size_t size);
	uint64_t random;
	struct tally tally;
};

static double steps_per_ns;

static uint64_t now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * NS_PER_SEC + time.tv_nsec;
}

static void work(uint64_t steps)
{
	for (uint64_t value = 1; steps; steps--) {
		value = value * 3 + 1;
		__asm__ volatile("" : "+r"(value));
	}
}

void job_calibrate(void)
{
	const uint64_t steps = 100000;

	for (int i = 0; i < 5; i++) {
		uint64_t start = now(CLOCK_MONOTONIC);

		work(steps);
		double speed = (double)steps / (double)(now(CLOCK_MONOTONIC) - start);

		if (speed > steps_per_ns)
			steps_per_ns = speed;
	}
}

/* Knuth's MMIX generator, of which the high half is good. */
static uint64_t random_below(struct run *run, uint64_t limit)
{
	run->random = run->random * 6364136223846793005ULL + 1442695040888963407ULL;
	return (run->random >> 32) * limit >> 32;
}

static void round_loop(struct run *run, size_t size)
{
	free(malloc(size)); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
	run->tally.bytes += size;
	run->tally.calls++;
}

static void round_entry(struct run *run, size_t size)
{
	entry_call(run->entry, size, &run->tally);
}

static void round_mixed(struct run *run, size_t size)
{
	entry_call(entry_at(random_below(run, run->entry_count)), size, &run->tally);
}

static void round_direct(struct run *run, size_t size)
{
	entry_call_directly(size, &run->tally);
}

static void round_impossible(struct run *run, size_t size)
{
	(void)size;
	entry_call_in_vain(&run->tally);
}

static void choose_round(struct run *run)
{
	static const struct {
		const char *name;
		void (*round)(struct run *run, size_t size);
	} rounds[] = {{"loop", round_loop},
		      {"mixed", round_mixed},
		      {"direct", round_direct},
		      {"impossible", round_impossible}};

	while (entry_at(run->entry_count))
		run->entry_count++;
	run->entry = entry_named(run->job->entry);
	run->round = run->entry ? round_entry : NULL;
	for (size_t i = 0; i < LENGTH(rounds); i++)
		if (strcmp(run->job->entry, rounds[i].name) == 0)
			run->round = rounds[i].round;
	if (!run->round)
		errx(2, "no entry %s", run->job->entry);
}

/* So many rounds with work after each, then a rest without allocation. */
struct phase {
	uint64_t rounds;
	uint64_t gap_ns;
	uint64_t busy_rest_ns;
	uint64_t sleep_ns;
};

static struct phase next_phase(struct run *run)
{
	const struct job *job = run->job;
	uint64_t period = job->period_ms * NS_PER_MS;

	if (!job->rate)
		return (struct phase){.rounds = 4096};

	uint64_t gap = NS_PER_SEC / job->rate, per_period = period / (gap + !gap) + 1;

	if (strcmp(job->shape, "steady") == 0)
		return (struct phase){job->rate / 1000 + 1, gap, 0, 0};
	if (strcmp(job->shape, "sleepy") == 0)
		return (struct phase){per_period, 0, 0, per_period * gap};
	/* These two make all their calls in a quarter of the time. */
	if (strcmp(job->shape, "periodic") == 0)
		return (struct phase){per_period, gap / 4, period * 3 / 4, 0};
	if (strcmp(job->shape, "bursty") == 0)
		return (struct phase){random_below(run, 2 * per_period), gap / 4,
				      random_below(run, period * 3 / 2), 0};
	errx(2, "no shape %s", job->shape);
}

struct tally job_run(const struct job *job)
{
	struct run run = {.job = job, .random = job->seed};
	uint64_t start = now(CLOCK_MONOTONIC), cpu_start = now(CLOCK_THREAD_CPUTIME_ID);
	uint64_t left = job->count ? job->count : UINT64_MAX;
	uint64_t deadline = job->ms ? start + job->ms * NS_PER_MS : UINT64_MAX;
	uint64_t sizes = job->max > job->min ? job->max - job->min + 1 : 0;

	choose_round(&run);
	while (left && !job->stop && now(CLOCK_MONOTONIC) < deadline) {
		struct phase phase = next_phase(&run);
		uint64_t gap = phase.gap_ns > CALL_NS ? phase.gap_ns - CALL_NS : 0;
		uint64_t steps = (uint64_t)((double)gap * steps_per_ns);

		for (; phase.rounds && left; phase.rounds--, left--) {
			run.round(&run, job->min + (sizes ? random_below(&run, sizes) : 0));
			work(steps);
		}
		work((uint64_t)((double)phase.busy_rest_ns * steps_per_ns));
		if (phase.sleep_ns)
			nanosleep(&(struct timespec){(time_t)(phase.sleep_ns / NS_PER_SEC),
						     (long)(phase.sleep_ns % NS_PER_SEC)},
				  NULL);
	}
	run.tally.ns = now(CLOCK_MONOTONIC) - start;
	run.tally.cpu_ns = now(CLOCK_THREAD_CPUTIME_ID) - cpu_start;
	return run.tally;
}
