// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A plan for each --allocator and --pause-probes that a binary has. */
#include "binary/exits.h"
#include "bpf/runtime_types.h"
#include "runtime/custom/names.h"
#include "runtime/plan.h"

extern const struct adapter custom_adapter;

static void plan_allocator(struct binary *binary, const struct probe_name *function,
			   unsigned argument, GPtrArray *plans)
{
	g_autoptr(GArray) places = probe_find(binary, function);
	struct ht_operand size = operand_argument(argument);
	struct plan *plan;

	if (!places->len)
		return;
	plan = plan_new(&custom_adapter, binary, plans);
	plan->heap = (struct heap_plan){
		.name = function->name,
		.source = SOURCE_PROBE,
		.requested = true,
		.has_calls = true,
	};
	array_for_each(const struct probe_place, place, places)
		plan_add_entry_site(plan, HT_ROLE_ALLOCATION, place->address, function->name, &size,
				    1);
}

static void add_places(struct plan *plan, const struct probe_name *probe, const GArray *places,
		       enum ht_role role)
{
	g_autofree char *label = g_strconcat(probe_kind_prefix(probe->kind), probe->name, NULL);

	array_for_each(const struct probe_place, place, places) {
		if (probe->kind == PROBE_FUNCTION)
			plan_add_entry_site(plan, role, place->address, label, NULL, 0);
		else
			plan_add_site(plan, role, place->address, label)->semaphore =
				place->semaphore;
	}
}

/* From the entry of each function of this name to its return. */
static void add_calls(struct plan *plan, const struct probe_name *function, const GArray *places)
{
	g_autofree char *label = g_strconcat("return from ", function->name, NULL);
	g_autoptr(GArray) exits = g_array_new(FALSE, FALSE, sizeof(struct exit));
	struct ht_operand args[HT_ARGS] = {0};

	array_for_each(const struct probe_place, place, places) {
		if (!exits_find(plan->binary, place->address, exits)) {
			plan->collector.unknown =
				plan_sentence("Pauses of %s are unknown: its code does not show "
					      "where it returns.",
					      function->name);
			return;
		}
	}
	args[HT_FUNCTION_ARG_FRAME] = operand_register(HT_STACK_POINTER);
	args[HT_FUNCTION_ARG_RETURN_ADDRESS] =
		operand_load(args[HT_FUNCTION_ARG_FRAME], 0, sizeof(uint64_t));
	array_for_each(const struct probe_place, place, places) {
		plan_add_entry_site(plan, HT_ROLE_PAUSE_BEGIN, place->address, function->name, args,
				    G_N_ELEMENTS(args))
			->program = "function_pause";
	}
	array_for_each(const struct exit, exit, exits) {
		struct plan_site *site =
			plan_add_site(plan, HT_ROLE_PAUSE_END, exit->address, label);

		site->program = "function_pause";
		site->site.condition = exit->condition;
		site->site.args[HT_FUNCTION_ARG_FRAME] = args[HT_FUNCTION_ARG_FRAME];
	}
}

/* The two probes may lie in different binaries, whose plans then share the collector's name. */
static void plan_pair(struct binary *binary, const struct probe_name pair[2], GPtrArray *plans)
{
	g_autoptr(GArray) begins = probe_find(binary, &pair[0]);
	g_autoptr(GArray) ends = probe_find(binary, &pair[1]);
	struct plan *plan;

	if (!begins->len && !ends->len)
		return;
	plan = plan_new(&custom_adapter, binary, plans);
	plan->collector.runtime = pair[0].name;
	if (pair[0].kind == pair[1].kind && pair[0].name == pair[1].name) {
		plan->collector.scope = HT_PAUSE_SAME_THREAD;
		add_calls(plan, &pair[0], begins);
	} else {
		plan->collector.scope = HT_PAUSE_PROCESS;
		add_places(plan, &pair[0], begins, HT_ROLE_PAUSE_BEGIN);
		add_places(plan, &pair[1], ends, HT_ROLE_PAUSE_END);
	}
}

/* An option that is given twice must not count everything twice. */
static bool is_planned(const GPtrArray *plans, const char *heap, const char *collector)
{
	list_for_each(const struct plan, plan, plans) {
		if (plan->adapter == &custom_adapter && plan->heap.name == heap &&
		    plan->collector.runtime == collector)
			return true;
	}
	return false;
}

static void custom_plan(struct binary *binary, const struct plan_request *request, GPtrArray *plans)
{
	struct probe_name pair[2];
	unsigned argument;

	for (char **spec = request->allocators; spec && *spec; spec++) {
		if (!probe_parse_allocator(*spec, pair, &argument) &&
		    !is_planned(plans, pair->name, NULL))
			plan_allocator(binary, pair, argument, plans);
	}
	for (char **spec = request->pause_probes; spec && *spec; spec++) {
		if (!probe_parse_pair(*spec, pair) && !is_planned(plans, NULL, pair->name))
			plan_pair(binary, pair, plans);
	}
}

const struct adapter custom_adapter = {
	.name = "custom",
	.plan = custom_plan,
};
