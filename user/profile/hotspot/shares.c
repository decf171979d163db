// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Shares a thread's bytes among its kinds of object, and each kind's among its stacks. */
#include "profile/hotspot/kinds.h"

#define RECOUNTED_FRAME "[counted twice by the JVM]"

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

static void add_scaled(struct weights *sum, struct weights part, double factor)
{
	sum->objects += part.objects * factor;
	sum->bytes += part.bytes * factor;
}

static double share_in(const struct stratum *stratum, const struct kind *kind)
{
	const struct weights *cell = g_hash_table_lookup(stratum->cells, kind);

	return cell ? cell->bytes / stratum->walked_bytes : 0;
}

/*
 * How far a span is made of objects like the event that ends it, beyond their share of all spans:
 * 1 where a thread works in phases, and 0 where it mixes its kinds.
 */
static double likeness(const struct thread_mix *thread, bool repeats)
{
	double found = 0, possible = 0;
	struct kind *kind;

	if (!thread->all_spans.cells)
		return 1;
	for (GHashTableIter each = iterate(thread->kinds); next(&each, &kind, NULL);) {
		const struct stratum *stratum = &kind->strata[repeats];
		double usual = share_in(&thread->all_spans, kind);

		if (!stratum->cells)
			continue;
		found += stratum->bytes * (share_in(stratum, kind) - usual);
		possible += stratum->bytes * (1 - usual);
	}
	return possible > 0 ? CLAMP(found / possible, 0, 1) : repeats;
}

static void share_out(struct thread_mix *thread, struct stratum *stratum)
{
	struct weights *cell;
	struct kind *kind;

	for (GHashTableIter each = iterate(stratum->cells); next(&each, &kind, &cell);) {
		double factor = stratum->bytes / stratum->walked_bytes;

		if (kind)
			add_scaled(&kind->in_spans, *cell, factor);
		else
			thread->silent_bytes += cell->bytes * factor;
	}
	g_hash_table_unref(stratum->cells);
}

/* A stratum that was never walked is taken to be like the thread's others. */
static void settle_strata(struct thread_mix *thread, bool repeats)
{
	double own_share = likeness(thread, repeats);
	struct kind *kind;

	for (GHashTableIter each = iterate(thread->kinds); next(&each, &kind, NULL);) {
		struct stratum *stratum = &kind->strata[repeats];
		struct weights own = {.objects = stratum->own_objects, .bytes = stratum->bytes};

		if (stratum->cells) {
			share_out(thread, stratum);
		} else if (!kind->type) {
			/* No walk gets past a class without a name, so others say nothing of it. */
			add_scaled(&kind->in_spans, own, 1);
		} else {
			add_scaled(&kind->in_spans, own, own_share);
			thread->all_spans.bytes += stratum->bytes * (1 - own_share);
		}
		*stratum = (struct stratum){0};
	}
}

static void settle_stubs(struct thread_mix *thread)
{
	struct kind *kind;
	double factor;

	if (thread->stub_bytes <= 0) {
		thread->silent_bytes += thread->unprobed_bytes;
		thread->unprobed_bytes = 0;
		return;
	}
	factor = thread->unprobed_bytes / thread->stub_bytes;
	for (GHashTableIter each = iterate(thread->kinds); next(&each, &kind, NULL);) {
		add_scaled(&kind->in_events, kind->at_stubs, factor);
		kind->at_stubs = (struct weights){0};
		for (size_t i = 0; i < G_N_ELEMENTS(kind->strata); i++) {
			struct stratum *stratum = &kind->strata[i];
			double growth = 1 + factor * stratum->stub_bytes / MAX(stratum->bytes, 1);

			stratum->bytes *= growth;
			stratum->own_objects *= growth;
		}
	}
	thread->stub_bytes = thread->unprobed_bytes = 0;
}

void mix_settle(struct mix *mix)
{
	struct thread_mix *thread;

	for (GHashTableIter each = iterate(mix->threads); next(&each, NULL, &thread);) {
		settle_stubs(thread);
		settle_strata(thread, false);
		settle_strata(thread, true);
		if (thread->all_spans.cells)
			share_out(thread, &thread->all_spans);
		thread->all_spans = (struct stratum){0};
	}
	mix->cells = 0;
}

static enum claim claim_or(const struct kind *kind, enum claim preferred, enum claim other)
{
	return kind->claims[preferred] > 0 ? preferred : other;
}

static void report_sites(const struct thread_mix *thread, const struct kind *kind,
			 struct profile *profile, struct sample sample)
{
	enum claim on_events = claim_or(kind, CLAIM_EVENTS, CLAIM_GLIMPSES);
	enum claim on_spans =
		claim_or(kind, CLAIM_SPANS, claim_or(kind, CLAIM_GLIMPSES, CLAIM_EVENTS));
	enum claim on_silence = claim_or(kind, CLAIM_GLIMPSES, CLAIM_EVENTS);
	const struct site *site;

	for (GHashTableIter each = iterate(kind->sites); next(&each, &sample.stack, &site);) {
		struct weights silent = {.objects = site->silent_objects,
					 .bytes = site->claims[CLAIM_SILENT]};

		sample.weights = (struct weights){0};
		add_scaled(&sample.weights, kind->in_events,
			   site->claims[on_events] / kind->claims[on_events]);
		add_scaled(&sample.weights, kind->in_spans,
			   site->claims[on_spans] / kind->claims[on_spans]);
		add_scaled(&sample.weights, kind->in_silence,
			   site->claims[on_silence] / kind->claims[on_silence]);
		if (silent.bytes > 0)
			add_scaled(&sample.weights, silent,
				   thread->silent_bytes / thread->silent_claims);
		profile_add(profile, &sample, site->samples);
	}
}

static void report_kind(const struct thread_mix *thread, const struct kind *kind,
			struct profile *profile, struct sample sample)
{
	sample.type = kind->type;
	if (kind->sites) {
		report_sites(thread, kind, profile, sample);
		g_hash_table_unref(kind->sites);
		return;
	}
	sample.weights = kind->in_events;
	weights_add(&sample.weights, &kind->in_spans);
	weights_add(&sample.weights, &kind->in_silence);
	profile_add(profile, &sample, 0);
}

double mix_finish(struct mix *mix, struct profile *profile, uint64_t process_id)
{
	const struct frame *recounted = profile_frame(profile, RECOUNTED_FRAME, NULL, 0);
	struct thread_mix *thread;
	double unexplained = 0;
	void *tid;

	mix_settle(mix);
	for (GHashTableIter each = iterate(mix->threads); next(&each, &tid, &thread);) {
		struct sample sample = {process_id, GPOINTER_TO_INT(tid), .heap = "hotspot"};
		struct kind *kind;

		mix_close_window(thread);
		for (GHashTableIter kinds = iterate(thread->kinds); next(&kinds, &kind, NULL);)
			report_kind(thread, kind, profile, sample);
		sample.weights.bytes = thread->unwitnessed_bytes +
				       (thread->silent_claims > 0 ? 0 : thread->silent_bytes);
		profile_add(profile, &sample, 0);
		unexplained += sample.weights.bytes;
		sample.stack = profile_stack(profile, &recounted, 1, false);
		sample.weights.bytes = thread->recounted_bytes;
		profile_add(profile, &sample, 0);
		g_hash_table_unref(thread->kinds);
	}
	g_hash_table_unref(mix->threads);
	g_free(mix);
	return unexplained;
}
