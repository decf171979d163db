// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/top/screen.h"

#include <curses.h>
#include <signal.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include "output/page.h"

#define ESCAPE_DELAY_MS 50
#define CONTROL(letter) ((letter)&0x1f)
#define DEFAULT_COLOUR (-1)

/* In the order of the STYLE_ bytes. */
static const struct look {
	attr_t plain; /* without colours */
	attr_t coloured;
	short foreground;
	short background;
} looks[STYLES] = {
	{A_NORMAL, A_NORMAL, DEFAULT_COLOUR, DEFAULT_COLOUR},
	{A_BOLD, A_BOLD, DEFAULT_COLOUR, DEFAULT_COLOUR},
	{A_DIM, A_DIM, DEFAULT_COLOUR, DEFAULT_COLOUR},
	{A_REVERSE, A_NORMAL, COLOR_BLACK, COLOR_GREEN},
	{A_REVERSE | A_UNDERLINE | A_BOLD, A_NORMAL, COLOR_BLACK, COLOR_CYAN},
	{A_NORMAL, A_NORMAL, COLOR_CYAN, DEFAULT_COLOUR},
	{A_NORMAL, A_NORMAL, COLOR_YELLOW, DEFAULT_COLOUR},
	{A_BOLD, A_BOLD, COLOR_RED, DEFAULT_COLOUR},
};

static const int fatal_signals[] = {SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,	 SIGFPE,
				    SIGSEGV, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGSYS};

static struct {
	SCREEN *terminal;
	FILE *no_keys; /* stands in for standard input if that is no terminal */
	bool shared;
	bool coloured;
	struct termios modes;
	GString *reset;
	struct sigaction actions[G_N_ELEMENTS(fatal_signals)];
} screen;

bool screen_usable(void)
{
	pid_t foreground = tcgetpgrp(STDOUT_FILENO);
	bool usable;
	int status;

	if (!isatty(STDOUT_FILENO) || (foreground > 0 && foreground != getpgrp()) ||
	    setupterm(NULL, STDOUT_FILENO, &status) != OK)
		return false;
	usable = tigetstr("cup");
	del_curterm(cur_term);
	return usable;
}

/* endwin() is not safe in a handler. */
static void on_fatal_signal(int number)
{
	(void)!write(STDOUT_FILENO, screen.reset->str, screen.reset->len);
	tcsetattr(STDOUT_FILENO, TCSANOW, &screen.modes);
	raise(number);
}

static void prepare_for_death(void)
{
	static const char *const undoing[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
	struct sigaction action = {.sa_handler = on_fatal_signal, .sa_flags = SA_RESETHAND};

	screen.reset = g_string_new(NULL);
	for (unsigned i = 0; i < G_N_ELEMENTS(undoing); i++)
		if (tigetstr(undoing[i]))
			g_string_append(screen.reset, tigetstr(undoing[i]));
	for (unsigned i = 0; i < G_N_ELEMENTS(fatal_signals); i++) {
		sigaction(fatal_signals[i], NULL, &screen.actions[i]);
		if (screen.actions[i].sa_handler == SIG_DFL)
			sigaction(fatal_signals[i], &action, NULL);
	}
}

int screen_open(bool shared)
{
	const char *no_colour = g_getenv("NO_COLOR");

	tcgetattr(STDOUT_FILENO, &screen.modes);
	screen.shared = shared;
	screen.no_keys = isatty(STDIN_FILENO) ? NULL : fopen("/dev/null", "re");
	screen.terminal = newterm(NULL, stdout, screen.no_keys ? screen.no_keys : stdin);
	if (!screen.terminal)
		return fail(-ENOTTY, "cannot draw on this terminal; set TERM, or give -b");
	prepare_for_death();
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	screen.coloured = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
			  use_default_colors() == OK;
	for (short style = 1; screen.coloured && style < STYLES; style++)
		init_pair(style, looks[style].foreground, looks[style].background);
	return 0;
}

void screen_close(void)
{
	endwin();
	for (unsigned i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
		sigaction(fatal_signals[i], &screen.actions[i], NULL);
	delscreen(screen.terminal);
	g_string_free(screen.reset, TRUE);
	if (screen.no_keys)
		fclose(screen.no_keys);
}

void screen_set_visible(bool visible)
{
	if (visible)
		refresh();
	else
		endwin();
}

unsigned screen_width(void)
{
	return COLS;
}

unsigned screen_height(void)
{
	return LINES;
}

static void set_style(int style, bool highlighted)
{
	if (highlighted)
		attrset(screen.coloured ? COLOR_PAIR(page_style(*STYLE_SORTED)) : A_REVERSE);
	else if (screen.coloured)
		attrset(looks[style].coloured | COLOR_PAIR(style));
	else
		attrset(looks[style].plain);
}

/* Returns the next line. */
static const char *show_line(int y, const char *text, bool highlighted)
{
	const char *end = strchrnul(text, '\n');
	bool bar = memchr(text, *STYLE_TITLE, end - text);
	int used = 0;

	move(y, 0);
	set_style(0, highlighted);
	for (; text < end; text = g_utf8_next_char(text)) {
		wchar_t character = (wchar_t)g_utf8_get_char(text);
		int width = wcwidth(character);

		/* A highlight would turn a trend into its negative, and hide an alert. */
		if (*text == *STYLE_ACCENT || *text == *STYLE_ALERT)
			highlighted = false;
		if (page_style(*text) >= 0)
			set_style(page_style(*text), highlighted);
		if (width < 0)
			continue;
		if (used + MAX(width, 1) > COLS)
			break;
		addnwstr(&character, 1);
		used += width;
	}
	for (; bar && used < COLS; used++)
		addch(' ');
	return *end ? end + 1 : end;
}

void screen_show(const char *page, int highlighted, const char *footer)
{
	erase();
	for (int y = 0; y < LINES - 1 && *page; y++)
		page = show_line(y, page, y == highlighted);
	show_line(LINES - 1, footer, false);
	if (screen.shared)
		clearok(curscr, TRUE);
	refresh();
}

int screen_input(void)
{
	return screen.no_keys ? -1 : STDIN_FILENO;
}

int screen_key(void)
{
	static const struct {
		wint_t curses;
		int key;
	} keys[] = {
		{KEY_UP, KEY_GO_UP},	    {KEY_DOWN, KEY_GO_DOWN},   {KEY_PPAGE, KEY_PAGE_UP},
		{KEY_NPAGE, KEY_PAGE_DOWN}, {KEY_HOME, KEY_FIRST},     {KEY_END, KEY_LAST},
		{KEY_LEFT, KEY_GO_LEFT},    {KEY_RIGHT, KEY_GO_RIGHT}, {KEY_ENTER, '\n'},
		{KEY_BACKSPACE, KEY_ERASE}, {KEY_F(1), KEY_SHOW_HELP}, {KEY_F(3), KEY_FILTER},
		{KEY_F(4), KEY_FILTER},	    {KEY_F(6), KEY_GO_RIGHT},  {KEY_F(10), KEY_QUIT},
	};
	wint_t code;
	int type;

	if (!isatty(STDOUT_FILENO)) /* it has been hung up */
		return KEY_QUIT;
	while ((type = get_wch(&code)) != ERR) {
		if (type == OK && code == CONTROL('L'))
			clearok(curscr, TRUE);
		else if (type == OK)
			return code == '\177' || code == '\b' ? KEY_ERASE : (int)code;
		for (unsigned i = 0; i < G_N_ELEMENTS(keys); i++)
			if (keys[i].curses == code)
				return keys[i].key;
	}
	return KEY_NONE;
}
