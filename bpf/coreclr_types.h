/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the CoreCLR adapter and its program agree on, and the runtime's structs that both read. */
#pragma once

#include "bpf/heaptop.h"

#define HT_CORECLR_GENERATIONS 5 /* gen0, gen1, gen2, loh and poh, which are regions 0 to 4 */
#define HT_CORECLR_NONGC 5
#define HT_CORECLR_OLDEST 2

/* The address of the pointer to generation 2's first segment. */
#define HT_CORECLR_PARAM_SEGMENTS (HT_PARAMS - 1)

/* The site at which a background collection has finished its concurrent work. */
#define HT_CORECLR_ROLE_BACKGROUND_DONE HT_ROLE_PRIVATE

/* ELF addresses. A runtime holds two collectors, workstation and server, and uses at most one. */
struct ht_coreclr_gc {
	__u64 vtable;
	__u64 settings;
	__u64 trigger_reason;
	__u64 total_pause_us;
	/* The last young and the last full blocking collection, in either order. */
	__u64 blocking_records[2];
	__u64 background_records; /* two, used in turn */
};

#define HT_CORECLR_GCS 2

/* Lies over a site's private operands. */
struct ht_coreclr_layout {
	__u64 heap; /* g_pGCHeap */
	struct ht_coreclr_gc gcs[HT_CORECLR_GCS];
};

_Static_assert(sizeof(struct ht_coreclr_layout) <=
		       (HT_ARGS - HT_ARG_PRIVATE) * sizeof(struct ht_operand),
	       "the layout must fit in a site");

enum ht_coreclr_pause {
	HT_CORECLR_SUSPENSION, /* its reason is a SUSPEND_REASON; that of the rest a gc_reason */
	HT_CORECLR_SOME_GC,
	HT_CORECLR_GEN0,
	HT_CORECLR_GEN1,
	HT_CORECLR_GEN2,
	HT_CORECLR_BACKGROUND_START,
	HT_CORECLR_BACKGROUND_FINAL,
};

/* A pause's kind. It begins as the bare reason for the suspension. */
#define HT_CORECLR_KIND(pause, reason) ((__u64)(pause) << 8 | ((reason)&0xff))
#define HT_CORECLR_PAUSE_OF(kind) ((kind) >> 8)
#define HT_CORECLR_REASON_OF(kind) ((kind)&0xff)

/* From SUSPEND_REASON in the runtime's vm/threadsuspend.h. */
#define CORECLR_SUSPEND_FOR_GC 1
#define CORECLR_SUSPEND_FOR_GC_PREP 6

/* The start of gc_mechanisms in gc/gcpriv.h: the collection in progress, or the last one. */
struct coreclr_settings {
	__u64 index;
	__u32 generation;
	__u32 unused_1[4];
	__u32 concurrent;
	__u32 unused_2[7];
	__u32 reason;
};

/* last_recorded_gc_info in gc/gcpriv.h, from which GC.GetGCMemoryInfo() answers. */
struct coreclr_record {
	__u64 index;
	__u64 committed;
	__u64 promoted;
	__u64 unused_1[5];
	struct {
		__u64 before[2];
		__u64 size_after;
		__u64 fragmentation_after;
	} generations[HT_CORECLR_GENERATIONS];
	__u64 heap_size;
	__u64 fragmentation;
	__u32 memory_load;
	__u8 generation;
	__u8 unused_2[3];
};

/* The start of dac_heap_segment in gc/gcinterface.dac.h. */
struct coreclr_segment {
	__u64 allocated;
	__u64 unused[3];
	__u64 memory;
	__u64 flags;
	__u64 next;
};

/* The NonGC heap is the read-only segments that lead generation 2's list. They double in size. */
#define CORECLR_SEGMENT_READ_ONLY 1
#define CORECLR_MAX_NONGC_SEGMENTS 32
