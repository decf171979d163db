// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/top/screen.h"
#include "output/top/top.h"

#define FILTER_BYTES 64
#define LIST_MARGIN 7 /* lines of a screen that are not rows */

/* The letters of top(1) and htop, where they have a meaning here. */
static const struct {
	int key;
	const char *column;
} sort_keys[] = {
	{'P', "alloc"}, {'A', "alloc"}, {'C', "calls"}, {'T', "total"},
	{'M', "rss"},	{'G', "gc"},	{'N', "pid"},
};

static int distance_of(int key)
{
	int page = MAX((int)screen_height() - LIST_MARGIN, 1);

	switch (key) {
	case KEY_GO_UP:
	case 'k':
		return -1;
	case KEY_GO_DOWN:
	case 'j':
		return 1;
	case KEY_PAGE_UP:
		return -page;
	case KEY_PAGE_DOWN:
		return page;
	case KEY_FIRST:
		return -INT_MAX;
	case KEY_LAST:
		return INT_MAX;
	default:
		return 0;
	}
}

static void move_by(struct top *top, int distance)
{
	if (top->view != VIEW_LIST) {
		top->first_line = CLAMP((int64_t)top->first_line + distance, 0, INT_MAX);
	} else if (top->arranged->len) {
		top->cursor = CLAMP((int64_t)top->cursor + distance, 0, top->arranged->len - 1);
		top->cursor_key = row_key(top->arranged->pdata[top->cursor]);
		top->following = distance != -INT_MAX;
	}
}

static void start_over(struct top *top)
{
	top->following = false;
	top->cursor = 0;
	top_rearrange(top);
}

static void type(struct top *top, int key)
{
	GString *filter = top->filter;

	if (key == '\n') {
		top->typing = false;
		return;
	}
	if (key == KEY_ESCAPE) {
		top->typing = false;
		g_string_truncate(filter, 0);
	} else if (key == KEY_ERASE && filter->len) {
		g_string_truncate(filter,
				  g_utf8_prev_char(filter->str + filter->len) - filter->str);
	} else if (g_unichar_isprint(key) && filter->len < FILTER_BYTES) {
		g_string_append_unichar(filter, key);
	}
	start_over(top);
}

static void show(struct top *top, enum top_view view)
{
	top->view = view;
	top->first_line = 0;
	top->detail_gone = false;
}

static void open_detail(struct top *top)
{
	const struct row *row;

	if (!top->arranged->len)
		return;
	row = top->arranged->pdata[top->cursor];
	top->detail_id = row->process->id;
	show(top, VIEW_DETAIL);
}

static bool sort_by_letter(struct top *top, int key)
{
	for (unsigned i = 0; i < G_N_ELEMENTS(sort_keys); i++) {
		if (sort_keys[i].key == key) {
			top->listing.sort = column_find(sort_keys[i].column);
			top->listing.reverse = false;
			return true;
		}
	}
	return false;
}

static void press_in_list(struct top *top, int key)
{
	if (key == '\n') {
		open_detail(top);
		return;
	}
	if (key == '/' || key == '\\' || key == KEY_FILTER)
		top->typing = true;
	else if (key == KEY_ESCAPE)
		g_string_truncate(top->filter, 0);
	else if (key == '<' || key == ',' || key == KEY_GO_LEFT)
		listing_move_sort(&top->listing, -1);
	else if (key == '>' || key == '.' || key == KEY_GO_RIGHT)
		listing_move_sort(&top->listing, 1);
	else if (key == 'R' || key == 'I')
		top->listing.reverse = !top->listing.reverse;
	else if (key == 'H' || key == 't')
		top->listing.threads = !top->listing.threads;
	else if (!sort_by_letter(top, key))
		return;
	start_over(top);
}

/* Any key leaves the help. */
static bool goes_back(const struct top *top, int key)
{
	bool back = key == KEY_ESCAPE || key == '\n' || key == 'q' || key == KEY_GO_LEFT;

	return top->view == VIEW_HELP || (top->view == VIEW_DETAIL && back);
}

static bool press(struct top *top, int key)
{
	if (key == KEY_QUIT || (key == 'q' && !top->typing && top->view == VIEW_LIST))
		return false;
	if (top->typing && (key < KEY_GO_UP || !distance_of(key)))
		type(top, key);
	else if (distance_of(key))
		move_by(top, distance_of(key));
	else if (goes_back(top, key))
		show(top, VIEW_LIST);
	else if (key == ' ' || key == 'Z')
		top->frozen = !top->frozen;
	else if (key == 'h' || key == '?' || key == KEY_SHOW_HELP)
		show(top, VIEW_HELP);
	else if (top->view == VIEW_LIST)
		press_in_list(top, key);
	return true;
}

bool top_read_keys(struct top *top)
{
	int key;

	while ((key = screen_key()) != KEY_NONE)
		if (!press(top, key))
			return false;
	return true;
}
