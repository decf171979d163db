// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Samples Go's allocations where its runtime leaves the fast path. */
#include "bpf/sample_chain.h"

#define GO_PAGE_BYTES 8192 /* pageSize in runtime/malloc.go */

/* The bytes that this hit stands for, or 0. */
static __always_inline __u64 weigh(const struct hit *hit, __u64 *size)
{
	__u64 amount = 0, rate = 0, slots = 0, old_slots = 0, class_sizes = 0, chance;
	__u16 class_size = 0;

	hit_arg(hit, (int)HT_GO_ARG_AMOUNT, &amount);
	hit_arg(hit, (int)HT_GO_ARG_RATE, &rate);
	/* While the runtime samples by itself, only its points count. */
	if ((hit->site->role == HT_GO_ROLE_POINT) != ((__s64)rate > 0))
		return 0;
	switch (hit->site->role) {
	case HT_GO_ROLE_POINT:
		*size = amount;
		chance = ht_sample_chance(amount, rate < HT_MAX_MEAN ? rate : HT_MAX_MEAN);
		return chance ? ht_sample_weight(amount, chance) : 0;
	case HT_GO_ROLE_LARGE:
		*size = amount * GO_PAGE_BYTES;
		return *size;
	default:
		hit_arg(hit, (int)HT_GO_ARG_SLOTS, &slots);
		hit_arg(hit, (int)HT_GO_ARG_OLD_SLOTS, &old_slots);
		hit_arg(hit, (int)HT_GO_ARG_CLASS_SIZES, &class_sizes);
		/* The lowest bit of a span class tells whether its objects hold pointers. */
		bpf_probe_read_user(&class_size, sizeof(class_size),
				    (void *)(class_sizes + (amount >> 1) * sizeof(class_size)));
		*size = class_size;
		return (slots - old_slots) * class_size;
	}
}

SEC("uprobe")
int sample_go(struct pt_regs *ctx)
{
	__u64 size = 0, weight, begin_ns;
	struct hit hit;

	if (!hit_begin(ctx, &hit))
		return 0;
	begin_ns = bpf_ktime_get_ns();
	weight = weigh(&hit, &size);
	weight = chain_thin(&hit, weight);
	if (size && weight)
		chain_take(ctx, &hit, HT_SAMPLE_GO, HT_GO_FRAME_WORDS, size, weight, 0);
	hit_charge_sampling(&hit, bpf_ktime_get_ns() - begin_ns);
	return 0;
}
