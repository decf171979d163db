// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Ruby: pauses, with their kind from the collector's counts. */
#include "binary/code.h"
#include "bpf/runtime_types.h"
#include "process/memory.h"
#include "runtime/ruby/ruby.h"

#define MAX_GETTER_BYTES 64
#define MAX_GETTER_CALLS 2

static const char *const kind_names[] = {
	[HT_RUBY_UNKNOWN] = "gc",
	[HT_RUBY_MINOR] = "minor",
	[HT_RUBY_MAJOR] = "major",
	[HT_RUBY_STEP] = "step",
};

extern const struct adapter ruby_adapter;

/* rb_gc_count() is a chain of loads: the VM, its object space, and the count in that. */
struct count_search {
	struct binary *binary;
	struct ht_operand value;
	unsigned calls;
	bool returned;
};

static bool add_load(struct count_search *search, const struct instruction *load)
{
	const struct relocation *slot = binary_relocation_at(search->binary, load->reference);

	if (load->reference)
		search->value = operand_image(slot ? slot->target : load->reference);
	if (slot || load->decoded.mnemonic == ZYDIS_MNEMONIC_LEA)
		return load->reference;
	if (search->value.loads == HT_MAX_LOADS)
		return false;
	search->value =
		operand_load(search->value, load->reference ? 0 : load->operands[1].mem.disp.value,
			     sizeof(uint64_t));
	return true;
}

static bool follow_loads(void *context, const struct instruction *instruction)
{
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
	struct count_search *search = context;

	search->returned = mnemonic == ZYDIS_MNEMONIC_RET;
	if (mnemonic == ZYDIS_MNEMONIC_CALL && search->calls++ < MAX_GETTER_CALLS) {
		uint64_t callee = code_destination(search->binary, instruction, NULL);

		code_walk(search->binary, callee, callee + MAX_GETTER_BYTES, follow_loads, search);
		return !search->returned;
	}
	if ((mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_LEA) &&
	    instruction->operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY)
		return !add_load(search, instruction);
	return instruction->decoded.meta.branch_type;
}

/* Absent if it is not found: pauses then have no kind. */
static struct ht_operand count_address(struct binary *binary, uint64_t getter)
{
	struct count_search search = {.binary = binary};

	code_walk(binary, getter, getter + MAX_GETTER_BYTES, follow_loads, &search);
	if (!search.returned || search.value.loads != HT_MAX_LOADS)
		return (struct ht_operand){0};
	search.value.loads--;
	return search.value;
}

static const char *not_recognised(struct binary *binary)
{
	g_autofree char *version =
		binary_read_string(binary, binary_symbol_address(binary, "ruby_version"), 16);

	return plan_sentence("Ruby pauses are unknown: the collector of this build is not "
			     "recognised (version %s; 3.1 is the oldest known).",
			     version ?: "unknown");
}

/* Ruby 3.4 and later can be built to load one, which has to export this: see its gc.c. */
static void plan_loaded_collector(struct binary *binary, GPtrArray *plans)
{
	struct plan *plan;

	if (!binary_symbol(binary, "rb_gc_impl_objspace_alloc"))
		return;
	plan = plan_new(&ruby_adapter, binary, plans);
	plan->facts = g_new0(struct ht_operand, 1);
	plan->collector.runtime = g_intern_static_string("ruby");
	plan->collector.scope = HT_PAUSE_PROCESS;
	plan->collector.unknown =
		plan_sentence("Ruby pauses are unknown: it has loaded a collector with "
			      "RUBY_GC_LIBRARY, and only the built-in one is timed.");
}

static void ruby_plan(struct binary *binary, G_GNUC_UNUSED const struct plan_request *request,
		      GPtrArray *plans)
{
	uint64_t getter = binary_symbol_address(binary, "rb_gc_count");
	struct ht_operand count;
	struct plan *plan;

	if (!getter) {
		plan_loaded_collector(binary, plans);
		return;
	}
	count = count_address(binary, getter);
	plan = plan_new(&ruby_adapter, binary, plans);
	plan->facts = g_memdup2(&count, sizeof(count));
	plan->heap = (struct heap_plan){
		.name = g_intern_static_string("ruby"),
		.managed = true,
		.unknown = plan_sentence("Ruby keeps no total of object bytes; what it takes from "
					 "malloc is counted under the native heap."),
	};
	plan->collector.runtime = plan->heap.name;
	plan->collector.scope = HT_PAUSE_PROCESS;
	if (!ruby_plan_pauses(plan)) {
		g_array_set_size(plan->sites, 0);
		plan->collector.unknown = not_recognised(binary);
	}
}

static struct pause_kind ruby_name_pause(G_GNUC_UNUSED const struct instance *instance,
					 uint64_t code)
{
	const char *name = kind_names[code < G_N_ELEMENTS(kind_names) ? code : HT_RUBY_UNKNOWN];

	return (struct pause_kind){.name = g_intern_static_string(name), .gc = true};
}

static bool ruby_has_paused(const struct instance *instance)
{
	const struct ht_operand *count = instance->plan->facts;
	uint64_t word = instance->bias;

	if (count->base == HT_BASE_NONE)
		return true;
	/* Until the runtime has started, a pointer on the way is null. */
	for (unsigned i = 0; i <= count->loads && (word || !i); i++) {
		if (!memory_read(instance->pid, word + count->offset[i], &word, sizeof(word)))
			return true;
	}
	return word;
}

const struct adapter ruby_adapter = {
	.name = "ruby",
	.plan = ruby_plan,
	.name_pause = ruby_name_pause,
	.has_paused = ruby_has_paused,
};
