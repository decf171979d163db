// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The input is a thread's stack. Small numbers in it become addresses of code in this process. */
#include "fuzz.h"

#include <unistd.h>

#include "profile/coreclr/coreclr.h"
#include "profile/native/module.h"
#include "profile/native/native.h"
#include "profile/space.h"

#define CODE_REACH 65536

static void copy_words(__u64 *words, const uint8_t *data, size_t count, uintptr_t code,
		       size_t reach)
{
	memcpy(words, data, count * sizeof(*words));
	for (size_t i = 0; i < count; i++) {
		if (words[i] % 2 && reach)
			words[i] = code + words[i] / 2 % reach;
	}
}

/* By this program's own unwind tables. The input starts with the registers. */
static void unwind_native(const uint8_t *data, size_t size)
{
	static struct modules *modules;
	static struct space *space;
	g_autofree struct ht_native_sample *sample = g_malloc0(sizeof(*sample) + size);
	struct profile *profile = profile_new(false);
	size_t count = size / sizeof(uint64_t);

	if (!space) {
		modules = modules_new();
		space = space_new(modules, getpid());
		space_update(space, space_read(space));
	}
	copy_words((__u64 *)sample->stack, data, count, (uintptr_t)unwind, CODE_REACH);
	memcpy(sample->registers, sample->stack, MIN(size, sizeof(sample->registers)));
	sample->registers[HT_STACK_POINTER] %= size + 1;
	sample->instruction = (uintptr_t)unwind + sample->registers[0] % CODE_REACH;
	sample->origin = size % 2 ? HT_FROM_PROBE : HT_FROM_PRELOAD;
	unwind(profile, space, sample, size);
	profile_free(profile);
}

/* By the epilogues of methods, and the input is their code too. */
static void unwind_coreclr(const uint8_t *data, size_t size)
{
	g_autofree struct ht_chain_sample *sample = g_malloc0(sizeof(*sample) + size);
	g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autoptr(GHashTable) frame_sizes = g_hash_table_new(NULL, NULL);

	sample->frames = MIN(size / sizeof(uint64_t) / HT_CORECLR_FRAME_WORDS, HT_CHAIN_MAX_FRAMES);
	copy_words(sample->words, data, size / sizeof(uint64_t), (uintptr_t)data, size);
	coreclr_unwind(getpid(), frame_sizes, sample, addresses);
	g_assert(addresses->len <= sample->frames * HT_CORECLR_FRAME_WORDS);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	unwind_native(data, size);
	unwind_coreclr(data, size);
	return 0;
}
