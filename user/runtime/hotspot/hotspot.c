// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* HotSpot, JDK 8 to 25. docs/java.md has what it relies on. */
#include "runtime/hotspot/hotspot.h"

extern const struct adapter hotspot_adapter;

static void hotspot_plan(struct binary *binary, G_GNUC_UNUSED const struct plan_request *request,
			 GPtrArray *plans)
{
	struct hotspot_facts *facts;
	struct vmstructs structs;
	struct plan *plan;

	if (!vmstructs_find(binary, &structs))
		return;
	facts = g_new0(struct hotspot_facts, 1);
	facts->structs = structs;
	plan = plan_new(&hotspot_adapter, binary, plans);
	plan->facts = facts;
	plan->heap = (struct heap_plan){.name = g_intern_static_string("hotspot"),
					.source = SOURCE_COUNTER,
					.managed = true};
	plan->collector.runtime = plan->heap.name;
	safepoints_plan(plan);
	threads_plan(plan);
	thread_names_plan(binary, &facts->names);
}

static int hotspot_bind(struct instance *instance)
{
	int error = threads_bind(instance);

	if (error != -EAGAIN)
		safepoints_bind(instance);
	return error;
}

const struct adapter hotspot_adapter = {
	.name = "hotspot",
	.plan = hotspot_plan,
	.bind = hotspot_bind,
	.name_pause = operations_name,
	.has_paused = safepoints_have_happened,
	.name_thread = thread_names_read,
};
