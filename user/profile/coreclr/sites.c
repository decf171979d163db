// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Where CoreCLR's allocations are sampled: in the function that fires the best of its events. */
#include "profile/coreclr/coreclr.h"

#include "runtime/coreclr/internals.h"

/* From vm/ClrEtwAll.man in the runtime. */
#define KEYWORD_GC 0x1ULL
#define KEYWORD_ALLOCATION_SAMPLING 0x80000000000ULL

/* Arguments are numbered from 1. */
struct allocation_event {
	const char *name;
	uint64_t keyword;
	unsigned type_argument;
	unsigned size_argument;
	unsigned tick_argument;
};

/* The best comes first. */
static const struct allocation_event allocation_events[] = {
	{"DotNETRuntime:AllocationSampled", KEYWORD_ALLOCATION_SAMPLING, 4, 6, 0},
	{"DotNETRuntime:GCAllocationTick_V4", KEYWORD_GC, 6, 9, 4},
};

static void add_site(struct plan *plan, const struct allocation_event *event, uint64_t function,
		     bool exact)
{
	const struct ht_operand args[] = {
		[HT_CORECLR_ARG_TYPE_NAME] = operand_argument(event->type_argument),
		[HT_CORECLR_ARG_OBJECT_SIZE] = operand_argument(event->size_argument),
		[HT_CORECLR_ARG_TICK_BYTES] = event->tick_argument
						      ? operand_argument(event->tick_argument)
						      : (struct ht_operand){0},
		[HT_CORECLR_ARG_EXACT] = operand_constant(exact),
	};

	plan_add_entry_site(plan, HT_ROLE_PRIVATE, function, event->name, args, G_N_ELEMENTS(args))
		->program = "sample_coreclr";
}

static void plan_coreclr(struct binary *binary, const struct plan_request *request,
			 GPtrArray *plans)
{
	struct coreclr_sampling *facts;
	struct plan *plan;
	uint64_t function;

	if (!coreclr_is_runtime(binary))
		return;
	plan = plan_new(&coreclr_sampling_adapter, binary, plans);
	plan->facts = facts = g_new0(struct coreclr_sampling, 1);
	facts->version = coreclr_version(binary);
	for (size_t i = 0; i < G_N_ELEMENTS(allocation_events) && !facts->keyword; i++) {
		const struct allocation_event *event = &allocation_events[i];

		if (!coreclr_event_functions(binary, &event->name, 1, &function))
			continue;
		facts->keyword = event->keyword;
		facts->ticks = event->tick_argument;
		add_site(plan, event, function, request->exact);
	}
}

const struct adapter coreclr_sampling_adapter = {.name = "coreclr samples", .plan = plan_coreclr};
