// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Samples Go's allocations where its runtime leaves the fast path. */
#include "bpf/sample_chain.h"

#define GO_PAGE_BYTES 8192   /* pageSize in runtime/malloc.go */
#define GO_SPAN_PAGES_WORD 4 /* npages in an mspan, in runtime/mheap.go */
/* Arguments that outlive a call are kept above the return address: see Go's abi-internal.md. */
#define GO_SECOND_ARGUMENT_WORD (HT_CHAIN_WORDS + 1)

static __always_inline __u64 word_at(__u64 address, __u32 index)
{
	__u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (void *)(address + index * WORD));
	return word;
}

static __always_inline __u64 size_of_class(const struct hit *hit, __u8 span_class)
{
	__u64 sizes = 0;
	__u16 size = 0;

	hit_arg(hit, (int)HT_GO_ARG_CLASS_SIZES, &sizes);
	/* The lowest bit of a span class tells whether its objects hold pointers. */
	bpf_probe_read_user(&size, sizeof(size),
			    (void *)(sizes + (span_class >> 1) * sizeof(size)));
	return size;
}

/* The size of the object for which spanSet.push() runs in `frame`, or 0 if it runs for a sweep. */
static __always_inline __u64 pushed_size(const struct hit *hit, __u64 frame)
{
	__u64 span_return = 0, large_return = 0, caller = word_at(frame, HT_CHAIN_LINK);

	hit_arg(hit, (int)HT_GO_ARG_SPAN_RETURN, &span_return);
	hit_arg(hit, (int)HT_GO_ARG_LARGE_RETURN, &large_return);
	if (word_at(frame, HT_CHAIN_RETURN) == large_return)
		return word_at(word_at(frame, GO_SECOND_ARGUMENT_WORD), GO_SPAN_PAGES_WORD) *
		       GO_PAGE_BYTES;
	if (word_at(caller, HT_CHAIN_RETURN) != span_return)
		return 0;
	return size_of_class(hit, word_at(word_at(caller, HT_CHAIN_LINK), GO_SECOND_ARGUMENT_WORD));
}

/* The bytes that this hit stands for, or 0. */
static __always_inline __u64 weigh(const struct hit *hit, __u64 *size)
{
	__u64 amount = 0, rate = 0, slots = 0, old_slots = 0, chance;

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
		*size = size_of_class(hit, amount);
		return (slots - old_slots) * *size;
	}
}

SEC("uprobe")
int sample_go(struct pt_regs *ctx)
{
	__u64 size = 0, weight = 0, begin_ns;
	struct hit hit;

	if (!hit_begin(ctx, &hit))
		return 0;
	begin_ns = bpf_ktime_get_ns();
	if (hit.site->role != HT_GO_ROLE_BLOCK)
		weight = chain_thin(&hit, weigh(&hit, &size));
	else if (!hit.process->budgeted || hit.process->over_budget) /* the others have gaps */
		weight = size = pushed_size(&hit, arch_register(ctx, HT_RBP));
	if (size && weight)
		chain_take(ctx, &hit, HT_SAMPLE_GO, HT_GO_FRAME_WORDS,
			   &(struct chain_object){.size = size, .weight = weight});
	hit_charge_sampling(&hit, bpf_ktime_get_ns() - begin_ns);
	return 0;
}
