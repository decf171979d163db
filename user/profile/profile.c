// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Gathers samples. Memory grows with the number of different stacks, not with time. */
#include "profile/tally.h"

#include <string.h>

static guint mix(guint hash, uintptr_t value)
{
	return (guint)((hash + value) * 0x9e3779b97f4a7c15ULL >> 32);
}

static guint frame_hash(const void *key)
{
	const struct frame *frame = key;

	return mix(mix(frame->line, (uintptr_t)frame->function), (uintptr_t)frame->file);
}

static gboolean frame_equal(const void *left, const void *right)
{
	const struct frame *a = left, *b = right;

	return a->function == b->function && a->file == b->file && a->line == b->line;
}

static guint stack_hash(const void *key)
{
	const struct stack *stack = key;
	guint hash = 0;

	for (unsigned i = 0; i < stack->depth; i++)
		hash = mix(hash, (uintptr_t)stack->frames[i]);
	return hash;
}

static gboolean stack_equal(const void *left, const void *right)
{
	const struct stack *a = left, *b = right;

	return a->depth == b->depth && !memcmp(a->frames, b->frames, a->depth * sizeof(void *));
}

static guint sample_hash(const void *key)
{
	const struct sample *sample = key;

	return mix(mix(mix(sample->tid, sample->process_id), (uintptr_t)sample->stack),
		   (uintptr_t)sample->type);
}

static gboolean sample_equal(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;

	return a->process_id == b->process_id && a->tid == b->tid && a->heap == b->heap &&
	       a->source == b->source && a->stack == b->stack && a->type == b->type &&
	       a->relative == b->relative;
}

struct profile *profile_new(bool live)
{
	struct profile *profile = g_new0(struct profile, 1);

	profile->texts = g_string_chunk_new(1 << 16);
	profile->frames = g_hash_table_new_full(frame_hash, frame_equal, g_free, NULL);
	profile->stacks = g_hash_table_new_full(stack_hash, stack_equal, g_free, NULL);
	profile->tallies = g_hash_table_new_full(sample_hash, sample_equal, g_free, NULL);
	profile->self_sampled = g_hash_table_new(NULL, NULL);
	profile->windows = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	profile->cut_frame = profile_frame(profile, PROFILE_CUT_STACK, NULL, 0);
	profile->report.rows = g_array_new(FALSE, FALSE, sizeof(struct profile_row));
	profile->report.notes = g_ptr_array_new();
	profile->report.live = live;
	return profile;
}

void profile_free(struct profile *profile)
{
	g_ptr_array_unref(profile->report.notes);
	g_array_unref(profile->report.rows);
	g_hash_table_unref(profile->self_sampled);
	g_hash_table_unref(profile->windows);
	g_hash_table_unref(profile->tallies);
	g_hash_table_unref(profile->stacks);
	g_hash_table_unref(profile->frames);
	g_string_chunk_free(profile->texts);
	g_free(profile);
}

const char *profile_text(struct profile *profile, const char *text)
{
	return text ? g_string_chunk_insert_const(profile->texts, text) : NULL;
}

/* The set's member that equals `key`, which is a copy of `key` if there was none. */
static void *intern(GHashTable *set, const void *key, size_t size)
{
	void *member = g_hash_table_lookup(set, key);

	if (!member) {
		member = g_memdup2(key, size);
		g_hash_table_add(set, member);
	}
	return member;
}

const struct frame *profile_frame(struct profile *profile, const char *function, const char *file,
				  unsigned line)
{
	struct frame frame = {profile_text(profile, function), profile_text(profile, file), line,
			      NULL};

	return intern(profile->frames, &frame, sizeof(frame));
}

const struct stack *profile_stack(struct profile *profile, const struct frame *const *frames,
				  unsigned depth, bool cut)
{
	size_t size = sizeof(struct stack) + (depth + cut) * sizeof(void *);
	g_autofree struct stack *stack = NULL;

	if (!depth)
		return NULL;
	stack = g_malloc(size);
	stack->depth = depth + cut;
	memcpy(stack->frames, frames, depth * sizeof(void *));
	if (cut)
		stack->frames[depth] = profile->cut_frame;
	return intern(profile->stacks, stack, size);
}

void weights_add(struct weights *sum, const struct weights *part)
{
	sum->objects += part->objects;
	sum->bytes += part->bytes;
	sum->live_objects += part->live_objects;
	sum->live_bytes += part->live_bytes;
}

void profile_add(struct profile *profile, const struct sample *sample, uint64_t count)
{
	const struct stack *stack = sample->stack;
	struct tally key = {.sample = *sample};
	struct tally *tally;

	key.sample.type = profile_text(profile, sample->type);
	key.sample.weights = (struct weights){0};
	tally = intern(profile->tallies, &key, sizeof(key));
	weights_add(&tally->sample.weights, &sample->weights);
	tally->count += count;
	tally->variance += sample->weights.bytes * sample->weights.bytes / (double)MAX(count, 1);
	profile->report.samples += count;
	if (stack && stack->frames[stack->depth - 1] == profile->cut_frame)
		profile->report.cut_stacks += count;
}

void profile_add_window(struct profile *profile, uint64_t process_id, double bytes)
{
	struct window_sums *sums =
		g_hash_table_lookup(profile->windows, GSIZE_TO_POINTER(process_id));

	if (!sums) {
		sums = g_new0(struct window_sums, 1);
		g_hash_table_insert(profile->windows, GSIZE_TO_POINTER(process_id), sums);
	}
	sums->count++;
	sums->bytes += bytes;
	sums->squares += bytes * bytes;
}

uint64_t profile_sample_count(const struct profile *profile)
{
	return profile->report.samples;
}

void profile_drop_native_heaps(struct profile *profile, uint64_t process_id)
{
	g_hash_table_add(profile->self_sampled, GSIZE_TO_POINTER(process_id));
}

void profile_note(struct profile *profile, const char *format, ...)
{
	g_autofree char *sentence = NULL;
	const char *note;
	va_list arguments;

	va_start(arguments, format);
	sentence = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	note = profile_text(profile, sentence);
	if (!g_ptr_array_find(profile->report.notes, note, NULL))
		g_ptr_array_add(profile->report.notes, (void *)note);
}
