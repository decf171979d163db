// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Counts the objects of a span: in its copy, and beyond that in the JVM's own memory. */
#include "profile/hotspot/jvm.h"

#include "process/memory.h"

#include <string.h>

/* From HotSpot's markWord.hpp. */
#define COMPACT_KLASS_SHIFT 42

#define SLOTS_LOG2 12
#define SLOTS (1U << SLOTS_LOG2)
#define MAX_CLASSES (SLOTS * 3 / 4)
#define SIZE_CLASSES 32 /* more than a TLAB has room for */
#define WINDOW_BYTES (64 << 10)
/* All that tells an object's size lies this close to its start. */
#define HEAD_BYTES (UINT8_MAX + sizeof(uint32_t))
/* Each object's place follows from the one before, so the processor cannot read ahead by itself. */
#define PREFETCH_BYTES 1024
#define MAX_WALKED_BYTES (256 << 20)

/* A class in a span. A walk looks one up for each object, which is too many for a GHashTable. */
struct slot {
	uint64_t klass;
	struct ht_jvm_shape shape;
	uint32_t first_part; /* it has one, or else one for each size class */
	uint32_t size_class_mask;
};

/* The bytes of a span that are at hand, by their offsets in it. */
struct view {
	const uint8_t *bytes;
	uint64_t start;
	uint64_t end;
};

struct walk {
	struct jvm *jvm;
	const struct ht_jvm_record *record;
	uint64_t reach; /* how much of the span is to be walked */
	GArray *parts;
	unsigned classes;
	struct slot slots[SLOTS];
	uint8_t window[WINDOW_BYTES];
};

/* 0 past the end. */
static inline uint64_t number_at(struct view view, uint64_t offset, size_t size)
{
	uint64_t number = 0;

	if (offset + size <= view.end)
		memcpy(&number, view.bytes + (offset - view.start), size);
	return number;
}

static inline uint64_t klass_at(const struct jvm_layout *layout, struct view view, uint64_t offset)
{
	uint64_t narrow;

	if (layout->compact_headers)
		narrow = number_at(view, offset, JVM_MARK_BYTES) >> COMPACT_KLASS_SHIFT;
	else if (layout->compressed_classes)
		narrow = number_at(view, offset + JVM_MARK_BYTES, sizeof(uint32_t));
	else
		return number_at(view, offset + JVM_MARK_BYTES, sizeof(uint64_t));
	return narrow ? layout->klass_base + (narrow << layout->klass_shift) : 0;
}

static inline uint64_t size_at(const struct jvm_layout *layout, struct view view, uint64_t offset,
			       struct ht_jvm_shape shape)
{
	return ht_jvm_object_size(shape,
				  number_at(view, offset + shape.count_offset, sizeof(uint32_t)),
				  layout->alignment);
}

static struct view read_from(struct walk *walk, uint64_t offset)
{
	size_t size = memory_read_some(walk->jvm->pid, walk->record->span_start + offset,
				       walk->window, MIN(walk->reach - offset, WINDOW_BYTES));

	return (struct view){walk->window, offset, offset + size};
}

static const struct slot *fill_slot(struct walk *walk, struct slot *slot, uint64_t klass)
{
	const struct jvm_class *class = jvm_class(walk->jvm, klass);

	if (!class || ++walk->classes > MAX_CLASSES)
		return NULL;
	*slot = (struct slot){klass, class->shape, walk->parts->len,
			      class->shape.element_bytes ? SIZE_CLASSES - 1 : 0};
	g_array_set_size(walk->parts, slot->first_part + slot->size_class_mask + 1);
	for (unsigned i = slot->first_part; i < walk->parts->len; i++)
		g_array_index(walk->parts, struct span_part, i).type = class->name;
	return slot;
}

static inline const struct slot *slot_of(struct walk *walk, uint64_t klass)
{
	unsigned index = klass * 0x9e3779b97f4a7c15ULL >> (64 - SLOTS_LOG2);

	for (; walk->slots[index].klass != klass; index = (index + 1) % SLOTS) {
		if (!walk->slots[index].klass)
			return fill_slot(walk, &walk->slots[index], klass);
	}
	return &walk->slots[index];
}

