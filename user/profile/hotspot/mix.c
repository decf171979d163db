// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/hotspot/mix.h"

#include <math.h>

/* With more cells than this, the spans so far are shared out and their walks forgotten. */
#define MAX_CELLS (1 << 19)
/* One witness stands for a whole eden, which is too much to put on a stack that was seen once. */
#define MIN_WITNESSES 3

/* Spans that are expected to be alike, as they end in the same kind of event. */
struct stratum {
	double bytes;
	double own_objects; /* if those bytes were all objects like the event's */
	double walked_bytes;
	GHashTable *cells; /* struct weights by struct kind, or by NULL for silent bytes */
};

struct site {
	uint64_t samples;
	uint64_t witnesses;
	/* Its claims on the kind's event bytes, on its span bytes, and on the silent bytes. */
	double event_claim;
	double span_claim;
	double silent_claim;
};

/* One type and size class, in one thread. */
struct kind {
	const char *type;
	unsigned size_class;
	struct weights in_events;
	struct weights in_spans;
	struct stratum strata[2]; /* by whether the event repeats the one before */
	GHashTable *sites;	  /* by stack */
};

struct thread_mix {
	GHashTable *kinds;
	struct stratum all_spans; /* stands in for strata that were never walked */
	double silent_bytes;
	double silent_claims;
};

struct mix {
	GHashTable *threads;
	size_t cells;
};

static GHashTableIter iterate(GHashTable *table)
{
	GHashTableIter each;

	g_hash_table_iter_init(&each, table);
	return each;
}

/* Either pointer may be NULL. */
static bool next(GHashTableIter *each, void *key, void *value)
{
	return g_hash_table_iter_next(each, key, value);
}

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

static struct thread_mix *thread_of(struct mix *mix, const struct ht_jvm_record *record)
{
	struct thread_mix *thread =
		member(&mix->threads, GUINT_TO_POINTER(record->header.tid), sizeof(*thread));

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

static void add_scaled(struct weights *sum, struct weights part, double factor)
{
	sum->objects += part.objects * factor;
	sum->bytes += part.bytes * factor;
}

static void share_out(struct thread_mix *thread, struct stratum *stratum)
{
	struct weights *cell;
	struct kind *kind;

	if (!stratum->cells) {
		*stratum = (struct stratum){0};
		return;
	}
	for (GHashTableIter each = iterate(stratum->cells); next(&each, &kind, &cell);) {
		double factor = stratum->bytes / stratum->walked_bytes;

		if (kind)
			add_scaled(&kind->in_spans, *cell, factor);
		else
			thread->silent_bytes += cell->bytes * factor;
	}
	g_hash_table_unref(stratum->cells);
	*stratum = (struct stratum){0};
}

/* Without a walk, a span between two like events is taken for a run of such objects. */
static void settle(struct thread_mix *thread)
{
	struct kind *kind;

	for (GHashTableIter kinds = iterate(thread->kinds); next(&kinds, &kind, NULL);) {
		for (int repeats = 0; repeats < 2; repeats++) {
			struct stratum *stratum = &kind->strata[repeats];
			struct weights own = {.objects = stratum->own_objects,
					      .bytes = stratum->bytes};

			if (!stratum->cells && (repeats || !thread->all_spans.cells))
				add_scaled(&kind->in_spans, own, 1);
			else if (!stratum->cells)
				thread->all_spans.bytes += stratum->bytes;
			share_out(thread, stratum);
		}
	}
	share_out(thread, &thread->all_spans);
}

struct mix *mix_new(void)
{
	struct mix *mix = g_new0(struct mix, 1);

