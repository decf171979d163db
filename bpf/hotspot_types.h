/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the HotSpot adapter and its program agree on. */
#pragma once

#include "bpf/heaptop.h"

enum {
	/* Two 32-bit counts: collections, then full collections. */
	HT_HOTSPOT_ARG_COLLECTIONS = HT_ARG_PRIVATE,
	/* Subtracted from a kind that is an address, so that the file can name it. */
	HT_HOTSPOT_ARG_BIAS,
};

/* A pause's kind is its VM operation, and these flags. */
#define HT_HOTSPOT_OPERATION_MASK ((1ULL << 48) - 1)
#define HT_HOTSPOT_COUNTED (1ULL << 48) /* the other two are known */
#define HT_HOTSPOT_COLLECTED (1ULL << 49)
#define HT_HOTSPOT_COLLECTED_FULLY (1ULL << 50)
