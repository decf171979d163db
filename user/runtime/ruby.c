// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Ruby. Its collector calls current_process_time() at each begin and end of its work, to keep
 * GC.total_time. The sites are the tests of GC.measure_total_time before those calls, so they fire
 * with that turned off too. Its USDT probes nest, and miss some of the sweeping.
 */
#include "binary/code.h"
#include "binary/guards.h"
#include "bpf/runtime_types.h"
#include "process/memory.h"
#include "runtime/plan.h"

#define MAX_CALLS 256
#define MAX_CLOCK_BYTES 512
#define ENDBR_BYTES 4 /* which a PLT stub may start with */

static const char *const kind_names[] = {
	[HT_RUBY_UNKNOWN] = "gc",
	[HT_RUBY_MINOR] = "minor",
	[HT_RUBY_MAJOR] = "major",
	[HT_RUBY_STEP] = "step",
};

extern const struct adapter ruby_adapter;

static bool note_branch(void *context, const struct instruction *instruction)
{
	GArray *branches = context;

	if (instruction->decoded.meta.branch_type)
		g_array_append_val(branches, instruction->address);
	return branches->len >= MAX_CALLS;
}

/* uint64_t: the calls of, and jumps to, one of `count` functions or GOT slots. */
static GArray *find_calls(struct binary *binary, const uint64_t *callees, size_t count)
{
	GArray *calls = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	code_find_references(binary, callees, count, note_branch, calls);
	return calls;
}

/* Straight through the GOT, or through the PLT stub that jumps through it. */
static GArray *find_calls_of_import(struct binary *binary, const char *name)
{
	const GArray *relocations = binary_relocations(binary);
	g_autoptr(GArray) uses = NULL;
	struct instruction first;
	uint64_t slot = 0;

	array_for_each(const struct relocation, relocation, relocations) {
		if (!g_strcmp0(relocation->symbol, name))
			slot = relocation->address;
	}
	uses = find_calls(binary, &slot, 1);
	if (uses->len == 1 && code_decode(binary, g_array_index(uses, uint64_t, 0), &first) &&
	    first.decoded.mnemonic == ZYDIS_MNEMONIC_JMP) {
		const uint64_t starts[] = {first.address, first.address - ENDBR_BYTES};

		return find_calls(binary, starts, G_N_ELEMENTS(starts));
	}
	return g_steal_pointer(&uses);
}

static bool has_constant(const struct instruction *instruction, uint64_t value)
{
	for (unsigned i = 0; i < instruction->decoded.operand_count_visible; i++) {
		if (instruction->operands[i].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
		    instruction->operands[i].imm.value.u == value)
			return true;
	}
	return false;
}

struct clock_traits {
	bool asks_for_cpu_time;
	bool makes_a_double; /* as the profiler's copy does, which is no part of a pause */
};

static bool note_traits(void *context, const struct instruction *instruction)
{
	struct clock_traits *traits = context;

	traits->asks_for_cpu_time |= code_writes(instruction, operand_argument(1).index) &&
				     has_constant(instruction, CLOCK_PROCESS_CPUTIME_ID);
	traits->makes_a_double |= instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CVTSI2SD;
	return false;
}

/* current_process_time(), which is static and so nameless in a stripped build, or 0. */
static uint64_t find_clock(struct binary *binary)
{
	g_autoptr(GArray) calls = find_calls_of_import(binary, "clock_gettime");
	uint64_t found = 0, start, end;

	array_for_each(const uint64_t, call, calls) {
		struct clock_traits traits = {0};

		if (!binary_function_bounds(binary, *call, &start, &end) ||
		    end - start > MAX_CLOCK_BYTES)
			continue;
		code_walk(binary, start, end, note_traits, &traits);
		if (!traits.asks_for_cpu_time || traits.makes_a_double)
			continue;
		if (found && found != start)
			return 0;
		found = start;
	}
	return found;
}

static enum code_step find_conversion(void *context, const struct instruction *instruction)
{
	bool *converts = context;

	*converts |= has_constant(instruction, NS_PER_SEC);
	return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CALL ? CODE_STOP : CODE_FOLLOW;
}

/* Only the reading at the end is turned into nanoseconds. */
static enum ht_role role_of(struct binary *binary, uint64_t call)
{
	struct instruction instruction;
	bool converts = false;

	if (code_decode(binary, call, &instruction))
		code_follow(binary, instruction.next, find_conversion, &converts);
	return converts ? HT_ROLE_PAUSE_END : HT_ROLE_PAUSE_BEGIN;
}

