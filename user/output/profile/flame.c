// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* flame.html, with the profile in it as JSON. */
#include "output/profile/formats.h"
#include "output/profile/paths.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

#define PLACEHOLDER "PROFILE_JSON"

extern const char flame_page[];
__asm__(".pushsection .rodata\n"
	"flame_page: .incbin \"user/output/profile/flame.html\"\n"
	".byte 0\n"
	".popsection");

/* Without a '<', nothing in the JSON can end its element. */
static int append_escaped(const char *json, size_t size, void *out)
{
	for (size_t i = 0; i < size; i++) {
		if (json[i] == '<')
			g_string_append(out, "\\u003c");
		else
			g_string_append_c(out, json[i]);
	}
	return 0;
}

static json_t *name_index(GHashTable *indexes, json_t *names, const char *name)
{
	void *index;

	if (!g_hash_table_lookup_extended(indexes, name, NULL, &index)) {
		index = GSIZE_TO_POINTER(json_array_size(names));
		g_hash_table_insert(indexes, (void *)name, index);
		json_array_append_new(names, json_string(name));
	}
	return json_integer((json_int_t)GPOINTER_TO_SIZE(index));
}

/* Each path is [bytes, live bytes, names shared with the path before, other names...]. */
static void add_paths(json_t *list, json_t *names, const struct profile_report *report)
{
	g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
	g_auto(path_list) paths = paths_of(report);
	const struct path *previous = NULL;

	array_for_each(const struct path, path, paths.list) {
		unsigned shared = previous ? path_shared(previous, path) : 0;
		json_t *entry = json_pack("[IIi]", (json_int_t)llround(path->weights.bytes),
					  (json_int_t)llround(path->weights.live_bytes), shared);

		for (unsigned i = shared; i < path->names->len; i++)
			json_array_append_new(entry,
					      name_index(indexes, names, path->names->pdata[i]));
		json_array_append_new(list, entry);
		previous = path;
	}
}

void profile_write_flame(GString *out, const struct profile_report *report)
{
	const char *placeholder = strstr(flame_page, PLACEHOLDER);
	json_t *paths = json_array(), *names = json_array(), *notes = json_array();
	g_autofree char *summary = profile_summary(report);
	json_auto_t *profile = json_pack("{sbsssososo}", "live", report->live, "summary", summary,
					 "notes", notes, "names", names, "paths", paths);

	list_for_each(const char, note, report->notes) {
		g_autofree char *printable = text_printable(note);

		json_array_append_new(notes, json_string(printable));
	}
	add_paths(paths, names, report);
	g_string_append_len(out, flame_page, placeholder - flame_page);
	json_dump_callback(profile, append_escaped, out, JSON_COMPACT);
	g_string_append(out, placeholder + strlen(PLACEHOLDER));
}
