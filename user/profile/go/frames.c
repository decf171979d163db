// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Turns return addresses into the stack that Go's own heap profile would show. */
#include "profile/go/go.h"

#include "profile/native/module.h"
#include "profile/space.h"

/* What is known of one file, for all the processes that map it. */
struct named_file {
	struct go_lines *lines; /* NULL if it is not Go's */
	GHashTable *by_address; /* only addresses in Go's code, which bounds it */
};

static void named_file_free(void *data)
{
	struct named_file *file = data;

	go_lines_free(file->lines);
	g_hash_table_unref(file->by_address);
	g_free(file);
}

static struct named_file *named_file_of(struct module *module)
{
	struct named_file *file = g_datalist_get_data(&module->cached, "go");

	if (!file) {
		file = g_new(struct named_file, 1);
		file->lines = go_lines_open(module->binary);
		file->by_address =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
		g_datalist_set_data_full(&module->cached, "go", file, named_file_free);
	}
	return file;
}

static GPtrArray *frames_at(const struct sampled_process *process, uint64_t address)
{
	uint64_t elf_address;
	struct module *module = space_module(process->space, address, &elf_address);
	struct named_file *file = module ? named_file_of(module) : NULL;
	GPtrArray *found;

	if (!file || !file->lines)
		return NULL;
	found = g_hash_table_lookup(file->by_address, GSIZE_TO_POINTER(elf_address));
	if (found)
		return found;
	found = go_lines_at(file->lines, elf_address, process->sampling->profile);
	if (found)
		g_hash_table_insert(file->by_address, GSIZE_TO_POINTER(elf_address), found);
	return found;
}

static bool is_runtime(const struct frame *frame)
{
	return g_str_has_prefix(frame->function, "runtime.") ||
	       g_str_has_prefix(frame->function, "internal/runtime/");
}

/* A stack that is all the runtime's loses only the allocator itself. */
static unsigned first_shown(const struct frame *const *stack, unsigned depth)
{
	unsigned after_allocator = 0;

	for (unsigned i = 0; i < depth; i++) {
		if (!is_runtime(stack[i]))
			return i;
		if (g_str_has_prefix(stack[i]->function, "runtime.malloc"))
			after_allocator = i + 1;
	}
	return after_allocator;
}

const struct stack *go_frames_stack(const struct sampled_process *process,
				    const struct ht_chain_sample *sample)
{
	g_autoptr(GPtrArray) frames = g_ptr_array_new();
	const struct frame *const *stack;
	bool complete = false;
	unsigned first;

	for (unsigned i = 0; i < sample->frames && !complete; i++) {
		GPtrArray *found = frames_at(
			process, sample->words[i * HT_GO_FRAME_WORDS + HT_CHAIN_RETURN] - 1);
		const struct frame *host = found ? found->pdata[found->len - 1] : NULL;

		if (!host)
			break;
		/* Every goroutine starts as if this had called it. */
		complete = g_str_equal(host->function, "runtime.goexit");
		if (!complete)
			g_ptr_array_extend(frames, found, NULL, NULL);
	}
	if (!frames->len)
		return NULL;
	stack = (const void *)frames->pdata;
	first = first_shown(stack, frames->len);
	return profile_stack(process->sampling->profile, stack + first, frames->len - first,
			     !complete);
}
