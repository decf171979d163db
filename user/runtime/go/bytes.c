// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The runtime adds to gcController.totalAlloc when it retires a span or allocates a large object:
 *
 *	lea	totalAlloc(%rip), %rdx
 *	lock xadd %rbx, (%rdx)
 */
#include "binary/code.h"
#include "runtime/go/go.h"

#define LEAST_ADDITIONS 3 /* in refill(), allocLarge() and releaseAll() */
#define MAX_RUNTIME_BYTES (4 << 20)

struct addition {
	uint64_t counter;
	uint64_t site; /* the kernel cannot probe a locked instruction, so this is just before it */
	enum ht_register amount;
};

struct search {
	uint64_t wanted; /* 0 for any counter */
	struct addition found;
	unsigned count;
	GArray *all; /* struct addition; may be NULL */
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
		if (search->all)
			g_array_append_val(search->all, search->found);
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

/* refill() adds to no other global in this way. */
uint64_t go_find_counter(const struct binary *binary, struct gotable *table)
{
	struct addition small, large;

	if (!find_addition(binary, table, "runtime.(*mcache).refill", 0, &small) ||
	    !find_addition(binary, table, "runtime.(*mcache).allocLarge", small.counter, &large))
		return 0;
	return small.counter;
}

/* A profile-guided build inlines the functions that add, so any of the runtime's may do it. */
bool go_plan_allocation_sites(struct plan *plan, struct gotable *table)
{
	const struct go_facts *facts = plan->facts;
	g_autoptr(GArray) additions = g_array_new(FALSE, FALSE, sizeof(struct addition));
	uint64_t index = 0, walked = 0;
	struct go_function function;

	while (walked < MAX_RUNTIME_BYTES && gotable_next(table, "runtime.", &index, &function)) {
		code_walk(plan->binary, function.start, function.end, match_addition,
			  &(struct search){.wanted = facts->counter, .all = additions});
		walked += function.end - function.start;
	}
	if (walked >= MAX_RUNTIME_BYTES || additions->len < LEAST_ADDITIONS)
		return false;
	array_for_each(const struct addition, addition, additions) {
		plan_add_site(plan, HT_ROLE_ALLOCATION, addition->site, "totalAlloc")
			->site.args[HT_ARG_SIZE] = operand_register(addition->amount);
	}
	return true;
}
