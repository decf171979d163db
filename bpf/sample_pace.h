/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Which allocations to sample, for BPF and the preload library alike.
 *
 * Sampling points lie on the stream of bytes at exponential gaps. Such gaps have no memory, so each
 * call is decided on its own: it holds a point with the chance 1 - exp(-size / mean), and then
 * stands for size / chance bytes. That is unbiased even while the mean changes, and it does: each
 * sample widens it and time narrows it, which bounds the samples per second of any program.
 */
#pragma once

#include <linux/types.h>

#define HT_CHANCE_BITS 28
#define HT_CERTAIN (1ULL << HT_CHANCE_BITS)
#define HT_CERTAIN_MEANS 8 /* a request of so many mean gaps is always sampled */
#define HT_MAX_MEAN (1ULL << 33)
#define HT_PACE_HALF_LIFE_NS (1ULL << 30)
#define HT_PACE_TICK_NS (1ULL << 20)

/* A busy process settles at about half as many samples a second as its pace has steps. */
#define HT_PACE_STEPS 4096

/* Threads share it without a lock: a lost update only changes the pace a little. */
struct ht_pace {
	__u64 mean;
	__u64 relaxed_ns;
};

/* 1 - exp(-size / mean), in units of 1 / HT_CERTAIN. */
static inline __u64 ht_sample_chance(__u64 size, __u64 mean)
{
	__u64 scaled;

	if (size >= HT_CERTAIN_MEANS * mean)
		return HT_CERTAIN;
	/* The chance q of 1/256 of the size is about its share; that of twice as much is 2q - q^2.
	 */
	scaled = (size << HT_CHANCE_BITS) / mean;
	for (int halvings = 8; halvings > 0; halvings--)
		scaled -= scaled * scaled >> (HT_CHANCE_BITS + halvings + 1);
	return scaled;
}

/* The bytes that a sample stands for. */
static inline __u64 ht_sample_weight(__u64 size, __u64 chance)
{
	return chance == HT_CERTAIN ? size : ((size << HT_CHANCE_BITS) + chance / 2) / chance;
}

static inline void ht_pace_relax(struct ht_pace *pace, __u64 now_ns)
{
	__u64 mean = pace->mean, before_ns = pace->relaxed_ns;
	__u64 half_lives = (now_ns - before_ns) / HT_PACE_HALF_LIFE_NS;
	__u64 rest_ns = (now_ns - before_ns) % HT_PACE_HALF_LIFE_NS;

	if (now_ns < before_ns + HT_PACE_TICK_NS)
		return;
	mean = half_lives < 64 ? mean >> half_lives : 0;
	pace->mean = mean - mean * rest_ns / (2 * HT_PACE_HALF_LIFE_NS);
	pace->relaxed_ns = now_ns;
}

/* The chance with which this call has just been chosen, or 0 if it has not. */
static inline __u64 ht_pace_choose(struct ht_pace *pace, __u64 least_mean, __u64 steps, __u64 size,
				   __u32 random)
{
	__u64 draw = random >> (32 - HT_CHANCE_BITS);
	__u64 mean = *(volatile __u64 *)&pace->mean;
	__u64 chance;

	mean = mean < least_mean ? least_mean : mean;
	mean = mean > HT_MAX_MEAN ? HT_MAX_MEAN : mean;
	/* The chance is at most size / mean, which settles most calls without a division. */
	if (draw * mean >> HT_CHANCE_BITS >= size)
		return 0;
	chance = ht_sample_chance(size, mean);
	if (draw >= chance)
		return 0;
	/* By the bytes that it stands for, but one huge request must not hide what follows. */
	pace->mean =
		mean +
		(chance == HT_CERTAIN ? HT_CERTAIN_MEANS * mean : ht_sample_weight(size, chance)) /
			steps +
		1;
	return chance;
}
