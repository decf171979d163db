// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Small methods with few calls, and the allocation helpers of .NET 10, have no frame pointer, so
 * the chain skips their callers. Such code is short and straight, and its epilogue tells where its
 * return address is. That of a frame in the chain lies past the next link.
 */
#include "profile/coreclr/coreclr.h"

#include "binary/code.h"
#include "process/memory.h"

#define CODE_BYTES 1024
#define MAX_INSTRUCTIONS 192
#define MAX_CACHED (1 << 20)

/* What an instruction of an epilogue adds to the stack pointer, or 0. */
static uint32_t released_bytes(const struct instruction *instruction)
{
	const ZydisDecodedOperand *source = &instruction->operands[1];
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;

	if (!code_writes(instruction, HT_RSP))
		return 0;
	if (mnemonic == ZYDIS_MNEMONIC_ADD && source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return source->imm.value.u;
	if (mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.base == ZYDIS_REGISTER_RSP)
		return source->mem.disp.value;
	return mnemonic == ZYDIS_MNEMONIC_POP ? sizeof(uint64_t) : 0;
}

/* The words between the stack pointer at `address` and the return address; 0 if not known. */
static uint64_t frame_words(pid_t pid, uint64_t address)
{
	uint8_t code[CODE_BYTES];
	size_t size = memory_read_some(pid, address, code, sizeof(code)), at = 0;
	struct instruction instruction;
	uint64_t words = 0;

	for (unsigned count = 0; count < MAX_INSTRUCTIONS && at < size; count++) {
		ZydisMnemonic mnemonic;

		if (!code_decode_bytes(code + at, size - at, address + at, &instruction))
			break;
		mnemonic = instruction.decoded.mnemonic;
		at = instruction.next - address;
		/* By the stack's alignment a whole frame is odd, and a call's arguments even. */
		if (mnemonic == ZYDIS_MNEMONIC_RET || (mnemonic == ZYDIS_MNEMONIC_JMP && words % 2))
			return words;
		if (mnemonic == ZYDIS_MNEMONIC_JMP)
			at = instruction.target - address;
		else if (released_bytes(&instruction))
			words += released_bytes(&instruction) / sizeof(uint64_t);
		else if (!code_falls_through(&instruction) ||
			 (mnemonic != ZYDIS_MNEMONIC_CALL && code_writes(&instruction, HT_RSP)))
			break;
	}
	return 0;
}

static uint64_t cached_frame_words(pid_t pid, GHashTable *cache, uint64_t address)
{
	void *words;

	if (!g_hash_table_lookup_extended(cache, GSIZE_TO_POINTER(address), NULL, &words)) {
		if (g_hash_table_size(cache) >= MAX_CACHED)
			g_hash_table_remove_all(cache);
		words = GSIZE_TO_POINTER(frame_words(pid, address));
		g_hash_table_insert(cache, GSIZE_TO_POINTER(address), words);
	}
	return GPOINTER_TO_SIZE(words);
}

void coreclr_unwind(pid_t pid, GHashTable *frame_sizes, const struct ht_chain_sample *sample,
		    GArray *addresses)
{
	uint64_t frame_pointer = sample->frame_pointer;

	for (unsigned frame = 0; frame < sample->frames; frame++) {
		const __u64 *words = sample->words + frame * HT_CORECLR_FRAME_WORDS;
		uint64_t before_next = (words[HT_CHAIN_LINK] - frame_pointer) / sizeof(*words);
		uint64_t at = HT_CHAIN_RETURN, skipped;

		do {
			uint64_t address = at < HT_CORECLR_FRAME_WORDS && words[at]
						   ? words[at]
						   : CORECLR_MISSED_RETURN;

			g_array_append_val(addresses, address);
			skipped = cached_frame_words(pid, frame_sizes, address);
			at += skipped + 1;
		} while (skipped && at < before_next);
		frame_pointer = words[HT_CHAIN_LINK];
	}
}
