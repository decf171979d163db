// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/values.h"

#include <math.h>

#include "cli/options.h"

#define DIGITS "0123456789"
#define LIST_SEPARATORS ", \t\r\n" /* so that "$(pidof x)" and "$(pgrep x)" work */

struct scale {
	const char *suffix;
	uint64_t factor;
};

static const struct scale time_units[] = {
	{"", NS_PER_SEC},	   {"us", NS_PER_US},
	{"ms", NS_PER_MS},	   {"s", NS_PER_SEC},
	{"sec", NS_PER_SEC},	   {"m", 60 * NS_PER_SEC},
	{"min", 60 * NS_PER_SEC},  {"h", 3600 * NS_PER_SEC},
	{"d", 86400 * NS_PER_SEC}, {0},
};

static const struct scale size_units[] = {
	{"", 1},	  {"b", 1},	   {"k", 1 << 10},   {"kb", 1 << 10},
	{"kib", 1 << 10}, {"m", 1 << 20},  {"mb", 1 << 20},  {"mib", 1 << 20},
	{"g", 1 << 30},	  {"gb", 1 << 30}, {"gib", 1 << 30}, {0},
};

static const struct scale percent_units[] = {{"", 1}, {"%", 1}, {0}};

/* A decimal number times its unit, or NAN. */
static double parse_quantity(const char *text, const struct scale *units)
{
	g_autofree char *trimmed = g_strstrip(g_strdup(text));
	const char *suffix = trimmed + strspn(trimmed, DIGITS ".");
	char *end;
	double number = g_ascii_strtod(trimmed, &end);

	if (end == trimmed || end != suffix)
		return NAN;
	suffix += strspn(suffix, " ");
	for (; units->suffix; units++)
		if (g_ascii_strcasecmp(suffix, units->suffix) == 0)
			return number * (double)units->factor;
	return NAN;
}

/* One quantity, or several with a unit each, as in 1m30s. */
static double parse_time(const char *text)
{
	double sum = 0;

	/* Only the first can go without a unit, as 1m30 could mean either. */
	for (const struct scale *units = time_units; *text; units = time_units + 1) {
		size_t length = strspn(text, " " DIGITS ".");
		g_autofree char *part = NULL;

		length += strcspn(text + length, DIGITS ".");
		part = g_strndup(text, length);
		sum += parse_quantity(part, units);
		text += length;
	}
	return sum;
}

static bool store_positive(double exact, uint64_t *result)
{
	double value = round(exact);

	/* Leaves room to add a clock reading. */
	if (!(value >= 1 && value < 0x1p62))
		return false;
	*result = (uint64_t)value;
	return true;
}

static bool parse_integer(const char *text, uint64_t least, uint64_t most, uint64_t *result)
{
	g_autofree char *trimmed = g_strstrip(g_strdup(text));

	return g_ascii_string_to_unsigned(trimmed, 10, least, most, result, NULL);
}

const char *value_flag(const char *text G_GNUC_UNUSED, void *flag)
{
	*(bool *)flag = true;
	return NULL;
}

const char *value_text(const char *text, void *string)
{
	*(const char **)string = text;
	return *text ? NULL : "a name";
}

const char *value_count(const char *text, void *number)
{
	return parse_integer(text, 1, INT64_MAX, number) ? NULL : "a whole number above 0";
}

const char *value_time(const char *text, void *ns)
{
	return store_positive(parse_time(text), ns)
		       ? NULL
		       : "a time above 0, such as 10, 1.5, 500ms or 2m";
}

const char *value_size(const char *text, void *bytes)
{
	return store_positive(parse_quantity(text, size_units), bytes)
		       ? NULL
		       : "a size above 0, such as 4096, 512k or 2m";
}

const char *value_percent(const char *text, void *percent)
{
	double value = parse_quantity(text, percent_units);

	*(double *)percent = value;
	return value <= 100 ? NULL : "a percentage from 0 to 100";
}

const char *value_format(const char *text, void *format)
{
	static const char *const names[] = {
		[FORMAT_TEXT] = "text",
		[FORMAT_JSON] = "json",
		[FORMAT_PROMETHEUS] = "prometheus",
	};

	for (enum format i = 0; i < G_N_ELEMENTS(names); i++) {
		if (g_ascii_strcasecmp(text, names[i]) == 0) {
			*(enum format *)format = i;
			return NULL;
		}
	}
	return "text, json or prometheus";
}

const char *value_column(const char *text, void *column)
{
	*(const struct column **)column = column_find(text);
	return column_find(text) ? NULL : column_keys();
}

const char *value_address(const char *text, void *address)
{
	if (address_parse(text, address))
		return "HOST:PORT, such as 127.0.0.1:9479, [::1]:9479 or, for every interface, "
		       ":9479";
	return NULL;
}

const char *value_labels(const char *text, void *options)
{
	g_auto(GStrv) words = g_strsplit_set(text, LIST_SEPARATORS, 0);
	struct metrics_options *result = options;

	for (char **word = words; *word; word++) {
		if (g_ascii_strcasecmp(*word, "pid") == 0)
			result->label_pid = true;
		else if (g_ascii_strcasecmp(*word, "thread") == 0)
			result->label_thread = true;
		else if (**word)
			return "pid, thread or both";
	}
	return NULL;
}

const char *value_pids(const char *text, void *array)
{
	static const char wanted[] = "PIDs, such as 42 or 42,43; --comm selects by name";
	g_auto(GStrv) words = g_strsplit_set(text, LIST_SEPARATORS, 0);
	GArray **pids = array;
	bool found = false;

	if (!*pids)
		*pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	for (char **word = words; *word; word++) {
		uint64_t number;

		if (!**word)
			continue;
		if (!parse_integer(*word, 1, INT32_MAX, &number))
			return wanted;
		g_array_append_vals(*pids, &(pid_t){(pid_t)number}, 1);
		found = true;
	}
	return found ? NULL : wanted;
}

const char *value_name(const char *text, void *list)
{
	char ***names = list;
	unsigned count = *names ? g_strv_length(*names) : 0;

	if (!*text)
		return "a name";
	if (count && g_strv_contains((const char *const *)*names, text))
		return NULL;
	*names = g_renew(char *, *names, count + 2);
	(*names)[count] = g_strdup(text);
	(*names)[count + 1] = NULL;
	return NULL;
}

/* The kernel names a process after the last part of its program's path. */
const char *value_program(const char *text, void *list)
{
	bool is_path = *text == '/' || g_str_has_prefix(text, "./");

	return value_name(is_path ? strrchr(text, '/') + 1 : text, list);
}
