/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A page is a GString of lines, the same for a file and for the screen. Styles are control bytes
 * in it, which no name can contain once it has been through page_name().
 */
#pragma once

#include "base/base.h"

/* Each holds until the next one or the end of the line. */
#define STYLE_PLAIN "\020"
#define STYLE_STRONG "\021"
#define STYLE_FAINT "\022"
#define STYLE_TITLE "\023"
#define STYLE_SORTED "\024"
#define STYLE_ACCENT "\025"
#define STYLE_WARNING "\026"
#define STYLE_ALERT "\027"
#define STYLES 8

/* From 0 to STYLES - 1, or -1 if the byte is text. */
int page_style(char byte);

void page_remove_styles(GString *page);

/* Whether the locale can show more than ASCII. */
bool page_has_unicode(void);

/* A target's string, with \xNN for all that the locale cannot safely show. To g_free(). */
char *page_name(const char *raw);

/* In terminal cells. */
unsigned page_width(const char *text);

/* Appends exactly `width` cells: padded, or cut short and ending in "+". */
void page_append_cell(GString *page, const char *text, unsigned width, bool left);

/* Appends an indented paragraph, broken at spaces to fit `width` unless that is 0. */
void page_append_wrapped(GString *page, const char *text, unsigned indent, unsigned width);
