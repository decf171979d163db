/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* HotSpot describes its own fields for debuggers, in a table that even a stripped build exports. */
#pragma once

#include "runtime/plan.h"

/* ELF addresses of the variables that describe the table. */
struct vmstructs {
	uint64_t entries;
	uint64_t stride;
	uint64_t type_name;
	uint64_t field_name;
	uint64_t is_static;
	uint64_t offset;
	uint64_t address;
};

/* `value` is the offset of a field, or the address in the process of a static one. */
struct vm_field {
	const char *type;
	const char *name;
	uint64_t value;
	bool found;
};

/* False if the binary is not HotSpot. */
bool vmstructs_find(struct binary *binary, struct vmstructs *table);

/* Fills in those of `fields` that the table has. While the library is loading, that may be none. */
void vmstructs_read(const struct instance *instance, const struct vmstructs *table,
		    struct vm_field *fields, size_t count);