/* Counts the objects that start within reach and end by `limit`. False if one makes no sense. */
static bool count_objects(struct walk *walk, uint64_t limit, uint64_t *end)
{
	const struct jvm_layout *layout = &walk->jvm->layout;
	struct view view = {walk->record->copy, 0, walk->record->copied};
	uint64_t offset = 0;

	while (offset + layout->header_bytes <= walk->reach) {
		const struct slot *slot;
		struct span_part *part;
		uint64_t klass, size;

		if (offset + HEAD_BYTES > view.end && view.end < walk->reach)
			view = read_from(walk, offset);
		__builtin_prefetch(view.bytes + (offset - view.start) + PREFETCH_BYTES);
		klass = klass_at(layout, view, offset);
		slot = klass ? slot_of(walk, klass) : NULL;
		size = slot ? size_at(layout, view, offset, slot->shape) : 0;
		if (!size)
			return false;
		if (offset + size > limit)
			break;
		part = &g_array_index(walk->parts, struct span_part, slot->first_part);
		part += (g_bit_storage(size) - 1) & slot->size_class_mask;
		part->objects++;
		part->bytes += size;
		offset += size;
	}
	*end = offset;
	return true;
}

static void drop_empty_parts(GArray *parts)
{
	unsigned kept = 0;

	array_for_each(struct span_part, part, parts) {
		if (!part->objects)
			continue;
		part->size_class = ht_size_class(part->bytes / part->objects);
		g_array_index(parts, struct span_part, kept++) = *part;
	}
	g_array_set_size(parts, kept);
}

/* `rest` gets the bytes within reach that are left after the last object. */
static GArray *walk_objects(struct jvm *jvm, const struct ht_jvm_record *record, uint64_t reach,
			    uint64_t *rest)
{
	g_autoptr(GArray) parts = g_array_new(FALSE, TRUE, sizeof(struct span_part));
	g_autofree struct walk *walk = g_new0(struct walk, 1);
	uint64_t end;

	walk->jvm = jvm;
	walk->record = record;
	walk->reach = reach;
	walk->parts = parts;
	if (!count_objects(walk, record->span_bytes - record->fills_tlab, &end))
		return NULL;
	*rest = reach - MIN(end, reach);
	drop_empty_parts(parts);
	return g_steal_pointer(&parts);
}

static GArray *walk_span(struct jvm *jvm, const struct ht_jvm_record *record, uint64_t reach)
{
	struct span_part silent = {0};
	g_autoptr(GArray) parts = walk_objects(jvm, record, reach, &silent.bytes);

	/* Bytes that went elsewhere without an event leave a filler, or part of one, in the span.
	 */
	if (parts && silent.bytes && reach == record->span_bytes) {
		if (!record->may_miss_events)
			return NULL;
		g_array_append_val(parts, silent);
	}
	return g_steal_pointer(&parts);
}

static bool is_intact(const struct jvm *jvm, const struct ht_jvm_record *record)
{
	const struct jvm_layout *layout = &jvm->layout;
	uint64_t heap = layout->for_bpf.collections - layout->at[JVM_COLLECTIONS];
	uint64_t top = memory_read_word(jvm->pid, layout->for_bpf.eden_top);
	uint32_t collections;

	/* Eden is emptied only at the end of a collection. */
	if (top && jvm_read_number(jvm->pid, heap + layout->at[JVM_COLLECTING], sizeof(bool)))
		top = record->span_start;
	collections = jvm_read_number(jvm->pid, layout->for_bpf.collections, sizeof(collections));
	return ht_jvm_is_intact(record->span_start, collections - record->collections, top);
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

GArray *jvm_walk_eden(struct jvm *jvm, const struct ht_jvm_record *event)
{
	struct ht_jvm_record eden = {.span_start = event->eden_start,
				     .span_bytes = event->eden_bytes,
				     .collections = event->collections};
	g_autoptr(GArray) parts = NULL;

	if (!event->collected && is_intact(jvm, &eden))
		parts = walk_span(jvm, &eden, eden.span_bytes);
	return parts && is_intact(jvm, &eden) ? g_steal_pointer(&parts) : NULL;
}

const char *jvm_previous_type(struct jvm *jvm, const struct ht_jvm_record *glimpse, uint64_t size)
{
	struct view view = {(const uint8_t *)glimpse->previous_object, 0,
			    sizeof(glimpse->previous_object)};
	const struct jvm_class *class = jvm_class(jvm, klass_at(&jvm->layout, view, 0));

	return class && size_at(&jvm->layout, view, 0, class->shape) == size ? class->name : NULL;
}
