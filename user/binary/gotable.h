/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The function table that Go 1.18 and later keep for stack traces, and that stripping leaves. */
#pragma once

#include "binary/binary.h"

struct gotable;

/* Addresses of the table's parts; pcHeader in Go's runtime/symtab.go describes them. */
struct go_layout {
	uint64_t text; /* what function entries are relative to */
	uint64_t names;
	uint64_t units;
	uint64_t files;
	uint64_t pc_values;
	uint64_t functions;
	uint64_t function_count;
};

struct go_function {
	uint64_t start;
	uint64_t end;
	uint64_t record; /* address of its runtime._func */
};

/* Quick, and true for any Go release, also where gotable_open() fails. */
bool gotable_is_go(struct binary *binary);
/* N of the Go 1.N that built the binary, or 0 if it does not say. */
unsigned gotable_release(struct binary *binary);

/* NULL if the binary has no table in a known format. The binary must outlive the result. */
struct gotable *gotable_open(struct binary *binary);
void gotable_free(struct gotable *table);

const struct go_layout *gotable_layout(const struct gotable *table);

/* Reads the table in order, so it is quick for the runtime's functions, which come first. */
bool gotable_find(struct gotable *table, const char *name, struct go_function *function);
/* Each function whose name starts with `prefix`, in turn. Start with `*index` at 0. */
bool gotable_next(struct gotable *table, const char *prefix, uint64_t *index,
		  struct go_function *function);
bool gotable_function_at(struct gotable *table, uint64_t address, struct go_function *function);
