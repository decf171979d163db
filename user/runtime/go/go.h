/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The parts of the Go adapter. */
#pragma once

#include "binary/gotable.h"
#include "runtime/plan.h"

#define GO_MAX_ENDS 3

struct go_facts {
	uint64_t counter;
	/* Memory of the runtime that stays zero until its first pause. */
	uint64_t pause_records[GO_MAX_ENDS];
	size_t pause_record_bytes;
};

/* Each returns false, having added no site, if the code is not what it knows. */
bool go_plan_pauses(struct plan *plan, struct gotable *table, unsigned release);
bool go_plan_allocation_sites(struct plan *plan, struct gotable *table);

/* The address of gcController.totalAlloc, or 0. */
uint64_t go_find_counter(const struct binary *binary, struct gotable *table);

struct pause_kind go_name_pause(const struct instance *instance, uint64_t code);
bool go_has_paused(const struct instance *instance);

/* A plugin has a copy of the runtime, but runs on that of the program which loads it. */
bool go_is_plugin(struct binary *binary);
