/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the HotSpot sampler and its program agree on. docs/profiles-java.md explains the terms. */
#pragma once

#include "bpf/sample_pace.h"
#include "bpf/sample_types.h"

#define HT_JVM_MAX_STACK (128 << 10)
#define HT_JVM_MAX_SPAN (2 << 20)
#define HT_JVM_BUCKETS_LOG2 8

enum {
	HT_JVM_ARG_KLASS,
	HT_JVM_ARG_OBJECT,
	HT_JVM_ARG_SIZE,
	HT_JVM_ARG_THREAD,
	HT_JVM_ARG_TLAB_SIZE, /* only where the object starts a new TLAB */
	HT_JVM_ARGS,
	/* Where something is freed: one of these, or neither for a class loader. */
	HT_JVM_ARG_METHOD = 0,
	HT_JVM_ARG_BLOB,
};

/* Where one JVM keeps things. */
struct ht_jvm_layout {
	__u64 bias;	   /* of its library; it tells this JVM from the slot's previous one */
	__u64 collections; /* the address of a 32-bit count */
	__u64 eden_top;	   /* its address; only where there is silent code */
	__u64 klass_base;  /* this and the shift are 0 for plain class pointers */
	__u32 klass_shift;
	/* From the start of a JavaThread. */
	__u32 allocated_bytes;
	__u32 tlab_start;
	__u32 tlab_top;
	__u32 tlab_end;
	__u32 tlab_words;	/* of the next one; only where there is silent code */
	__u32 tlab_waste_words; /* one with more room than this is kept; likewise */
	__u32 last_sp;
	__u32 last_fp;
	__u32 last_pc;
	__u32 stack_base;
	__u32 blob_frame_words; /* from the start of a CodeBlob */
	__u32 layout_helper;	/* from the start of a Klass */
	__u32 alignment;	/* of objects */
};

/*
 * Bounds the bytes that a process copies in a second. Copies run up a debt, time pays it off, and
 * each step of debt halves the chance of the next copy. Threads share this without a lock.
 */
struct ht_copy_pace {
	struct ht_pace debt;
	/* By a hash of the kind of event: how many were copied of late. */
	struct {
		__u16 period;
		__u16 copies;
	} kinds[1 << HT_JVM_BUCKETS_LOG2];
};

/* Each is counted before its memory can be reused. */
struct ht_jvm_frees {
	__u32 unloads; /* of class loaders */
	__u32 all;     /* those, and single methods, and generated code that has frames */
};

struct ht_jvm {
	struct ht_jvm_layout layout;
	struct ht_copy_pace stacks;
	struct ht_copy_pace spans;
	struct ht_copy_pace telling_spans; /* a thread's first, and those in which a phase ends */
	struct ht_jvm_frees frees;
	__u8 has_silent_code; /* which allocates past the TLAB, or refills it, without an event */
	__u8 may_yield;	      /* events outside a TLAB may come under the budget */
};

enum ht_jvm_record_type {
	HT_JVM_EVENT,	/* one for each event; its copy, if any, is of the stack */
	HT_JVM_SPAN,	/* follows its event, with a copy of the start of the span */
	HT_JVM_GLIMPSE, /* an allocation that a watchpoint saw; its copy is of the stack */
	HT_JVM_START,	/* of a thread that may never have an event */
};

/* An event is an allocation that did not fit the TLAB. Its span is what did, since the last one. */
struct ht_jvm_record {
	struct ht_sample header;
	__u64 thread;
	__u64 klass;
	__u64 size;
	__u64 span_bytes;
	__u64 silent_bytes; /* allocated since the last event, but not in the span */
	__u64 span_start;
	/* What all threads together took from eden since the last event. */
	__u64 eden_start, eden_bytes;
	__u64 recounted_bytes; /* that the thread's counter has twice, and that are left out here */
	__u64 counter;	       /* the thread's bytes, with this object */
	__u64 room;	       /* left in its TLAB */
	__u64 sp, fp, pc;      /* of the last Java frame; the copy starts one word below sp */
	/* In a glimpse: the interpreter's place, and the start of the previous glimpse's object. */
	__u64 bytecode;
	__u64 previous_object[3];
	struct ht_jvm_frees frees;
	__u32 collections; /* when the span began */
	__u32 copied;
	__u8 type;
	__u8 odds_log2;	 /* the copy was made with a chance of 1 in 2 to this power */
	__u8 repeats;	 /* the last event had the same class and size class */
	__u8 collected;	 /* there has been a collection since the last event */
	__u8 fills_tlab; /* the span runs to the TLAB's very end, so its last object is a filler */
	__u8 in_java;	 /* a glimpse's pc is in the middle of Java code, and no return address */
	__u8 in_eden;	 /* a glimpse's object went past the TLAB */
	__u8 may_yield;	 /* it is outside a TLAB, and later ones may be seen only in windows */
	__u8 may_miss_events; /* so there may be silent bytes */
	__u8 at_stub;	      /* C1's code made this object without calling the JVM */
	__u8 in_stub_tlab;    /* and the TLAB of the span */
	__u8 overdrawn;	      /* at a stub: the thread has had too many outside its TLAB */
	__u8 unused[4];
	__u8 copy[];
};

/* An object takes fixed_bytes, and element_bytes times the 32-bit count that it holds. */
struct ht_jvm_shape {
	__u32 fixed_bytes;
	__u8 element_bytes;
	__u8 count_offset;
};

/* From HotSpot's klass.hpp. A layout helper is an instance's size, or negative for an array. */
#define HT_LAYOUT_SLOW_PATH_BIT 1
#define HT_LAYOUT_HEADER_SHIFT 16
#define HT_LAYOUT_HEADER_MASK 0xff
#define HT_LAYOUT_ELEMENT_LOG2_MASK 3

/* Leaves `count_offset` to the caller. */
static inline struct ht_jvm_shape ht_jvm_shape_of(__u32 layout_helper)
{
	if ((__s32)layout_helper >= 0)
		return (struct ht_jvm_shape){.fixed_bytes =
						     layout_helper & ~HT_LAYOUT_SLOW_PATH_BIT};
	return (struct ht_jvm_shape){
		.fixed_bytes = layout_helper >> HT_LAYOUT_HEADER_SHIFT & HT_LAYOUT_HEADER_MASK,
		.element_bytes = 1 << (layout_helper & HT_LAYOUT_ELEMENT_LOG2_MASK),
	};
}

static inline __u64 ht_jvm_object_size(struct ht_jvm_shape shape, __u64 count, __u64 alignment)
{
	return (shape.fixed_bytes + count * shape.element_bytes + alignment - 1) & -alignment;
}

/*
 * Objects stay where they are until a collection. Where eden is one piece, whose `top` is then not
 * 0, their classes and lengths outlast even that, until new objects have come as far.
 */
static inline int ht_jvm_is_intact(__u64 start, __u32 collections_since, __u64 eden_top)
{
	return !collections_since || (collections_since == 1 && eden_top && eden_top <= start);
}

/* Sizes from 2^n up to 2^(n+1) - 1 are of size class n. */
static inline __u32 ht_size_class(__u64 size)
{
	__u32 size_class = 0;

	/* Without branches, which would multiply the paths that the verifier has to follow. */
	for (__u32 step = 32; step; step /= 2) {
		__u32 shift = (__u32)(-(size >> step) >> 63) * step;

		size >>= shift;
		size_class += shift;
	}
	return size_class;
}
