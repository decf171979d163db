// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Counts the objects of a span: in its copy, and beyond that in the JVM's own memory. */
#include "profile/hotspot/jvm.h"

#include "process/memory.h"

#include <string.h>

/* From HotSpot's markWord.hpp and klass.hpp. */
#define MARK_BYTES 8
#define COMPACT_KLASS_SHIFT 42
#define LAYOUT_SLOW_PATH_BIT 1
#define LAYOUT_HEADER_SHIFT 16
#define LAYOUT_HEADER_MASK 0xff
#define LAYOUT_ELEMENT_LOG2_MASK 3

#define SLOTS_LOG2 12
#define SLOTS (1U << SLOTS_LOG2)
#define WINDOW_BYTES (64 << 10)
/* All that tells an object's size lies this close to its start. */
#define MAX_HEAD_BYTES 256
#define MAX_WALKED_BYTES (256 << 20)

/*
 * A class with its shape, under size class 0, or one of its size classes with its part. A walk
 * looks up two for each object, which is too many for a GHashTable.
 */
struct slot {
	uint64_t klass;
	unsigned size_class;
	union {
		struct jvm_shape shape;
		unsigned part;
	};
};

struct walk {
	struct jvm *jvm;
	const struct ht_jvm_record *record;
	uint64_t reach; /* how much of the span is to be walked */
	/* The part of the span that is at hand. */
	const uint8_t *bytes;
	uint64_t start;
	uint64_t end;
	uint8_t *window;
	GArray *parts;
	struct slot *slots;
	unsigned used_slots;
};

/* 0 past the end. */
static inline uint64_t number_at(const struct walk *walk, uint64_t offset, size_t size)
{
	uint64_t number = 0;

	if (offset + size <= walk->end)
		memcpy(&number, walk->bytes + (offset - walk->start), size);
	return number;
}

static void move_window(struct walk *walk, uint64_t offset)
{
	walk->bytes = walk->window;
	walk->start = offset;
	walk->end =
		offset + memory_read_some(walk->jvm->pid, walk->record->span_start + offset,
					  walk->window, MIN(walk->reach - offset, WINDOW_BYTES));
}

/* Where an array has its length, and the header of an instance ends. */
static uint64_t length_offset(const struct walk *walk)
{
	const struct jvm_layout *layout = &walk->jvm->layout;

	if (layout->compact_headers)
		return MARK_BYTES;
	return MARK_BYTES + (layout->compressed_classes ? sizeof(uint32_t) : sizeof(uint64_t));
}

static uint64_t klass_at(const struct walk *walk, uint64_t offset)
{
	const struct jvm_layout *layout = &walk->jvm->layout;
	uint64_t narrow;

	if (layout->compact_headers)
		narrow = number_at(walk, offset, MARK_BYTES) >> COMPACT_KLASS_SHIFT;
	else if (layout->compressed_classes)
		narrow = number_at(walk, offset + MARK_BYTES, sizeof(uint32_t));
	else
		return number_at(walk, offset + MARK_BYTES, sizeof(uint64_t));
	return narrow ? layout->klass_base + (narrow << layout->klass_shift) : 0;
}

/* The slot with this key, or the empty one that it would go to, or NULL if there are too many. */
static inline struct slot *probe(const struct walk *walk, uint64_t klass, unsigned size_class)
{
	unsigned index = (klass + size_class) * 0x9e3779b97f4a7c15ULL >> (64 - SLOTS_LOG2);

	for (;; index = (index + 1) % SLOTS) {
		struct slot *slot = &walk->slots[index];

		if (!slot->klass)
			return walk->used_slots < SLOTS * 3 / 4 ? slot : NULL;
		if (slot->klass == klass && slot->size_class == size_class)
			return slot;
	}
}

static const struct jvm_shape *shape_of(struct walk *walk, uint64_t klass)
{
	struct slot *slot = probe(walk, klass, 0);

	if (slot && !slot->klass) {
		const struct jvm_class *class = jvm_class(walk->jvm, klass);

		if (!class)
			return NULL;
		*slot = (struct slot){klass, 0, .shape = class->shape};
		walk->used_slots++;
	}
	return slot ? &slot->shape : NULL;
}

