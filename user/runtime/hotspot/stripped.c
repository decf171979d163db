// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finds the safepoint code of a JVM without symbols, starting from strings that it uses. */
#include "runtime/hotspot/hotspot.h"

#include "binary/code.h"

#include <string.h>

/* RuntimeService's recorders are tiny. Inlined into something larger, their start means nothing. */
#define MAX_RECORDER_BYTES 1024
/* From the load of a performance counter to the store that raises it. */
#define MAX_UPDATE_BYTES 64
#define MAX_NAME 32

enum {
	BEGIN,
	SYNCHRONIZED,
	END,
	RECORDERS
};

/* Each recorder raises one of the performance counters that RuntimeService::init() creates. */
static const char *const counter_names[RECORDERS] = {"safepoints", "safepointSyncTime",
						     "safepointTime"};
static const char log_line[] = "Safepoint \"%s\", Time since last";

struct search {
	struct binary *binary;
	struct safepoint_places *places;
	uint64_t counter_name;
	uint64_t slots[RECORDERS];
	/* Counters whose name was loaded and whose call was made, or -1. */
	int named;
	int created;
	uint64_t small_loads[HT_REGISTERS + 1];
	uint64_t addresses[HT_REGISTERS + 1];
};

static uint64_t referred_to(const struct instruction *instruction, ZydisMnemonic mnemonic,
			    unsigned operand)
{
	bool matches = instruction->decoded.mnemonic == mnemonic &&
		       instruction->operands[operand].type == ZYDIS_OPERAND_TYPE_MEMORY;

	return matches ? instruction->reference : 0;
}

static bool follow_creation(void *context, const struct instruction *instruction)
{
	struct search *search = context;
	uint64_t address = referred_to(instruction, ZYDIS_MNEMONIC_LEA, 1);
	g_autofree char *name =
		address ? binary_read_string(search->binary, address, MAX_NAME) : NULL;
	uint64_t slot = referred_to(instruction, ZYDIS_MNEMONIC_MOV, 0);

	for (int i = 0; i < RECORDERS; i++) {
		if (!g_strcmp0(name, counter_names[i]))
			search->named = i;
	}
	/* A result may be stored only after the next counter's name is loaded, but before its call.
	 */
	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CALL && search->named >= 0) {
		search->created = search->named;
		search->named = -1;
	}
	if (slot && search->created >= 0) {
		search->slots[search->created] = slot;
		search->created = -1;
	}
	return false;
}

/* The log line gets VM_Operation::_names[_current_type]: a table indexed by a 32-bit variable. */
static bool follow_logging(void *context, const struct instruction *instruction)
{
	struct search *search = context;
	const ZydisDecodedOperand *source = &instruction->operands[1];
	bool reads_memory = instruction->decoded.operand_count_visible == 2 &&
			    source->type == ZYDIS_OPERAND_TYPE_MEMORY;
	bool is_lea = instruction->decoded.mnemonic == ZYDIS_MNEMONIC_LEA;

	if (reads_memory && !is_lea && source->mem.scale == sizeof(void *)) {
		uint64_t type = search->small_loads[code_register(source->mem.index)];
		uint64_t names = search->addresses[code_register(source->mem.base)];

		if (type && names && binary_relocation_at(search->binary, names)) {
			search->places->operation_type = type;
			search->places->operation_names = names;
			return true;
		}
	}
	for (enum ht_register reg = 0; reg < HT_REGISTERS; reg++) {
		if (!code_writes(instruction, reg))
			continue;
		search->addresses[reg] = is_lea ? instruction->reference : 0;
		search->small_loads[reg] =
			reads_memory && !is_lea && source->size == 32 ? instruction->reference : 0;
	}
	return false;
}

static bool visit_string_use(void *context, const struct instruction *instruction)
{
	struct search *search = context;
	uint64_t start;
	uint64_t end;

	if (binary_function_bounds(search->binary, instruction->address, &start, &end))
		code_walk(search->binary, start, end,
			  instruction->reference == search->counter_name ? follow_creation
									 : follow_logging,
			  search);
	return false;
}

static bool find_store(void *stored, const struct instruction *instruction)
{
	const ZydisDecodedOperand *destination = &instruction->operands[0];
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;

	*(bool *)stored = (mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_INC) &&
			  destination->type == ZYDIS_OPERAND_TYPE_MEMORY;
	return *(bool *)stored || !code_falls_through(instruction);
}

/* The other functions that load a counter only read it. */
static bool visit_slot_use(void *context, const struct instruction *instruction)
{
	struct search *search = context;
	uint64_t *recorders[] = {&search->places->begin, &search->places->synchronized,
				 &search->places->end};
	bool stored = false;
	uint64_t start;
	uint64_t end;

	code_walk(search->binary, instruction->next, instruction->next + MAX_UPDATE_BYTES,
		  find_store, &stored);
	if (!stored ||
	    !binary_function_bounds(search->binary, instruction->address, &start, &end) ||
	    end - start > MAX_RECORDER_BYTES)
		return false;
	for (int i = 0; i < RECORDERS; i++) {
		if (referred_to(instruction, ZYDIS_MNEMONIC_MOV, 1) == search->slots[i])
			*recorders[i] = start;
	}
	return false;
}

void stripped_find_safepoints(struct binary *binary, struct safepoint_places *places)
{
	const char *name = counter_names[SYNCHRONIZED];
	struct search search = {.binary = binary, .places = places, .named = -1, .created = -1};
	uint64_t strings[] = {
		binary_find_bytes(binary, name, strlen(name) + 1, 0),
		binary_find_bytes(binary, log_line, strlen(log_line), 0),
	};

	search.counter_name = strings[0];
	code_find_references(binary, strings, G_N_ELEMENTS(strings), visit_string_use, &search);
	if (search.slots[BEGIN] && search.slots[SYNCHRONIZED] && search.slots[END])
		code_find_references(binary, search.slots, RECORDERS, visit_slot_use, &search);
}
