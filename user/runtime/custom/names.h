/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The names in --allocator and --pause-probes, and what a binary has by them. */
#pragma once

#include "binary/binary.h"

enum probe_kind {
	PROBE_FUNCTION,
	PROBE_USDT,
	PROBE_LTTNG,
	PROBE_KINDS,
};

struct probe_name {
	enum probe_kind kind;
	const char *name; /* interned: SYMBOL, PROVIDER:NAME or PROVIDER:EVENT */
};

struct probe_place {
	uint64_t address;
	uint64_t semaphore;
};

/* "func:", "usdt:" or "lttng:". */
const char *probe_kind_prefix(enum probe_kind kind);

/* These return NULL, or what is wrong with `spec`. */
const char *probe_parse_allocator(const char *spec, struct probe_name *function,
				  unsigned *argument);
const char *probe_parse_pair(const char *spec, struct probe_name pair[2]);

/* struct probe_place: every place of that name. For a function, its entry. */
GArray *probe_find(struct binary *binary, const struct probe_name *probe);

/* Every name of this kind that probe_find() would find, in a list that frees them. */
GPtrArray *probe_list(struct binary *binary, enum probe_kind kind);
