// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Rules for code that ships with neither unwind tables nor frame pointers, as musl does. */
#include "profile/native/cfi.h"

#include "binary/code.h"

#define WORD ((int32_t)sizeof(uint64_t))
#define MAX_FUNCTION_BYTES (16 << 10)
#define MAX_STEPS_AHEAD 2048

struct reading {
	struct cfi_rules *rules;
	int64_t grown;	  /* how far the stack pointer is below the CFA */
	int64_t released; /* of that, since the last jump or return */
	bool lost;
};

struct cfi_rules cfi_rules_at_entry(void)
{
	struct cfi_rules rules = {.guessed = true};

	for (int reg = 0; reg < HT_REGISTERS; reg++)
		rules.values[reg].base = reg;
	rules.values[HT_STACK_POINTER].base = CFI_CFA;
	rules.values[CFI_CFA] = (struct cfi_rule){.base = HT_STACK_POINTER, .offset = WORD};
	rules.values[CFI_RETURN] = cfi_saved_at(-WORD);
	return rules;
}

static bool visit(void *context, const struct instruction *instruction)
{
	const ZydisDecodedOperand *operands = instruction->operands;
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
	struct reading *reading = context;

	if (!code_falls_through(instruction)) {
		reading->released = 0;
	} else if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
		enum ht_register reg = operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER
					       ? code_register(operands[0].reg.value)
					       : HT_STACK_POINTER;

		reading->grown += WORD;
		if (reg < HT_REGISTERS && reading->rules->values[reg].base == reg)
			reading->rules->values[reg] = cfi_saved_at((int32_t)-reading->grown);
	} else if (mnemonic == ZYDIS_MNEMONIC_POP) {
		reading->released += WORD;
	} else if (mnemonic != ZYDIS_MNEMONIC_CALL && code_writes(instruction, HT_STACK_POINTER)) {
		reading->lost = operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
				(mnemonic != ZYDIS_MNEMONIC_SUB && mnemonic != ZYDIS_MNEMONIC_ADD);
		*(mnemonic == ZYDIS_MNEMONIC_SUB ? &reading->grown : &reading->released) +=
			reading->lost ? 0 : operands[1].imm.value.s;
	}
	return reading->lost;
}

/* Adds up what the instructions before `address` do to the stack, but for early returns. */
bool cfi_rules_from_code(struct binary *binary, uint64_t address, struct cfi_rules *rules)
{
	const struct symbol *function = binary_symbol_at(binary, address);
	struct reading reading = {.rules = rules, .grown = WORD};

	if (!function || address - function->address > MAX_FUNCTION_BYTES)
		return false;
	*rules = cfi_rules_at_entry();
	code_walk(binary, function->address, address, visit, &reading);
	rules->values[CFI_CFA].offset = (int32_t)(reading.grown - reading.released);
	return !reading.lost;
}

struct epilogue {
	uint64_t next;
	int32_t released;
	int32_t popped_at[HT_REGISTERS]; /* how much was released with each, or 0 */
	unsigned steps;
	bool found;
};

static enum code_step visit_ahead(void *context, const struct instruction *instruction)
{
	const ZydisDecodedOperand *operands = instruction->operands;
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
	struct epilogue *epilogue = context;

	if (epilogue->found || ++epilogue->steps > MAX_STEPS_AHEAD)
		return CODE_STOP;
	if (instruction->address != epilogue->next)
		*epilogue = (struct epilogue){.steps = epilogue->steps};
	epilogue->next = instruction->next;
	if (mnemonic == ZYDIS_MNEMONIC_RET) {
		epilogue->found = true;
	} else if (mnemonic == ZYDIS_MNEMONIC_POP) {
		epilogue->released += WORD;
		if (operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    code_register(operands[0].reg.value) < HT_REGISTERS)
			epilogue->popped_at[code_register(operands[0].reg.value)] =
				epilogue->released;
	} else if (mnemonic != ZYDIS_MNEMONIC_CALL && code_writes(instruction, HT_STACK_POINTER)) {
		if (mnemonic != ZYDIS_MNEMONIC_ADD ||
		    operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
		    operands[1].imm.value.u > MAX_FUNCTION_BYTES)
			return CODE_STOP;
		epilogue->released += (int32_t)operands[1].imm.value.s;
	}
	/* With its frame gone, it jumps to another function. */
	return epilogue->released && instruction->target ? CODE_STOP : CODE_FOLLOW;
}

/* Finds a return, and adds up what the instructions just before it give back. */
bool cfi_rules_from_epilogue(struct binary *binary, uint64_t address, struct cfi_rules *rules)
{
	struct epilogue epilogue = {0};

	code_follow(binary, address, visit_ahead, &epilogue);
	if (!epilogue.found)
		return false;
	*rules = cfi_rules_at_entry();
	rules->values[CFI_CFA].offset += epilogue.released;
	for (int reg = 0; reg < HT_REGISTERS; reg++) {
		if (epilogue.popped_at[reg])
			rules->values[reg] = cfi_saved_at(epilogue.popped_at[reg] -
							  epilogue.released - 2 * WORD);
	}
	return true;
}
