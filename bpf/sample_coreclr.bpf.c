// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Adds a stack to each allocation event of CoreCLR, at a fraction of the cost of its own walk. */
#include "bpf/sample_chain.h"

/* SamplingDistributionMean in the runtime's vm/gcheaputilities.h. */
#define CORECLR_MEAN_BYTES (100 * 1024)

SEC("uprobe")
int sample_coreclr(struct pt_regs *ctx)
{
	__u64 name = 0, size = 0, weight = 0, exact = 0;
	struct hit hit;

	if (!hit_begin(ctx, &hit))
		return 0;
	hit_arg(&hit, (int)HT_CORECLR_ARG_TYPE_NAME, &name);
	hit_arg(&hit, (int)HT_CORECLR_ARG_OBJECT_SIZE, &size);
	if (!size || size > HT_MAX_REQUEST)
		return 0;
	if (!hit_arg(&hit, (int)HT_CORECLR_ARG_TICK_BYTES, &weight))
		weight = ht_sample_weight(size, ht_sample_chance(size, CORECLR_MEAN_BYTES));
	hit_arg(&hit, (int)HT_CORECLR_ARG_EXACT, &exact);
	if (!exact)
		weight = chain_thin(&hit, weight);
	if (weight && weight <= HT_MAX_REQUEST)
		chain_take(ctx, &hit, HT_SAMPLE_CORECLR, HT_CORECLR_FRAME_WORDS, size, weight,
			   name);
	return 0;
}
