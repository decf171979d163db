// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "binary/internal.h"

#include <stdlib.h>

#define MAX_RELOCATIONS (BINARY_MAX_TABLE_BYTES / sizeof(struct relocation))

static void load_explicit(struct binary *binary, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Data *entries = binary_table(binary, elf_ndxscn(section));
	Elf_Data *symbols = binary_table(binary, header->sh_link);
	const Elf_Data *names = NULL;
	GElf_Shdr symbols_header;
	GElf_Rela entry;

	if (symbols && gelf_getshdr(elf_getscn(binary->elf, header->sh_link), &symbols_header))
		names = binary_table(binary, symbols_header.sh_link);
	for (int i = 0; entries && gelf_getrela(entries, i, &entry); i++) {
		int symbol_index = (int)GELF_R_SYM(entry.r_info);
		struct relocation relocation = {
			.address = entry.r_offset,
			.type = GELF_R_TYPE(entry.r_info),
			.target = entry.r_addend,
		};
		GElf_Sym symbol;

		if (symbol_index && names && gelf_getsym(symbols, symbol_index, &symbol)) {
			relocation.symbol = binary_table_string(names, symbol.st_name);
			relocation.imported = symbol.st_shndx == SHN_UNDEF;
			if (!relocation.imported)
				relocation.target += symbol.st_value;
		}
		g_array_append_val(binary->relocations, relocation);
	}
}

/* Bit i of `bits` stands for the i-th word from `address`, which holds its own addend. */
static void add_packed_run(struct binary *binary, uint64_t address, uint64_t bits)
{
	uint64_t words[63];
	size_t count = binary_read_some(binary, address, words, sizeof(words)) / sizeof(*words);

	for (size_t i = 0; i < count; i++) {
		struct relocation relocation = {
			.address = address + i * sizeof(*words),
			.type = R_X86_64_RELATIVE,
			.target = words[i],
		};

		if (bits >> i & 1)
			g_array_append_val(binary->relocations, relocation);
	}
}

/* An even entry is an address; an odd one is a bitmap of the 63 words that come next. */
static void load_packed(struct binary *binary, Elf_Scn *section)
{
	const Elf_Data *data = binary_table(binary, elf_ndxscn(section));
	size_t count = data ? MIN(data->d_size / sizeof(uint64_t), MAX_RELOCATIONS / 8) : 0;
	uint64_t next = 0;

	for (size_t i = 0; i < count && binary->relocations->len < MAX_RELOCATIONS; i++) {
		uint64_t entry = ((const uint64_t *)data->d_buf)[i];

		if (entry & 1) {
			add_packed_run(binary, next, entry >> 1);
			next += 63 * sizeof(entry);
		} else {
			add_packed_run(binary, entry, 1);
			next = entry + sizeof(entry);
		}
	}
}

const GArray *binary_relocations(struct binary *binary)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	if (binary->relocations)
		return binary->relocations;
	binary->relocations = g_array_new(FALSE, FALSE, sizeof(struct relocation));
	while ((section = binary_next_section(binary, section, SHT_RELA, &header))) {
		if (header.sh_flags & SHF_ALLOC)
			load_explicit(binary, section, &header);
	}
	section = binary_next_section(binary, NULL, SHT_RELR, &header);
	if (section)
		load_packed(binary, section);
	g_array_sort(binary->relocations, compare_u64);
	return binary->relocations;
}

const struct relocation *binary_relocation_at(struct binary *binary, uint64_t address)
{
	const GArray *relocations = binary_relocations(binary);

	if (!relocations->len)
		return NULL;
	return bsearch(&address, relocations->data, relocations->len, sizeof(struct relocation),
		       compare_u64);
}

bool binary_read_pointer(struct binary *binary, uint64_t address, uint64_t *pointer)
{
	const struct relocation *relocation = binary_relocation_at(binary, address);

	if (!relocation)
		return binary_read(binary, address, pointer, sizeof(*pointer));
	*pointer = relocation->target;
	return !relocation->imported && relocation->type != R_X86_64_IRELATIVE;
}
