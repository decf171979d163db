// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Go: bytes from the runtime's counter, and pauses as the runtime times them. */
#include "runtime/go/go.h"

/* The sites rest on details of the runtime that are not known to hold in earlier releases. */
#define OLDEST_RELEASE 19

extern const struct adapter go_adapter;

static const char *not_recognised(const char *what, unsigned release)
{
	if (!release)
		return plan_sentence("Go %s are unknown: the binary does not say, in the way of Go "
				     "1.%d and later, which release built it.",
				     what, OLDEST_RELEASE);
	if (release < OLDEST_RELEASE)
		return plan_sentence("Go %s are unknown: Go 1.%u is older than 1.%d.", what,
				     release, OLDEST_RELEASE);
	return plan_sentence(
		"Go %s are unknown: the runtime of this Go 1.%u build is not recognised.", what,
		release);
}

static bool plan_bytes(struct plan *plan, struct gotable *table, bool exact)
{
	struct go_facts *facts = plan->facts;

	facts->counter = go_find_counter(plan->binary, table);
	if (facts->counter && exact && go_plan_allocation_sites(plan, table))
		plan->heap.source = SOURCE_PROBE;
	return facts->counter;
}

bool go_is_plugin(struct binary *binary)
{
	GElf_Shdr section;

	return !binary_section(binary, ".interp", &section) &&
	       binary_symbol_with_prefix(binary, "go:link.pkghash.");
}

static void go_plan(struct binary *binary, const struct plan_request *request, GPtrArray *plans)
{
	struct gotable *table;
	struct plan *plan;
	unsigned release;

	if (!gotable_is_go(binary) || go_is_plugin(binary))
		return;
	release = gotable_release(binary);
	table = release >= OLDEST_RELEASE ? gotable_open(binary) : NULL;
	plan = plan_new(&go_adapter, binary, plans);
	plan->facts = g_new0(struct go_facts, 1);
	plan->heap = (struct heap_plan){
		.name = g_intern_static_string("go"),
		.source = SOURCE_COUNTER,
		.managed = true,
	};
	plan->collector.runtime = plan->heap.name;
	plan->collector.scope = HT_PAUSE_PROCESS;
	if (!table || !go_plan_pauses(plan, table, release))
		plan->collector.unknown = not_recognised("pauses", release);
	if (!table || !plan_bytes(plan, table, request->exact))
		plan->heap.unknown = not_recognised("bytes", release);
	gotable_free(table);
}

static int go_bind(struct instance *instance)
{
	const struct plan *plan = instance->plan;
	const struct go_facts *facts = plan->facts;

	if (facts->counter && plan->heap.source == SOURCE_COUNTER) {
		instance->counter =
			counter_at(operand_constant((int64_t)(instance->bias + facts->counter)));
		instance->counter.per_process = true;
	}
	return 0;
}

const struct adapter go_adapter = {
	.name = "go",
	.plan = go_plan,
	.bind = go_bind,
	.name_pause = go_name_pause,
	.has_paused = go_has_paused,
};
