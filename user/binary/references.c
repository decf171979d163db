// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Which code refers to an address, and where a branch really leads. */
#include "binary/code.h"

#include <stdlib.h>
#include <string.h>

/* An immediate of up to 4 bytes may lie between a displacement and the end of its instruction. */
#define MAX_IMMEDIATE 4
/* Code that a hostile file offers for decoding is cut off here. */
#define MAX_DECODED 20000000

struct search {
	struct binary *binary;
	GArray *wanted; /* uint64_t, sorted */
	uint64_t lowest;
	uint64_t span;
	uint64_t decoded_to;
	uint64_t decoded;
	bool stopped;
	code_visit_fn *visit;
	void *context;
};

static bool is_wanted(const struct search *search, uint64_t address)
{
	return bsearch(&address, search->wanted->data, search->wanted->len, sizeof(address),
		       compare_u64);
}

static bool uses_wanted(const struct search *search, const struct instruction *instruction)
{
	const ZydisDecodedOperand *source = &instruction->operands[1];

	return is_wanted(search, instruction->reference) ||
	       is_wanted(search, instruction->target) ||
	       (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_MOV &&
		source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
		is_wanted(search, source->imm.value.u));
}

static bool visit_if_wanted(void *context, const struct instruction *instruction)
{
	struct search *search = context;

	search->decoded_to = instruction->next;
	if (++search->decoded > MAX_DECODED)
		search->stopped = true;
	else if (uses_wanted(search, instruction))
		search->stopped = search->visit(search->context, instruction);
	return search->stopped;
}

/* Bytes only suggest a reference. Decoding its function from the start tells whether it is one. */
static void decode_up_to(struct search *search, uint64_t candidate)
{
	uint64_t start;
	uint64_t end;

	if (binary_function_bounds(search->binary, candidate, &start, &end))
		code_walk(search->binary, MAX(start, search->decoded_to), candidate,
			  visit_if_wanted, search);
}

static bool scan_piece(void *context, uint64_t address, const uint8_t *bytes, size_t size)
{
	struct search *search = context;
	const uint64_t lowest = search->lowest;
	const uint64_t span = search->span;

	for (size_t i = 0; i + sizeof(int32_t) <= size; i++) {
		int32_t displacement;
		uint64_t relative;

		memcpy(&displacement, bytes + i, sizeof(displacement));
		relative = address + i + sizeof(displacement) + displacement;
		if (G_LIKELY(relative + MAX_IMMEDIATE - lowest > span + MAX_IMMEDIATE &&
			     displacement - lowest > span))
			continue;
		if (is_wanted(search, displacement) || is_wanted(search, relative) ||
		    is_wanted(search, relative + 1) || is_wanted(search, relative + 2) ||
		    is_wanted(search, relative + MAX_IMMEDIATE))
			decode_up_to(search, address + i);
		if (search->stopped)
			return true;
	}
	return false;
}

void code_find_references(struct binary *binary, const uint64_t *addresses, size_t count,
			  code_visit_fn *visit, void *context)
{
	g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	struct search search = {
		.binary = binary,
		.wanted = wanted,
		.visit = visit,
		.context = context,
	};

	for (size_t i = 0; i < count; i++) {
		if (addresses[i])
			g_array_append_val(wanted, addresses[i]);
	}
	if (!wanted->len)
		return;
	g_array_sort(wanted, compare_u64);
	search.lowest = g_array_index(wanted, uint64_t, 0);
	search.span = g_array_index(wanted, uint64_t, wanted->len - 1) - search.lowest;
	binary_scan(binary, PF_X, scan_piece, &search);
}

static const struct relocation *slot_of(struct binary *binary, const struct instruction *branch)
{
	const struct relocation *slot =
		branch->reference ? binary_relocation_at(binary, branch->reference) : NULL;

	if (slot && (slot->type == R_X86_64_JUMP_SLOT || slot->type == R_X86_64_GLOB_DAT))
		return slot;
	return NULL;
}

uint64_t code_destination(struct binary *binary, const struct instruction *branch,
			  const char **import)
{
	const struct relocation *slot = slot_of(binary, branch);
	struct instruction stub;

	if (branch->target && code_decode(binary, branch->target, &stub) &&
	    (stub.decoded.mnemonic != ZYDIS_MNEMONIC_ENDBR64 ||
	     code_decode(binary, stub.next, &stub)) &&
	    stub.decoded.mnemonic == ZYDIS_MNEMONIC_JMP)
		slot = slot_of(binary, &stub);
	if (import)
		*import = slot ? slot->symbol : NULL;
	if (!slot)
		return branch->target;
	return slot->imported ? 0 : slot->target;
}
