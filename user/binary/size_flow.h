/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Follows a size through code, to the branches that only large sizes take. */
#pragma once

#include "binary/code.h"

struct size_place {
	uint64_t address;
	enum ht_register reg;
};

/* At this instruction, the request is the product of the two, or `size` alone. */
struct size_start {
	uint64_t address;
	enum ht_register size;
	enum ht_register count; /* or HT_REGISTERS */
};

/*
 * A place behind a branch that is taken from the size `least` on. Its register has that size, give
 * or take a header or rounding.
 */
struct size_branch {
	struct size_place place;
	uint64_t least;
	uint64_t function;
};

/* `starts` are struct size_start. Returns struct size_branch. */
GArray *size_flow_branches(struct binary *binary, const GArray *starts);
