// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The input is a file that a profile's stacks pass through: unwind tables, symbols and DWARF. */
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "profile/native/module.h"

#define LOCATIONS 16

static void locate_frames(struct module *module)
{
	array_for_each(const GElf_Phdr, segment, binary_segments(module->binary))
		for (unsigned i = 0; segment->p_flags & PF_X && i < LOCATIONS; i++)
			module_location(module,
					segment->p_vaddr + segment->p_memsz / LOCATIONS * i);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = fuzz_file(data, size);
	void *page = mmap(NULL, getpagesize(), PROT_READ, MAP_PRIVATE, fd, 0);
	struct mapping mapping = {
		.start = (uintptr_t)page, .end = (uintptr_t)page + getpagesize(), .path = "/input"};
	struct modules *modules = modules_new();
	struct profile *profile = profile_new(false);
	struct module *module = modules_open(modules, getpid(), &mapping);

	if (module)
		locate_frames(module);
	modules_name_frames(modules, profile);
	modules_free(modules);
	profile_free(profile);
	munmap(page, getpagesize());
	close(fd);
	return 0;
}