static bool count(struct walk *walk, uint64_t klass, uint64_t size)
{
	unsigned size_class = g_bit_storage(size) - 1;
	struct slot *slot = probe(walk, klass, size_class);
	struct span_part *part;

	if (slot && !slot->klass) {
		const struct jvm_class *class = jvm_class(walk->jvm, klass);

		if (!class)
			return false;
		*slot = (struct slot){klass, size_class, .part = walk->parts->len};
		walk->used_slots++;
		g_array_append_vals(walk->parts, &(struct span_part){class->name, size_class, 0, 0},
				    1);
	}
	if (!slot)
		return false;
	part = &g_array_index(walk->parts, struct span_part, slot->part);
	part->objects++;
	part->bytes += size;
	return true;
}

static uint64_t object_size(const struct walk *walk, const struct jvm_shape *shape, uint64_t offset)
{
	uint64_t alignment = walk->jvm->layout.alignment;
	uint32_t helper = shape->layout_helper;
	uint64_t size = helper & ~LAYOUT_SLOW_PATH_BIT;

	if (shape->layout_helper < 0) {
		size = number_at(walk, offset + length_offset(walk), sizeof(uint32_t));
		size <<= helper & LAYOUT_ELEMENT_LOG2_MASK;
		size += helper >> LAYOUT_HEADER_SHIFT & LAYOUT_HEADER_MASK;
	} else if (shape->size_offset) {
		size = number_at(walk, offset + shape->size_offset, sizeof(uint32_t)) *
		       sizeof(uint64_t);
	}
	return (size + alignment - 1) & -alignment;
}

/* Counts the objects that start within reach and end by `limit`, and returns where it stopped. */
static uint64_t count_objects(struct walk *walk, uint64_t limit, bool *overran)
{
	uint64_t offset = 0;

	while (offset + length_offset(walk) <= walk->reach) {
		const struct jvm_shape *shape;
		uint64_t klass, size;

		if (offset + MAX_HEAD_BYTES > walk->end && walk->end < walk->reach)
			move_window(walk, offset);
		klass = klass_at(walk, offset);
		shape = klass ? shape_of(walk, klass) : NULL;
		size = shape ? object_size(walk, shape, offset) : 0;
		*overran = offset + size > limit;
		if (!size || *overran || !count(walk, klass, size))
			return offset;
		offset += size;
	}
	*overran = true;
	return offset;
}

static GArray *walk_span(struct jvm *jvm, const struct ht_jvm_record *record, uint64_t reach)
{
	g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(struct span_part));
	g_autofree struct slot *slots = g_new0(struct slot, SLOTS);
	g_autofree uint8_t *window = g_malloc(WINDOW_BYTES);
	struct walk walk = {
		.jvm = jvm,
		.bytes = record->copy,
		.record = record,
		.reach = reach,
		.end = record->copied,
		.window = window,
		.parts = parts,
		.slots = slots,
	};
	bool whole = reach == record->span_bytes;
	bool overran = false;
	uint64_t end = count_objects(&walk, record->span_bytes - record->fills_tlab, &overran);
	struct span_part silent = {.bytes = whole ? record->span_bytes - end : 0};

	/* Only JDK 8 can have counted bytes that it put elsewhere, and left a filler for here. */
	if (!overran || (silent.bytes && jvm->layout.version > 8))
		return NULL;
	if (silent.bytes)
		g_array_append_val(parts, silent);
	return g_steal_pointer(&parts);
}

/* A span stays as it is until the next collection. */
static bool is_intact(const struct jvm *jvm, const struct ht_jvm_record *record)
{
	return jvm_read_number(jvm->pid, jvm->layout.for_bpf.collections, sizeof(uint32_t)) ==
	       record->collections;
}

GArray *jvm_walk_span(struct jvm *jvm, const struct ht_jvm_record *record)
{
	if (record->copied < record->span_bytes && is_intact(jvm, record)) {
		g_autoptr(GArray) parts =
			walk_span(jvm, record, MIN(record->span_bytes, MAX_WALKED_BYTES));

		if (parts && is_intact(jvm, record))
			return g_steal_pointer(&parts);
	}
	return walk_span(jvm, record, record->copied);
}

const char *jvm_previous_type(struct jvm *jvm, const struct ht_jvm_record *glimpse, uint64_t size)
{
	struct walk walk = {
		.jvm = jvm,
		.bytes = (const uint8_t *)glimpse->previous_object,
		.end = sizeof(glimpse->previous_object),
	};
	const struct jvm_class *class = jvm_class(jvm, klass_at(&walk, 0));

	return class && object_size(&walk, &class->shape, 0) == size ? class->name : NULL;
}
