// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Ruby's collector calls current_process_time() at each begin and end of its work, to keep
 * GC.total_time. The sites are the tests of GC.measure_total_time before those calls, so they fire
 * with that turned off too. Its USDT probes nest, and miss some of the sweeping.
 */
#include "binary/code.h"
#include "binary/guards.h"
#include "bpf/runtime_types.h"
#include "runtime/ruby/ruby.h"

#define MAX_CALLS 256
#define MAX_CLOCK_BYTES 512
#define MAX_WRAPPERS 2
#define ENDBR_BYTES 4 /* which a PLT stub may start with */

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

bool ruby_plan_pauses(struct plan *plan)
{
	uint64_t clock = find_clock(plan->binary);
	g_autoptr(GArray) calls = find_calls(plan->binary, &clock, 1);
	bool begins = false, ends = false;
	unsigned wrappers = 0;

	array_for_each(const uint64_t, call, calls) {
		enum ht_role role = role_of(plan->binary, *call);

		if (!add_guards(plan, *call, role) &&
		    (++wrappers > MAX_WRAPPERS || !add_guards_of_callers(plan, *call, role)))
			return false;
		*(role == HT_ROLE_PAUSE_END ? &ends : &begins) = true;
	}
	return begins && ends;
}
