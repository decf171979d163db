// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/figure.h"

#include <math.h>

#define THREE_DIGITS 999.5 /* the least that rounds to four */
#define STEPS 8		   /* with an empty one at the end */

struct step {
	double size;
	const char *suffix;
};

/* clang-format off */
static const struct step unit_steps[][STEPS] = {
	[UNIT_BYTES] = {{1, "B"}, {0x1p10, "K"}, {0x1p20, "M"}, {0x1p30, "G"}, {0x1p40, "T"},
			{0x1p50, "P"}, {0x1p60, "E"}},
	[UNIT_COUNT] = {{1, ""}, {1e3, "k"}, {1e6, "M"}, {1e9, "G"}, {1e12, "T"}, {1e15, "P"},
			{1e18, "E"}},
	[UNIT_NS] = {{1, "ns"}, {1e3, "us"}, {1e6, "ms"}, {1e9, "s"}, {60e9, "min"}, {3600e9, "h"},
		     {86400e9, "d"}},
	[UNIT_SHARE] = {{0.01, "%"}},
};
/* clang-format on */

struct figure figure_of(enum unit unit, enum accuracy accuracy, double value)
{
	return (struct figure){true, unit, accuracy, accuracy == ACCURACY_UNKNOWN ? 0 : value};
}

struct figure figure_exact(enum unit unit, uint64_t value)
{
	return figure_of(unit, value == HT_UNKNOWN ? ACCURACY_UNKNOWN : ACCURACY_EXACT,
			 (double)value);
}

struct figure figure_rate(struct figure figure, uint64_t ns)
{
	if (!figure.applies)
		return figure;
	if (!ns)
		return figure_of(figure.unit, ACCURACY_UNKNOWN, 0);
	if (figure.unit == UNIT_NS)
		return figure_of(UNIT_SHARE, figure.accuracy, figure.value / (double)ns);
	return figure_of(figure.unit, figure.accuracy, figure.value * NS_PER_SEC / (double)ns);
}

struct figure figure_quantile(const struct pause_stats *stats, double quantile)
{
	if (!stats->pauses || !stats->buckets->len)
		return (struct figure){0};
	return figure_exact(UNIT_NS,
			    quantile < 1 ? pause_stats_quantile(stats, quantile) : stats->max_ns);
}

static int decimals(double value, const struct step *step)
{
	if (step->size == 1 && value == floor(value))
		return 0;
	return value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
}

struct short_text figure_text(struct figure figure)
{
	static const char *const marks[] = {
		[ACCURACY_EXACT] = "", [ACCURACY_ESTIMATED] = "~", [ACCURACY_LOWER_BOUND] = ">"};
	const struct step *step = unit_steps[figure.unit];
	struct short_text result;
	double value;

	if (!figure.applies)
		return (struct short_text){"-"};
	if (figure.accuracy == ACCURACY_UNKNOWN)
		return (struct short_text){"?"};
	/* Most figures of a crowded machine. */
	if (!figure.value && figure.accuracy == ACCURACY_EXACT)
		return figure.unit == UNIT_SHARE ? (struct short_text){"0%"}
						 : (struct short_text){"0"};
	while (step[1].size && figure.value / step->size >= THREE_DIGITS)
		step++;
	value = figure.value / step->size;
	g_snprintf(result.text, sizeof(result.text), "%s%.*f%s", marks[figure.accuracy],
		   value ? decimals(value, step) : 0, value,
		   value || figure.unit == UNIT_SHARE ? step->suffix : "");
	return result;
}

struct short_text clock_text(uint64_t unix_ns, bool milliseconds)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_SEC);
	struct short_text result;
	struct tm local;
	size_t length;

	length = strftime(result.text, sizeof(result.text), "%T", localtime_r(&seconds, &local));
	if (milliseconds)
		g_snprintf(result.text + length, sizeof(result.text) - length, ".%03llu",
			   unix_ns % NS_PER_SEC / NS_PER_MS);
	return result;
}
