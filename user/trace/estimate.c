// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/estimate.h"

#include <math.h>

/* No call of an allocator is faster. */
#define MIN_CALL_NS 4.0
/* Work runs at another speed on a CPU that traps, and the CPU time is read to a few microseconds.
 */
#define SPEED_DOUBT 0.02
#define MIN_WINDOWS 4.0
#define MIN_EFFECTIVE_WINDOWS 2.5

static double work_at_least_ns(const struct window_sample *sample, double probe_ns)
{
	return fmax(sample->cpu_ns - probe_ns, sample->hits * MIN_CALL_NS);
}

/* Less than this drowns in the noise of the traps, and to divide by it would give wild rates. */
static double work_ns(const struct window_sample *sample)
{
	return fmax(work_at_least_ns(sample, sample->probe_ns), sample->probe_doubt_ns / 4);
}

/* Less work would not have shortened a sleep, but it would have had to wait less for a CPU. */
double window_untraced_ns(const struct window_sample *sample)
{
	double cpu_ns = work_ns(sample);
	double away_ns = fmax(sample->wall_ns - sample->cpu_ns, 0);

	return cpu_ns +
	       (sample->slept || sample->cpu_ns <= 0 ? away_ns : away_ns * cpu_ns / sample->cpu_ns);
}

void evidence_add(struct evidence *evidence, const struct window_sample *sample)
{
	double cpu_ns = work_ns(sample);
	double wall_ns = window_untraced_ns(sample);
	double x;
	double y;

	if (cpu_ns <= 0)
		return;
	x = cpu_ns / wall_ns;
	y = sample->bytes / wall_ns;
	evidence_merge(
		evidence,
		&(struct evidence){
			.windows = 1,
			.x = x,
			.xx = x * x,
			.y = y,
			.yy = y * y,
			.xy = x * y,
			.calls = sample->calls / wall_ns,
			.largest_y = y,
			.y_if_traps_cost_more =
				y * cpu_ns /
				work_at_least_ns(sample, sample->probe_ns + sample->probe_doubt_ns),
		});
}

static void add_scaled(struct evidence *sum, const struct evidence *part, double scale)
{
	sum->windows += part->windows * scale;
	sum->x += part->x * scale;
	sum->xx += part->xx * scale;
	sum->y += part->y * scale;
	sum->yy += part->yy * scale;
	sum->xy += part->xy * scale;
	sum->calls += part->calls * scale;
	sum->largest_y = fmax(sum->largest_y, part->largest_y * scale);
	sum->y_if_traps_cost_more += part->y_if_traps_cost_more * scale;
}

void evidence_merge(struct evidence *sum, const struct evidence *part)
{
	add_scaled(sum, part, 1);
}

void evidence_fade(struct evidence *evidence, double windows)
{
	struct evidence faded = {0};

	if (evidence->windows <= windows)
		return;
	add_scaled(&faded, evidence, windows / evidence->windows);
	*evidence = faded;
}

/* Student's t for 95%, to within 2% from 1.5 degrees of freedom. */
static double t_quantile(double freedom)
{
	return 1.96 + 2.3 / freedom + 3.2 / pow(freedom, 2) + 3.4 / pow(freedom, 3);
}

bool evidence_rate(const struct evidence *evidence, struct rate *rate)
{
	double windows = evidence->xx > 0 ? evidence->x * evidence->x / evidence->xx : 0;
	double residuals;
	double mean;

	if (evidence->windows < MIN_WINDOWS || windows < MIN_EFFECTIVE_WINDOWS)
		return false;
	mean = evidence->y / evidence->x;
	residuals = fmax(evidence->yy - 2 * mean * evidence->xy + mean * mean * evidence->xx, 0);
	rate->bytes = fmax(mean, 0);
	rate->calls = evidence->calls / evidence->x;
	rate->random_margin =
		t_quantile(windows - 1) * sqrt(residuals * windows / (windows - 1)) / evidence->x;
	/* Sizes have a long tail, which few windows underrate: allow for two more like the largest.
	 */
	rate->random_margin += 2 * fmax(evidence->largest_y - mean, 0) / evidence->x;
	rate->systematic_margin = fabs(evidence->y_if_traps_cost_more - evidence->y) / evidence->x +
				  (mean < 0 ? -mean : mean * SPEED_DOUBT);
	return true;
}
