// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Probes the instants that HotSpot's own safepoint log is made from. */
#include "runtime/hotspot/hotspot.h"

#include "binary/code.h"
#include "binary/usdt.h"
#include "bpf/hotspot_types.h"
#include "process/memory.h"

static uint64_t function_address(struct binary *binary, const char *prefix)
{
	const struct symbol *symbol = binary_symbol_with_prefix(binary, prefix);

	return symbol ? symbol->address : 0;
}

static void find_symbols(struct binary *binary, struct safepoint_places *places)
{
	*places = (struct safepoint_places){
		/* Their parameters differ between versions. */
		.begin = function_address(binary, "_ZN14RuntimeService22record_safepoint_beginE"),
		.synchronized = function_address(
			binary, "_ZN14RuntimeService29record_safepoint_synchronizedE"),
		.end = function_address(binary, "_ZN14RuntimeService20record_safepoint_endE"),
		.operation_type =
			binary_symbol_address(binary, "_ZN16SafepointTracing13_current_typeE"),
		.operation_names = binary_symbol_address(binary, "_ZN12VM_Operation6_namesE"),
		.begin_ns = binary_symbol_address(
			binary, "_ZN16SafepointTracing29_last_safepoint_begin_time_nsE"),
		.synchronized_ns = binary_symbol_address(
			binary, "_ZN16SafepointTracing28_last_safepoint_sync_time_nsE"),
		.end_ns = binary_symbol_address(
			binary, "_ZN16SafepointTracing27_last_safepoint_end_time_nsE"),
		.operation = binary_symbol_address(binary, "_ZN8VMThread17_cur_vm_operationE"),
		.counter = binary_symbol_address(binary,
						 "_ZN20SafepointSynchronize18_safepoint_counterE"),
	};
}

static struct ht_operand variable(uint64_t address, unsigned size)
{
	return operand_load(operand_image(address), 0, size);
}

static bool add_name_probes(struct plan *plan)
{
	g_autoptr(GArray) probes = usdt_find(plan->binary, "hotspot", "vmops__begin");
	struct ht_operand name;
	bool added = false;

	array_for_each(struct usdt_probe, probe, probes) {
		struct plan_site *site;

		if (!usdt_argument(plan->binary, probe, 1, &name))
			continue;
		site = plan_add_site(plan, HT_ROLE_PAUSE_KIND, probe->address, "vmops__begin");
		site->site.args[HT_ARG_KIND] = name;
		site->semaphore = probe->semaphore;
		added = true;
	}
	return added;
}

/* Takes the best way that this build has to tell which operation a safepoint is for. */
static void plan_operation(struct plan *plan, struct ht_operand *at_begin,
			   struct ht_operand *at_end)
{
	struct hotspot_facts *facts = plan->facts;
	const struct safepoint_places *places = &facts->safepoints;

	if (places->operation_type && places->operation_names) {
		at_end[HT_ARG_KIND] = variable(places->operation_type, sizeof(int32_t));
		operations_read_names(plan->binary, facts);
		return;
	}
	at_end[HT_HOTSPOT_ARG_BIAS] = operand_image(0);
	if (places->operation) {
		/* Its table of virtual functions tells its class. By the end it may be gone. */
		at_begin[HT_ARG_KIND] = operand_load(variable(places->operation, sizeof(void *)), 0,
						     sizeof(void *));
		operations_read_classes(plan->binary, facts);
		return;
	}
	facts->operation_is_string = add_name_probes(plan);
	if (!facts->operation_is_string)
		plan->collector.partial =
			plan_sentence("This JVM has neither symbols nor USDT probes, so the pauses "
				      "of a concurrent collection are among the other pauses.");
}

struct timer_search {
	uint64_t start_timer;
	GArray *calls;
};

static bool find_timer_call(void *context, const struct instruction *instruction)
{
	struct timer_search *search = context;

	if (instruction->target == search->start_timer)
		g_array_append_val(search->calls, instruction->address);
	return false;
}

/* Before JDK 13 the function may write a log line before it starts its timer, and nobody waits yet.
 */
