// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Hands files to libdw, which reads and inflates whole sections of whatever size they claim. */
#include "profile/native/module.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <unistd.h>

#define MAX_DWARF_BYTES (1ULL << 30)

/* The size once inflated. Sections in the obsolete .zdebug form have no header to tell it. */
static uint64_t size_in_memory(int fd, const char *name, const GElf_Shdr *header)
{
	GElf_Chdr packed = {0};

	if (strstr(name, ".zdebug") ||
	    (header->sh_flags & SHF_COMPRESSED &&
	     pread(fd, &packed, sizeof(packed), (off_t)header->sh_offset) < 0))
		return UINT64_MAX;
	return header->sh_type == SHT_NOBITS ? 0 : MAX(header->sh_size, packed.ch_size);
}

static bool is_of_bearable_size(int fd, Elf *elf, const char *part_of_name, uint64_t left)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf, &names) ||
	    (gelf_getshdr(elf_getscn(elf, names), &header) &&
	     (header.sh_size > left || header.sh_flags & SHF_COMPRESSED)))
		return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;
		uint64_t size =
			name && strstr(name, part_of_name) ? size_in_memory(fd, name, &header) : 0;

		if (size > left)
			return false;
		left -= size;
	}
	return true;
}

Elf *elf_open_bounded(const struct binary *binary, const char *part_of_name, uint64_t limit)
{
	Elf *elf = elf_begin(binary_fd(binary), ELF_C_READ, NULL);

	if (elf && is_of_bearable_size(binary_fd(binary), elf, part_of_name, limit))
		return elf;
	elf_end(elf);
	return NULL;
}

static Dwarf *open_dwarf(const struct binary *binary)
{
	Elf *elf = elf_open_bounded(binary, "debug", MAX_DWARF_BYTES);
	Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;

	if (!dwarf)
		elf_end(elf);
	return dwarf;
}

static void close_dwarf(Dwarf *dwarf)
{
	Elf *elf = dwarf_getelf(dwarf);

	dwarf_end(dwarf);
	elf_end(elf);
}

static bool wants_shared(Dwarf *dwarf)
{
	const char *path;
	const void *id;

	return dwelf_dwarf_gnu_debugaltlink(dwarf, &path, &id) != 0;
}

struct debug_info debug_info_open(const struct module *module)
{
	struct debug_info info = {open_dwarf(module->debug ? module->debug : module->binary), NULL};

	if (!info.dwarf || !wants_shared(info.dwarf))
		return info;
	info.shared = module->shared_debug ? open_dwarf(module->shared_debug) : NULL;
	/* Left without the shared file, libdw would open the link itself, outside the root. */
	if (info.shared && !wants_shared(info.shared))
		dwarf_setalt(info.dwarf, info.shared);
	else
		debug_info_close(&info);
	return info;
}

void debug_info_close(struct debug_info *info)
{
	g_clear_pointer(&info->dwarf, close_dwarf);
	g_clear_pointer(&info->shared, close_dwarf);
}
