// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The input is what a .NET process sends of its methods. How it is cut up must not matter. */
#include "fuzz.h"

#include "profile/coreclr/coreclr.h"

/* Of MethodStartAddress in a method's event, after the IDs of the method and its module. */
#define START_OFFSET 16

struct listener {
	struct profile *profile;
	struct methods *methods;
	uint64_t digest;
};

static void take_event(void *context, uint32_t event_id, const uint8_t *payload, size_t size)
{
	struct cursor fields = {.at = payload, .left = size};
	struct listener *listener = context;
	const struct frame *frame;

	methods_take_event(listener->methods, event_id, payload, size);
	cursor_skip(&fields, START_OFFSET);
	frame = methods_frame(listener->methods, cursor_number(&fields, sizeof(uint64_t)),
			      listener->profile);
	listener->digest =
		listener->digest * 31 + event_id + size + (frame ? g_str_hash(frame->function) : 0);
}

static uint64_t digest_in_pieces(const uint8_t *data, size_t size, size_t piece)
{
	struct listener listener = {profile_new(false), methods_new(), 0};
	struct nettrace *stream = nettrace_new(take_event, &listener);
	bool intact = true;

	for (size_t at = 0; at < size; at += piece)
		intact = nettrace_feed(stream, data + at, MIN(piece, size - at));
	nettrace_free(stream);
	methods_free(listener.methods);
	profile_free(listener.profile);
	return 2 * listener.digest + intact;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_assert(digest_in_pieces(data, size, size) == digest_in_pieces(data, size, size % 61 + 1));
	return 0;
}
