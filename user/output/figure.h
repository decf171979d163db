/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Numbers for people: three digits, a unit, and a mark that says how good they are. */
#pragma once

#include "trace/snapshot.h"

enum unit {
	UNIT_BYTES, /* K is 1024 */
	UNIT_COUNT, /* k is 1000 */
	UNIT_NS,
	UNIT_SHARE, /* 1 is 100% */
};

/* A zeroed figure is one that does not apply, such as the pauses of a C program. */
struct figure {
	bool applies;
	enum unit unit;
	enum accuracy accuracy;
	double value;
};

/* Returned by value, so that `figure_text(x).text` can be an argument. */
struct short_text {
	char text[32];
};

struct figure figure_of(enum unit unit, enum accuracy accuracy, double value);

/* An exact figure, or an unknown one for HT_UNKNOWN. */
struct figure figure_exact(enum unit unit, uint64_t value);

/* For each second of `ns`; a time becomes a share. */
struct figure figure_rate(struct figure figure, uint64_t ns);

/* Does not apply if there was no pause. The quantile 1 is the exact maximum. */
struct figure figure_quantile(const struct pause_stats *stats, double quantile);

/* Such as 1.25G. "~" marks an estimate, ">" a lower bound; "?" is unknown, "-" does not apply. */
struct short_text figure_text(struct figure figure);

/* Local time as HH:MM:SS, with milliseconds if asked. */
struct short_text clock_text(uint64_t unix_ns, bool milliseconds);
