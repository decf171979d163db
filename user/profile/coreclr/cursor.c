// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/coreclr/cursor.h"

#define MAX_TEXT_UNITS 2048

void cursor_skip(struct cursor *cursor, size_t size)
{
	cursor->failed |= size > cursor->left;
	size = MIN(size, cursor->left);
	cursor->at += size;
	cursor->left -= size;
}

uint64_t cursor_number(struct cursor *cursor, size_t size)
{
	uint64_t number = 0;

	if (size <= cursor->left)
		memcpy(&number, cursor->at, size);
	cursor_skip(cursor, size);
	return number;
}

char *cursor_text(struct cursor *cursor)
{
	gunichar2 units[MAX_TEXT_UNITS], unit;
	size_t count = 0;
	char *text;

	while ((unit = cursor_number(cursor, sizeof(unit)))) {
		if (count < MAX_TEXT_UNITS)
			units[count++] = unit;
	}
	text = count ? g_utf16_to_utf8(units, (long)count, NULL, NULL, NULL) : g_strdup("");
	return text ? text : g_strdup("[not UTF-16]");
}

uint64_t cursor_varint(struct cursor *cursor)
{
	uint64_t number = 0, byte = 0x80;

	for (unsigned shift = 0; byte & 0x80 && shift < 64; shift += 7) {
		byte = cursor_number(cursor, 1);
		number |= (byte & 0x7f) << shift;
	}
	return number;
}

struct cursor cursor_part(struct cursor *cursor, size_t size)
{
	struct cursor part = {.at = cursor->at, .left = MIN(size, cursor->left)};

	cursor_skip(cursor, size);
	return part;
}
