// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/base.h"

#include <stdio.h>

static bool is_printable(gunichar character)
{
	switch (g_unichar_type(character)) {
	case G_UNICODE_CONTROL:
	case G_UNICODE_FORMAT: /* reorders or hides its neighbours */
	case G_UNICODE_LINE_SEPARATOR:
	case G_UNICODE_PARAGRAPH_SEPARATOR:
		return false;
	default:
		return true;
	}
}

bool text_is_plain(const char *text)
{
	while (g_ascii_isprint(*text))
		text++;
	return !*text;
}

char *text_printable(const char *text)
{
	GString *result;

	if (text_is_plain(text))
		return g_strdup(text);
	result = g_string_new(NULL);
	while (*text) {
		gunichar character = g_utf8_get_char_validated(text, -1);

		if (g_unichar_validate(character) && is_printable(character)) {
			g_string_append_unichar(result, character);
			text = g_utf8_next_char(text);
		} else {
			g_string_append_printf(result, "\\x%02x", (unsigned char)*text++);
		}
	}
	return g_string_free(result, FALSE);
}

G_GNUC_PRINTF(1, 0) static void say_list(const char *format, va_list arguments)
{
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	g_autofree char *printable = text_printable(message);

	fprintf(stderr, "heaptop: %s\n", printable);
}

void say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say_list(format, arguments);
	va_end(arguments);
}

void say_debug(const char *format, ...)
{
	va_list arguments;

	if (!g_getenv("HEAPTOP_DEBUG"))
		return;
	va_start(arguments, format);
	say_list(format, arguments);
	va_end(arguments);
}

uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

int compare_u64(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a;
	uint64_t right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}
