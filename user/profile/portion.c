// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/portion.h"

struct share {
	struct sample sample;
	uint64_t count;
};

static guint share_hash(const void *key)
{
	const struct sample *sample = key;

	return (g_direct_hash(sample->stack) * 31 + g_direct_hash(sample->type)) * 31 + sample->tid;
}

static gboolean share_equal(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;

	return a->stack == b->stack && a->type == b->type && a->tid == b->tid;
}

void portion_add(struct portion *portion, const struct sample *sample, uint64_t count)
{
	struct share *share;

	if (!portion->shares)
		portion->shares = g_hash_table_new_full(share_hash, share_equal, g_free, NULL);
	share = g_hash_table_lookup(portion->shares, sample);
	if (share) {
		weights_add(&share->sample.weights, &sample->weights);
		share->count += count;
	} else {
		g_hash_table_add(portion->shares,
				 g_memdup2(&(struct share){*sample, count}, sizeof(*share)));
	}
	portion->bytes += sample->weights.bytes;
}

void portion_share_out(const struct portion *portion, double bytes, bool relative,
		       struct profile *profile)
{
	GHashTableIter each;
	void *key;

	if (portion->bytes <= 0)
		return;
	for (g_hash_table_iter_init(&each, portion->shares);
	     g_hash_table_iter_next(&each, &key, NULL);) {
		struct share share = *(const struct share *)key;

		share.sample.weights.objects *= bytes / portion->bytes;
		share.sample.weights.bytes *= bytes / portion->bytes;
		share.sample.relative = relative;
		profile_add(profile, &share.sample, share.count);
	}
}

void portion_clear(struct portion *portion)
{
	g_clear_pointer(&portion->shares, g_hash_table_unref);
	portion->bytes = 0;
}