static bool add_guards(struct plan *plan, uint64_t call, enum ht_role role)
{
	g_autoptr(GArray) guards = guards_find(plan->binary, call, GUARD_ANY_MASK);

	array_for_each(const uint64_t, guard, guards) {
		struct plan_site *site = plan_add_site(
			plan, role, *guard,
			role == HT_ROLE_PAUSE_END ? "gc_clock_end" : "gc_clock_start");

		site->program = "ruby_pause";
		site->site.args[HT_RUBY_ARG_COUNT] = *(const struct ht_operand *)plan->facts;
	}
	return guards->len;
}

/* For a call in gc_clock_start() or gc_clock_end(), where that was not inlined. */
static bool add_guards_of_callers(struct plan *plan, uint64_t call, enum ht_role role)
{
	g_autoptr(GArray) calls = NULL;
	uint64_t start, end;

	if (!binary_function_bounds(plan->binary, call, &start, &end) ||
	    end - start > MAX_CLOCK_BYTES)
		return false;
	calls = find_calls(plan->binary, &start, 1);
	array_for_each(const uint64_t, outer, calls) {
		if (!add_guards(plan, *outer, role))
			return false;
	}
	return true;
}

static bool plan_pauses(struct plan *plan)
{
	uint64_t clock = find_clock(plan->binary);
	g_autoptr(GArray) calls = find_calls(plan->binary, &clock, 1);
	bool begins = false, ends = false;
	unsigned wrappers = 0;

	array_for_each(const uint64_t, call, calls) {
		enum ht_role role = role_of(plan->binary, *call);

		if (!add_guards(plan, *call, role) &&
		    (++wrappers > 2 || !add_guards_of_callers(plan, *call, role)))
			return false;
		*(role == HT_ROLE_PAUSE_END ? &ends : &begins) = true;
	}
	return begins && ends;
}

/* rb_gc_count() is a chain of loads: the VM, its object space, and the count in that. */
struct count_search {
	struct binary *binary;
	struct ht_operand address;
	bool complete;
};

static bool follow_load(void *context, const struct instruction *instruction)
{
	const ZydisDecodedOperand *source = &instruction->operands[1];
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
	struct count_search *search = context;
	struct ht_operand *address = &search->address;

	search->complete = mnemonic == ZYDIS_MNEMONIC_RET;
	if ((mnemonic != ZYDIS_MNEMONIC_MOV && mnemonic != ZYDIS_MNEMONIC_LEA) ||
	    source->type != ZYDIS_OPERAND_TYPE_MEMORY)
		return instruction->decoded.meta.branch_type;
	if (instruction->reference) {
		const struct relocation *slot =
			binary_relocation_at(search->binary, instruction->reference);
		bool loads_address = mnemonic == ZYDIS_MNEMONIC_LEA || slot;

		*address = operand_image(slot ? slot->target : instruction->reference);
		if (!loads_address)
			*address = operand_load(*address, 0, sizeof(uint64_t));
	} else if (address->loads < HT_MAX_LOADS) {
		*address = operand_load(*address, source->mem.disp.value, sizeof(uint64_t));
	} else {
		return true;
	}
	return false;
}

/* Absent if it is not found: pauses then have no kind. */
static struct ht_operand count_address(struct binary *binary, const struct symbol *getter)
{
	struct count_search search = {.binary = binary};

	code_walk(binary, getter->address, getter->address + getter->size, follow_load, &search);
	if (!search.complete || search.address.loads != HT_MAX_LOADS)
		return (struct ht_operand){0};
	search.address.loads--;
	return search.address;
}

static const char *not_recognised(struct binary *binary)
{
	g_autofree char *version =
		binary_read_string(binary, binary_symbol_address(binary, "ruby_version"), 16);

	return plan_sentence("Ruby pauses are unknown: the collector of this build is not "
			     "recognised (version %s; 3.1 is the oldest known)",
			     version ?: "unknown");
}

static void ruby_plan(struct binary *binary, G_GNUC_UNUSED const struct plan_request *request,
		      GPtrArray *plans)
{
	const struct symbol *getter = binary_symbol(binary, "rb_gc_count");
	struct ht_operand count;
	struct plan *plan;

	if (!getter)
		return;
	count = count_address(binary, getter);
	plan = plan_new(&ruby_adapter, binary, plans);
	plan->facts = g_memdup2(&count, sizeof(count));
	plan->heap = (struct heap_plan){
		.name = g_intern_static_string("ruby"),
		.managed = true,
		.unknown = plan_sentence("Ruby keeps no total of object bytes; what it takes from "
					 "malloc is counted under the native heap"),
	};
	plan->collector.runtime = plan->heap.name;
	plan->collector.scope = HT_PAUSE_PROCESS;
	if (!plan_pauses(plan)) {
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
