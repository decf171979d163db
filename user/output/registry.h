/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A bounded set of Prometheus series and their text format. It knows nothing of what they mean. */
#pragma once

#include "output/kinds.h"

enum family_type {
	FAMILY_COUNTER,
	FAMILY_HISTOGRAM,
	FAMILY_GAUGE, /* rebuilt in each round */
	FAMILY_RATIO, /* a gauge over the last minute or two, which stays as a counter does */
};

struct family {
	const char *name;
	enum family_type type;
	bool seconds; /* values are nanoseconds, and are shown as seconds */
	bool own;     /* about heaptop itself, with few labels: exempt from the cap */
	const char *help;
};

/* What a FAMILY_RATIO gathered in one minute. It shows the sum over the weight. */
struct window {
	double sum;
	double weight;
};

struct series {
	uint64_t value;		  /* a histogram's sum */
	uint64_t *buckets;	  /* as pause_histogram_add() fills them */
	struct window windows[2]; /* this minute's, and the one before */

	/* The registry's own. */
	uint64_t born_ns;
	uint64_t touched_ns;
	bool announced;
	char labels[];
};

struct registry;

struct registry *registry_new(const struct family *families, unsigned count, uint64_t max_series,
			      uint64_t expire_ns);
void registry_free(struct registry *registry);

/* Starts a round: forgets gauges, and series that have not been touched for too long. */
void registry_begin(struct registry *registry, uint64_t now_ns);

/*
 * Finds or makes the series with these labels, as labels_add() writes them. Past the cap it is the
 * family's one overflow series.
 */
struct series *registry_touch(struct registry *registry, unsigned family, const char *labels);

/* Series as Prometheus counts them, and how often an overflow series has stood in. */
uint64_t registry_size(const struct registry *registry);
uint64_t registry_overflows(const struct registry *registry);

/*
 * With `announce`, new counters read 0 this once: increase() would miss what they held when they
 * were first stored. Returns whether there were any.
 */
bool registry_print(struct registry *registry, GString *out, bool announce);

/* Appends a label to a list of them, unless the value is NULL or empty. */
void labels_add(GString *labels, const char *name, const char *raw_value);
