// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * GC.GetAllocatedBytesForCurrentThread() is a few instructions that find the thread's allocation
 * context and add up its fields. Following them gives the counter, whatever the version.
 */
#include "runtime/coreclr/coreclr.h"

#include "process/memory.h"

#include <string.h>

/* The words of gc_alloc_context in gc/gcinterface.h. */
enum {
	ALLOC_PTR,
	ALLOC_LIMIT,
	ALLOC_BYTES,
	ALLOC_BYTES_UOH,
	CONTEXT_WORDS,
};

/* A thread is given 8 KB at a time. Far more than that is a reading between two stores. */
#define MAX_BUFFER_BYTES (1 << 20)
#define MAX_READS 8

struct evaluation {
	struct binary *binary;
	struct ht_operand registers[HT_REGISTERS]; /* HT_BASE_NONE where unknown */
	struct ht_operand reads[MAX_READS];	   /* addresses in thread-local storage */
	unsigned read_count;
	struct ht_operand subtracted; /* the address of alloc_limit */
	uint64_t tls_index;
};

static struct ht_operand displaced(struct ht_operand address, int64_t offset)
{
	address.offset[address.loads] += offset;
	return address;
}

static struct ht_operand address_of(const struct evaluation *evaluation,
				    const ZydisDecodedOperand *operand)
{
	enum ht_register base = code_register(operand->mem.base);

	if (operand->mem.index)
		return (struct ht_operand){0};
	if (operand->mem.segment == ZYDIS_REGISTER_FS && !operand->mem.base)
		return displaced((struct ht_operand){.base = HT_BASE_THREAD_POINTER},
				 operand->mem.disp.value);
	if (base == HT_REGISTERS || !evaluation->registers[base].base)
		return (struct ht_operand){0};
	return displaced(evaluation->registers[base], operand->mem.disp.value);
}

/* What an instruction with a memory source leaves in its register. */
static struct ht_operand evaluate_memory(struct evaluation *evaluation,
					 const struct instruction *instruction)
{
	struct ht_operand address = address_of(evaluation, &instruction->operands[1]);
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;

	if (mnemonic == ZYDIS_MNEMONIC_LEA)
		return instruction->reference ? operand_image(instruction->reference) : address;
	if (!address.base || address.loads == HT_MAX_LOADS)
		return (struct ht_operand){0};
	/* The word at the thread pointer is the thread pointer. */
	if (address.base == HT_BASE_THREAD_POINTER && !address.loads && !address.offset[0])
		return address;
	if (evaluation->read_count < MAX_READS)
		evaluation->reads[evaluation->read_count++] = address;
	if (mnemonic == ZYDIS_MNEMONIC_SUB)
		evaluation->subtracted = address;
	return mnemonic == ZYDIS_MNEMONIC_MOV ? operand_load(address, 0, sizeof(uint64_t))
					      : (struct ht_operand){0};
}

static void evaluate_call(struct evaluation *evaluation, const struct instruction *call)
{
	struct ht_operand argument = evaluation->registers[HT_RDI];
	const char *import;

	code_destination(evaluation->binary, call, &import);
	memset(evaluation->registers, 0, sizeof(evaluation->registers));
	if (!g_strcmp0(import, "__tls_get_addr") && argument.base == HT_BASE_IMAGE) {
		evaluation->tls_index = argument.offset[0];
		evaluation->registers[HT_RAX].base = HT_BASE_TLS_MODULE;
	}
}

static bool evaluate(void *context, const struct instruction *instruction)
{
	struct evaluation *evaluation = context;
	struct ht_operand result = {0};

	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CALL) {
		evaluate_call(evaluation, instruction);
		return false;
	}
	if (instruction->decoded.operand_count_visible == 2 &&
	    instruction->operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY &&
	    instruction->decoded.operand_width == 64)
		result = evaluate_memory(evaluation, instruction);
	for (enum ht_register reg = 0; reg < HT_REGISTERS; reg++) {
		if (code_writes(instruction, reg))
			evaluation->registers[reg] = result;
	}
	return !code_falls_through(instruction);
}

static bool was_read(const struct evaluation *evaluation, struct ht_operand address)
{
	for (unsigned i = 0; i < evaluation->read_count; i++) {
		if (!memcmp(&evaluation->reads[i], &address, sizeof(address)))
			return true;
	}
	return false;
}

bool coreclr_find_context(struct binary *binary, struct coreclr_context *context)
{
	const int64_t word = sizeof(uint64_t);
	struct evaluation evaluation = {.binary = binary};
	struct ht_operand address;

	coreclr_walk_function(binary, coreclr_fcall(binary, "GetAllocatedBytesForCurrentThread"),
			      evaluate, &evaluation);
	address = displaced(evaluation.subtracted, -ALLOC_LIMIT * word);
	if (address.base != HT_BASE_THREAD_POINTER && address.base != HT_BASE_TLS_MODULE)
		return false;
	for (int i = 0; i < CONTEXT_WORDS; i++) {
		if (!was_read(&evaluation, displaced(address, i * word)))
			return false;
	}
	*context = (struct coreclr_context){address, evaluation.tls_index};
	return true;
}

int coreclr_bind_context(struct instance *instance, const struct coreclr_context *context)
{
	struct ht_operand address = context->address;

	if (address.base == HT_BASE_TLS_MODULE) {
		uint64_t index[2];

		if (!memory_read(instance->pid, instance->bias + context->tls_index, index,
				 sizeof(index)))
			return -EFAULT;
		if (!index[0])
			return -EAGAIN;
		address.index = index[0];
		address.offset[0] += (int64_t)index[1];
	}
	instance->counter = counter_at(address);
	instance->counter.words = CONTEXT_WORDS;
	instance->counter.sum[0] = ALLOC_BYTES;
	instance->counter.sum[1] = ALLOC_BYTES_UOH;
	instance->counter.position = ALLOC_PTR;
	instance->counter.mark = ALLOC_LIMIT;
	instance->counter.buffer_min = -MAX_BUFFER_BYTES;
	return 0;
}
