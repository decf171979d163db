// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The runtime adds to gcController.totalAlloc when it retires a span or allocates a large object:
 *
 *	lea	totalAlloc(%rip), %rdx
 *	lock xadd %rbx, (%rdx)
 */
#include "binary/code.h"
#include "runtime/go/go.h"

struct addition {
	uint64_t counter;
	uint64_t site; /* the kernel cannot probe a locked instruction, so this is just before it */
	enum ht_register amount;
};

struct search {
	uint64_t wanted; /* 0 for any counter */
	struct addition found;
	unsigned count;
	struct instruction previous;
	uint64_t padding; /* a one-byte nop just before `previous`, or 0 */
};

static bool is_atomic_addition(const struct instruction *load, const struct instruction *add)
{
	return load->decoded.mnemonic == ZYDIS_MNEMONIC_LEA && load->reference &&
	       add->decoded.mnemonic == ZYDIS_MNEMONIC_XADD && add->decoded.operand_width == 64 &&
	       add->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       add->operands[0].mem.base == load->operands[0].reg.value &&
	       !add->operands[0].mem.disp.value;
}

static bool match_addition(void *context, const struct instruction *instruction)
{
	struct search *search = context;
	const struct instruction *previous = &search->previous;
	bool is_nop = instruction->decoded.mnemonic == ZYDIS_MNEMONIC_NOP;

	/* The assembler may pad between the two. */
	if (is_nop && previous->decoded.mnemonic == ZYDIS_MNEMONIC_LEA)
		return false;
	if (is_atomic_addition(previous, instruction) &&
	    (!search->wanted || search->wanted == previous->reference)) {
		search->count++;
		search->found = (struct addition){
			.counter = previous->reference,
			.site = search->padding ?: previous->address,
			.amount = code_register(instruction->operands[1].reg.value),
		};
	}
	search->padding =
		previous->decoded.mnemonic == ZYDIS_MNEMONIC_NOP && code_is_emulated(previous)
			? previous->address
			: 0;
	search->previous = *instruction;
	return false;
}

/* The function must add to the counter in exactly one place. */
static bool find_addition(const struct binary *binary, struct gotable *table, const char *name,
			  uint64_t counter, struct addition *addition)
{
	struct search search = {.wanted = counter};
	struct go_function function;

	if (!gotable_find(table, name, &function))
		return false;
	code_walk(binary, function.start, function.end, match_addition, &search);
	*addition = search.found;
	return search.count == 1;
}

/* The first adds to no other global in this way. The last exists only with the arena experiment. */
static const char *const adders[] = {
	"runtime.(*mcache).refill",
	"runtime.(*mcache).allocLarge",
	"runtime.(*mcache).releaseAll",
	"runtime.(*mheap).allocUserArenaChunk",
};

uint64_t go_find_counter(const struct binary *binary, struct gotable *table)
{
	struct addition small, large;

	if (!find_addition(binary, table, adders[0], 0, &small) ||
	    !find_addition(binary, table, adders[1], small.counter, &large))
		return 0;
	return small.counter;
}

bool go_plan_allocation_sites(struct plan *plan, struct gotable *table)
{
	const struct go_facts *facts = plan->facts;
	struct addition additions[G_N_ELEMENTS(adders)];
	size_t count = 0;

	while (count < G_N_ELEMENTS(adders) &&
	       find_addition(plan->binary, table, adders[count], facts->counter, &additions[count]))
		count++;
	if (count < G_N_ELEMENTS(adders) - 1)
		return false;
	for (size_t i = 0; i < count; i++) {
		plan_add_site(plan, HT_ROLE_ALLOCATION, additions[i].site, adders[i])
			->site.args[HT_ARG_SIZE] = operand_register(additions[i].amount);
	}
	return true;
}
