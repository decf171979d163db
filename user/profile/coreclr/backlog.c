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
	KEY_WORDS,
};

struct waiting {
	uint64_t since_ns;
	uint64_t count;
	struct weights weights;
};

struct backlog {
	const struct sampled_process *process;
	struct methods *methods;
	GHashTable *waiting;	 /* by GBytes */
	GHashTable *types;	 /* the profile's texts, by the GBytes of the runtime's names */
	GHashTable *frame_sizes; /* for coreclr_unwind() */
	GArray *key;
	uint64_t before_ns; /* of the sweep that is going on */
	bool patient;
};

struct backlog *backlog_new(const struct sampled_process *process, struct methods *methods)
{
	GDestroyNotify free_key = (GDestroyNotify)g_bytes_unref;
	struct backlog *backlog = g_new(struct backlog, 1);

	*backlog = (struct backlog){
		.process = process,
		.methods = methods,
		.waiting = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, free_key, g_free),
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

void backlog_add(struct backlog *backlog, const struct ht_chain_sample *sample)
{
	const uint64_t start[KEY_WORDS] = {
		[KEY_TID] = sample->header.tid,
		[KEY_TYPE] = (uintptr_t)type_of(backlog, sample),
		[KEY_CUT] = sample->cut,
	};
	g_autoptr(GBytes) key = NULL;
	struct waiting *waiting;

	g_array_append_vals(g_array_set_size(backlog->key, 0), start, KEY_WORDS);
	coreclr_unwind(backlog->process->pid, backlog->frame_sizes, sample, backlog->key);
	key = g_bytes_new(backlog->key->data, backlog->key->len * sizeof(uint64_t));
	waiting = g_hash_table_lookup(backlog->waiting, key);
	if (!waiting) {
		waiting = g_new0(struct waiting, 1);
		waiting->since_ns = sample->header.time_ns;
		g_hash_table_insert(backlog->waiting, g_steal_pointer(&key), waiting);
	}
	waiting->count++;
	waiting->weights.bytes += (double)sample->weight;
	waiting->weights.objects += (double)sample->weight / (double)sample->size;
	if (g_hash_table_size(backlog->waiting) > 2 * MAX_WAITING)
		backlog_sweep(backlog, UINT64_MAX);
}

/* Leaves out native code, which is mostly the allocator and the host. False if a name is missing.
 */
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
	size_t size;
	const uint64_t *words = g_bytes_get_data(key, &size);

	if (waiting->since_ns >= backlog->before_ns ||
	    (!name_frames(backlog, words + KEY_WORDS, size / sizeof(*words) - KEY_WORDS, frames) &&
	     backlog->patient))
		return false;
	profile_add(profile,
		    &(struct sample){
			    .process_id = backlog->process->id,
			    .tid = (pid_t)words[KEY_TID],
			    .heap = "coreclr",
			    .stack = profile_stack(profile, (const void *)frames->pdata,
						   frames->len, words[KEY_CUT]),
			    .type = (const char *)words[KEY_TYPE],
			    .weights = waiting->weights,
		    },
		    waiting->count);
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
	g_hash_table_unref(backlog->types);
	g_hash_table_unref(backlog->frame_sizes);
	g_array_unref(backlog->key);
	g_free(backlog);
}
