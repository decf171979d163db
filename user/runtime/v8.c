// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * V8, as in Node.js. Each isolate collects on its own thread. Its GCTracer notes the size of the
 * heap before and after each collection, and what lies between two of them was allocated.
 */
#include "binary/code.h"
#include "bpf/runtime_types.h"
#include "runtime/plan.h"

/* Prefixes of mangled names, as the parameters change between versions. */
#define PUBLIC_FUNCTION "_ZN2v87Isolate10InitializeE"
#define COLLECT "_ZN2v88internal4Heap24PerformGarbageCollectionE"
#define SIZE_OF_OBJECTS "_ZN2v88internal4Heap13SizeOfObjectsE"
#define START_IN_SAFEPOINT "_ZN2v88internal8GCTracer16StartInSafepointE"
#define STOP_IN_SAFEPOINT "_ZN2v88internal8GCTracer15StopInSafepointE"
#define STOP_PAUSE "_ZN2v88internal8GCTracer19StopObservablePauseE"

/* GarbageCollector in src/common/globals.h, named as in Node's perf_hooks. */
static const char *const collector_names[] = {"minor", "major", "minor"};

extern const struct adapter v8_adapter;

struct store_search {
	struct binary *binary;
	uint64_t callee;
	bool has_result;
	int64_t offset;
};

static bool match_store(void *context, const struct instruction *instruction)
{
	const ZydisDecodedOperand *operands = instruction->operands;
	struct store_search *search = context;

	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CALL) {
		if (search->has_result)
			return true;
		search->has_result =
			code_destination(search->binary, instruction, NULL) == search->callee;
		return false;
	}
	if (search->has_result && instruction->decoded.mnemonic == ZYDIS_MNEMONIC_MOV &&
	    operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
	    operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    operands[1].reg.value == ZYDIS_REGISTER_RAX)
		search->offset = operands[0].mem.disp.value;
	return search->offset || (search->has_result && code_writes(instruction, HT_RAX));
}

/* Where in its GCTracer this method stores the result of Heap::SizeOfObjects(), or 0. */
static int64_t size_field(struct binary *binary, const char *method)
{
	const struct symbol *callee = binary_symbol_with_prefix(binary, SIZE_OF_OBJECTS);
	const struct symbol *caller = binary_symbol_with_prefix(binary, method);
	struct store_search search = {.binary = binary};

	if (!callee || !caller)
		return 0;
	search.callee = callee->address;
	code_walk(binary, caller->address, caller->address + caller->size, match_store, &search);
	return search.offset;
}

static void plan_end(struct plan *plan, uint64_t entry)
{
	int64_t before = size_field(plan->binary, START_IN_SAFEPOINT);
	int64_t after = size_field(plan->binary, STOP_IN_SAFEPOINT);
	struct ht_operand args[HT_ARGS] = {0};
	struct ht_operand tracer = operand_argument(1);

	/* start_object_size and end_object_size are neighbours in GCTracer::Event. */
	if (before > 0 && after == before + (int64_t)sizeof(uint64_t)) {
		args[HT_V8_ARG_TRACER] = tracer;
		args[HT_V8_ARG_SIZE_BEFORE] = operand_load(tracer, before, sizeof(uint64_t));
		args[HT_V8_ARG_SIZE_AFTER] = operand_load(tracer, after, sizeof(uint64_t));
	} else {
		plan->heap.unknown = plan_sentence(
			"V8 bytes are unknown: this build's GCTracer is not recognised.");
	}
	plan_add_entry_site(plan, HT_ROLE_PAUSE_END, entry, "GCTracer::StopObservablePause", args,
			    HT_ARGS)
		->program = "v8_pause_end";
}

static void v8_plan(struct binary *binary, G_GNUC_UNUSED const struct plan_request *request,
		    GPtrArray *plans)
{
	struct ht_operand collector = operand_argument(2);
	const struct symbol *begin, *end;
	struct plan *plan;

	if (!binary_symbol_with_prefix(binary, PUBLIC_FUNCTION))
		return;
	plan = plan_new(&v8_adapter, binary, plans);
	plan->heap = (struct heap_plan){
		.name = g_intern_static_string("v8"),
		.source = SOURCE_COLLECTION,
		.managed = true,
	};
	plan->collector.runtime = plan->heap.name;
	plan->collector.scope = HT_PAUSE_THREAD;
	begin = binary_symbol_with_prefix(binary, COLLECT);
	end = binary_symbol_with_prefix(binary, STOP_PAUSE);
	if (!begin || !end) {
		plan->heap.unknown = plan->collector.unknown = plan_sentence(
			"V8 bytes and pauses are unknown: this build lacks the symbols of its "
			"collector; it is stripped, or older than Node.js 20.");
		return;
	}
	collector.size = sizeof(int32_t);
	plan_add_entry_site(plan, HT_ROLE_PAUSE_BEGIN, begin->address,
			    "Heap::PerformGarbageCollection", &collector, 1);
	plan_end(plan, end->address);
}

static struct pause_kind v8_name_pause(G_GNUC_UNUSED const struct instance *instance, uint64_t code)
{
	const char *name = code < G_N_ELEMENTS(collector_names) ? collector_names[code] : "gc";

	return (struct pause_kind){.name = g_intern_static_string(name), .gc = true};
}

const struct adapter v8_adapter = {
	.name = "v8",
	.plan = v8_plan,
	.name_pause = v8_name_pause,
};
