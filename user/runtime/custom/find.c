// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "binary/lttng.h"
#include "binary/usdt.h"
#include "runtime/custom/names.h"

/* More than this are not what the user meant, or are a hostile file's. */
#define MAX_PLACES 256
#define RUST_HASH_LENGTH 17 /* "h" and 16 digits */

/*
 * The name in the source: "Arena::allocate" for _ZN5Arena8allocateEm, and for its overloads. False
 * for templates and operators, and for the clones that compilers make with other arguments.
 */
static bool source_name(const char *symbol, GString *name)
{
	const char *suffix = strchr(symbol, '.');
	bool nested = g_str_has_prefix(symbol, "_ZN");
	const char *end = suffix ?: symbol + strlen(symbol);

	g_string_truncate(name, 0);
	/* Link-time optimisation renames static functions, and leaves them as they are. */
	if (suffix &&
	    ((!g_str_has_prefix(suffix, ".lto_priv.") && !g_str_has_prefix(suffix, ".llvm.")) ||
	     strchr(strchr(suffix + 1, '.') + 1, '.')))
		return false;
	if (!g_str_has_prefix(symbol, "_Z")) {
		g_string_append_len(name, symbol, end - symbol);
		return true;
	}
	symbol += strlen("_Z") + nested;
	do {
		char *part;
		uint64_t length = g_ascii_strtoull(symbol + strspn(symbol, "KL"), &part, 10);

		if (!length || length > (uint64_t)(end - part))
			return false;
		symbol = part + length;
		if (name->len && length == RUST_HASH_LENGTH && *part == 'h' && symbol + 1 == end)
			break;
		g_string_append(name, name->len ? "::" : "");
		g_string_append_len(name, part, (gssize)length);
	} while (nested && *symbol != 'E');
	return *symbol != 'I';
}

static bool is_function(struct binary *binary, const struct symbol *symbol)
{
	return symbol->defined && symbol->type == STT_FUNC &&
	       binary_is_code(binary, symbol->address);
}

static void add_place(GArray *places, uint64_t address, uint64_t semaphore)
{
	struct probe_place place = {address, semaphore};

	array_for_each(const struct probe_place, known, places) {
		if (known->address == address)
			return;
	}
	if (places->len < MAX_PLACES)
		g_array_append_val(places, place);
}

static void find_functions(struct binary *binary, const char *wanted, GArray *places)
{
	const GArray *symbols = binary_symbols(binary);
	g_autoptr(GString) name = g_string_new(NULL);
	const char *colon = strrchr(wanted, ':');
	const char *last_part = colon ? colon + 1 : wanted;

	array_for_each(const struct symbol, symbol, symbols) {
		if (strstr(symbol->name, last_part) && is_function(binary, symbol) &&
		    (g_str_equal(symbol->name, wanted) ||
		     (source_name(symbol->name, name) && g_str_equal(name->str, wanted))))
			add_place(places, symbol->address, 0);
	}
}

static void find_usdt(struct binary *binary, const char *wanted, GArray *places)
{
	g_auto(GStrv) parts = g_strsplit(wanted, ":", 2);
	g_autoptr(GArray) probes = usdt_find(binary, parts[0], parts[1]);

	if (!probes->len) {
		/* DTrace, and so many manuals, spell gc__start as gc-start. */
		g_autoptr(GString) name = g_string_new(parts[1]);

		g_string_replace(name, "-", "__", 0);
		g_array_unref(probes);
		probes = usdt_find(binary, parts[0], name->str);
	}
	array_for_each(const struct usdt_probe, probe, probes)
		add_place(places, probe->address, probe->semaphore);
}

static void find_lttng(struct binary *binary, const char *wanted, GArray *places)
{
	g_autoptr(GArray) sites = lttng_find_sites(binary, &wanted, 1);

	array_for_each(const struct lttng_site, site, sites)
		add_place(places, site->address, 0);
}

static GPtrArray *list_functions(struct binary *binary)
{
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
	const GArray *symbols = binary_symbols(binary);
	g_autoptr(GString) name = g_string_new(NULL);

	array_for_each(const struct symbol, symbol, symbols) {
		if (is_function(binary, symbol) && !strstr(symbol->name, ".cold"))
			g_ptr_array_add(names,
					g_strdup(source_name(symbol->name, name) ? name->str
										 : symbol->name));
	}
	return names;
}

static GPtrArray *list_usdt(struct binary *binary)
{
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) probes = usdt_find(binary, NULL, NULL);

	array_for_each(const struct usdt_probe, probe, probes)
		g_ptr_array_add(names, g_strconcat(probe->provider, ":", probe->name, NULL));
	return names;
}

static const struct {
	void (*find)(struct binary *binary, const char *wanted, GArray *places);
	GPtrArray *(*list)(struct binary *binary);
} kinds[] = {
	[PROBE_FUNCTION] = {find_functions, list_functions},
	[PROBE_USDT] = {find_usdt, list_usdt},
	[PROBE_LTTNG] = {find_lttng, lttng_names},
};

GArray *probe_find(struct binary *binary, const struct probe_name *probe)
{
	GArray *places = g_array_new(FALSE, FALSE, sizeof(struct probe_place));

	kinds[probe->kind].find(binary, probe->name, places);
	return places;
}

GPtrArray *probe_list(struct binary *binary, enum probe_kind kind)
{
	return kinds[kind].list(binary);
}
