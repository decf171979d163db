/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * LTTng-UST tracepoints. Their code tests a state word each time it is passed, whether or not a
 * session records the event, so a probe on that test sees every event with no daemon.
 */
#pragma once

#include "binary/binary.h"

struct lttng_site {
	unsigned tracepoint; /* index into the names that were asked for */
	uint64_t test;	     /* the instruction that reads the state */
	uint64_t address;    /* where to probe: the branch on the state where that is safe */
};

/* Every tracepoint's name as PROVIDER:EVENT, in a list that frees them. Empty if there is none. */
GPtrArray *lttng_names(struct binary *binary);

/*
 * struct lttng_site: each place that fires one of `names`, given as PROVIDER:EVENT. Empty if there
 * is none. This reads all of the binary's code if a name exists: ask for everything in one call.
 * It finds none in code that gcc built with both -O0 and -fno-PIE, where addresses are immediates.
 */
GArray *lttng_find_sites(struct binary *binary, const char *const *names, size_t count);
