// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The steady site is hit up to about 100 times in each collection, so those set its cost. */
#include "profile/go/go.h"

#include "process/memory.h"
#include "trace/allowance.h"

#define COLLECTIONS_PER_SECOND 50
#define SAVED_COLLECTIONS 300
#define COLLECTION_NS (NS_PER_SEC / COLLECTIONS_PER_SECOND)
#define GENERATIONS_PER_COLLECTION 2 /* see sweepgen in runtime/mheap.go */

struct steady_cost {
	struct allowance allowance;
	uint32_t generation;
};

int go_steady_bind(struct instance *instance)
{
	const struct go_sampling *facts = instance->plan->facts;
	struct steady_cost *cost = instance->state;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint32_t generation;

	if (!memory_read(instance->pid, instance->bias + facts->sweep_generation, &generation,
			 sizeof(generation)))
		return -EAGAIN;
	if (cost) {
		uint64_t collections = (generation - cost->generation) / GENERATIONS_PER_COLLECTION;

		allowance_spend(&cost->allowance, now_ns,
				MIN(collections, 2UL * SAVED_COLLECTIONS) * COLLECTION_NS, 1);
	} else {
		instance->state = cost = g_new0(struct steady_cost, 1);
	}
	cost->generation = generation;
	instance->declined =
		!allowance_open(&cost->allowance, now_ns, SAVED_COLLECTIONS * COLLECTION_NS);
	return instance->declined ? 0 : -EAGAIN;
}
