// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Both compilers allocate with a compare, a jump to the slow path, and a store of the new top. */
#include "profile/hotspot/jvm.h"

#include "process/memory.h"

#include <Zydis/Zydis.h>

/* The scheduler may put a few moves between the jump and the store. */
#define MAX_JUMP_DISTANCE 64
/* Before its call, the slow path saves live values and loads its arguments. */
#define MAX_SLOW_PATH_INSTRUCTIONS 64

static bool decode(const uint8_t *bytes, size_t size, ZydisDecodedInstruction *instruction)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(
		ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, instruction));
}

static bool runs_straight(const uint8_t *bytes, size_t size)
{
	ZydisDecodedInstruction instruction;

	for (size_t at = 0; at < size; at += instruction.length) {
		if (!decode(bytes + at, size - at, &instruction) || instruction.meta.branch_type)
			return false;
	}
	return size > 0;
}

static uint64_t first_return_address(pid_t pid, uint64_t address)
{
	for (int i = 0; i < MAX_SLOW_PATH_INSTRUCTIONS; i++) {
		uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
		ZydisDecodedInstruction instruction;

		if (!decode(bytes, memory_read_some(pid, address, bytes, sizeof(bytes)),
			    &instruction))
			return 0;
		address += instruction.length;
		if (instruction.mnemonic == ZYDIS_MNEMONIC_CALL)
			return address;
		if (instruction.mnemonic == ZYDIS_MNEMONIC_JMP &&
		    instruction.raw.imm[0].is_relative)
			address += instruction.raw.imm[0].value.s;
		else if (instruction.meta.branch_type)
			return 0;
	}
	return 0;
}

uint64_t jvm_slow_path_return(const struct jvm *jvm, uint64_t pc)
{
	uint8_t code[MAX_JUMP_DISTANCE];

	if (!memory_read(jvm->pid, pc - sizeof(code), code, sizeof(code)))
		return 0;
	/* Code cannot be decoded backwards, so each place is tried. */
	for (size_t distance = 1; distance <= sizeof(code); distance++) {
		const uint8_t *at = code + sizeof(code) - distance;
		ZydisDecodedInstruction jump;
		uint64_t found;

		if (!decode(at, distance, &jump) ||
		    (jump.mnemonic != ZYDIS_MNEMONIC_JNB && jump.mnemonic != ZYDIS_MNEMONIC_JNBE) ||
		    !runs_straight(at + jump.length, distance - jump.length))
			continue;
		found = first_return_address(jvm->pid,
					     pc - distance + jump.length + jump.raw.imm[0].value.s);
		if (found)
			return found;
	}
	return 0;
}
