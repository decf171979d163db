// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Moves a probe from a function's entry to the first instruction that the kernel emulates. */
#include "binary/code.h"

#define MAX_SKIPPED 16

/* For each register, the one whose entry value it holds now, or HT_REGISTERS. */
struct contents {
	enum ht_register of[HT_REGISTERS];
	int64_t stack_growth;
};

struct proof {
	struct binary *binary;
	uint64_t entry;
	uint64_t site;
	bool only_padding_skipped;
	bool broken;
};

static enum ht_register whole_register(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER || operand->size != 64)
		return HT_REGISTERS;
	return code_register(operand->reg.value);
}

static bool stores_off_the_stack(const struct instruction *instruction)
{
	for (unsigned i = 0; i < instruction->decoded.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    operand->mem.base != ZYDIS_REGISTER_RSP)
			return true;
	}
	return false;
}

/* Applies the instruction to `contents`, or returns false if a probe cannot be moved past it. */
static bool step_over(const struct instruction *instruction, struct contents *contents)
{
	const ZydisDecodedOperand *operands = instruction->operands;
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
	enum ht_register destination = HT_REGISTERS;
	enum ht_register copied = HT_REGISTERS;

	if (!code_falls_through(instruction) || instruction->decoded.meta.branch_type ||
	    mnemonic == ZYDIS_MNEMONIC_SYSCALL || stores_off_the_stack(instruction))
		return false;
	if (code_writes(instruction, HT_RSP)) {
		if (mnemonic != ZYDIS_MNEMONIC_SUB ||
		    operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			return false;
		contents->stack_growth += operands[1].imm.value.s;
		return true;
	}
	if (mnemonic == ZYDIS_MNEMONIC_MOV && whole_register(&operands[1]) != HT_REGISTERS &&
	    whole_register(&operands[1]) != HT_RSP) {
		destination = whole_register(&operands[0]);
		copied = contents->of[whole_register(&operands[1])];
	}
	for (enum ht_register reg = 0; reg < HT_REGISTERS; reg++) {
		if (code_writes(instruction, reg))
			contents->of[reg] = reg == destination ? copied : HT_REGISTERS;
	}
	return true;
}

static bool is_in_own_function(const struct proof *proof, uint64_t address)
{
	uint64_t start;
	uint64_t end;

	return !binary_function_bounds(proof->binary, proof->entry, &start, &end) ||
	       (address >= start && address < end);
}

static enum code_step check_branch(void *context, const struct instruction *instruction)
{
	struct proof *proof = context;

	if (instruction->target > proof->entry && instruction->target <= proof->site)
		proof->broken = true;
	/* A jump table could lead anywhere in the function, though not back to its very start. */
	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_JMP && !instruction->target &&
	    !instruction->reference && !proof->only_padding_skipped &&
	    is_in_own_function(proof, instruction->address))
		proof->broken = true;
	return proof->broken ? CODE_STOP : CODE_FOLLOW;
}

static struct entry_site site_with(uint64_t address, const struct contents *contents)
{
	struct entry_site site = {.address = address, .stack_growth = contents->stack_growth};

	for (enum ht_register reg = 0; reg < HT_REGISTERS; reg++)
		site.moved_to[reg] = HT_REGISTERS;
	for (enum ht_register reg = 0; reg < HT_REGISTERS; reg++) {
		enum ht_register original = contents->of[reg];

		if (original != HT_REGISTERS && site.moved_to[original] != original)
			site.moved_to[original] = reg;
	}
	return site;
}

struct entry_site code_entry_site(struct binary *binary, uint64_t entry, unsigned needed)
{
	struct proof proof = {binary, entry, entry, .only_padding_skipped = true};
	struct contents contents = {0};
	struct instruction instruction;
	struct entry_site at_entry;
	struct entry_site moved;

	for (enum ht_register reg = 0; reg < HT_REGISTERS; reg++)
		contents.of[reg] = reg;
	at_entry = site_with(entry, &contents);
	for (unsigned skipped = 0;; skipped++) {
		if (skipped > MAX_SKIPPED || !code_decode(binary, proof.site, &instruction))
			return at_entry;
		if (code_is_emulated(&instruction))
			break;
		if (!step_over(&instruction, &contents))
			return at_entry;
		if (instruction.decoded.mnemonic != ZYDIS_MNEMONIC_ENDBR64 &&
		    instruction.decoded.mnemonic != ZYDIS_MNEMONIC_NOP)
			proof.only_padding_skipped = false;
		proof.site = instruction.next;
	}
	moved = site_with(proof.site, &contents);
	for (enum ht_register reg = 0; reg < HT_REGISTERS; reg++) {
		if (needed >> reg & 1 && moved.moved_to[reg] == HT_REGISTERS)
			return at_entry;
	}
	if (proof.site == entry || !code_follow(binary, entry, check_branch, &proof) ||
	    proof.broken)
		return at_entry;
	return moved;
}
