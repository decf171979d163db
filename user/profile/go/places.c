// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/go/places.h"

#include "binary/code.h"
#include "runtime/go/go.h"

#define UNCACHE "runtime.(*mcentral).uncacheSpan"
#define MAX_COUNTS_OFFSET 256
#define MAX_HOST_BYTES (1 << 20)

struct call_search {
	uint64_t callee;
	uint64_t address;
	uint64_t argument; /* the variable whose address was last taken before the call */
	unsigned count;
};

static bool match_call(void *context, const struct instruction *instruction)
{
	struct call_search *search = context;
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;

	if (mnemonic == ZYDIS_MNEMONIC_LEA && instruction->reference && !search->count)
		search->argument = instruction->reference;
	if (mnemonic == ZYDIS_MNEMONIC_CALL && instruction->target == search->callee) {
		search->address = instruction->address;
		search->count++;
	}
	return false;
}

/* The result's address is 0 unless there is exactly one such call. */
static struct call_search find_call(struct binary *binary, struct gotable *table,
				    const char *caller_name, const char *callee_name)
{
	struct go_function caller, callee;
	struct call_search search = {0};

	if (!gotable_find(table, caller_name, &caller) ||
	    !gotable_find(table, callee_name, &callee))
		return search;
	search.callee = callee.start;
	code_walk(binary, caller.start, caller.end, match_call, &search);
	return search.count == 1 ? search : (struct call_search){0};
}

struct copy_search {
	uint64_t callee;
	struct go_places *places;
};

static bool match_copy(void *context, const struct instruction *instruction)
{
	const struct copy_search *search = context;
	struct go_places *places = search->places;

	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CALL &&
	    instruction->target == search->callee && places->span_count < GO_MAX_REFILL_COPIES)
		places->spans[places->span_count++] = instruction->address;
	return false;
}

/* A profile-guided build, such as Go's own compiler, inlines refill() into some of its callers. */
static void find_spans(struct binary *binary, struct gotable *table, struct go_places *places)
{
	static const char *const hosts[] = {GO_REFILL, "runtime.(*mcache).nextFree",
					    "runtime.mallocgc"};
	struct go_function function;
	struct copy_search search = {.places = places};
	uint64_t walked = 0;

	if (!gotable_find(table, UNCACHE, &function))
		return;
	search.callee = function.start;
	for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++) {
		uint64_t index = 0;

		while (walked < MAX_HOST_BYTES &&
		       gotable_next(table, hosts[i], &index, &function)) {
			code_walk(binary, function.start, function.end, match_copy, &search);
			walked += function.end - function.start;
		}
	}
}

static bool match_accounting(void *context, const struct instruction *instruction)
{
	struct go_accounting *accounting = context;
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
	const ZydisDecodedOperand *operand =
		&instruction->operands[mnemonic != ZYDIS_MNEMONIC_XADD];

	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.base == ZYDIS_REGISTER_RSP)
		return false;
	if (mnemonic == ZYDIS_MNEMONIC_MOVZX && operand->size == 16 &&
	    accounting->slot_count < G_N_ELEMENTS(accounting->slot_offsets))
		accounting->slot_offsets[accounting->slot_count++] = operand->mem.disp.value;
	if (mnemonic == ZYDIS_MNEMONIC_LEA || mnemonic == ZYDIS_MNEMONIC_XADD)
		accounting->counts_offset += operand->mem.disp.value;
	accounting->complete = mnemonic == ZYDIS_MNEMONIC_XADD;
	return accounting->complete;
}

static bool find_statistics(struct binary *binary, struct gotable *table, struct go_places *places,
			    struct go_sampling *facts)
{
	struct call_search acquire =
		find_call(binary, table, GO_REFILL, "runtime.(*consistentHeapStats).acquire");
	struct go_accounting *accounting = &places->accounting;
	struct go_function refill;

	if (!acquire.address || !gotable_function_at(table, acquire.address, &refill))
		return false;
	code_walk(binary, acquire.address, refill.end, match_accounting, accounting);
	facts->statistics = acquire.argument;
	facts->counts_offset = accounting->counts_offset;
	return accounting->complete && accounting->slot_count == 2 && facts->counts_offset &&
	       facts->counts_offset <= MAX_COUNTS_OFFSET;
}

/* The last variable that profilealloc() compares or loads before it draws the next gap. */
static bool match_rate(void *context, const struct instruction *instruction)
{
	uint64_t *rate = context;

	if (instruction->reference && instruction->decoded.mnemonic != ZYDIS_MNEMONIC_LEA)
		*rate = instruction->reference;
	return *rate && instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CALL;
}

/* uncacheSpan() starts by loading the sweep generation. */
static bool match_generation(void *context, const struct instruction *instruction)
{
	uint64_t *generation = context;

	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_MOV)
		*generation = instruction->reference;
	return *generation;
}

bool go_find_places(struct binary *binary, struct gotable *table, struct go_places *places,
		    struct go_sampling *facts)
{
	static const uint16_t first_sizes[] = {0, 8, 16, 24, 32, 48, 64, 80, 96, 112};
	struct go_function profilealloc, uncache;

	if (!gotable_find(table, "runtime.profilealloc", &profilealloc))
		return false;
	code_walk(binary, profilealloc.start, profilealloc.end, match_rate, &facts->rate);
	if (gotable_find(table, UNCACHE, &uncache))
		code_walk(binary, uncache.start, uncache.end, match_generation,
			  &facts->sweep_generation);
	facts->total = go_find_counter(binary, table);
	places->point =
		find_call(binary, table, "runtime.mProf_Malloc", "runtime.stkbucket").address;
	find_spans(binary, table, places);
	places->large = find_call(binary, table, GO_ALLOC_LARGE, "runtime.(*mheap).alloc").address;
	places->large_push = find_call(binary, table, GO_ALLOC_LARGE, GO_PUSH).address;
	places->block =
		find_call(binary, table, GO_PUSH, "runtime.(*spanSetBlockAlloc).alloc").address;
	places->class_sizes = binary_find_bytes(binary, first_sizes, sizeof(first_sizes), 0);
	return facts->rate && facts->total && places->point && places->span_count &&
	       places->large && places->class_sizes &&
	       binary_read(binary, places->class_sizes, facts->sizes, sizeof(facts->sizes)) &&
	       find_statistics(binary, table, places, facts);
}
