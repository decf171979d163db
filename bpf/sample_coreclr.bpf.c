// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Adds a stack to each allocation event of CoreCLR, at a fraction of the cost of its own walk. */
#include "bpf/counter.h"
#include "bpf/sample_chain.h"

/* SamplingDistributionMean in the runtime's vm/gcheaputilities.h. */
#define CORECLR_MEAN_BYTES (100 * 1024)

/* Of the process's counters, the runtime's is the one that has an allocation buffer. */
static __always_inline __u64 find_counts(const struct hit *hit)
{
	for (__u32 i = COUNTER_PRELOAD + 1; i < HT_COUNTERS; i++) {
		const struct ht_counter *counter = counter_of(hit->process, hit->thread->slot, i);
		struct reading reading = {.object = hit->thread->record.counters[i].object};

		if (!counter || counter->position == HT_NO_WORD)
			continue;
		if (!reading.object)
			counter_read_own(counter, &reading);
		return reading.object ? reading.object + counter->sum[0] * WORD : 0;
	}
	return 0;
}

SEC("uprobe")
int sample_coreclr(struct pt_regs *ctx)
{
	struct chain_object object = {0};
	__u64 exact = 0;
	struct hit hit;

	if (!hit_begin(ctx, &hit))
		return 0;
	hit_arg(&hit, (int)HT_CORECLR_ARG_OBJECT_SIZE, &object.size);
	if (!object.size || object.size > HT_MAX_REQUEST)
		return 0;
	if (!hit_arg(&hit, (int)HT_CORECLR_ARG_TICK_BYTES, &object.hit_weight))
		object.hit_weight = ht_sample_weight(
			object.size, ht_sample_chance(object.size, CORECLR_MEAN_BYTES));
	hit_arg(&hit, (int)HT_CORECLR_ARG_EXACT, &exact);
	object.weight = exact ? object.hit_weight : chain_thin(&hit, object.hit_weight);
	if (!object.weight || object.weight > HT_MAX_REQUEST)
		return 0;
	hit_arg(&hit, (int)HT_CORECLR_ARG_TYPE_NAME, &object.name);
	object.counts = find_counts(&hit);
	chain_take(ctx, &hit, HT_SAMPLE_CORECLR, HT_CORECLR_FRAME_WORDS, &object);
	return 0;
}
