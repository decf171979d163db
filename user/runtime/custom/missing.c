// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Says which names were found nowhere, and what the user may have meant. */
#include "runtime/custom/custom.h"
#include "runtime/custom/names.h"

#define SUGGESTIONS 3
#define MAX_COMPARED 128 /* characters */

struct suggestion {
	size_t distance;
	char *name;
};

static const char *const kind_nouns[] = {
	[PROBE_FUNCTION] = "function",
	[PROBE_USDT] = "USDT probe",
	[PROBE_LTTNG] = "LTTng tracepoint",
};

/*
 * The edit distance, ignoring case. What a name has before or after the wanted text counts for a
 * quarter, so that a forgotten prefix or namespace is still near.
 */
static size_t distance(const char *wanted, const char *name)
{
	const size_t edit = 4, outside = 1;
	size_t length = strnlen(name, MAX_COMPARED), best = SIZE_MAX;
	size_t row[MAX_COMPARED + 1];

	for (size_t j = 0; j <= length; j++)
		row[j] = j * outside;
	for (size_t i = 0; wanted[i] && i < MAX_COMPARED; i++) {
		size_t diagonal = row[0];

		row[0] += edit;
		for (size_t j = 1; j <= length; j++) {
			bool same = g_ascii_tolower(wanted[i]) == g_ascii_tolower(name[j - 1]);
			size_t replaced = diagonal + (same ? 0 : edit);

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + edit);
		}
	}
	for (size_t j = 0; j <= length; j++)
		best = MIN(best, row[j] + (length - j) * outside);
	return best;
}

/* Keeps `nearest` sorted. */
static void consider(struct suggestion nearest[SUGGESTIONS], const char *wanted, const char *name)
{
	struct suggestion *last = &nearest[SUGGESTIONS - 1];
	size_t length = strnlen(name, MAX_COMPARED + 1);
	struct suggestion candidate;

	if (length > MAX_COMPARED ||
	    (last->name && length > last->distance + strnlen(wanted, MAX_COMPARED)))
		return;
	for (unsigned i = 0; i < SUGGESTIONS; i++) {
		if (!g_strcmp0(nearest[i].name, name))
			return;
	}
	candidate.distance = distance(wanted, name);
	if (last->name && candidate.distance >= last->distance)
		return;
	candidate.name = g_strdup(name);
	g_free(last->name);
	for (; last > nearest && (!last[-1].name || last[-1].distance > candidate.distance); last--)
		*last = last[-1];
	*last = candidate;
}

static const char *describe_missing(const struct probe_name *probe, const GPtrArray *binaries)
{
	struct suggestion nearest[SUGGESTIONS] = {0};
	g_autoptr(GString) text = g_string_new(NULL);
	const char *noun = kind_nouns[probe->kind];

	list_for_each(struct binary, binary, binaries) {
		g_autoptr(GPtrArray) names = probe_list(binary, probe->kind);

		list_for_each(char, name, names)
			consider(nearest, probe->name, name);
	}
	if (!nearest[0].name)
		return plan_sentence("no %s %s: the target has none at all", noun, probe->name);
	if (g_str_equal(nearest[0].name, probe->name))
		g_string_printf(text, "%s %s is defined, but no code fires it; the nearest are",
				noun, probe->name);
	else
		g_string_printf(text, "no %s %s in the target; the nearest are", noun, probe->name);
	for (unsigned i = 0; i < SUGGESTIONS && nearest[i].name; i++) {
		g_string_append_printf(text, "%s %s", i ? "," : "", nearest[i].name);
		g_free(nearest[i].name);
	}
	return g_intern_string(text->str);
}

static void check(const struct probe_name *probe, const GPtrArray *binaries, GPtrArray *sentences)
{
	const char *sentence;

	list_for_each(struct binary, binary, binaries) {
		g_autoptr(GArray) places = probe_find(binary, probe);

		if (places->len)
			return;
	}
	sentence = describe_missing(probe, binaries);
	if (!g_ptr_array_find(sentences, sentence, NULL))
		g_ptr_array_add(sentences, (void *)sentence);
}

GPtrArray *custom_missing(const struct plan_request *request, const GPtrArray *binaries)
{
	GPtrArray *sentences = g_ptr_array_new();
	struct probe_name pair[2];
	unsigned argument;

	for (char **spec = request->allocators; spec && *spec; spec++) {
		if (!probe_parse_allocator(*spec, pair, &argument))
			check(pair, binaries, sentences);
	}
	for (char **spec = request->pause_probes; spec && *spec; spec++) {
		if (probe_parse_pair(*spec, pair))
			continue;
		check(&pair[0], binaries, sentences);
		check(&pair[1], binaries, sentences);
	}
	return sentences;
}
