// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Walks a copy of a thread's stack. */
#include "profile/native/native.h"

#include "profile/space.h"

#include <string.h>

#define MAX_DEPTH 1024
/* Start-up code, which may have no rules, keeps no more than this above its callee. */
#define OUTERMOST_BYTES 512
#define GENERATED_CODE "[generated code]"

struct cursor {
	const struct ht_native_sample *sample;
	uint64_t stack_bytes;
	uint64_t values[CFI_VALUES]; /* 0 where unknown */
};

static uint64_t evaluate(const struct cursor *cursor, const struct cfi_rule *rule)
{
	uint64_t value, offset;

	if (rule->base == CFI_UNDEFINED)
		return 0;
	value = cursor->values[rule->base] + (uint64_t)rule->offset;
	if (!rule->load)
		return value;
	offset = value - cursor->sample->stack_start;
	if (offset >= cursor->stack_bytes || cursor->stack_bytes - offset < sizeof(value))
		return 0;
	memcpy(&value, cursor->sample->stack + offset, sizeof(value));
	return value + (uint64_t)rule->addend;
}

/* push %rbp; mov %rsp, %rbp */
static struct cfi_rules frame_pointer_rules(void)
{
	const int32_t pushed = 2 * sizeof(uint64_t);
	struct cfi_rules rules = cfi_rules_at_entry();

	rules.values[CFI_CFA] = (struct cfi_rule){.base = HT_RBP, .offset = pushed};
	rules.values[HT_RBP] = cfi_saved_at(-pushed);
	return rules;
}

static bool step(struct cursor *cursor, const struct cfi_rules *rules)
{
	uint64_t caller[CFI_CFA];

	cursor->values[CFI_CFA] = evaluate(cursor, &rules->values[CFI_CFA]);
	for (int i = 0; i < CFI_CFA; i++)
		caller[i] = evaluate(cursor, &rules->values[i]);
	if (!caller[CFI_RETURN] || caller[HT_STACK_POINTER] <= cursor->values[HT_STACK_POINTER])
		return false;
	memcpy(cursor->values, caller, sizeof(caller));
	return true;
}

static bool is_outermost(const struct cursor *cursor, const struct cfi_rules *rules)
{
	if (!rules->guessed)
		return rules->values[CFI_RETURN].base == CFI_UNDEFINED;
	return cursor->sample->stack_top - cursor->values[HT_STACK_POINTER] <= OUTERMOST_BYTES;
}

static struct cfi_rules rules_for(const struct location *location, bool at_entry)
{
	if (location && location->has_rules)
		return location->rules;
	return at_entry ? cfi_rules_at_entry() : frame_pointer_rules();
}

static bool is_in_allocator(struct module *module, uint64_t address)
{
	GPtrArray *plans = g_datalist_get_data(&module->cached, "allocators");

	if (!plans) {
		plans = plans_for_binary(module->binary, &(struct plan_request){.exact = true});
		g_datalist_set_data_full(&module->cached, "allocators", plans,
					 (GDestroyNotify)g_ptr_array_unref);
	}
	list_for_each(const struct plan, plan, plans) {
		array_for_each(const struct code_range, function, plan->own_code) {
			if (address >= function->start && address < function->end)
				return true;
		}
	}
	return false;
}

const struct stack *unwind(struct profile *profile, struct space *space,
			   const struct ht_native_sample *sample, size_t stack_bytes)
{
	const struct frame *generated = profile_frame(profile, GENERATED_CODE, NULL, 0);
	struct cursor cursor = {.sample = sample, .stack_bytes = stack_bytes};
	const struct frame *frames[MAX_DEPTH];
	uint64_t address = sample->instruction;
	bool whole = false, interrupted = false, doubtful = false;
	struct module *allocator = NULL;
	unsigned depth = 0;

	memcpy(cursor.values, sample->registers, sizeof(sample->registers));
	for (unsigned steps = 0; steps < MAX_DEPTH; steps++) {
		uint64_t elf_address;
		struct module *module = space_module(space, address, &elf_address);
		struct location *location = module ? module_location(module, elf_address) : NULL;
		bool at_entry = !steps && sample->origin == HT_FROM_PROBE;
		struct cfi_rules rules;

		/* An address in no file is generated code, unless a guess has led to it. */
		if (!location && (doubtful || !steps))
			break;
		if (!steps && sample->origin == HT_FROM_LARGE_SITE)
			allocator = module;
		else if (allocator &&
			 (module != allocator || !is_in_allocator(module, elf_address)))
			allocator = NULL;
		if (allocator && !location->has_rules)
			location->has_rules = cfi_rules_from_epilogue(
				module->binary, elf_address + (steps > 0), &location->rules);
		rules = rules_for(location, at_entry);
		/* The allocator's frames are left out, also between two calls of the library. */
		if (allocator || (location && module->is_preload && !interrupted))
			depth = 0;
		else if (location && !at_entry)
			frames[depth++] = &location->frame;
		else if (!location && (!depth || frames[depth - 1] != generated))
			frames[depth++] = generated;
		whole = is_outermost(&cursor, &rules);
		if (!step(&cursor, &rules))
			break;
		doubtful = location && rules.guessed;
		interrupted |= rules.signal;
		address = cursor.values[CFI_RETURN] - !rules.signal;
	}
	return profile_stack(profile, frames, depth, !whole);
}
