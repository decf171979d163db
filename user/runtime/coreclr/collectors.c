// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The collectors' variables. Each collector implements IGCHeap, of gc/gcinterface.h, whose small
 * methods load just the variables that are wanted.
 */
#include "runtime/coreclr/coreclr.h"

#include "process/memory.h"

#include <stddef.h>
#include <string.h>

/* Offsets in IGCHeap's vtable. No FCall tells these two, so each has to confirm the other. */
#define GET_CONDEMNED_GENERATION 0x128
#define GET_GC_COUNT 0x138

#define MAX_VTABLES 100
#define RECORDS 3

struct slots {
	uint64_t total_pause;
	uint64_t memory_info;
};

struct variables {
	uint64_t addresses[RECORDS];
	unsigned count; /* of distinct ones, and so may exceed the room */
};

/* What GetMemoryInfo() touches to choose a record. */
struct record_choice {
	struct binary *binary;
	struct variables records;
	struct variables bytes;
	struct variables ints;
	uint64_t array;
	bool indexing;
};

struct trigger_search {
	struct binary *binary;
	struct ht_coreclr_gc *gcs;
	uint64_t reasons[HT_CORECLR_GCS];
};

static bool stop_at_virtual_call(void *slot, const struct instruction *instruction)
{
	const ZydisDecodedOperand *operand = &instruction->operands[0];

	if (!instruction->decoded.meta.branch_type || !instruction->decoded.operand_count_visible ||
	    operand->type != ZYDIS_OPERAND_TYPE_MEMORY || instruction->reference)
		return false;
	*(uint64_t *)slot = operand->mem.disp.value;
	return true;
}

static uint64_t called_slot(struct binary *binary, uint64_t fcall)
{
	uint64_t slot = 0;

	coreclr_walk_function(binary, fcall, stop_at_virtual_call, &slot);
	return slot;
}

static uint64_t method(struct binary *binary, uint64_t vtable, uint64_t slot)
{
	const struct relocation *pointer = binary_relocation_at(binary, vtable + slot);

	return pointer ? pointer->target : 0;
}

static uint64_t variable_of_method(struct binary *binary, uint64_t vtable, uint64_t slot)
{
	return coreclr_first_variable(binary, method(binary, vtable, slot));
}

static void add_variable(struct variables *variables, uint64_t address)
{
	for (unsigned i = 0; i < MIN(variables->count, RECORDS); i++) {
		if (variables->addresses[i] == address)
			return;
	}
	if (variables->count < RECORDS)
		variables->addresses[variables->count] = address;
	variables->count++;
}

/* The choice comes first, so its two 32-bit flags are met before any that the answer reads. */
static enum code_step follow_choice(void *context, const struct instruction *instruction)
{
	struct record_choice *choice = context;
	const ZydisDecodedOperand *operands = instruction->operands;
	uint64_t variable = coreclr_variable(choice->binary, instruction);
	unsigned bits = operands[operands[0].type != ZYDIS_OPERAND_TYPE_MEMORY].size;

	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_IMUL &&
	    instruction->decoded.operand_count_visible == 3)
		choice->indexing = operands[2].imm.value.u == sizeof(struct coreclr_record);
	if (!variable)
		return CODE_FOLLOW;
	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_LEA) {
		if (choice->indexing)
			choice->array = variable;
		else
			add_variable(&choice->records, variable);
		choice->indexing = false;
	} else if (bits == 8) {
		add_variable(&choice->bytes, variable);
	} else if (bits == 32) {
		add_variable(&choice->ints, variable);
	}
	return CODE_FOLLOW;
}

static bool find_records(struct binary *binary, uint64_t get_memory_info, struct ht_coreclr_gc *gc,
			 struct coreclr_gc_flags *flags)
{
	struct record_choice choice = {.binary = binary};

	if (!code_follow(binary, get_memory_info, follow_choice, &choice) || !choice.array ||
	    choice.records.count != G_N_ELEMENTS(gc->blocking_records) || choice.bytes.count != 1 ||
	    choice.ints.count < G_N_ELEMENTS(flags->background))
		return false;
	gc->background_records = choice.array;
	memcpy(gc->blocking_records, choice.records.addresses, sizeof(gc->blocking_records));
	flags->last_is_background = choice.bytes.addresses[0];
	memcpy(flags->background, choice.ints.addresses, sizeof(flags->background));
	return true;
}

