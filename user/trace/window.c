// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Turns the records from both ends of a window into samples for the estimate. */
#include "trace/watch.h"

#include <math.h>
#include <stdlib.h>

/* Each link on an instruction adds this much to every hit on it, in every process. */
#define LINK_COST_NS 27
/* A real program has more for a trap to evict than the calibration has, and runs on another CPU. */
#define TRAP_DOUBT 0.1
/* Work that streams through memory leaves a trap cold: dearer by this part of that work, at most.
 */
#define COLD_DOUBT 0.07
#define MAX_COLD_DOUBT 0.8 /* of the trap */
/* heaptop's own wake-ups and the first, cold hits land on the ends of a window. */
#define EDGE_NS 30000

#define GROWTH(field) ((double)after->field - (double)before->field)

static struct window_sample time_thread(const struct ht_thread_record *before,
					const struct ht_thread_record *after, double wall_ns,
					const double trap_ns[HT_TRAPS])
{
	struct window_sample sample = {.wall_ns = wall_ns,
				       .cpu_ns = CLAMP(GROWTH(cpu_ns), 0, wall_ns)};
	double timed_ns;

	sample.slept = before->asleep || after->sleeps != before->sleeps;
	for (unsigned trap = 0; trap < HT_TRAPS; trap++) {
		sample.hits += GROWTH(hits[trap]);
		sample.probe_ns += GROWTH(hits[trap]) * trap_ns[trap];
	}
	sample.probe_doubt_ns =
		sample.probe_ns * TRAP_DOUBT + CLAMP((sample.cpu_ns - sample.probe_ns) * COLD_DOUBT,
						     0, sample.probe_ns * MAX_COLD_DOUBT);
	sample.probe_ns += GROWTH(sampling_ns);
	if (GROWTH(timed_hits) < sample.hits / 2 || !GROWTH(timed_hits))
		return sample;
	/* What the CPU time has beyond that of evenly spaced hits is the edges', or a calmer phase.
	 */
	timed_ns = GROWTH(timed_ns) * sample.hits / GROWTH(timed_hits);
	sample.probe_ns += CLAMP(sample.cpu_ns - timed_ns, -EDGE_NS, EDGE_NS);
	return sample;
}

static void find_trap_costs(const struct tracer *tracer, const struct target *target,
			    double trap_ns[HT_TRAPS])
{
	unsigned other_links = 0;

	list_for_each(struct loaded_plan, loaded, target->watch.armed)
		other_links = MAX(other_links, loaded->armed - 1);
	for (unsigned trap = 0; trap < HT_TRAPS; trap++)
		trap_ns[trap] =
			(double)tracer->kernel.status->trap_ns[trap] + LINK_COST_NS * other_links;
}

struct window_summary window_absorb(struct tracer *tracer, struct target *target,
				    const struct arming_result *result)
{
	static const struct ht_thread_record unborn;
	const struct tracer_observer *observer = &tracer->options->observer;
	const struct ht_thread_record *first = (void *)result->before->data;
	double trap_ns[HT_TRAPS];
	struct window_summary summary = {0};

	if (!result->before->len)
		return summary;
	find_trap_costs(tracer, target, trap_ns);
	g_array_sort(result->before, compare_u64);
	array_for_each(struct ht_thread_record, after, result->after) {
		const struct ht_thread_record *found =
			bsearch(after, first, result->before->len, sizeof(*after), compare_u64);
		const struct ht_thread_record *before = found ? found : &unborn;
		uint64_t begin_ns = (found ? found : first)->now_ns;
		struct window_sample sample =
			time_thread(before, after, (double)(after->now_ns - begin_ns), trap_ns);

		summary.wall_ns = fmax(summary.wall_ns, sample.wall_ns);
		if (after->slot != target->slot || (sample.cpu_ns <= 0 && !sample.hits))
			continue;
		say_debug(
			"window on thread %u: %.0f hits, %.0f ns on a CPU, %.0f ns of it in probes",
			after->tid, sample.hits, sample.cpu_ns, sample.probe_ns);
		summary.cpu_ns += sample.cpu_ns;
		summary.hits += sample.hits;
		summary.probe_share = fmax(summary.probe_share, sample.probe_ns / sample.wall_ns);
		target->watch.last_ran_ns = after->now_ns;
		ledger_add_window(&target->ledger, found, after, sample);
		if (observer->window && sample.hits)
			observer->window(observer->context, target->slot,
					 &(struct window_report){(pid_t)after->tid, begin_ns,
								 after->now_ns,
								 window_untraced_ns(&sample)});
	}
	return summary;
}
