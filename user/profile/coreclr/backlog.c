// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/coreclr/coreclr.h"

#include "profile/space.h"

#define UNKNOWN_METHOD "[unknown method]"
/* Past this many, samples do not wait for names that are overdue. */
#define MAX_WAITING 100000

/* A key is these words, and then the return addresses. */
enum {
	KEY_TID,
	KEY_TYPE,
	KEY_CUT,
	KEY_LEVEL,
	KEY_WORDS,
};

struct waiting {
	uint64_t since_ns;
	uint64_t count;
	struct weights weights;
	struct weights in_gaps;
};

struct backlog {
	const struct sampled_process *process;
	struct methods *methods;
	struct gaps *gaps;
	GHashTable *waiting;	 /* by GBytes */
	GHashTable *step;	 /* the same, of samples whose level is not known yet */
	GHashTable *types;	 /* the profile's texts, by the GBytes of the runtime's names */
	GHashTable *frame_sizes; /* for coreclr_unwind() */
	GArray *key;
	uint64_t before_ns; /* of the sweep that is going on */
	bool patient;
};

struct backlog *backlog_new(const struct sampled_process *process, struct methods *methods,
			    struct gaps *gaps)
{
	GDestroyNotify free_key = (GDestroyNotify)g_bytes_unref;
	struct backlog *backlog = g_new(struct backlog, 1);

	*backlog = (struct backlog){
		.process = process,
		.methods = methods,
		.gaps = gaps,
		.waiting = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, free_key, g_free),
		.step = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, free_key, g_free),
		.types = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, free_key, NULL),
		.frame_sizes = g_hash_table_new(NULL, NULL),
		.key = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
	};
	return backlog;
}

static const char *type_of(struct backlog *backlog, const struct ht_chain_sample *sample)
{
	const gunichar2 *units =
		(const void *)(sample->words + sample->frames * HT_CORECLR_FRAME_WORDS);
	size_t count = 0, most = sample->name_words * sizeof(uint64_t) / sizeof(*units);
	g_autoptr(GBytes) raw = NULL;
	const char *type;

	while (count < most && units[count])
		count++;
	raw = g_bytes_new(units, count * sizeof(*units));
	type = g_hash_table_lookup(backlog->types, raw);
	if (!type && count) {
		g_autofree char *name = cursor_text(&(struct cursor){
			.at = (const void *)units, .left = count * sizeof(*units)});
		g_autofree char *spelled = coreclr_spell_type(name);

		type = profile_text(backlog->process->sampling->profile, spelled);
		g_hash_table_insert(backlog->types, g_steal_pointer(&raw), (void *)type);
	}
	return type;
}

static void merge(GHashTable *table, GBytes *key, const struct waiting *part)
{
	struct waiting *sum = g_hash_table_lookup(table, key);

	if (!sum) {
		g_hash_table_insert(table, g_bytes_ref(key), g_memdup2(part, sizeof(*part)));
		return;
	}
	sum->count += part->count;
	weights_add(&sum->weights, &part->weights);
	weights_add(&sum->in_gaps, &part->in_gaps);
}

void backlog_add(struct backlog *backlog, const struct ht_chain_sample *sample)
{
	const uint64_t start[KEY_WORDS] = {
		[KEY_TID] = sample->header.tid,
		[KEY_TYPE] = (uintptr_t)type_of(backlog, sample),
		[KEY_CUT] = sample->cut,
	};
	const struct waiting waiting = {
		.since_ns = sample->header.time_ns,
		.count = 1,
		.weights = {.objects = (double)sample->weight / (double)sample->size,
			    .bytes = (double)sample->weight},
	};
	g_autoptr(GBytes) key = NULL;

	g_array_append_vals(g_array_set_size(backlog->key, 0), start, KEY_WORDS);
	coreclr_unwind(backlog->process->pid, backlog->frame_sizes, sample, backlog->key);
	key = g_bytes_new(backlog->key->data, backlog->key->len * sizeof(uint64_t));
	merge(backlog->step, key, &waiting);
}

