// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Function names from symbol tables. */
#include "profile/native/module.h"

#include <inttypes.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

/* Back references let a short symbol expand without end. */
#define MAX_NAME_BYTES 2048

struct demangling {
	GString *name;
	jmp_buf too_long;
};

static void append_piece(const char *piece, size_t size, void *context)
{
	struct demangling *demangling = context;

	g_string_append_len(demangling->name, piece, (gssize)size);
	if (demangling->name->len > MAX_NAME_BYTES)
		longjmp(demangling->too_long, 1);
}

char *names_demangle(const char *symbol)
{
	struct demangling demangling;

	if (symbol[0] != '_' || (symbol[1] != 'Z' && symbol[1] != 'R'))
		return NULL;
	demangling.name = g_string_new(NULL);
	if (setjmp(demangling.too_long))
		return g_string_free(g_string_append(demangling.name, "..."), FALSE);
	/* Rust's older symbols are valid C++ ones too, so Rust goes first. */
	if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append_piece, &demangling))
		return g_string_free(demangling.name, FALSE);
	g_string_truncate(demangling.name, 0);
	return g_string_free(
		demangling.name,
		!cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, append_piece, &demangling));
}

/* Without the version, and without the mark of a piece or copy that the compiler made. */
static char *function_name(const char *symbol)
{
	static const char *const marks[] = {"@",	   ".cold",	 ".part.", ".isra.",
					    ".constprop.", ".lto_priv.", ".llvm."};
	g_autofree char *plain = g_strndup(symbol, MAX_NAME_BYTES);
	char *demangled;

	for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
		char *mark = strstr(plain + 1, marks[i]);

		if (mark)
			*mark = '\0';
	}
	demangled = names_demangle(plain);
	return demangled ? demangled : g_steal_pointer(&plain);
}

/* Of several names for one function, the exported and then the shortest is the one people know. */
static bool is_better(const struct symbol *symbol, const struct symbol *best)
{
	if (!best || symbol->address != best->address)
		return !best || symbol->address > best->address;
	if (symbol->dynamic != best->dynamic)
		return symbol->dynamic;
	return strnlen(symbol->name, MAX_NAME_BYTES) < strnlen(best->name, MAX_NAME_BYTES);
}

static void choose_symbols(struct binary *binary, const GPtrArray *locations,
			   const struct symbol **best)
{
	const GArray *symbols = binary_symbols(binary);

	array_for_each(const struct symbol, symbol, symbols) {
		if (!symbol->defined || (symbol->type != STT_FUNC && symbol->type != STT_NOTYPE))
			continue;
		for (unsigned i = locations_find(locations, symbol->address); i < locations->len;
		     i++) {
			const struct location *location = locations->pdata[i];

			if (location->address - symbol->address >= symbol->size)
				break;
			if (is_better(symbol, best[i]))
				best[i] = symbol;
		}
	}
}

/* The function's start keeps its calls together. */
static char *nameless_function(struct binary *binary, uint64_t address)
{
	g_autofree char *file = g_path_get_basename(binary_path(binary));
	uint64_t start, end;

	if (!binary_function_bounds(binary, address, &start, &end))
		start = address;
	return g_strdup_printf("%s+0x%" PRIx64, file, start);
}

void names_from_symbols(const struct module *module, GPtrArray *locations, struct profile *profile)
{
	g_autofree const struct symbol **best = g_new0(const struct symbol *, locations->len);

	choose_symbols(module->binary, locations, best);
	if (module->debug)
		choose_symbols(module->debug, locations, best);
	for (unsigned i = 0; i < locations->len; i++) {
		struct location *location = locations->pdata[i];
		g_autofree char *name =
			best[i] ? function_name(best[i]->name)
				: nameless_function(module->binary, location->address);

		location->frame.function = profile_text(profile, name);
	}
}
