// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Walks a copy of a thread's stack. */
#include "profile/native/native.h"

#include "profile/space.h"

#include <string.h>

#define MAX_DEPTH 1024
/* Start-up code, which may have no rules, keeps no more than this above its callee. */
#define OUTERMOST_BYTES 512
#define UNKNOWN_CODE "[generated code]"

struct cursor {
	const struct ht_native_sample *sample;
	uint64_t stack_bytes;
	uint64_t values[CFI_VALUES]; /* 0 where unknown */
};

/* push %rbp; mov %rsp, %rbp */
static const struct cfi_rule frame_pointer[] = {
	[CFI_CFA] = {.base = HT_RBP, .offset = 16},
	[CFI_RETURN] = {.base = CFI_CFA, .load = true, .offset = -8},
	[HT_RBP] = {.base = CFI_CFA, .load = true, .offset = -16},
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

/* For code without rules: a probe sits where a function begins, and other code has to use rbp. */
static struct cfi_rules guess_rules(bool at_entry)
{
	struct cfi_rules rules = {0};

	for (int reg = 0; reg < HT_REGISTERS; reg++)
		rules.values[reg].base = reg;
	rules.values[HT_STACK_POINTER].base = CFI_CFA;
	rules.values[CFI_RETURN] = frame_pointer[CFI_RETURN];
	rules.values[CFI_CFA] = (struct cfi_rule){.base = HT_STACK_POINTER, .offset = 8};
	if (!at_entry) {
		rules.values[CFI_CFA] = frame_pointer[CFI_CFA];
		rules.values[HT_RBP] = frame_pointer[HT_RBP];
	}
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

const struct stack *unwind(struct profile *profile, struct space *space,
			   const struct ht_native_sample *sample, size_t stack_bytes)
{
	struct cursor cursor = {.sample = sample, .stack_bytes = stack_bytes};
	const struct frame *frames[MAX_DEPTH];
	const struct frame *unknown = NULL;
	uint64_t address = sample->instruction;
	unsigned depth = 0;
	bool whole = false;

	memcpy(cursor.values, sample->registers, sizeof(sample->registers));
	for (unsigned steps = 0; steps < MAX_DEPTH; steps++) {
		uint64_t elf_address;
		struct module *module = space_module(space, address, &elf_address);
		struct location *location = module ? module_location(module, elf_address) : NULL;
		bool at_entry = !steps && sample->origin == HT_FROM_PROBE;
		bool known = location && location->has_rules;
		struct cfi_rules rules = known ? location->rules : guess_rules(at_entry);

		/* The allocator's own frames are left out, so that the leaf is its caller. */
		if (location && !at_entry && !module->is_preload) {
			frames[depth++] = &location->frame;
		} else if (!location && (!depth || frames[depth - 1] != unknown)) {
			unknown = profile_frame(profile, UNKNOWN_CODE, NULL, 0);
			frames[depth++] = unknown;
		}
		if (known ? rules.values[CFI_RETURN].base == CFI_UNDEFINED
			  : sample->stack_top - cursor.values[HT_STACK_POINTER] <=
					    OUTERMOST_BYTES &&
				    depth) {
			whole = true;
			break;
		}
		if (!step(&cursor, &rules))
			break;
		address = cursor.values[CFI_RETURN] - !rules.signal;
	}
	/* A stack of nothing but unknown code says nothing. */
	return depth == 1 && unknown ? NULL : profile_stack(profile, frames, depth, !whole);
}
