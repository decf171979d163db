/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Chooses which events have their stack or their span copied. For sample_hotspot.bpf.c only. */
#pragma once

#include "bpf/sample_hotspot.h"

#define SPAN_PIECE (32 << 10)
#define MAX_ODDS_LOG2 24
/* What a copy costs beyond its bytes, in bytes. */
#define COPY_OVERHEAD (8 << 10)
/* User space reads the rest of a long span by itself, which does not hold the thread up. */
#define UNCOPIED_DISCOUNT 4
#define TELLING_DISCOUNT 16 /* the same for those of telling_favour() */
/* After so many copies, a kind of event is half as much favoured. */
#define COPIES_PER_FAVOUR 4

struct copy_rule {
	__u64 debt_step;
	__u32 favour_log2; /* how much likelier a kind of event is that has had no copy of late */
	__u32 disfavour_log2;
};

/* The debt at which so many bytes a second are paid off. */
#define DEBT_FOR(bytes_per_second) ((bytes_per_second)*2 * HT_PACE_HALF_LIFE_NS / 1000000000)
#define STACK_RULE ((struct copy_rule){DEBT_FOR(20 << 20), 8, 0})
#define SPAN_STEP DEBT_FOR(6 << 20)
#define SPAN_FAVOUR 3
#define SHORT_SPAN_LOG2 15
/* The debt for a byte of an ordinary span, in quarters. See span_price(). */
#define FULL_PRICE 4
#define LOW_PRICE 1
#define MAX_PRICE 16
#define BYTES_PER_PRICE (16 << 20)
#define LARGE_BYTES 1024
#define MANY_LARGE 8 /* of 32 events */
/* Some spans tell more than others, and have a debt of their own. See telling_favour(). */
#define TELLING_FAVOUR 10
#define FIRST_SPANS 3
#define UNREST_PER_CHANGE 2

static __always_inline __u32 hash_of(__u64 value)
{
	return value * 0x9e3779b97f4a7c15ULL >> 32;
}

/*
 * Whether to make a copy; if so, `record` gets the odds, and the caller adds its bytes to the
 * debt. The odds depend only on the past, so weighting by them is unbiased.
 */
static __always_inline bool choose(struct ht_copy_pace *pace, struct copy_rule rule, __u32 kind,
				   struct ht_jvm_record *record)
{
	typeof(pace->kinds[0]) *recent = &pace->kinds[hash_of(kind) >> (32 - HT_JVM_BUCKETS_LOG2)];
	__u16 period = record->header.time_ns / HT_PACE_HALF_LIFE_NS;
	__u32 copies = recent->period == period ? recent->copies : 0;
	__u64 odds_log2;

	ht_pace_relax(&pace->debt, record->header.time_ns);
	odds_log2 = since(pace->debt.mean / rule.debt_step,
			  since(rule.favour_log2, copies / COPIES_PER_FAVOUR));
	odds_log2 += odds_log2 ? rule.disfavour_log2 : 0;
	if (odds_log2 > MAX_ODDS_LOG2 || bpf_get_prandom_u32() & ((1U << odds_log2) - 1))
		return false;
	/* Copies leave half of the ring to the small records, which carry the totals. */
	if (bpf_ringbuf_query(&sample_ring, BPF_RB_AVAIL_DATA) > HT_SAMPLE_RING_BYTES / 2)
		return false;
	pace->debt.mean += COPY_OVERHEAD;
	recent->period = period;
	recent->copies = copies + 1;
	record->odds_log2 = odds_log2;
	return true;
}

/* This and sample_jvm_span() are global functions, so that each is verified once. */
__noinline int sample_jvm_event(struct ht_jvm_record *record, struct ht_jvm *jvm, __u32 kind)
{
	__u64 bytes = 0;

	if (!record || !jvm)
		return 0;
	/* A kind's bytes go only to stacks of the same thread. */
	if (choose(&jvm->stacks, STACK_RULE, kind + record->header.tid, record)) {
		if (!record->at_stub)
			read_anchor(record, &jvm->layout);
		bytes = stack_bytes(record, &jvm->layout);
		jvm->stacks.debt.mean += bytes;
	}
	if (bytes)
		send_stack(record, bytes);
	else
		sample_output(record, sizeof(*record));
	return 0;
}

/*
 * Even a short-lived thread needs a walk. And where the kind of event seldom changes, a change is
 * the end of a phase, whose span is like no other. 0 for the rest.
 */
static __always_inline __u32 telling_favour(const struct position *last, bool repeats)
{
	if (last->spans < FIRST_SPANS)
		return TELLING_FAVOUR;
	return repeats ? 0 : since(TELLING_FAVOUR, last->unrest);
}

static __always_inline __u32 next_unrest(__u32 unrest, bool repeats)
{
	if (repeats)
		return since(unrest, 1);
	return unrest < TELLING_FAVOUR ? unrest + UNREST_PER_CHANGE : 2 * TELLING_FAVOUR;
}

/*
 * Spans with large objects differ most by chance, and are quick to walk. Of the others, each adds
 * less the more is known of the thread.
 */
static __always_inline __u64 span_price(const struct position *last)
{
	__u64 price = FULL_PRICE + last->copied_bytes / BYTES_PER_PRICE;

	if (__builtin_popcount(last->large) >= MANY_LARGE)
		return LOW_PRICE;
	return price < MAX_PRICE ? price : MAX_PRICE;
}

__noinline int sample_jvm_span(struct ht_jvm_record *record, struct ht_jvm *jvm, __u32 kind,
			       __u32 favour, __u64 price)
{
	struct ht_copy_pace *pace;
	__u32 disfavour;
	__u64 uncopied;

	if (!record || !jvm)
		return 0;
	/* A short span holds few of the bytes, and its copy would be mostly overhead. */
	disfavour = favour ? 0 : since(SHORT_SPAN_LOG2, ht_size_class(record->span_bytes));
	pace = favour ? &jvm->telling_spans : &jvm->spans;
	if (!choose(pace, (struct copy_rule){SPAN_STEP, favour ?: SPAN_FAVOUR, disfavour},
		    kind + record->repeats, record))
		return 0;
	uncopied = since(record->span_bytes, HT_JVM_MAX_SPAN);
	record->type = HT_JVM_SPAN;
	record->copied = record->span_bytes - uncopied;
	pace->debt.mean +=
		(record->copied + uncopied / (favour ? TELLING_DISCOUNT : UNCOPIED_DISCOUNT)) *
		(favour ? FULL_PRICE : price) / FULL_PRICE;
	send_copy(record, record->span_start, SPAN_PIECE, HT_JVM_MAX_SPAN);
	return 0;
}
