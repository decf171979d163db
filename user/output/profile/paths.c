// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/profile/paths.h"

#include <string.h>

struct builder {
	GStringChunk *texts;
	GHashTable *printable; /* by the address of the raw name */
};

static void add_name(struct builder *builder, GPtrArray *names, const char *raw)
{
	char *name = g_hash_table_lookup(builder->printable, raw);

	if (!name) {
		g_autofree char *printable = text_printable(*raw ? raw : "?");

		name = g_string_chunk_insert_const(builder->texts, printable);
		g_hash_table_insert(builder->printable, (void *)raw, name);
	}
	g_ptr_array_add(names, name);
}

static void add_frame(struct builder *builder, GPtrArray *names, const struct frame *frame)
{
	if (frame->inlined_into)
		add_frame(builder, names, frame->inlined_into);
	add_name(builder, names, frame->function);
}

unsigned path_shared(const struct path *a, const struct path *b)
{
	unsigned shared = 0;

	while (shared < MIN(a->names->len, b->names->len) &&
	       a->names->pdata[shared] == b->names->pdata[shared])
		shared++;
	return shared;
}

static int path_compare(const void *left, const void *right)
{
	const struct path *a = left, *b = right;
	unsigned shared = path_shared(a, b);

	if (shared == MIN(a->names->len, b->names->len))
		return (int)a->names->len - (int)b->names->len;
	return strcmp(a->names->pdata[shared], b->names->pdata[shared]);
}

static void merge_equal(GArray *list)
{
	struct path *paths = (struct path *)(void *)list->data;
	unsigned kept = 0;

	g_array_sort(list, path_compare);
	for (unsigned i = 0; i < list->len; i++) {
		if (kept && !path_compare(&paths[kept - 1], &paths[i])) {
			weights_add(&paths[kept - 1].weights, &paths[i].weights);
			g_ptr_array_unref(paths[i].names);
		} else {
			paths[kept++] = paths[i];
		}
	}
	g_array_set_size(list, kept);
}

path_list paths_of(const struct profile_report *report)
{
	path_list paths = {g_array_new(FALSE, FALSE, sizeof(struct path)),
			   g_string_chunk_new(1 << 16)};
	g_autoptr(GHashTable) printable = g_hash_table_new(NULL, NULL);
	struct builder builder = {paths.texts, printable};
	bool several = false;

	array_for_each(const struct profile_row, row, report->rows)
		several |= row->comm != g_array_index(report->rows, struct profile_row, 0).comm;
	array_for_each(const struct profile_row, row, report->rows) {
		struct path path = {g_ptr_array_new(), row->weights};

		if (several)
			add_name(&builder, path.names, row->comm);
		for (unsigned i = row->stack->depth; i--;)
			add_frame(&builder, path.names, row->stack->frames[i]);
		if (row->type)
			add_name(&builder, path.names, row->type);
		g_array_append_val(paths.list, path);
	}
	merge_equal(paths.list);
	return paths;
}

void paths_clear(path_list *paths)
{
	array_for_each(struct path, path, paths->list)
		g_ptr_array_unref(path->names);
	g_array_unref(paths->list);
	g_string_chunk_free(paths->texts);
}
