/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads the fields of what a .NET process has sent. */
#pragma once

#include "base/base.h"

/* What is left of a payload. Reading past its end sets `failed`, and gives zeros. */
struct cursor {
	const uint8_t *at;
	size_t left;
	bool failed;
};

/* A little-endian number of up to 8 bytes. */
uint64_t cursor_number(struct cursor *cursor, size_t size);
uint64_t cursor_varint(struct cursor *cursor);
/* The next `size` bytes, or as many as there are. */
struct cursor cursor_part(struct cursor *cursor, size_t size);
void cursor_skip(struct cursor *cursor, size_t size);
/* UTF-16 up to a zero or the end, as UTF-8 to g_free(). */
char *cursor_text(struct cursor *cursor);
