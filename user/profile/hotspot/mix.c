// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Gathers events, stacks and walks. */
#include "profile/hotspot/kinds.h"

#include <math.h>

#define MAX_CELLS (1 << 19)
/* The share of a span from which a kind is worth a watchpoint. */
#define NOTABLE_SHARE 0.005
/* Longer than a window, and shorter than the time between two. */
#define WINDOW_NS (30 * NS_PER_MS)
#define WITNESS_FOR_NS (5 * NS_PER_SEC)

static guint kind_hash(const void *key)
{
	const struct kind *kind = key;

	return g_direct_hash(kind->type) * 61 + kind->size_class;
}

static gboolean kind_equal(const void *left, const void *right)
{
	const struct kind *a = left, *b = right;

	return a->type == b->type && a->size_class == b->size_class;
}

/* The value at `key`, which starts as `size` zero bytes. */
static void *member(GHashTable **table, const void *key, size_t size)
{
	void *value;

	if (!*table)
		*table = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	value = g_hash_table_lookup(*table, key);
	if (!value) {
		value = g_malloc0(size);
		g_hash_table_insert(*table, (void *)key, value);
	}
	return value;
}

static struct thread_mix *thread_of(struct mix *mix, uint32_t tid)
{
	struct thread_mix *thread = member(&mix->threads, GUINT_TO_POINTER(tid), sizeof(*thread));

	if (!thread->kinds)
		thread->kinds = g_hash_table_new_full(kind_hash, kind_equal, g_free, NULL);
	return thread;
}

static struct kind *kind_of(struct thread_mix *thread, const char *type, unsigned size_class)
{
	struct kind key = {.type = type, .size_class = size_class};
	struct kind *kind = g_hash_table_lookup(thread->kinds, &key);

	if (!kind) {
		kind = g_memdup2(&key, sizeof(key));
		g_hash_table_add(thread->kinds, kind);
	}
	return kind;
}

struct mix *mix_new(void)
{
	struct mix *mix = g_new0(struct mix, 1);

	mix->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return mix;
}

void mix_set_stubs_probed(struct mix *mix, uint64_t since_ns)
{
	mix->stubs_probed_ns = since_ns;
}

static void add_silence(const struct mix *mix, struct thread_mix *thread,
			const struct ht_jvm_record *record)
{
	double bytes = (double)record->silent_bytes;

	if ((thread->event_ns ?: record->header.time_ns) < mix->stubs_probed_ns) {
		thread->unprobed_bytes += bytes;
	} else if (thread->window.witnesses &&
		   record->header.time_ns > thread->window.start_ns + WITNESS_FOR_NS) {
		thread->unwitnessed_bytes += bytes;
	} else {
		thread->silent_bytes += bytes;
		thread->window.silent_bytes += bytes;
	}
}

void mix_add_event(struct mix *mix, const struct ht_jvm_record *record, const char *type)
{
	struct thread_mix *thread = thread_of(mix, record->header.tid);
	struct kind *kind = kind_of(thread, type, ht_size_class(record->size));
	struct stratum *stratum = &kind->strata[!!record->repeats];
	struct weights object = {.objects = 1, .bytes = (double)record->size};
	double span_bytes = (double)record->span_bytes;

	weights_add(&kind->in_events, &object);
	stratum->bytes += span_bytes;
	stratum->own_objects += span_bytes / object.bytes;
	if (record->at_stub) {
		weights_add(&kind->at_stubs, &object);
		thread->stub_bytes += object.bytes;
	}
	if (record->in_stub_tlab) {
		stratum->stub_bytes += span_bytes;
		thread->stub_bytes += span_bytes;
	}
	add_silence(mix, thread, record);
	thread->event_ns = record->header.time_ns;
	thread->recounted_bytes += (double)record->recounted_bytes;
}

static void claim(struct kind *kind, struct site *site, enum claim what, double bytes)
{
	site->claims[what] += bytes;
	kind->claims[what] += bytes;
}

static void claim_silent(struct thread_mix *thread, struct kind *kind, struct site *site,
			 struct weights weights)
{
	claim(kind, site, CLAIM_SILENT, weights.bytes);
	site->silent_objects += weights.objects;
	thread->silent_claims += weights.bytes;
}

void mix_close_window(struct thread_mix *thread)
{
	struct window *window = &thread->window;

	if (!window->witnesses)
		return;
	array_for_each(const struct witness, witness, window->witnesses) {
		double factor = window->silent_bytes / window->witnessed_bytes;

		claim_silent(thread, witness->kind, witness->site,
			     (struct weights){.objects = witness->weights.objects * factor,
					      .bytes = witness->weights.bytes * factor});
	}
	g_array_unref(window->witnesses);
	*window = (struct window){0};
}

