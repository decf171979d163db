// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/page.h"

#include <langinfo.h>
#include <string.h>
#include <wchar.h>

int page_style(char byte)
{
	int style = byte - STYLE_PLAIN[0];

	return style >= 0 && style < STYLES ? style : -1;
}

void page_remove_styles(GString *page)
{
	char *kept = page->str;

	for (const char *at = page->str; *at; at++) {
		while (*at == '\n' && kept > page->str && kept[-1] == ' ')
			kept--;
		*kept = *at;
		kept += page_style(*at) < 0;
	}
	g_string_truncate(page, kept - page->str);
}

bool page_has_unicode(void)
{
	return g_str_equal(nl_langinfo(CODESET), "UTF-8");
}

char *page_name(const char *raw)
{
	g_autofree char *text = text_printable(raw ? raw : "");
	GString *name;

	if (text_is_plain(text))
		return g_steal_pointer(&text);
	name = g_string_new(NULL);
	for (const char *at = text, *next; *at; at = next) {
		gunichar character = g_utf8_get_char(at);

		next = g_utf8_next_char(at);
		if (character < 0x80 || (page_has_unicode() && wcwidth((wchar_t)character) >= 0))
			g_string_append_len(name, at, next - at);
		else
			for (; at < next; at++)
				g_string_append_printf(name, "\\x%02x", (unsigned char)*at);
	}
	return g_string_free(name, FALSE);
}

static unsigned character_width(const char *at)
{
	int width = (unsigned char)*at < 0x80 ? g_ascii_isprint(*at)
					      : wcwidth((wchar_t)g_utf8_get_char(at));

	return MAX(width, 0);
}

unsigned page_width(const char *text)
{
	unsigned width = 0;

	for (; *text; text = g_utf8_next_char(text))
		width += character_width(text);
	return width;
}

static void append_spaces(GString *page, unsigned count)
{
	g_string_set_size(page, page->len + count);
	memset(page->str + page->len - count, ' ', count);
}

void page_append_cell(GString *page, const char *text, unsigned width, bool left)
{
	unsigned used = page_width(text);
	const char *end = text;

	if (used <= width) {
		append_spaces(page, left ? 0 : width - used);
		g_string_append(page, text);
		append_spaces(page, left ? width - used : 0);
		return;
	}
	if (!width)
		return;
	for (used = 0; used + character_width(end) < width; end = g_utf8_next_char(end))
		used += character_width(end);
	g_string_append_len(page, text, end - text);
	g_string_append_c(page, '+');
	append_spaces(page, width - used - 1);
}

void page_append_wrapped(GString *page, const char *text, unsigned indent, unsigned width)
{
	g_auto(GStrv) words = g_strsplit(text, " ", 0);
	unsigned used = indent;

	append_spaces(page, indent);
	for (char **word = words; *word; word++) {
		bool first = word == words;

		if (width && !first && used + 1 + page_width(*word) > width) {
			g_string_append_c(page, '\n');
			used = indent + 1;
			append_spaces(page, used);
		}
		g_string_append_printf(page, "%s%s", first ? "" : " ", *word);
		used += !first + page_width(*word);
	}
	g_string_append_c(page, '\n');
}
