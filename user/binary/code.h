/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Decoded instructions, and what they mean for placing probes. This is the x86-64 interface. */
#pragma once

#include "binary/binary.h"
#include "registers.h"

#include <Zydis/Zydis.h>

struct instruction {
	uint64_t address;
	uint64_t next;
	uint64_t target;    /* of a direct jump or call, or 0 */
	uint64_t reference; /* address of a RIP-relative or absolute memory operand, or 0 */
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

bool code_decode(const struct binary *binary, uint64_t address, struct instruction *instruction);
bool code_decode_bytes(const uint8_t *bytes, size_t size, uint64_t address,
		       struct instruction *instruction);

/* Whether a uprobe here is emulated by the kernel, rather than single-stepped. */
bool code_is_emulated(const struct instruction *instruction);
/* Whether execution can go on with the next instruction. */
bool code_falls_through(const struct instruction *instruction);
/* The condition code of a conditional jump, or HT_ALWAYS. */
uint8_t code_condition(const struct instruction *instruction);
/* The 64-bit general register that holds `reg`, or HT_REGISTERS if it is of another class. */
enum ht_register code_register(ZydisRegister reg);
/* Whether the instruction changes any part of `reg`. */
bool code_writes(const struct instruction *instruction, enum ht_register reg);

/* True stops the walk. */
typedef bool code_visit_fn(void *context, const struct instruction *instruction);

/* Visits in order of address, from `start` up to `end` or the first undecodable byte. */
void code_walk(const struct binary *binary, uint64_t start, uint64_t end, code_visit_fn *visit,
	       void *context);

enum code_step {
	CODE_FOLLOW,	  /* go on as the instruction does; a call returns */
	CODE_SKIP_BRANCH, /* do not follow this jump */
	CODE_STOP,	  /* this path ends here */
};

typedef enum code_step code_flow_fn(void *context, const struct instruction *instruction);

/*
 * Visits once each instruction that direct jumps can reach from `entry`, without entering calls.
 * Returns false if it met code that it could not decode, or too much of it.
 */
bool code_follow(const struct binary *binary, uint64_t entry, code_flow_fn *visit, void *context);

/*
 * Visits every instruction in a known function whose `reference`, `target` or moved immediate is
 * one of `addresses`. This reads all of the binary's code: ask for everything in one call.
 */
void code_find_references(struct binary *binary, const uint64_t *addresses, size_t count,
			  code_visit_fn *visit, void *context);

/*
 * Where a jump or call leads, looking through PLT stubs and the GOT: an address in this binary, or
 * 0. `import`, which may be NULL, receives the name if it goes through a dynamic symbol, else NULL.
 */
uint64_t code_destination(struct binary *binary, const struct instruction *branch,
			  const char **import);

/* A place that is passed exactly once per call of a function. */
struct entry_site {
	uint64_t address;
	/* For each register at the entry, the one that holds its value at the site. */
	enum ht_register moved_to[HT_REGISTERS];
	int64_t stack_growth; /* how far the stack pointer has dropped by then */
};

/*
 * The first emulated instruction of the function at `entry`, if decoding proves that safe and each
 * register in the bit mask `needed` survives to it. Otherwise the entry itself.
 */
struct entry_site code_entry_site(struct binary *binary, uint64_t entry, unsigned needed);