static void add_witness(struct thread_mix *thread, struct witness witness, uint64_t time_ns)
{
	struct window *window = &thread->window;

	if (time_ns > window->start_ns + WINDOW_NS)
		mix_close_window(thread);
	if (!window->witnesses) {
		window->witnesses = g_array_new(FALSE, FALSE, sizeof(witness));
		window->start_ns = time_ns;
	}
	g_array_append_val(window->witnesses, witness);
	window->witnessed_bytes += witness.weights.bytes;
}

void mix_add_stack(struct mix *mix, const struct ht_jvm_record *record, const char *type,
		   const struct stack *stack)
{
	struct thread_mix *thread = thread_of(mix, record->header.tid);
	struct kind *kind = kind_of(thread, type, ht_size_class(record->size));
	struct site *site = member(&kind->sites, stack, sizeof(*site));
	double odds = ldexp(1, record->odds_log2);
	struct weights weights = {.objects = odds, .bytes = odds * (double)record->size};

	site->samples++;
	claim(kind, site, CLAIM_EVENTS, weights.bytes);
	claim(kind, site, CLAIM_SPANS, odds * (double)record->span_bytes);
	if (record->may_yield)
		add_witness(thread, (struct witness){kind, site, weights}, record->header.time_ns);
}

void mix_add_glimpse(struct mix *mix, const struct glimpse *glimpse)
{
	struct thread_mix *thread = thread_of(mix, glimpse->tid);
	struct kind *kind = kind_of(thread, glimpse->type, ht_size_class(glimpse->size));
	struct site *site = member(&kind->sites, glimpse->stack, sizeof(*site));

	site->samples++;
	claim(kind, site, CLAIM_GLIMPSES, (double)glimpse->size);
	if (glimpse->silent)
		claim_silent(thread, kind, site,
			     (struct weights){.objects = 1, .bytes = (double)glimpse->size});
}

bool mix_explains_silence(struct mix *mix, uint32_t tid)
{
	return thread_of(mix, tid)->silent_claims > 0;
}

static void add_cell(struct mix *mix, struct stratum *stratum, const struct kind *kind,
		     const struct span_part *part, double odds)
{
	struct weights *cell = member(&stratum->cells, kind, sizeof(*cell));

	mix->cells += cell->bytes == 0;
	cell->objects += (double)part->objects * odds;
	cell->bytes += (double)part->bytes * odds;
	stratum->walked_bytes += (double)part->bytes * odds;
}

void mix_add_span(struct mix *mix, const struct ht_jvm_record *record, const char *type,
		  const GArray *parts)
{
	struct thread_mix *thread = thread_of(mix, record->header.tid);
	struct kind *ending = kind_of(thread, type, ht_size_class(record->size));
	double odds = ldexp(1, record->odds_log2);

	array_for_each(const struct span_part, part, parts) {
		struct kind *kind =
			part->type ? kind_of(thread, part->type, part->size_class) : NULL;

		add_cell(mix, &ending->strata[!!record->repeats], kind, part, odds);
		add_cell(mix, &thread->all_spans, kind, part, odds);
	}
	if (mix->cells >= MAX_CELLS)
		mix_settle(mix);
}

bool mix_lacks_stack(struct mix *mix, const struct ht_jvm_record *record, const GArray *parts)
{
	struct thread_mix *thread = thread_of(mix, record->header.tid);
	double lacking = 0;

	array_for_each(const struct span_part, part, parts) {
		const struct kind *kind =
			part->type ? kind_of(thread, part->type, part->size_class) : NULL;

		if (kind && !kind->claims[CLAIM_SPANS])
			lacking += (double)part->bytes;
	}
	return lacking > NOTABLE_SHARE * (double)record->span_bytes;
}

void mix_take_silence(struct mix *mix, struct ht_jvm_record *event, const GArray *parts)
{
	struct thread_mix *thread = thread_of(mix, event->header.tid);
	double bytes = (double)event->silent_bytes, walked = 0;

	array_for_each(const struct span_part, part, parts)
		walked += (double)part->bytes;
	array_for_each(const struct span_part, part, parts) {
		struct kind *kind = kind_of(thread, part->type, part->size_class);

		kind->in_silence.objects += (double)part->objects * bytes / walked;
		kind->in_silence.bytes += (double)part->bytes * bytes / walked;
	}
	event->silent_bytes = 0;
}
