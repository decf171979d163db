// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Compiled code allocates with a compare, a jump to the slow path, and a store of the new top. */
#include "profile/hotspot/jvm.h"

#include "process/memory.h"

#include <Zydis/Zydis.h>
#include <string.h>

/* The scheduler may put a few moves between the jump and the store. */
#define MAX_JUMP_DISTANCE 64
/* Before its call, the slow path saves live values and loads its arguments. */
#define MAX_SLOW_PATH_INSTRUCTIONS 64
/* How far from the store a jump to it is looked for, either way. */
#define REACH (32UL << 10)
#define PAGE_BYTES 4096

struct code {
	uint64_t start;
	size_t size;
	uint8_t bytes[2 * REACH];
};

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

/* The usual order: the fast path falls through to the store. */
static uint64_t by_jump_before(const struct jvm *jvm, uint64_t pc)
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

/* Whether the code up to offset `end` can be read as ending in such an instruction. */
static bool ends_in(const struct code *code, size_t end, ZydisMnemonic mnemonic,
		    ZydisDecodedInstruction *found)
{
	for (size_t length = 1; length <= MIN(end, ZYDIS_MAX_INSTRUCTION_LENGTH); length++) {
		if (decode(code->bytes + end - length, length, found) && found->length == length &&
		    found->mnemonic == mnemonic)
			return true;
	}
	return false;
}

static bool leads_to(const struct code *code, size_t target, size_t store_end)
{
	return target < store_end && store_end - target <= MAX_JUMP_DISTANCE &&
	       runs_straight(code->bytes + target, store_end - target);
}

/* If an allocation's jump to its store ends at offset `end`: where its slow path starts. Or 0. */
static uint64_t other_branch(const struct code *code, size_t end, size_t store_end)
{
	ZydisDecodedInstruction jump, before;
	int32_t displacement;

	/* A jump ends in 1 or 4 bytes of displacement, which rules out most places at once. */
	memcpy(&displacement, code->bytes + end - sizeof(displacement), sizeof(displacement));
	if (!leads_to(code, end + displacement, store_end) &&
	    !leads_to(code, end + (int8_t)code->bytes[end - 1], store_end))
		return 0;
	if (ends_in(code, end, ZYDIS_MNEMONIC_JB, &jump) &&
	    leads_to(code, end + jump.raw.imm[0].value.s, store_end) &&
	    ends_in(code, end - jump.length, ZYDIS_MNEMONIC_CMP, &before))
		return code->start + end;
	if (ends_in(code, end, ZYDIS_MNEMONIC_JMP, &jump) && jump.raw.imm[0].is_relative &&
	    leads_to(code, end + jump.raw.imm[0].value.s, store_end) &&
	    ends_in(code, end - jump.length, ZYDIS_MNEMONIC_JNB, &before))
		return code->start + end - jump.length + before.raw.imm[0].value.s;
	return 0;
}

/* C2 may put the store elsewhere, as at the top of a loop, and jump to it if the object fits. */
static uint64_t by_jump_to_store(const struct jvm *jvm, uint64_t pc)
{
	g_autofree struct code *code = g_new(struct code, 1);

	if (pc > INT64_MAX)
		return 0;
	/* The code heap may start within reach. */
	for (code->start = (pc - REACH) & -(uint64_t)PAGE_BYTES;; code->start += PAGE_BYTES) {
		if (code->start >= pc)
			return 0;
		code->size =
			memory_read_some(jvm->pid, code->start, code->bytes, sizeof(code->bytes));
		if (code->size >= pc - code->start)
			break;
	}
	for (size_t end = sizeof(int32_t); end <= code->size; end++) {
		uint64_t slow_path = other_branch(code, end, pc - code->start);
		uint64_t found = slow_path ? first_return_address(jvm->pid, slow_path) : 0;

		if (found)
			return found;
	}
	return 0;
}

uint64_t jvm_slow_path_return(const struct jvm *jvm, uint64_t pc)
{
	return by_jump_before(jvm, pc) ?: by_jump_to_store(jvm, pc);
}
