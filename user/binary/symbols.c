// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "binary/internal.h"

#include <string.h>

static void load_table(struct binary *binary, uint32_t type)
{
	GElf_Shdr header;
	Elf_Scn *section = binary_next_section(binary, NULL, type, &header);
	Elf_Data *entries = section ? binary_table(binary, elf_ndxscn(section)) : NULL;
	const Elf_Data *names = entries ? binary_table(binary, header.sh_link) : NULL;
	GElf_Sym entry;

	for (int i = 1; names && gelf_getsym(entries, i, &entry); i++) {
		struct symbol symbol = {
			.name = binary_table_string(names, entry.st_name),
			.address = entry.st_value,
			.size = entry.st_size,
			.type = GELF_ST_TYPE(entry.st_info),
			.defined = entry.st_shndx != SHN_UNDEF,
			.dynamic = type == SHT_DYNSYM,
			.local = GELF_ST_BIND(entry.st_info) == STB_LOCAL,
		};

		if (symbol.name && *symbol.name && symbol.type != STT_FILE)
			g_array_append_val(binary->symbols, symbol);
	}
}

const GArray *binary_symbols(struct binary *binary)
{
	if (!binary->symbols) {
		binary->symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));
		load_table(binary, SHT_DYNSYM);
		load_table(binary, SHT_SYMTAB);
	}
	return binary->symbols;
}

const struct symbol *binary_symbol(struct binary *binary, const char *name)
{
	const GArray *symbols = binary_symbols(binary);

	array_for_each(const struct symbol, symbol, symbols) {
		if (symbol->defined && *symbol->name == *name && !strcmp(symbol->name, name))
			return symbol;
	}
	return NULL;
}

uint64_t binary_symbol_address(struct binary *binary, const char *name)
{
	const struct symbol *symbol = binary_symbol(binary, name);

	return symbol ? symbol->address : 0;
}

const struct symbol *binary_symbol_with_prefix(struct binary *binary, const char *prefix)
{
	const GArray *symbols = binary_symbols(binary);
	size_t length = strlen(prefix);

	array_for_each(const struct symbol, symbol, symbols) {
		if (symbol->defined && !strncmp(symbol->name, prefix, length) &&
		    !strstr(symbol->name, ".cold") && !strstr(symbol->name, ".part"))
			return symbol;
	}
	return NULL;
}

const struct symbol *binary_symbol_at(struct binary *binary, uint64_t address)
{
	const GArray *symbols = binary_symbols(binary);

	array_for_each(const struct symbol, symbol, symbols) {
		if (symbol->defined && symbol->type != STT_TLS && address >= symbol->address &&
		    address - symbol->address < MAX(symbol->size, 1))
			return symbol;
	}
	return NULL;
}
