// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The runtime writes Outer`1+Inner`1[A,B][,][], where C# has Outer<A>.Inner<B>[][,]: the arguments
 * of all the enclosing types come last, and so does the rank of the outermost array.
 */
#include "profile/coreclr/coreclr.h"

#define MAX_NESTING 64

static bool spell(const char **at, unsigned nesting, GString *out);

static bool starts_rank(const char *at)
{
	return at[0] == '[' && at[1] && strchr("],*", at[1]);
}

static bool spell_arguments(const char **at, unsigned nesting, GPtrArray *arguments)
{
	if (**at != '[' || starts_rank(*at))
		return true;
	do {
		GString *argument = g_string_new(NULL);
		bool spelled;

		++*at;
		spelled = spell(at, nesting + 1, argument);
		g_ptr_array_add(arguments, g_string_free(argument, FALSE));
		if (!spelled)
			return false;
	} while (**at == ',');
	return *(*at)++ == ']';
}

/* Each `N takes the next N arguments, and the last takes any that are left. */
static void spell_name(const char *at, const char *end, const GPtrArray *arguments, GString *out)
{
	unsigned used = 0;

	while (at < end || used < arguments->len) {
		uint64_t count = arguments->len;

		if (at < end && (*at != '`' || !g_ascii_isdigit(at[1]) || used == arguments->len)) {
			if (*at == '\\' && at + 1 < end)
				g_string_append_c(out, *++at);
			else
				g_string_append_c(out, *at == '+' ? '.' : *at);
			at++;
			continue;
		}
		if (at < end)
			count = g_ascii_strtoull(at + 1, (char **)&at, 10);
		g_string_append_c(out, '<');
		for (uint64_t i = 0; i < count && used < arguments->len; i++)
			g_string_append_printf(out, "%s%s", i ? ", " : "",
					       (char *)arguments->pdata[used++]);
		g_string_append_c(out, '>');
	}
}

static bool spell(const char **at, unsigned nesting, GString *out)
{
	g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func(g_free);
	const char *start = *at, *end = start;
	size_t ranks;

	/* A backslash keeps a character of the name from counting as punctuation. */
	while (*end && !strchr("[],", *end))
		end += end[0] == '\\' && end[1] ? 2 : 1;
	*at = end;
	if (nesting > MAX_NESTING || !spell_arguments(at, nesting, arguments))
		return false;
	spell_name(start, end, arguments, out);
	for (ranks = out->len; starts_rank(*at) || **at == '*'; *at = end + 1) {
		end = **at == '*' ? *at : strchr(*at, ']');
		if (!end)
			return false;
		if (**at == '*')
			ranks = g_string_append_c(out, '*')->len;
		else
			g_string_insert_len(out, (gssize)ranks, *at, end + 1 - *at);
	}
	return true;
}

char *coreclr_spell_type(const char *name)
{
	GString *out = g_string_new(NULL);
	const char *at = name;

	if (!spell(&at, 0, out) || *at)
		g_string_assign(out, name);
	return g_string_free(out, FALSE);
}
