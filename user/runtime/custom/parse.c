// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "runtime/custom/custom.h"
#include "runtime/custom/names.h"

#define MAX_ARGUMENT 16

const char *probe_kind_prefix(enum probe_kind kind)
{
	static const char *const prefixes[] = {
		[PROBE_FUNCTION] = "func:",
		[PROBE_USDT] = "usdt:",
		[PROBE_LTTNG] = "lttng:",
	};

	return prefixes[kind];
}

const char *probe_parse_allocator(const char *spec, struct probe_name *function, unsigned *argument)
{
	const char *prefix = probe_kind_prefix(PROBE_FUNCTION);
	g_autofree char *copy = g_strdup(spec);
	char *symbol = g_strchug(copy);
	char *colon = strrchr(symbol, ':');
	guint64 number;

	if (!colon ||
	    !g_ascii_string_to_unsigned(g_strstrip(colon + 1), 10, 1, MAX_ARGUMENT, &number, NULL))
		return "it must end in the number of the size argument, from :1 to :" G_STRINGIFY(
			MAX_ARGUMENT);
	*colon = '\0';
	if (g_str_has_prefix(symbol, prefix) && symbol[strlen(prefix)] != ':')
		symbol += strlen(prefix);
	if (!*g_strstrip(symbol))
		return "it names no function";
	*function = (struct probe_name){PROBE_FUNCTION, g_intern_string(symbol)};
	*argument = number;
	return NULL;
}

static const char *parse_probe(char *text, struct probe_name *probe)
{
	g_strstrip(text);
	for (enum probe_kind kind = 0; kind < PROBE_KINDS; kind++) {
		const char *name, *colon;

		if (!g_str_has_prefix(text, probe_kind_prefix(kind)))
			continue;
		name = text + strlen(probe_kind_prefix(kind));
		colon = strchr(name, ':');
		if (!*name)
			return "a probe has no name";
		if (kind != PROBE_FUNCTION && (!colon || colon == name || !colon[1]))
			return "a usdt: or lttng: probe needs a provider and a name";
		*probe = (struct probe_name){kind, g_intern_string(name)};
		return NULL;
	}
	return "each probe must start with usdt:, lttng: or func:";
}

const char *probe_parse_pair(const char *spec, struct probe_name pair[2])
{
	g_auto(GStrv) parts = g_strsplit(spec, ",", 0);
	const char *problem;

	if (g_strv_length(parts) != 2)
		return "it must name two probes";
	problem = parse_probe(parts[0], &pair[0]) ?: parse_probe(parts[1], &pair[1]);
	if (!problem && pair[0].kind != PROBE_FUNCTION && pair[0].kind == pair[1].kind &&
	    pair[0].name == pair[1].name)
		return "a pause cannot begin and end at one tracepoint";
	return problem;
}

int custom_check_allocator(const char *spec)
{
	struct probe_name function;
	unsigned argument;
	const char *problem = probe_parse_allocator(spec, &function, &argument);

	if (problem)
		return fail(-EINVAL, "--allocator '%s': %s, as in arena_alloc:2", spec, problem);
	return 0;
}

int custom_check_pause_probes(const char *spec)
{
	struct probe_name pair[2];
	const char *problem = probe_parse_pair(spec, pair);

	if (problem)
		return fail(-EINVAL,
			    "--pause-probes '%s': %s, as in usdt:app:gc_begin,usdt:app:gc_end",
			    spec, problem);
	return 0;
}
