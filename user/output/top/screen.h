/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The terminal, through ncurses. */
#pragma once

#include "base/base.h"

enum key {
	KEY_NONE = -1,
	KEY_ESCAPE = '\033',
	/* Beyond Unicode, as every other key is its character. */
	KEY_GO_UP = 0x110000,
	KEY_GO_DOWN,
	KEY_PAGE_UP,
	KEY_PAGE_DOWN,
	KEY_FIRST,
	KEY_LAST,
	KEY_GO_LEFT,
	KEY_GO_RIGHT,
	KEY_ERASE,
	KEY_SHOW_HELP,
	KEY_FILTER,
	KEY_QUIT,
};

/* Whether standard output is a terminal that can be drawn on, with heaptop in its foreground. */
bool screen_usable(void);

/* A `shared` terminal is also written to by others, and so is painted afresh each time. */
int screen_open(bool shared);
void screen_close(void);

/* Lends the terminal back to the shell, and takes it again. */
void screen_set_visible(bool visible);

unsigned screen_width(void);
unsigned screen_height(void);

/* Shows a page, with one line highlighted unless that is -1, and `footer` in the last line. */
void screen_show(const char *page, int highlighted, const char *footer);

/* The descriptor that keys arrive on, or -1. */
int screen_input(void);

/* A character or an enum key. Never blocks. */
int screen_key(void);
