// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/detail.h"
#include "output/overview.h"
#include "output/page.h"
#include "output/text.h"
#include "output/top/screen.h"
#include "output/top/top.h"

#define TITLE_LINES 2
#define DETAIL_THREADS 8
#define HINT(key, action) STYLE_STRONG key STYLE_SORTED " " action " " STYLE_PLAIN " "
#define TERM(word) STYLE_ACCENT word STYLE_PLAIN

/* clang-format off */
static const char help[] =
	STYLE_TITLE "Keys\n"
	TERM("Up Down PgUp PgDn  ") "move              " TERM("< > Left Right  ") "sort by the next column\n"
	TERM("Enter              ") "one process       " TERM("A C T           ") "by ALLOC/s, CALLS/s, TOTAL\n"
	TERM("H                  ") "threads           " TERM("M G N           ") "by RSS, GC%, PID\n"
	TERM("/                  ") "filter            " TERM("R               ") "reverse the order\n"
	TERM("Space              ") "freeze            " TERM("Esc q           ") "back; q in the list quits\n"
	"\n"
	STYLE_TITLE "Columns; a wider terminal shows more of them\n"
	TERM("ALLOC/s   ") "bytes allocated a second, on the runtime's own heap if it has one\n"
	TERM("NATIVE/s  ") "bytes that such a runtime takes from malloc besides\n"
	TERM("CALLS/s   ") "calls to the allocator, where they are counted\n"
	TERM("TOTAL     ") "bytes allocated since heaptop started, freed since or not\n"
	TERM("RSS       ") "memory in use now; TOTAL is a flow, and can be far greater\n"
	TERM("GC/s GC%  ") "pauses a second, and the share of the time that they took\n"
	TERM("P99 MAX   ") "length of pauses since heaptop started\n"
	TERM("NOW       ") "age of a pause that is going on, also shown in place of the trend\n"
	TERM("COST      ") "time that heaptop's probes took from the process\n"
	TERM("TREND     ") "allocation in the last refreshes, against the highest of them\n"
	"\n"
	STYLE_TITLE "Marks\n"
	STYLE_WARNING "~1.20M" STYLE_PLAIN " estimated   " STYLE_WARNING ">1.20M" STYLE_PLAIN
	" at least   ? unknown (Enter says why)   - none\n";
/* clang-format on */

static unsigned count_lines(const char *page)
{
	unsigned count = 0;

	for (; *page; page++)
		count += *page == '\n';
	return count;
}

static unsigned trend_width(void)
{
	unsigned width = screen_width();

	return width < 100 ? 8 : width < 160 ? 12 : 24;
}

static void add_trend(const struct top *top, table *grid, const struct row *row)
{
	g_autofree char *trend = history_sparkline(top->history, row, trend_width());

	if (row->figures[ROW_PAUSE_NOW].applies)
		table_add(grid, STYLE_ALERT "GC %.*s", (int)trend_width() - 3,
			  figure_text(row->figures[ROW_PAUSE_NOW]).text);
	else if (row->exited)
		table_add(grid, STYLE_FAINT "exited");
	else
		table_add(grid, "%s", trend);
}

/* Returns the cursor's line, or -1. */
static int compose_list(struct top *top, GString *page)
{
	g_autoptr(table) grid = table_new(0);
	unsigned count = top->arranged->len, above, room;

	overview_header(page, top->snapshot);
	above = count_lines(page->str) + TITLE_LINES;
	room = MAX(screen_height(), above + 2) - above - 1;
	top->first_row = MIN(top->first_row, MAX(count, room) - room);
	top->first_row = CLAMP(top->first_row, MAX(top->cursor + 1, room) - room, top->cursor);

	listing_add_columns(&top->listing, grid, top->rows);
	table_add_column(grid, &(struct table_column){"TREND", .left = true, .width = trend_width(),
						      .rank = 3});
	for (unsigned i = top->first_row; i < MIN(count, top->first_row + room); i++) {
		listing_add_row(&top->listing, grid, top->arranged->pdata[i]);
		add_trend(top, grid, top->arranged->pdata[i]);
	}
	table_print(grid, page, screen_width());
	if (count)
		return (int)(above + top->cursor - top->first_row);
	g_string_append(page, top->filter->len ? "Nothing matches the filter; Esc clears it.\n"
					       : "Nothing to show yet.\n");
	return -1;
}

