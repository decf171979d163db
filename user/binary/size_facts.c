// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "binary/size_facts.h"

#include <string.h>

/* Headers, rounding and minimum sizes are below this. */
#define SMALL_NUMBER 4096
/* Higher bounds only catch requests that cannot be met. */
#define MAX_BOUND (64 << 20)
#define MAX_SHIFT 24

static enum ht_register register_of(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER || operand->size < 32)
		return HT_REGISTERS;
	return code_register(operand->reg.value);
}

static bool is_small(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
	       operand->imm.value.s >= -SMALL_NUMBER && operand->imm.value.s <= SMALL_NUMBER;
}

static int held_in(const struct size_facts *facts, enum ht_register reg)
{
	return reg == HT_REGISTERS ? HOLDS_UNKNOWN : facts->registers[reg];
}

static int either(int a, int b)
{
	return a == HOLDS_SMALL ? b : b == HOLDS_SMALL || a == b ? a : HOLDS_UNKNOWN;
}

/* One is enough: the other may have been copied before the start. */
static bool multiplies_factor(const struct size_facts *facts, const struct instruction *instruction)
{
	if (instruction->decoded.mnemonic != ZYDIS_MNEMONIC_MUL &&
	    instruction->decoded.mnemonic != ZYDIS_MNEMONIC_IMUL)
		return false;
	for (unsigned i = 0; i < instruction->decoded.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ &&
		    held_in(facts, register_of(operand)) == HOLDS_FACTOR)
			return true;
	}
	return false;
}

/* What the instruction leaves in its first operand. */
static int result_of(const struct size_facts *facts, const struct instruction *instruction)
{
	const ZydisDecodedOperand *to = &instruction->operands[0],
				  *from = &instruction->operands[1];
	int before = held_in(facts, register_of(to));

	if (instruction->decoded.meta.category == ZYDIS_CATEGORY_CMOV)
		return either(before, held_in(facts, register_of(from)));
	switch (instruction->decoded.mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
		return is_small(from) && from->imm.value.s >= 0 ? HOLDS_SMALL
								: held_in(facts, register_of(from));
	case ZYDIS_MNEMONIC_XOR:
		return register_of(to) == register_of(from) ? HOLDS_SMALL : HOLDS_UNKNOWN;
	case ZYDIS_MNEMONIC_LEA:
		return from->mem.index || llabs(from->mem.disp.value) > SMALL_NUMBER
			       ? HOLDS_UNKNOWN
			       : held_in(facts, code_register(from->mem.base));
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		return is_small(from) ? before : HOLDS_UNKNOWN;
	case ZYDIS_MNEMONIC_AND:
		return is_small(from) && from->imm.value.s < 0 ? before : HOLDS_UNKNOWN;
	case ZYDIS_MNEMONIC_SHR:
		if (!is_small(from) || before < 0)
			return before == HOLDS_SMALL ? HOLDS_SMALL : HOLDS_UNKNOWN;
		return (uint8_t)from->imm.value.u + before <= MAX_SHIFT
			       ? (uint8_t)from->imm.value.u + before
			       : HOLDS_UNKNOWN;
	default:
		return HOLDS_UNKNOWN;
	}
}

static uint32_t bound_of(const struct size_facts *facts, const struct instruction *instruction)
{
	const ZydisDecodedOperand *with = &instruction->operands[1];
	int shift = held_in(facts, register_of(&instruction->operands[0]));

	if (instruction->decoded.mnemonic != ZYDIS_MNEMONIC_CMP || shift < 0 ||
	    with->type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
	    with->imm.value.u >= (uint64_t)MAX_BOUND >> shift)
		return 0;
	return (with->imm.value.u + 1) << shift;
}

struct size_facts size_facts_after(const struct size_facts *before,
				   const struct instruction *instruction)
{
	const ZydisAccessedFlags *flags = instruction->decoded.cpu_flags;
	bool has_product = multiplies_factor(before, instruction);
	struct size_facts facts = *before;

	for (unsigned i = 0; i < instruction->decoded.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];
		enum ht_register reg = operand->type == ZYDIS_OPERAND_TYPE_REGISTER
					       ? code_register(operand->reg.value)
					       : HT_REGISTERS;
		int result = !i && register_of(operand) == reg ? result_of(before, instruction)
							       : HOLDS_UNKNOWN;

		if (reg == HT_REGISTERS || !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		/* A second result is the product's upper half. */
		facts.registers[reg] = (int8_t)(has_product ? 0 : result);
		has_product = false;
	}
	if (flags && flags->modified | flags->set_0 | flags->set_1 | flags->undefined)
		facts.compared = bound_of(before, instruction);
	return facts;
}

struct size_facts size_facts_only(const struct size_facts *known, const enum ht_register *registers,
				  size_t count)
{
	struct size_facts facts = {0};

	memset(facts.registers, HOLDS_UNKNOWN, sizeof(facts.registers));
	for (size_t i = 0; i < count; i++)
		facts.registers[registers[i]] = known->registers[registers[i]];
	return facts;
}

struct size_facts size_facts_merge(struct size_facts facts, const struct size_facts *other)
{
	for (enum ht_register reg = 0; reg < HT_REGISTERS; reg++)
		facts.registers[reg] = (int8_t)either(facts.registers[reg], other->registers[reg]);
	facts.compared = facts.compared == other->compared ? facts.compared : 0;
	return facts;
}
