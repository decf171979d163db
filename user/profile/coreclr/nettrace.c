// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Version 4 of the format that NetTraceFormat.md in microsoft/perfview describes. */
#include "profile/coreclr/eventpipe.h"

#define STREAM_START "Nettrace\x14\0\0\0!FastSerialization.1"
#define TRACE_OBJECT_BYTES 48
#define MAX_TYPE_NAME 32
#define MAX_BLOCK_BYTES (4 << 20) /* the runtime's are 100 KB */
#define MAX_EVENT_KINDS 4096
#define GUID_BYTES 16

enum tag {
	TAG_NULL = 1,
	TAG_BEGIN = 5,
	TAG_END = 6,
};

#define BLOCK_COMPRESSED 1

/* The fields of an event's header that differ from those of the one before it. */
enum {
	HAS_KIND = 1 << 0,
	HAS_SEQUENCE = 1 << 1,
	HAS_THREAD = 1 << 2,
	HAS_STACK = 1 << 3,
	HAS_ACTIVITY = 1 << 4,
	HAS_RELATED_ACTIVITY = 1 << 5,
	HAS_SIZE = 1 << 7,
};

struct nettrace {
	nettrace_event_fn *on_event;
	void *context;
	GByteArray *unread;
	uint64_t position; /* of `unread` in the stream */
	bool malformed;
	uint32_t event_ids[MAX_EVENT_KINDS]; /* by the number that the stream gives each kind */
};

static bool holds(struct cursor cursor, const char *bytes, size_t size)
{
	return cursor.left == size && !memcmp(cursor.at, bytes, size);
}

static void define_kind(struct nettrace *stream, struct cursor payload)
{
	uint64_t kind = cursor_number(&payload, sizeof(uint32_t));

	g_free(cursor_text(&payload)); /* the provider */
	if (kind < MAX_EVENT_KINDS)
		stream->event_ids[kind] = cursor_number(&payload, sizeof(uint32_t));
}

static bool read_events(struct nettrace *stream, struct cursor block, bool are_definitions)
{
	struct cursor header = block;
	uint64_t kind = 0, size = 0;

	cursor_skip(&block, cursor_number(&header, sizeof(uint16_t)));
	if (!(cursor_number(&header, sizeof(uint16_t)) & BLOCK_COMPRESSED))
		return false;
	while (block.left) {
		uint64_t has = cursor_number(&block, 1);
		/* A sequence is a number, a thread and a processor. The time is always there. */
		unsigned unused =
			3 * !!(has & HAS_SEQUENCE) + !!(has & HAS_THREAD) + !!(has & HAS_STACK) + 1;
		struct cursor payload;

		if (has & HAS_KIND)
			kind = cursor_varint(&block);
		while (unused--)
			cursor_varint(&block);
		cursor_skip(&block,
			    GUID_BYTES * (!!(has & HAS_ACTIVITY) + !!(has & HAS_RELATED_ACTIVITY)));
		if (has & HAS_SIZE)
			size = cursor_varint(&block);
		payload = cursor_part(&block, size);
		if (block.failed)
			break;
		if (are_definitions)
			define_kind(stream, payload);
		else if (kind < MAX_EVENT_KINDS)
			stream->on_event(stream->context, stream->event_ids[kind], payload.at,
					 payload.left);
	}
	return !block.failed;
}

/* An object is its type, itself an object, and a body. The cursor fails if it is not all there. */
static bool read_object(struct nettrace *stream, struct cursor *cursor)
{
	const uint8_t *start = cursor->at;
	uint64_t tag = cursor_number(cursor, 1), size;
	struct cursor type, body;

	if (tag != TAG_BEGIN)
		return tag == TAG_NULL;
	/* Two more tags, and the type's version and oldest reader. */
	cursor_skip(cursor, 2 + 2 * sizeof(uint32_t));
	size = cursor_number(cursor, sizeof(uint32_t));
	if (size > MAX_TYPE_NAME)
		return false;
	type = cursor_part(cursor, size);
	cursor_skip(cursor, 1);
	size = TRACE_OBJECT_BYTES;
	if (!holds(type, "Trace", strlen("Trace"))) {
		size = cursor_number(cursor, sizeof(uint32_t));
		cursor_skip(cursor, -(stream->position + (cursor->at - start)) % sizeof(uint32_t));
	}
	if (size > MAX_BLOCK_BYTES)
		return false;
	body = cursor_part(cursor, size);
	if (cursor_number(cursor, 1) != TAG_END)
		return cursor->failed;
	if (holds(type, "MetadataBlock", strlen("MetadataBlock")))
		return read_events(stream, body, true);
	return !holds(type, "EventBlock", strlen("EventBlock")) || read_events(stream, body, false);
}

bool nettrace_feed(struct nettrace *stream, const uint8_t *bytes, size_t size)
{
	const size_t start_size = sizeof(STREAM_START) - 1;
	GByteArray *unread = stream->unread;
	size_t done = 0;

	if (stream->malformed)
		return false;
	g_byte_array_append(unread, bytes, size);
	while (done < unread->len && !stream->malformed) {
		struct cursor cursor = {.at = unread->data + done, .left = unread->len - done};

		if (stream->position)
			stream->malformed = !read_object(stream, &cursor);
		else
			stream->malformed = !holds(cursor_part(&cursor, start_size), STREAM_START,
						   start_size) &&
					    !cursor.failed;
		if (cursor.failed)
			break;
		stream->position += unread->len - done - cursor.left;
		done = unread->len - cursor.left;
	}
	if (done)
		g_byte_array_remove_range(unread, 0, done);
	return !stream->malformed;
}

struct nettrace *nettrace_new(nettrace_event_fn *on_event, void *context)
{
	struct nettrace *stream = g_new0(struct nettrace, 1);

	stream->on_event = on_event;
	stream->context = context;
	stream->unread = g_byte_array_new();
	return stream;
}

void nettrace_free(struct nettrace *stream)
{
	if (stream)
		g_byte_array_unref(stream->unread);
	g_free(stream);
}
