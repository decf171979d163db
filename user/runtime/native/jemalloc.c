// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finds jemalloc's per-thread counter: the one fixed thread-local word that malloc() adds to. */
#include "runtime/native/native.h"

#include "binary/code.h"

#define MAX_FAST_PATH_BYTES 512

/* The thread pointer, if `thread_local`, plus the GOT word at `slot`, if any, plus `constant`. */
struct value {
	bool known;
	bool thread_local;
	uint64_t slot;
	int64_t constant;
};

struct fast_path {
	struct binary *binary;
	struct value registers[HT_REGISTERS + 1]; /* the last stands for any other */
	struct value written;
	unsigned writes;
	bool returned;
};

static struct value sum(struct value a, struct value b)
{
	return (struct value){
		.known = a.known && b.known && !(a.thread_local && b.thread_local) &&
			 !(a.slot && b.slot),
		.thread_local = a.thread_local || b.thread_local,
		.slot = a.slot | b.slot,
		.constant = (int64_t)((uint64_t)a.constant + b.constant),
	};
}

static struct value address_of(const struct fast_path *path, const ZydisDecodedOperandMem *memory)
{
	struct value address = {true, memory->segment == ZYDIS_REGISTER_FS, 0, memory->disp.value};

	if (memory->base)
		address = sum(address, path->registers[code_register(memory->base)]);
	if (memory->index)
		address = sum(address,
			      path->registers[memory->scale == 1 ? code_register(memory->index)
								 : HT_REGISTERS]);
	return address;
}

static struct value source_of(const struct fast_path *path, const struct instruction *instruction)
{
	const ZydisDecodedOperand *source = &instruction->operands[1];
	const struct relocation *relocation;
	struct value address;

	if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return (struct value){.known = true, .constant = source->imm.value.s};
	if (source->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return path->registers[code_register(source->reg.value)];
	address = address_of(path, &source->mem);
	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_LEA)
		return address;
	/* The first word of the thread's control block points to itself. */
	if (address.known && address.thread_local && !address.slot && !address.constant)
		return address;
	relocation = instruction->reference
			     ? binary_relocation_at(path->binary, instruction->reference)
			     : NULL;
	return (struct value){.known = relocation && relocation->type == R_X86_64_TPOFF64,
			      .slot = instruction->reference};
}

static bool step(void *context, const struct instruction *instruction)
{
	struct fast_path *path = context;
	const ZydisDecodedOperand *destination = &instruction->operands[0];
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
	bool followed = destination->size == 64 &&
			(mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_LEA ||
			 mnemonic == ZYDIS_MNEMONIC_ADD);
	struct value result = followed ? source_of(path, instruction) : (struct value){0};

	if (followed && destination->type == ZYDIS_OPERAND_TYPE_MEMORY) {
		struct value address = address_of(path, &destination->mem);

		if (address.known && address.thread_local) {
			path->written = address;
			path->writes++;
		}
	}
	for (enum ht_register reg = 0; reg < HT_REGISTERS; reg++) {
		if (code_writes(instruction, reg))
			path->registers[reg] = mnemonic == ZYDIS_MNEMONIC_ADD
						       ? sum(path->registers[reg], result)
						       : result;
	}
	path->returned = mnemonic == ZYDIS_MNEMONIC_RET;
	return !code_falls_through(instruction) || mnemonic == ZYDIS_MNEMONIC_CALL;
}

bool jemalloc_find_counter(struct binary *binary, uint64_t malloc_entry,
			   struct jemalloc_counter *counter)
{
	struct fast_path path = {.binary = binary};

	code_walk(binary, malloc_entry, malloc_entry + MAX_FAST_PATH_BYTES, step, &path);
	*counter = (struct jemalloc_counter){path.written.slot, path.written.constant};
	return path.returned && path.writes == 1;
}
