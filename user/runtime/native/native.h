/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The parts of the adapter for malloc() and its kin. */
#pragma once

#include "runtime/plan.h"

/* Where jemalloc keeps a thread's allocated bytes, from the thread pointer. */
struct jemalloc_counter {
	uint64_t slot; /* of the GOT, whose value is to be added; or 0 */
	int64_t offset;
};

/* False unless the fast path of this malloc() is one that keeps such a counter. */
bool jemalloc_find_counter(struct binary *binary, uint64_t malloc_entry,
			   struct jemalloc_counter *counter);

/*
 * Marks every branch by which one of `entries`, a set of addresses, reaches another. `own_names` is
 * a NULL-terminated list of what the names of the allocator's other functions contain.
 * Fills in the plan's `own_code` on the way.
 */
void nesting_add_sites(struct plan *plan, GHashTable *entries, const char *const *own_names);

/* The adapter's plan_large(). */
void large_plan_levels(const struct plan *plan, GPtrArray *found);
