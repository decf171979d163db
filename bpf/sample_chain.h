/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Follows frame pointers, and writes a struct ht_chain_sample of just the size that it needs. */
#pragma once

#include "bpf/sample.h"
#include "bpf/sample_chain_types.h"

#define WORD sizeof(__u64)

/* Bounds the stacks that a process pays for each second. Returns the new weight, or 0 for none. */
static __always_inline __u64 chain_thin(const struct hit *hit, __u64 weight)
{
	__u32 zero = 0, slot = hit->thread->slot;
	const struct ht_native_settings *settings = bpf_map_lookup_elem(&sample_settings, &zero);
	struct ht_pace *pace = bpf_map_lookup_elem(&sample_paces, &slot);
	__u64 chance;

	if (!settings || !pace || !weight || weight > HT_MAX_REQUEST)
		return 0;
	ht_pace_relax(pace, bpf_ktime_get_ns());
	chance = ht_pace_choose(pace, settings->least_mean, HT_PACE_STEPS, weight,
				bpf_get_prandom_u32());
	return chance ? ht_sample_weight(weight, chance) : 0;
}

/*
 * These two are global functions, so that the verifier does not check the rest of a program once
 * for each result. Stacks grow down: a link that does not lead up is the last.
 */
__weak __noinline __u32 sample_count_frames(__u64 frame_pointer)
{
	__u32 count = 0;
	__u64 link;

	while (count <= HT_CHAIN_MAX_FRAMES &&
	       !bpf_probe_read_user(&link, sizeof(link), (void *)frame_pointer)) {
		count++;
		if (link <= frame_pointer)
			break;
		frame_pointer = link;
	}
	return count;
}

__weak __noinline __u32 sample_count_name_words(__u64 name)
{
	__u16 units[WORD / sizeof(__u16)];
	__u32 count = 0;

	while (count < HT_CHAIN_MAX_NAME_WORDS &&
	       !bpf_probe_read_user(units, sizeof(units), (void *)(name + count * WORD))) {
		count++;
		if (!units[0] || !units[1] || !units[2] || !units[3])
			break;
	}
	return count;
}

/* To the end of the record. */
static __always_inline void chain_copy_frames(struct bpf_dynptr *record, __u64 frame_pointer,
					      const __u32 frame_words)
{
	for (__u32 i = 0; i < HT_CHAIN_MAX_FRAMES; i++) {
		__u64 *words = bpf_dynptr_data(
			record, sizeof(struct ht_chain_sample) + i * frame_words * WORD,
			frame_words * WORD);

		if (!words)
			break;
		/* The stack may end, or not be in memory, just above the frame. */
		if (bpf_probe_read_user(words, frame_words * WORD, (void *)frame_pointer) &&
		    frame_words > HT_CHAIN_WORDS)
			bpf_probe_read_user(words, HT_CHAIN_WORDS * WORD, (void *)frame_pointer);
		frame_pointer = words[HT_CHAIN_LINK];
	}
}

static __always_inline void chain_copy_name(struct bpf_dynptr *record, __u32 start, __u64 name)
{
	for (__u32 i = 0; i < HT_CHAIN_MAX_NAME_WORDS; i++) {
		__u64 *word = bpf_dynptr_data(record, start + i * WORD, WORD);

		if (!word)
			break;
		bpf_probe_read_user(word, WORD, (void *)(name + i * WORD));
	}
}

struct chain_object {
	__u64 size;
	__u64 weight; /* these three are as in struct ht_chain_sample */
	__u64 hit_weight;
	__u64 counts;
	__u64 name; /* the address of a UTF-16 string, or 0 */
};

/* `frame_words` is a constant. */
static __always_inline void chain_take(struct pt_regs *ctx, const struct hit *hit,
				       enum ht_sample_kind kind, const __u32 frame_words,
				       const struct chain_object *object)
{
	__u64 begin_ns = bpf_ktime_get_ns();
	__u64 frame_pointer = arch_register(ctx, HT_RBP);
	__u32 depth = sample_count_frames(frame_pointer);
	__u32 frames = depth < HT_CHAIN_MAX_FRAMES ? depth : HT_CHAIN_MAX_FRAMES;
	__u32 name_words = object->name ? sample_count_name_words(object->name) : 0;
	struct ht_chain_sample *sample;
	struct bpf_dynptr record;

	bpf_ringbuf_reserve_dynptr(&sample_ring,
				   sizeof(*sample) + (frames * frame_words + name_words) * WORD, 0,
				   &record);
	sample = bpf_dynptr_data(&record, 0, sizeof(*sample));
	if (!sample) {
		bpf_ringbuf_discard_dynptr(&record, SAMPLE_SUBMIT_FLAGS);
		sample_count_lost();
		return;
	}
	sample_begin(&sample->header, kind, hit);
	sample->size = object->size;
	sample->weight = object->weight;
	sample->hit_weight = object->hit_weight;
	sample->counts = object->counts;
	sample->trap_ns = status.trap_ns[hit->site->trap % HT_TRAPS];
	sample->frame_pointer = frame_pointer;
	sample->frames = frames;
	sample->name_words = name_words;
	sample->cut = depth > HT_CHAIN_MAX_FRAMES;
	sample->in_window = hit->site->budgeted && !hit->process->budgeted;
	sample->role = hit->site->role;
	/* The name overwrites any frames that were copied past the last. */
	chain_copy_frames(&record, frame_pointer, frame_words);
	if (kind == HT_SAMPLE_CORECLR)
		chain_copy_name(&record, sizeof(*sample) + frames * frame_words * WORD,
				object->name);
	sample->copy_ns = bpf_ktime_get_ns() - begin_ns;
	bpf_ringbuf_submit_dynptr(&record, SAMPLE_SUBMIT_FLAGS);
}