static void add_begin_sites(struct plan *plan, const struct ht_operand *args)
{
	const struct safepoint_places *places = &((struct hotspot_facts *)plan->facts)->safepoints;
	const struct symbol *function = binary_symbol_at(plan->binary, places->begin);
	g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	struct timer_search search = {binary_symbol_address(plan->binary, "_ZN9TimeStamp6updateEv"),
				      calls};

	if (function && search.start_timer)
		code_walk(plan->binary, places->begin, places->begin + function->size,
			  find_timer_call, &search);
	if (!calls->len)
		g_array_append_val(calls, places->begin);
	array_for_each(uint64_t, address, calls)
		plan_add_entry_site(plan, HT_ROLE_PAUSE_BEGIN, *address, "record_safepoint_begin",
				    args, HT_ARGS)
			->program = "hotspot_safepoint";
}

void safepoints_plan(struct plan *plan)
{
	struct safepoint_places *places = &((struct hotspot_facts *)plan->facts)->safepoints;
	struct ht_operand collections = {.base = HT_BASE_PARAM, .index = HOTSPOT_PARAM_COLLECTIONS};
	struct ht_operand at_begin[HT_ARGS] = {0};
	struct ht_operand at_end[HT_ARGS] = {0};

	find_symbols(plan->binary, places);
	if (!places->begin || !places->end)
		stripped_find_safepoints(plan->binary, places);
	if (!places->begin || !places->end) {
		plan->collector.unknown = plan_sentence("This build of HotSpot is not recognised: "
							"its safepoint code was not found.");
		return;
	}
	at_begin[HT_HOTSPOT_ARG_COLLECTIONS] = operand_load(collections, 0, 2 * sizeof(uint32_t));
	at_end[HT_HOTSPOT_ARG_COLLECTIONS] = at_begin[HT_HOTSPOT_ARG_COLLECTIONS];
	plan_operation(plan, at_begin, at_end);
	if (places->begin_ns && places->end_ns) {
		at_end[HT_ARG_BEGIN_NS] = variable(places->begin_ns, sizeof(int64_t));
		at_end[HT_ARG_END_NS] = variable(places->end_ns, sizeof(int64_t));
	}
	if (places->synchronized_ns)
		at_end[HT_ARG_STOPPED_NS] = variable(places->synchronized_ns, sizeof(int64_t));
	else if (places->synchronized)
		plan_add_entry_site(plan, HT_ROLE_PAUSE_STOPPED, places->synchronized,
				    "record_safepoint_synchronized", NULL, 0);
	/* The end first: a begin whose end is missed would look like a pause that goes on. */
	plan_add_entry_site(plan, HT_ROLE_PAUSE_END, places->end, "record_safepoint_end", at_end,
			    HT_ARGS)
		->program = "hotspot_safepoint";
	add_begin_sites(plan, at_begin);
}

static bool read_counter(const struct instance *instance, uint32_t *counter)
{
	const struct hotspot_facts *facts = instance->plan->facts;

	return facts->safepoints.counter &&
	       memory_read(instance->pid, instance->bias + facts->safepoints.counter, counter,
			   sizeof(*counter));
}

bool safepoints_have_happened(const struct instance *instance)
{
	struct vm_field heap = {.type = "Universe", .name = "_collectedHeap"};
	const struct hotspot_facts *facts = instance->plan->facts;
	uint32_t counter;

	if (read_counter(instance, &counter))
		return counter;
	vmstructs_read(instance, &facts->structs, &heap, 1);
	return heap.found && memory_read_word(instance->pid, heap.value);
}

void safepoints_bind(struct instance *instance)
{
	const struct safepoint_places *places =
		&((struct hotspot_facts *)instance->plan->facts)->safepoints;
	uint64_t begin_ns = memory_read_word(instance->pid, instance->bias + places->begin_ns);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint32_t counter;

	if (!read_counter(instance, &counter) || counter % 2 == 0)
		return;
	/* Before JDK 13 there is no telling when it began. */
	instance->paused_for_ns =
		places->begin_ns && begin_ns && begin_ns < now_ns ? now_ns - begin_ns : 1;
}
