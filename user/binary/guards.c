// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "binary/guards.h"

#include "binary/code.h"
#include "bpf/heaptop.h"

#define MAX_PIECES 4
#define MAX_PIECE_BYTES (128 << 10)
#define MAX_GUARDED_STEPS 128

/* What the backward search needs of an instruction. */
struct step {
	uint64_t address;
	uint64_t target;      /* of a jump */
	uint64_t tested_mask; /* if it is a conditional jump on a test of bits */
	bool starts_piece;
	bool falls_through;
	bool is_call;
};

/* A function, with the pieces that the compiler split off for code that rarely runs. */
struct function {
	struct binary *binary;
	GArray *steps;
	uint64_t starts[MAX_PIECES];
	unsigned pieces;
	uint64_t piece_end;
	uint64_t tested_mask;
};

static uint64_t mask_tested_by(const struct instruction *instruction)
{
	const ZydisDecodedOperand *mask = &instruction->operands[1];
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;

	if ((mnemonic != ZYDIS_MNEMONIC_TEST && mnemonic != ZYDIS_MNEMONIC_AND) ||
	    mask->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return 0;
	return mask->imm.value.u;
}

static bool add_step(void *context, const struct instruction *instruction)
{
	const ZydisAccessedFlags *flags = instruction->decoded.cpu_flags;
	struct function *function = context;
	struct step step = {
		.address = instruction->address,
		.starts_piece = instruction->address == function->starts[function->pieces - 1],
		.falls_through = code_falls_through(instruction),
		.is_call = instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CALL,
	};

	if (!step.is_call)
		step.target = instruction->target;
	if (code_condition(instruction) != HT_ALWAYS)
		step.tested_mask = function->tested_mask;
	if (flags->modified || step.is_call || !step.falls_through)
		function->tested_mask = mask_tested_by(instruction);
	g_array_append_val(function->steps, step);
	return false;
}

/* Returns the end of the piece that holds `address`, or 0. */
static uint64_t add_piece(struct function *function, uint64_t address)
{
	uint64_t start, end;

	if (function->pieces == MAX_PIECES ||
	    !binary_function_bounds(function->binary, address, &start, &end))
		return 0;
	for (unsigned i = 0; i < function->pieces; i++) {
		if (function->starts[i] == start)
			return end;
	}
	function->starts[function->pieces++] = start;
	code_walk(function->binary, start, MIN(end, start + MAX_PIECE_BYTES), add_step, function);
	return end;
}

/* A cold piece is entered from the piece that it jumps back to. */
static enum code_step add_neighbours(void *context, const struct instruction *instruction)
{
	struct function *function = context;

	if (instruction->address >= function->starts[0] &&
	    instruction->address < function->piece_end)
		return CODE_FOLLOW;
	add_piece(function, instruction->address);
	return CODE_STOP;
}

static void add_once(GArray *numbers, uint64_t number)
{
	array_for_each(const uint64_t, known, numbers) {
		if (*known == number)
			return;
	}
	g_array_append_val(numbers, number);
}

/* Adds the steps that can run just before one. False if that is the function's entry. */
static bool add_predecessors(const GArray *steps, const struct step *step, GArray *pending)
{
	const struct step *first = &g_array_index(steps, struct step, 0);
	bool is_target = false;

	array_for_each(const struct step, jump, steps) {
		if (jump->target == step->address && pending->len <= MAX_GUARDED_STEPS) {
			add_once(pending, jump - first);
			is_target = true;
		}
	}
	if (step->starts_piece)
		return is_target;
	/* A call that is followed by another block may be one that never returns. */
	if (step[-1].falls_through && !(step[-1].is_call && is_target))
		add_once(pending, step - 1 - first);
	return true;
}

static bool search_backwards(const GArray *steps, uint64_t from, uint64_t mask, GArray *guards)
{
	g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	add_once(pending, from);
	for (unsigned i = 0; i < pending->len; i++) {
		const struct step *step =
			&g_array_index(steps, struct step, g_array_index(pending, uint64_t, i));

		if (pending->len > MAX_GUARDED_STEPS)
			return false;
		if (!step->tested_mask) {
			if (!add_predecessors(steps, step, pending))
				return false;
		} else if (mask == GUARD_ANY_MASK || mask == step->tested_mask) {
			g_array_append_val(guards, step->address);
		} else {
			return false;
		}
	}
	return true;
}

GArray *guards_find(struct binary *binary, uint64_t address, uint64_t mask)
{
	g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(struct step));
	GArray *guards = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	struct function function = {.binary = binary, .steps = steps};

	function.piece_end = add_piece(&function, address);
	if (!function.piece_end)
		return guards;
	code_follow(binary, address, add_neighbours, &function);
	for (unsigned i = 0; i < steps->len; i++) {
		if (g_array_index(steps, struct step, i).address != address)
			continue;
		if (!search_backwards(steps, i, mask, guards))
			g_array_set_size(guards, 0);
		break;
	}
	return guards;
}
