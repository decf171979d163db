// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The input is a file that a sampled stack passes through. */
#include "fuzz.h"

#include "profile/native/native.h"
#include "profile/space.h"

#include <sys/mman.h>
#include <unistd.h>

#define STACK_WORDS 256
#define STACKS 16
#define STACK_START 0x10000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const size_t stack_bytes = STACK_WORDS * sizeof(uint64_t);
	g_autofree struct ht_native_sample *sample = g_malloc0(sizeof(*sample) + stack_bytes);
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	uint64_t *words = (uint64_t *)(void *)sample->stack;
	const size_t page = (size_t)getpagesize();
	int fd = fuzz_file(data, size);
	/* The second page is where a small file has its code. */
	void *code = mmap(NULL, page, PROT_EXEC, MAP_PRIVATE, fd, (off_t)page);
	struct profile *profile = profile_new(false);
	struct modules *modules = modules_new();
	struct space *space = space_new(modules, getpid());

	sample->stack_start = sample->registers[HT_RSP] = sample->registers[HT_RBP] = STACK_START;
	for (int i = 0; i < STACKS; i++) {
		for (int word = 0; word < STACK_WORDS; word++)
			words[word] = (uintptr_t)code + g_rand_int(dice) % page;
		sample->instruction = words[0];
		unwind(profile, space, sample, stack_bytes);
	}
	modules_name_frames(modules, profile);
	space_free(space);
	modules_free(modules);
	profile_free(profile);
	munmap(code, page);
	close(fd);
	return 0;
}
