// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Turns return addresses into the stack that Go's own heap profile would show. */
#include "profile/go/go.h"

#include "profile/space.h"

struct go_frames {
	struct profile *profile;
	struct space *space;
	GHashTable *lines;	/* by binary: plugins have tables of their own */
	GHashTable *by_address; /* only addresses in Go's code, which bounds it */
	GPtrArray *stack;
};

struct go_frames *go_frames_new(struct profile *profile, struct space *space)
{
	struct go_frames *frames = g_new(struct go_frames, 1);

	*frames = (struct go_frames){
		.profile = profile,
		.space = space,
		.lines = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)go_lines_free),
		.by_address =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
		.stack = g_ptr_array_new(),
	};
	return frames;
}

void go_frames_free(struct go_frames *frames)
{
	g_hash_table_unref(frames->lines);
	g_hash_table_unref(frames->by_address);
	g_ptr_array_unref(frames->stack);
	g_free(frames);
}

static GPtrArray *frames_at(struct go_frames *frames, uint64_t address)
{
	GPtrArray *found = g_hash_table_lookup(frames->by_address, GSIZE_TO_POINTER(address));
	struct go_lines *lines;
	struct binary *binary;
	uint64_t elf_address;

	if (found)
		return found;
	binary = space_binary(frames->space, address, &elf_address);
	if (!binary)
		return NULL;
	if (!g_hash_table_contains(frames->lines, binary))
		g_hash_table_insert(frames->lines, binary, go_lines_open(binary));
	lines = g_hash_table_lookup(frames->lines, binary);
	found = lines ? go_lines_at(lines, elf_address, frames->profile) : NULL;
	if (found)
		g_hash_table_insert(frames->by_address, GSIZE_TO_POINTER(address), found);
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

const struct stack *go_frames_stack(struct go_frames *frames, const struct ht_chain_sample *sample)
{
	const struct frame *const *stack;
	bool complete = false;
	unsigned first;

	g_ptr_array_set_size(frames->stack, 0);
	for (unsigned i = 0; i < sample->frames && !complete; i++) {
		GPtrArray *found = frames_at(
			frames, sample->words[i * HT_GO_FRAME_WORDS + HT_CHAIN_RETURN] - 1);
		const struct frame *host = found ? found->pdata[found->len - 1] : NULL;

		if (!host)
			break;
		/* Every goroutine starts as if this had called it. */
		complete = g_str_equal(host->function, "runtime.goexit");
		if (!complete)
			g_ptr_array_extend(frames->stack, found, NULL, NULL);
	}
	if (!frames->stack->len)
		return NULL;
	stack = (const void *)frames->stack->pdata;
	first = first_shown(stack, frames->stack->len);
	return profile_stack(frames->profile, stack + first, frames->stack->len - first, !complete);
}
