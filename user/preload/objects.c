// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Symbol look-up in the dynamic linker's list of objects. dlsym() will not do: it allocates, takes
 * the linker's lock, overwrites dlerror(), and is in a library of its own before glibc 2.34.
 */
#include "preload/preload.h"

#define HIDDEN_VERSION 0x8000

/* The debugger's way in: glibc has the first and musl the second. A program may use neither. */
extern EXPORT struct r_debug glibc_debug __asm__("_r_debug") __attribute__((weak));
extern EXPORT struct r_debug *musl_debug __asm__("_dl_debug_addr") __attribute__((weak));

struct tables {
	ElfW(Sym) * symbols;
	const char *names;
	const uint16_t *versions;
	const uint32_t *gnu_hash;
	const uint32_t *sysv_hash;
};

static const struct r_debug *program_debug;

const struct link_map *objects_first(void)
{
	if (&glibc_debug)
		return glibc_debug.r_map;
	if (&musl_debug)
		return musl_debug->r_map;
	return program_debug ? program_debug->r_map : NULL;
}

const struct link_map *objects_own(void)
{
	const struct link_map *object = objects_first();

	while (object && object->l_ld != _DYNAMIC)
		object = object->l_next;
	return object;
}

void *object_table(const struct link_map *object, ElfW(Sxword) tag)
{
	for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
		ElfW(Addr) address = entry->d_un.d_ptr;

		/* glibc relocates these in place, except in the vDSO. musl never does. */
		if (entry->d_tag == tag)
			return (void *)(address < object->l_addr ? address + object->l_addr
								 : address);
	}
	return NULL;
}

/* The auxiliary vector follows the environment that the program was started with. */
static uintptr_t auxiliary_value(char **environment, uintptr_t type)
{
	const ElfW(auxv_t) * entry;

	while (*environment)
		environment++;
	for (entry = (const void *)(environment + 1); entry->a_type != AT_NULL; entry++) {
		if (entry->a_type == type)
			return entry->a_un.a_val;
	}
	return 0;
}

void objects_find_without_libc(char **environment)
{
	const ElfW(Phdr) *segments = (const void *)auxiliary_value(environment, AT_PHDR);
	size_t count = auxiliary_value(environment, AT_PHNUM);
	struct link_map program = {0};

	/* PT_PHDR comes before all that is loaded. */
	for (size_t i = 0; segments && i < count; i++) {
		if (segments[i].p_type == PT_PHDR)
			program.l_addr = (uintptr_t)segments - segments[i].p_vaddr;
		if (segments[i].p_type == PT_DYNAMIC)
			program.l_ld = (void *)(program.l_addr + segments[i].p_vaddr);
	}
	for (const ElfW(Dyn) *entry = program.l_ld; entry && entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == DT_DEBUG)
			program_debug = (const void *)entry->d_un.d_ptr;
	}
}

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
	const ElfW(Sym) *symbol = &tables->symbols[index];
	const char *own = tables->names + symbol->st_name;

	if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) == STB_LOCAL)
		return false;
	while (*own && *own == *name)
		own++, name++;
	return *own == *name;
}

/* A definition under an old version only is still what the references of that version bind to. */
static uint32_t better(const struct tables *tables, uint32_t best, uint32_t index, const char *name)
{
	if (!defines(tables, index, name))
		return best;
	return best && tables->versions && tables->versions[index] & HIDDEN_VERSION ? best : index;
}

static uint32_t find_by_gnu_hash(const struct tables *tables, const char *name)
{
	const struct {
		uint32_t buckets, first_symbol, filter_words, filter_shift;
		ElfW(Addr) filter[];
	} *header = (const void *)tables->gnu_hash;
	const uint32_t *buckets = (const uint32_t *)&header->filter[header->filter_words];
	const uint32_t *hashes = buckets + header->buckets - header->first_symbol;
	uint32_t hash = 5381, best = 0;

	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (unsigned char)*letter;
	for (uint32_t index = header->buckets ? buckets[hash % header->buckets] : 0; index;
	     index++) {
		if ((hashes[index] | 1) == (hash | 1))
			best = better(tables, best, index, name);
		if (hashes[index] & 1)
			break;
	}
	return best;
}

static uint32_t find_by_sysv_hash(const struct tables *tables, const char *name)
{
	const struct {
		uint32_t buckets, symbols, links[];
	} *header = (const void *)tables->sysv_hash;
	uint32_t hash = 0, best = 0;

	for (const char *letter = name; *letter; letter++) {
		hash = (hash << 4) + (unsigned char)*letter;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}
	for (uint32_t index = header->buckets ? header->links[hash % header->buckets] : 0; index;
	     index = header->links[header->buckets + index])
		best = better(tables, best, index, name);
	return best;
}

ElfW(Sym) * object_symbol(const struct link_map *object, const char *name)
{
	struct tables tables = {
		.symbols = object_table(object, DT_SYMTAB),
		.names = object_table(object, DT_STRTAB),
		.versions = object_table(object, DT_VERSYM),
		.gnu_hash = object_table(object, DT_GNU_HASH),
	};
	uint32_t index = 0;

	if (tables.gnu_hash)
		index = find_by_gnu_hash(&tables, name);
	else if ((tables.sysv_hash = object_table(object, DT_HASH)))
		index = find_by_sysv_hash(&tables, name);
	return index ? &tables.symbols[index] : NULL;
}

void *objects_function(const struct link_map **object, const char *name)
{
	for (; *object; *object = (*object)->l_next) {
		const ElfW(Sym) *symbol = object_symbol(*object, name);
		void *address;

		if (!symbol)
			continue;
		address = (void *)((*object)->l_addr + symbol->st_value);
		if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
			return ((void *(*)(void))address)();
		return address;
	}
	return NULL;
}
