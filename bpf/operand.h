/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads a traced thread's memory, and the values that operands describe. */
#pragma once

#include "bpf/state.h"

/* Whose memory to read. Only the iterator reads another task's, and only it may sleep. */
struct reader {
	struct task_struct *task;
	bool remote;
};

enum operand_result {
	OPERAND_FAILED,
	OPERAND_NULL, /* a pointer on the way was null */
	OPERAND_ZERO, /* the last load gave 0: a value, but no pointer */
	OPERAND_READ,
};

/* glibc's DTV has 16-byte entries, and its length in the one before the first. */
#define GLIBC_DTV_ENTRY 16
#define GLIBC_DTV_UNALLOCATED (~0ULL)
/* musl's has plain pointers, and its length in the first. */
#define MUSL_DTV_ENTRY 8

static __always_inline bool read_memory(struct reader reader, void *buffer, __u32 size,
					__u64 address)
{
	if (reader.remote)
		return !bpf_copy_from_user_task(buffer, size, (void *)address, reader.task, 0);
	return !bpf_probe_read_user(buffer, size, (void *)address);
}

static __always_inline bool read_word(struct reader reader, __u64 *word, __u64 address)
{
	return read_memory(reader, word, sizeof(*word), address);
}

/* `entry_size` tells the C library: GLIBC_DTV_ENTRY or MUSL_DTV_ENTRY. */
static __always_inline enum operand_result read_tls_block(struct reader reader, __u64 module,
							  __u64 entry_size, __u64 *block)
{
	__u64 length;
	__u64 dtv;

	if (!read_word(reader, &dtv, arch_thread_pointer(reader.task) + ARCH_DTV_OFFSET) ||
	    !read_word(reader, &length, entry_size == MUSL_DTV_ENTRY ? dtv : dtv - entry_size))
		return OPERAND_FAILED;
	if (module > length)
		return OPERAND_NULL;
	if (!read_word(reader, block, dtv + module * entry_size))
		return OPERAND_FAILED;
	return *block && *block != GLIBC_DTV_UNALLOCATED ? OPERAND_READ : OPERAND_NULL;
}

static __always_inline __u64 narrow(__u64 value, const struct ht_operand *operand)
{
	__u32 unused_bits = (64 - operand->size * 8) & 63;

	value <<= unused_bits;
	return operand->is_signed ? (__u64)((__s64)value >> unused_bits) : value >> unused_bits;
}

/* Follows the operand's loads from `*value`, which holds its base. */
static __always_inline enum operand_result
operand_follow(struct reader reader, const struct ht_operand *operand, __u64 *value)
{
	__u64 word = operand->loads ? *value : narrow(*value, operand);

	*value = word + operand->offset[0];
	for (int i = 1; i <= HT_MAX_LOADS && i <= operand->loads; i++) {
		bool last = i == operand->loads;
		__u32 size = last ? ((operand->size - 1) & 7) + 1 : sizeof(word);

		word = 0;
		if (!read_memory(reader, &word, size, *value))
			return OPERAND_FAILED;
		*value = (last ? narrow(word, operand) : word) + operand->offset[i];
		if (!word)
			return last ? OPERAND_ZERO : OPERAND_NULL;
	}
	return OPERAND_READ;
}

/* For the bases that need no site: constants and thread-local storage. */
static __always_inline enum operand_result
operand_base(struct reader reader, const struct ht_operand *operand, __u64 *base)
{
	*base = 0;
	switch (operand->base) {
	case HT_BASE_ZERO:
		return OPERAND_READ;
	case HT_BASE_THREAD_POINTER:
		*base = arch_thread_pointer(reader.task);
		return *base ? OPERAND_READ : OPERAND_NULL;
	case HT_BASE_TLS_MODULE:
		return read_tls_block(reader, operand->index, GLIBC_DTV_ENTRY, base);
	case HT_BASE_MUSL_TLS_MODULE:
		return read_tls_block(reader, operand->index, MUSL_DTV_ENTRY, base);
	default:
		return OPERAND_FAILED;
	}
}