	mix->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return mix;
}

void mix_add_event(struct mix *mix, const struct ht_jvm_record *record, const char *type)
{
	struct thread_mix *thread = thread_of(mix, record);
	struct kind *kind = kind_of(thread, type, ht_size_class(record->size));
	struct stratum *stratum = &kind->strata[!!record->repeats];

	kind->in_events.objects++;
	kind->in_events.bytes += (double)record->size;
	stratum->bytes += (double)record->span_bytes;
	stratum->own_objects += (double)record->span_bytes / (double)record->size;
	thread->silent_bytes += (double)record->silent_bytes;
}

void mix_add_stack(struct mix *mix, const struct ht_jvm_record *record, const char *type,
		   const struct stack *stack, enum witness witness)
{
	struct thread_mix *thread = thread_of(mix, record);
	struct kind *kind = kind_of(thread, type, ht_size_class(record->size));
	struct site *site = member(&kind->sites, stack, sizeof(*site));
	double odds = ldexp(1, record->odds_log2);

	site->samples++;
	site->event_claim += odds * (double)record->size;
	site->span_claim += odds * (double)(record->span_bytes + 1);
	if (witness != WITNESS_NONE)
		thread->silent_claims += odds;
	if (witness == WITNESS_OF_SITE) {
		site->witnesses++;
		site->silent_claim += odds;
	}
}

static void add_cell(struct mix *mix, struct stratum *stratum, const struct kind *kind,
		     const struct span_part *part, double factor)
{
	struct weights *cell = member(&stratum->cells, kind, sizeof(*cell));

	mix->cells += cell->bytes == 0;
	cell->objects += (double)part->objects * factor;
	cell->bytes += (double)part->bytes * factor;
	stratum->walked_bytes += (double)part->bytes * factor;
}

void mix_add_span(struct mix *mix, const struct ht_jvm_record *record, const char *type,
		  const GArray *parts)
{
	struct thread_mix *thread = thread_of(mix, record);
	struct kind *ending = kind_of(thread, type, ht_size_class(record->size));
	double odds = ldexp(1, record->odds_log2);

	array_for_each(const struct span_part, part, parts) {
		struct kind *kind =
			part->type ? kind_of(thread, part->type, part->size_class) : NULL;

		add_cell(mix, &ending->strata[!!record->repeats], kind, part, odds);
		add_cell(mix, &thread->all_spans, kind, part, odds);
	}
	if (mix->cells < MAX_CELLS)
		return;
	for (GHashTableIter each = iterate(mix->threads); next(&each, NULL, &thread);)
		settle(thread);
	mix->cells = 0;
}

/* Returns the silent bytes that went to the kind's sites. */
static double report_kind(const struct thread_mix *thread, const struct kind *kind,
			  struct profile *profile, struct sample sample)
{
	double event_claims = 0, span_claims = 0, explained = 0;
	const struct site *site;

	sample.type = kind->type;
	if (!kind->sites) {
		weights_add(&sample.weights, &kind->in_events);
		weights_add(&sample.weights, &kind->in_spans);
		profile_add(profile, &sample, 0);
		return 0;
	}
	for (GHashTableIter each = iterate(kind->sites); next(&each, &sample.stack, &site);) {
		event_claims += site->event_claim;
		span_claims += site->span_claim;
	}
	for (GHashTableIter each = iterate(kind->sites); next(&each, &sample.stack, &site);) {
		sample.weights = (struct weights){0};
		add_scaled(&sample.weights, kind->in_events, site->event_claim / event_claims);
		add_scaled(&sample.weights, kind->in_spans, site->span_claim / span_claims);
		if (site->witnesses >= MIN_WITNESSES) {
			double bytes =
				thread->silent_bytes * site->silent_claim / thread->silent_claims;

			add_scaled(&sample.weights, kind->in_events, bytes / kind->in_events.bytes);
			explained += bytes;
		}
		profile_add(profile, &sample, site->samples);
	}
	return explained;
}

double mix_finish(struct mix *mix, struct profile *profile, uint64_t process_id)
{
	struct thread_mix *thread;
	double unexplained = 0;
	void *tid;

	for (GHashTableIter each = iterate(mix->threads); next(&each, &tid, &thread);) {
		struct sample sample = {process_id, GPOINTER_TO_INT(tid), .heap = "hotspot"};
		struct kind *kind;
		double explained = 0;

		settle(thread);
		for (GHashTableIter kinds = iterate(thread->kinds); next(&kinds, &kind, NULL);) {
			explained += report_kind(thread, kind, profile, sample);
			g_clear_pointer(&kind->sites, g_hash_table_unref);
		}
		sample.weights.bytes = MAX(thread->silent_bytes - explained, 0);
		profile_add(profile, &sample, 0);
		unexplained += sample.weights.bytes;
		g_hash_table_unref(thread->kinds);
	}
	g_hash_table_unref(mix->threads);
	g_free(mix);
	return unexplained;
}
