/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the programs that sample HotSpot share. */
#pragma once

#include "bpf/sample_hotspot_types.h"
#include "bpf/sample_ring.h"

/* The verifier follows each piece of a copy, and the ring has to hold the whole of the last. */
#define STACK_PIECE (8 << 10)

/* A thread just after an event. */
struct position {
	__u64 thread; /* a native thread gets a new JavaThread each time that it attaches */
	__u64 counter;
	__u64 start, top, end;
	__u64 eden_end;	       /* of the object, or of the TLAB that it starts */
	__u64 stub;	       /* where the event was, if in one of C1's */
	__u64 retired_bytes;   /* of the TLAB that this stub gave up */
	__u64 recounted_bytes; /* which the next record tells of */
	__u64 outside_due_ns;  /* when its events outside a TLAB are paid off */
	__u64 copied_bytes;    /* of its spans */
	__u32 large;	       /* its latest events, a bit each: whether the object was large */
	__u32 collections;
	__u32 kind;
	__u32 unrest; /* rises when an event is of another kind than the last, and falls if not */
	__u32 spans;  /* that could have been copied */
	__u32 first_klass; /* of a TLAB that is foreseen, as an object's header has it */
	bool in_stub_tlab;
	bool is_foreseen; /* the stub had yet to take that TLAB */
};

HASH_MAP(sample_jvms, __u32, struct ht_jvm, HT_MAX_PROCESSES);

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct position);
} sample_jvm_positions SEC(".maps") __weak;

static __always_inline __u64 word_of(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* For a hardware breakpoint, which has no site. NULL unless the thread's JVM is being sampled. */
static __always_inline struct ht_jvm *jvm_at_breakpoint(struct hit *hit)
{
	__u32 slot;

	hit->thread = bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL, 0);
	if (!hit->thread || !status.counting)
		return NULL;
	slot = hit->thread->slot;
	return bpf_map_lookup_elem(&sample_jvms, &slot);
}

/* `piece` and `limit` must be constants. What cannot be read arrives as zeros. */
static __always_inline void send_copy(const struct ht_jvm_record *record, __u64 address,
				      __u32 piece, __u32 limit)
{
	__u64 bytes = record->copied;
	struct ht_jvm_record *head;
	struct bpf_dynptr out;

	bpf_ringbuf_reserve_dynptr(&sample_ring,
				   sizeof(*record) + (bytes + piece - 1) / piece * piece, 0, &out);
	head = bpf_dynptr_data(&out, 0, sizeof(*head));
	if (!head) {
		bpf_ringbuf_discard_dynptr(&out, SAMPLE_SUBMIT_FLAGS);
		sample_count_lost();
		return;
	}
	*head = *record;
	for (__u64 offset = 0; offset < limit; offset += piece) {
		void *to = bpf_dynptr_data(&out, sizeof(*head) + offset, piece);
		__u64 rest = *(volatile __u32 *)&head->copied - offset;

		if (!to)
			break;
		barrier_var(rest);
		if (rest < piece) {
			bpf_probe_read_user(to, rest, (void *)(address + offset));
			break;
		}
		bpf_probe_read_user(to, piece, (void *)(address + offset));
	}
	bpf_ringbuf_submit_dynptr(&out, SAMPLE_SUBMIT_FLAGS);
}

/* Fills in the last Java frame of a thread that has called the JVM. Its sp is 0 otherwise. */
static __always_inline void read_anchor(struct ht_jvm_record *record,
					const struct ht_jvm_layout *layout)
{
	record->sp = word_of(record->thread + layout->last_sp);
	record->fp = word_of(record->thread + layout->last_fp);
	record->pc = word_of(record->thread + layout->last_pc);
}

static __always_inline __u64 stack_bytes(const struct ht_jvm_record *record,
					 const struct ht_jvm_layout *layout)
{
	__u64 bytes = word_of(record->thread + layout->stack_base) - record->sp + sizeof(__u64);

	return !record->sp ? 0 : bytes < HT_JVM_MAX_STACK ? bytes : HT_JVM_MAX_STACK;
}

static __always_inline void send_stack(struct ht_jvm_record *record, __u64 bytes)
{
	record->copied = bytes;
	send_copy(record, record->sp - sizeof(__u64), STACK_PIECE, HT_JVM_MAX_STACK);
}