static bool describe_collector(struct binary *binary, uint64_t vtable, const struct slots *slots,
			       struct ht_coreclr_gc *gc, struct coreclr_gc_flags *flags)
{
	struct ht_coreclr_gc found = {
		.vtable = vtable,
		.settings = variable_of_method(binary, vtable, GET_GC_COUNT),
	};

	if (!found.settings ||
	    variable_of_method(binary, vtable, GET_CONDEMNED_GENERATION) !=
		    found.settings + offsetof(struct coreclr_settings, generation))
		return false;
	found.total_pause_us = variable_of_method(binary, vtable, slots->total_pause);
	if (!found.total_pause_us ||
	    !find_records(binary, method(binary, vtable, slots->memory_info), &found, flags))
		return false;
	*gc = found;
	return true;
}

/* A collection begins by copying gc_trigger_reason into its settings, with a load and a store. */
static bool note_trigger_reason(void *context, const struct instruction *store)
{
	const struct trigger_search *search = context;
	const uint64_t load_length = 6;
	struct instruction load;

	if (store->decoded.mnemonic != ZYDIS_MNEMONIC_MOV ||
	    store->operands[1].type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    !code_decode(search->binary, store->address - load_length, &load) ||
	    load.next != store->address || load.decoded.mnemonic != ZYDIS_MNEMONIC_MOV ||
	    !code_writes(&load, code_register(store->operands[1].reg.value)))
		return false;
	for (int i = 0; i < HT_CORECLR_GCS; i++) {
		if (store->reference == search->reasons[i] && load.reference)
			search->gcs[i].trigger_reason = load.reference;
	}
	return false;
}

static void find_trigger_reasons(struct binary *binary, struct ht_coreclr_gc *gcs, unsigned count)
{
	struct trigger_search search = {.binary = binary, .gcs = gcs};

	for (unsigned i = 0; i < count; i++)
		search.reasons[i] = gcs[i].settings + offsetof(struct coreclr_settings, reason);
	code_find_references(binary, search.reasons, count, note_trigger_reason, &search);
}

void coreclr_find_collectors(struct binary *binary, struct coreclr *runtime)
{
	uint64_t total_pause = coreclr_fcall(binary, "_GetTotalPauseDuration");
	const GArray *relocations = binary_relocations(binary);
	struct slots slots = {
		.total_pause = called_slot(binary, total_pause),
		.memory_info = called_slot(binary, coreclr_fcall(binary, "GetMemoryInfo")),
	};
	uint64_t vtable = 0;
	uint64_t next = 0;
	unsigned tried = 0;
	unsigned found = 0;

	if (!slots.total_pause || !slots.memory_info)
		return;
	runtime->layout.heap = coreclr_first_variable(binary, total_pause);
	/* A vtable is a run of pointers to code. Few are long enough. */
	array_for_each(const struct relocation, pointer, relocations) {
		if (!binary_is_code(binary, pointer->target))
			continue;
		if (pointer->address != next)
			vtable = pointer->address;
		next = pointer->address + sizeof(uint64_t);
		if (pointer->address == vtable + slots.total_pause && tried++ < MAX_VTABLES &&
		    found < HT_CORECLR_GCS)
			found += describe_collector(binary, vtable, &slots,
						    &runtime->layout.gcs[found],
						    &runtime->flags[found]);
	}
	find_trigger_reasons(binary, runtime->layout.gcs, found);
}

int coreclr_running_collector(const struct instance *instance)
{
	const struct ht_coreclr_layout *layout = &((struct coreclr *)instance->plan->facts)->layout;
	uint64_t heap;
	uint64_t vtable;

	if (!layout->gcs[0].vtable || !layout->heap)
		return -ENOENT;
	heap = memory_read_word(instance->pid, instance->bias + layout->heap);
	if (!heap)
		return -EAGAIN;
	vtable = memory_read_word(instance->pid, heap) - instance->bias;
	for (int i = 0; i < HT_CORECLR_GCS; i++) {
		if (layout->gcs[i].vtable && layout->gcs[i].vtable == vtable)
			return i;
	}
	return -ENOENT;
}
