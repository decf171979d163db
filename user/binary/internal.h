/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "binary/binary.h"

/* Far above any real table, and low enough that a hostile file cannot bloat heaptop. */
#define BINARY_MAX_TABLE_BYTES (128ULL << 20)

struct binary {
	int references;
	int fd;
	char *path;
	GArray *segments;
	/* Loaded on use, and dropped by binary_trim(). */
	Elf *elf;
	uint64_t table_bytes;
	GArray *symbols;
	GArray *function_starts;
	GArray *relocations;
};

/* The next section after `section`, or the first after NULL, that has this SHT_ type. */
Elf_Scn *binary_next_section(struct binary *binary, Elf_Scn *section, uint32_t type,
			     GElf_Shdr *header);
/* The contents of section `index`, or NULL if it is damaged or takes the tables past their limit.
 */
Elf_Data *binary_table(struct binary *binary, size_t index);
/* A terminated string in a string table, or NULL. */
const char *binary_table_string(const Elf_Data *strings, size_t offset);