static void append_recent_pauses(GString *page, const GArray *pauses)
{
	if (!pauses)
		return;
	g_string_append(page, "\n  " STYLE_TITLE);
	report_text_pause_titles(page, false);
	for (unsigned i = pauses->len; i--;) {
		g_string_append(page, "  ");
		report_text_pause(page, &g_array_index(pauses, struct pause_report, i), false);
	}
}

static void compose_detail(const struct top *top, GString *page)
{
	unsigned width = screen_width();
	struct detail_options options = {width, DETAIL_THREADS, top->snapshot->recent_ns};

	array_for_each(struct process_report, process, top->snapshot->processes) {
		if (process->id != top->detail_id)
			continue;
		detail_heading(page, process, width);
		detail_notes(page, process, width);
		detail_heaps(page, process, &options);
		detail_pauses(page, process, width);
		detail_histogram(page, process, width);
		append_recent_pauses(page, history_pauses(top->history, process->id));
	}
}

/* Removes the lines that have been scrolled past. Returns how many more lie below the screen. */
static unsigned scroll_page(struct top *top, GString *page)
{
	unsigned room = screen_height() - 1, hidden = MAX(count_lines(page->str), room) - room;
	const char *start = page->str;

	top->first_line = MIN(top->first_line, hidden);
	for (unsigned i = 0; i < top->first_line; i++)
		start = strchr(start, '\n') + 1;
	g_string_erase(page, 0, start - page->str);
	return hidden - top->first_line;
}

static void compose_footer(const struct top *top, GString *footer, unsigned below)
{
	g_autofree char *filter = page_name(top->filter->str);

	if (top->frozen)
		g_string_append(footer, STYLE_ALERT "FROZEN ");
	if (top->typing) {
		g_string_append_printf(
			footer, HINT("Enter", "Keep") HINT("Esc", "Clear") "Filter: %s_", filter);
	} else if (top->view != VIEW_LIST) {
		g_string_append(footer, HINT("Esc", "Back") HINT("Up Down", "Scroll"));
		if (top->detail_gone)
			g_string_append(footer, STYLE_WARNING "Its last figures. ");
		if (below)
			g_string_append_printf(footer, STYLE_PLAIN "%u more below", below);
	} else if (*filter) {
		g_string_append_printf(footer,
				       HINT("h", "Help") HINT("q", "Quit") HINT("Esc", "Clear")
					       STYLE_WARNING "Filter: %s",
				       filter);
	} else {
		g_string_append(footer, HINT("h", "Help") HINT("Enter", "Detail"));
		g_string_append(footer, top->listing.threads ? HINT("H", "Processes")
							     : HINT("H", "Threads"));
		g_string_append(footer, HINT("<>", "Sort") HINT("/", "Filter")
						HINT("Space", "Freeze") HINT("q", "Quit"));
	}
}

void top_draw(struct top *top)
{
	g_autoptr(GString) page = g_string_new(NULL);
	g_autoptr(GString) footer = g_string_new(NULL);
	int highlighted = -1;

	if (top->view == VIEW_HELP)
		g_string_append(page, help);
	else if (!top->snapshot)
		g_string_append(page, STYLE_STRONG "heaptop" STYLE_PLAIN " is measuring...\n");
	else if (top->view == VIEW_DETAIL)
		compose_detail(top, page);
	else
		highlighted = compose_list(top, page);
	compose_footer(top, footer, top->view == VIEW_LIST ? 0 : scroll_page(top, page));
	screen_show(page->str, highlighted, footer->str);
}
