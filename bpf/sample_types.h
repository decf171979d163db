/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The records of the sample ring. A runtime's sampler declares its own in a header of its own. */
#pragma once

#include "bpf/heaptop.h"

#define HT_SAMPLE_RING_BYTES (32 << 20)

enum ht_sample_kind {
	HT_SAMPLE_NATIVE,
	HT_SAMPLE_HOTSPOT,
	HT_SAMPLE_CORECLR,
	HT_SAMPLE_GO,
};

/* The start of every record. */
struct ht_sample {
	__u64 time_ns; /* CLOCK_MONOTONIC */
	__u32 kind;
	__u32 slot;
	__u32 tid;
	__u32 zero;
};

/* Shared with user space while the programs run. */
struct ht_sample_status {
	__u64 lost;
};