void backlog_end_step(struct backlog *backlog, unsigned level, double stretch)
{
	GHashTableIter each;
	void *key, *value;

	for (g_hash_table_iter_init(&each, backlog->step);
	     g_hash_table_iter_next(&each, &key, &value);) {
		size_t size = g_bytes_get_size(key);
		uint64_t *words = g_memdup2(g_bytes_get_data(key, NULL), size);
		g_autoptr(GBytes) leveled = NULL;
		struct waiting *part = value;

		words[KEY_LEVEL] = level;
		leveled = g_bytes_new_take(words, size);
		part->in_gaps.objects = part->weights.objects * stretch;
		part->in_gaps.bytes = part->weights.bytes * stretch;
		merge(backlog->waiting, leveled, part);
	}
	g_hash_table_remove_all(backlog->step);
	if (g_hash_table_size(backlog->waiting) > 2 * MAX_WAITING)
		backlog_sweep(backlog, UINT64_MAX);
}

/* Leaves out native code: mostly the allocator and the host. False if a name is missing. */
static bool name_frames(const struct backlog *backlog, const uint64_t *returns, size_t count,
			GPtrArray *frames)
{
	struct profile *profile = backlog->process->sampling->profile;
	bool complete = true;

	for (size_t i = 0; i < count; i++) {
		const struct frame *frame =
			methods_frame(backlog->methods, returns[i] - 1, profile);
		uint64_t elf_address;

		if (!frame && returns[i] != CORECLR_MISSED_RETURN) {
			if (space_binary(backlog->process->space, returns[i], &elf_address))
				continue;
			complete = false;
		}
		g_ptr_array_add(
			frames,
			(void *)(frame ? frame : profile_frame(profile, UNKNOWN_METHOD, NULL, 0)));
	}
	return complete;
}

static gboolean release(void *key, void *value, void *context)
{
	const struct backlog *backlog = context;
	struct profile *profile = backlog->process->sampling->profile;
	const struct waiting *waiting = value;
	g_autoptr(GPtrArray) frames = g_ptr_array_new();
	struct sample sample = {.process_id = backlog->process->id, .heap = "coreclr"};
	size_t size;
	const uint64_t *words = g_bytes_get_data(key, &size);

	if (waiting->since_ns >= backlog->before_ns ||
	    (!name_frames(backlog, words + KEY_WORDS, size / sizeof(*words) - KEY_WORDS, frames) &&
	     backlog->patient))
		return false;
	sample.tid = (pid_t)words[KEY_TID];
	sample.stack =
		profile_stack(profile, (const void *)frames->pdata, frames->len, words[KEY_CUT]);
	sample.type = (const char *)words[KEY_TYPE];
	sample.weights = waiting->weights;
	profile_add(profile, &sample, waiting->count);
	sample.weights = waiting->in_gaps;
	if (sample.weights.bytes > 0)
		gaps_add_sample(backlog->gaps, words[KEY_LEVEL], &sample);
	return true;
}

static void sweep(struct backlog *backlog, uint64_t before_ns, bool patient)
{
	backlog->before_ns = before_ns;
	backlog->patient = patient;
	g_hash_table_foreach_remove(backlog->waiting, release, backlog);
}

void backlog_sweep(struct backlog *backlog, uint64_t before_ns)
{
	sweep(backlog, before_ns, true);
	if (g_hash_table_size(backlog->waiting) > MAX_WAITING)
		sweep(backlog, before_ns, false);
}

void backlog_free(struct backlog *backlog)
{
	sweep(backlog, UINT64_MAX, false);
	g_hash_table_unref(backlog->waiting);
	g_hash_table_unref(backlog->step);
	g_hash_table_unref(backlog->types);
	g_hash_table_unref(backlog->frame_sizes);
	g_array_unref(backlog->key);
	g_free(backlog);
}
