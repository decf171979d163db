/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where the size of a request is, from one instruction to the next. */
#pragma once

#include "binary/code.h"

/* What a register holds: one of these, or the size shifted right by so many bits. */
enum {
	HOLDS_UNKNOWN = -1,
	HOLDS_SMALL = -2,  /* a constant, which stands in for the size of a small request */
	HOLDS_FACTOR = -3, /* of the size */
};

/* What holds on every way to an instruction. */
struct size_facts {
	int8_t registers[HT_REGISTERS];
	uint32_t compared; /* the flags tell whether the size is at least this, if it is not 0 */
};

/* For an instruction other than a call. */
struct size_facts size_facts_after(const struct size_facts *before,
				   const struct instruction *instruction);
/* What is known of these registers, and nothing else. */
struct size_facts size_facts_only(const struct size_facts *known, const enum ht_register *registers,
				  size_t count);
/* What holds whichever of the two does. */
struct size_facts size_facts_merge(struct size_facts facts, const struct size_facts *other);
