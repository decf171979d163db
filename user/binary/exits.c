// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "binary/exits.h"

#include "binary/code.h"

#define MAX_PIECES 32
#define MAX_PIECE_BYTES (256 << 10)
#define MAX_EXITS 256

struct piece {
	uint64_t start;
	uint64_t end;
};

struct search {
	struct binary *binary;
	GArray *exits;
	struct piece pieces[MAX_PIECES]; /* functions, and the cold parts split off them */
	unsigned piece_count;
	ZydisMnemonic previous;
	bool failed;
};

static void add_piece(struct search *search, uint64_t address)
{
	struct piece piece;

	for (unsigned i = 0; i < search->piece_count; i++) {
		if (address >= search->pieces[i].start && address < search->pieces[i].end)
			return;
	}
	if (search->piece_count == MAX_PIECES ||
	    !binary_function_bounds(search->binary, address, &piece.start, &piece.end)) {
		search->failed = true;
		return;
	}
	piece.end = MIN(piece.end, piece.start + MAX_PIECE_BYTES);
	search->pieces[search->piece_count++] = piece;
}

static void add_exit(struct search *search, const struct instruction *instruction)
{
	struct exit exit = {instruction->address, code_condition(instruction)};

	array_for_each(const struct exit, known, search->exits) {
		if (known->address == exit.address)
			return;
	}
	g_array_append_val(search->exits, exit);
	search->failed |= search->exits->len > MAX_EXITS;
}

/* A switch indexes a table of addresses, or adds an entry of a table to its base. */
static bool is_switch(const struct instruction *jump, ZydisMnemonic previous)
{
	const ZydisDecodedOperand *operand = &jump->operands[0];

	if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
		return operand->mem.index && !operand->mem.base;
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       (previous == ZYDIS_MNEMONIC_ADD ||
		jump->decoded.attributes & ZYDIS_ATTRIB_HAS_NOTRACK);
}

static bool visit(void *context, const struct instruction *instruction)
{
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
	struct search *search = context;

	if (mnemonic == ZYDIS_MNEMONIC_RET) {
		add_exit(search, instruction);
	} else if (instruction->decoded.meta.branch_type && mnemonic != ZYDIS_MNEMONIC_CALL &&
		   !is_switch(instruction, search->previous)) {
		uint64_t destination = code_destination(search->binary, instruction, NULL);

		if (destination)
			add_piece(search, destination);
		else
			add_exit(search, instruction);
	}
	search->previous = mnemonic;
	return search->failed;
}

bool exits_find(struct binary *binary, uint64_t entry, GArray *exits)
{
	struct search search = {.binary = binary, .exits = exits};

	add_piece(&search, entry);
	for (unsigned i = 0; i < search.piece_count && !search.failed; i++)
		code_walk(binary, search.pieces[i].start, search.pieces[i].end, visit, &search);
	return !search.failed && exits->len;
}
