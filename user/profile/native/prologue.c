// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Rules for code that ships with neither unwind tables nor frame pointers, as musl does. */
#include "profile/native/cfi.h"

#include "binary/code.h"

#define WORD ((int32_t)sizeof(uint64_t))
#define MAX_FUNCTION_BYTES (16 << 10)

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
