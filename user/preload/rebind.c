// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Changes what the dynamic linker will find from now on, by editing symbols in memory. */
#include "preload/preload.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/user.h>

struct pages {
	uintptr_t start;
	uintptr_t end;
	long protection;
};

static bool set_writable(const struct pages *pages, bool writable)
{
	uintptr_t start = pages->start & PAGE_MASK;

	return !system_call(SYS_mprotect, (long)start, (long)(pages->end - start),
			    pages->protection | (writable ? PROT_WRITE : 0));
}

void rebind_withdraw(const char *const *names, unsigned count)
{
	const struct link_map *own = objects_own();
	/* The link puts the names after the symbols, in a segment that holds no code. */
	struct pages pages = {(uintptr_t)object_table(own, DT_SYMTAB),
			      (uintptr_t)object_table(own, DT_STRTAB), PROT_READ};

	if (!count || !set_writable(&pages, true))
		return;
	for (unsigned i = 0; i < count; i++) {
		ElfW(Sym) *symbol = object_symbol(own, names[i]);

		symbol->st_value = 0;
		symbol->st_shndx = SHN_UNDEF;
	}
	set_writable(&pages, false);
}

/* Widens `pages` from its start to the segment that holds it. */
static int find_segment(struct dl_phdr_info *object, __attribute__((unused)) size_t size,
			void *context)
{
	struct pages *pages = context;

	for (unsigned i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;

		if (segment->p_type != PT_LOAD || pages->start - start >= segment->p_memsz)
			continue;
		*pages = (struct pages){start, start + segment->p_memsz,
					PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
						(segment->p_flags & PF_X ? PROT_EXEC : 0)};
		return true;
	}
	return false;
}

bool rebind_to_own(const struct link_map *object, const char *const *names, unsigned count)
{
	const struct link_map *own = objects_own(), *libc = object;
	typeof(dl_iterate_phdr) *for_each_object = objects_function(&libc, "dl_iterate_phdr");
	struct pages pages = {.start = (uintptr_t)object_table(object, DT_SYMTAB)};

	if (!for_each_object || !for_each_object(find_segment, &pages) ||
	    !set_writable(&pages, true))
		return false;
	for (unsigned i = 0; i < count; i++) {
		ElfW(Sym) *symbol = object_symbol(object, names[i]);

		symbol->st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol->st_info), STT_FUNC);
		symbol->st_value =
			own->l_addr + object_symbol(own, names[i])->st_value - object->l_addr;
	}
	set_writable(&pages, false);
	return true;
}
