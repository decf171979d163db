// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "binary/internal.h"

#include <string.h>

Elf *binary_elf(struct binary *binary)
{
	if (!binary->elf) {
		elf_version(EV_CURRENT);
		binary->elf = elf_begin(binary->fd, ELF_C_READ, NULL);
	}
	return binary->elf;
}

Elf_Scn *binary_next_section(struct binary *binary, Elf_Scn *section, uint32_t type,
			     GElf_Shdr *header)
{
	while ((section = elf_nextscn(binary_elf(binary), section))) {
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return section;
	}
	return NULL;
}

Elf_Data *binary_table(struct binary *binary, size_t index)
{
	Elf_Scn *section = elf_getscn(binary_elf(binary), index);
	GElf_Shdr header;
	Elf_Data *data;

	if (!section || !gelf_getshdr(section, &header))
		return NULL;
	/* The flag is ours to use, as the file is never written: it marks what has been paid for.
	 */
	if (!(elf_flagscn(section, ELF_C_SET, 0) & ELF_F_DIRTY)) {
		if (header.sh_size > BINARY_MAX_TABLE_BYTES - binary->table_bytes)
			return NULL;
		binary->table_bytes += header.sh_size;
		elf_flagscn(section, ELF_C_SET, ELF_F_DIRTY);
	}
	data = elf_getdata(section, NULL);
	return data && data->d_buf && data->d_size ? data : NULL;
}

const char *binary_table_string(const Elf_Data *strings, size_t offset)
{
	const char *text = strings ? strings->d_buf : NULL;

	if (!text || offset >= strings->d_size || text[strings->d_size - 1])
		return NULL;
	return text + offset;
}

bool binary_section(struct binary *binary, const char *name, GElf_Shdr *header)
{
	Elf *elf = binary_elf(binary);
	const Elf_Data *names;
	size_t names_index;

	if (elf_getshdrstrndx(elf, &names_index))
		return false;
	names = binary_table(binary, names_index);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, header) &&
		    !g_strcmp0(binary_table_string(names, header->sh_name), name))
			return true;
	}
	return false;
}

const char *binary_soname(struct binary *binary)
{
	GElf_Shdr header;
	Elf_Scn *section = binary_next_section(binary, NULL, SHT_DYNAMIC, &header);
	Elf_Data *entries = section ? binary_table(binary, elf_ndxscn(section)) : NULL;
	GElf_Dyn entry;

	for (int i = 0; entries && gelf_getdyn(entries, i, &entry) && entry.d_tag != DT_NULL; i++) {
		if (entry.d_tag == DT_SONAME)
			return binary_table_string(binary_table(binary, header.sh_link),
						   entry.d_un.d_val);
	}
	return NULL;
}
