// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Decodes instructions: one, a range, or all that a function can reach. */
#include "binary/code.h"

#include "bpf/heaptop.h"

#define MAX_WALK_BYTES (4U << 20)
#define MAX_FOLLOWED 50000

/* Saves a system call for each instruction. */
struct window {
	uint64_t start;
	size_t size;
	uint8_t bytes[2048];
};

static void find_addresses(struct instruction *instruction)
{
	instruction->target = 0;
	instruction->reference = 0;
	for (unsigned i = 0; i < instruction->decoded.operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];
		const ZydisDecodedOperandMem *memory = &operand->mem;

		if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative)
			instruction->target = instruction->next + operand->imm.value.s;
		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || memory->index ||
		    memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS)
			continue;
		if (memory->base == ZYDIS_REGISTER_RIP)
			instruction->reference = instruction->next + memory->disp.value;
		else if (memory->base == ZYDIS_REGISTER_NONE)
			instruction->reference = memory->disp.value;
	}
}

bool code_decode_bytes(const uint8_t *bytes, size_t size, uint64_t address,
		       struct instruction *instruction)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction->decoded,
					       instruction->operands)))
		return false;
	instruction->address = address;
	instruction->next = address + instruction->decoded.length;
	find_addresses(instruction);
	return true;
}

bool code_decode(const struct binary *binary, uint64_t address, struct instruction *instruction)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size = binary_read_some(binary, address, bytes, sizeof(bytes));

	return code_decode_bytes(bytes, size, address, instruction);
}

static bool decode_in_window(const struct binary *binary, struct window *window, uint64_t address,
			     struct instruction *instruction)
{
	uint64_t skip = address - window->start;

	if (skip >= window->size || window->size - skip < ZYDIS_MAX_INSTRUCTION_LENGTH) {
		window->start = address;
		window->size =
			binary_read_some(binary, address, window->bytes, sizeof(window->bytes));
		skip = 0;
	}
	return code_decode_bytes(window->bytes + skip, window->size - skip, address, instruction);
}

void code_walk(const struct binary *binary, uint64_t start, uint64_t end, code_visit_fn *visit,
	       void *context)
{
	struct instruction instruction;
	struct window window = {0};

	for (uint64_t at = start; at < end && at - start < MAX_WALK_BYTES; at = instruction.next) {
		if (!decode_in_window(binary, &window, at, &instruction) ||
		    visit(context, &instruction))
			return;
	}
}

bool code_follow(const struct binary *binary, uint64_t entry, code_flow_fn *visit, void *context)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	struct instruction instruction;
	struct window window = {0};
	bool complete = true;

	g_array_append_val(pending, entry);
	for (unsigned i = 0; i < pending->len; i++) {
		uint64_t at = g_array_index(pending, uint64_t, i);

		while (g_hash_table_add(seen, GSIZE_TO_POINTER(at))) {
			enum code_step step;

			if (g_hash_table_size(seen) > MAX_FOLLOWED)
				return false;
			if (!decode_in_window(binary, &window, at, &instruction)) {
				complete = false;
				break;
			}
			step = visit(context, &instruction);
			if (step == CODE_FOLLOW && instruction.target &&
			    instruction.decoded.mnemonic != ZYDIS_MNEMONIC_CALL)
				g_array_append_val(pending, instruction.target);
			if (step == CODE_STOP || !code_falls_through(&instruction))
				break;
			at = instruction.next;
		}
	}
	return complete;
}

uint8_t code_condition(const struct instruction *instruction)
{
	const ZydisDecodedInstruction *decoded = &instruction->decoded;
	/* Short jumps are 70+cc, and near ones 0f 80+cc. */
	uint8_t family = decoded->opcode_map == ZYDIS_OPCODE_MAP_0F ? 0x80 : 0x70;

	if (decoded->meta.category == ZYDIS_CATEGORY_COND_BR && (decoded->opcode & 0xf0) == family)
		return decoded->opcode & 0x0f;
	return HT_ALWAYS;
}

/* As branch_setup_xol_ops() and push_setup_xol_ops() in the kernel's arch/x86/kernel/uprobes.c. */
bool code_is_emulated(const struct instruction *instruction)
{
	const ZydisDecodedInstruction *decoded = &instruction->decoded;

	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
		return decoded->length == 1;
	case ZYDIS_MNEMONIC_PUSH:
		return (decoded->opcode & 0xf8) == 0x50 &&
		       decoded->length ==
			       (code_register(instruction->operands[0].reg.value) < HT_R8 ? 1 : 2);
	case ZYDIS_MNEMONIC_JMP:
	case ZYDIS_MNEMONIC_CALL:
		return instruction->target && !(decoded->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE);
	default:
		return code_condition(instruction) != HT_ALWAYS &&
		       !(decoded->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE);
	}
}

bool code_falls_through(const struct instruction *instruction)
{
	switch (instruction->decoded.mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
	case ZYDIS_MNEMONIC_RET:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
		return false;
	default:
		return true;
	}
}

enum ht_register code_register(ZydisRegister reg)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return HT_REGISTERS;
	return (enum ht_register)(whole - ZYDIS_REGISTER_RAX);
}

bool code_writes(const struct instruction *instruction, enum ht_register reg)
{
	for (unsigned i = 0; i < instruction->decoded.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    code_register(operand->reg.value) == reg)
			return true;
	}
	return false;
}
