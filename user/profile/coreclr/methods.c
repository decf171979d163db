// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Events and their fields are those of vm/ClrEtwAll.man in the runtime. */
#include "profile/coreclr/coreclr.h"

#define EVENT_METHOD_LOAD_VERBOSE 143
#define EVENT_METHOD_DC_END_VERBOSE 144 /* of a rundown; an unload has that ID and fields too */
#define EVENT_R2R_GET_ENTRY_POINT 159

/* A ReadyToRun method that is first called comes with no size. It ends by the next one, or here. */
#define MAX_PRECOMPILED_BYTES (64 << 10)
#define MAX_TABLE_BYTES (256 << 20)
#define ENTRY_BYTES 128 /* about what a method takes beside its names */

struct method {
	uint64_t start;
	uint64_t size;
	char *type;
	char *name;
	const struct frame *frame; /* made when it is first asked for */
};

struct methods {
	GTree *by_start;
	size_t bytes;
};

static int compare_starts(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	return compare_u64(a, b);
}

static void method_free(void *data)
{
	struct method *method = data;

	g_free(method->type);
	g_free(method->name);
	g_free(method);
}

static size_t method_bytes(const struct method *method)
{
	return ENTRY_BYTES + strlen(method->type) + strlen(method->name);
}

struct methods *methods_new(void)
{
	struct methods *methods = g_new0(struct methods, 1);

	methods->by_start = g_tree_new_full(compare_starts, NULL, method_free, NULL);
	return methods;
}

void methods_free(struct methods *methods)
{
	g_tree_unref(methods->by_start);
	g_free(methods);
}

/* The code of dynamic methods and of unloaded assemblies makes way for other code. */
static void forget_range(struct methods *methods, uint64_t start, uint64_t size)
{
	for (GTreeNode *node; (node = g_tree_lower_bound(methods->by_start, &start));) {
		const struct method *old = g_tree_node_key(node);

		if (old->start - start >= size)
			break;
		methods->bytes -= method_bytes(old);
		g_tree_remove(methods->by_start, old);
	}
}

void methods_take_event(void *context, uint32_t event_id, const uint8_t *payload, size_t size)
{
	struct cursor fields = {.at = payload, .left = size};
	bool precompiled = event_id == EVENT_R2R_GET_ENTRY_POINT;
	struct methods *methods = context;
	struct method *method;

	if (!precompiled && event_id != EVENT_METHOD_LOAD_VERBOSE &&
	    event_id != EVENT_METHOD_DC_END_VERBOSE)
		return;
	method = g_new0(struct method, 1);
	cursor_skip(&fields, sizeof(uint64_t)); /* MethodID */
	if (!precompiled) {
		cursor_skip(&fields, sizeof(uint64_t)); /* ModuleID */
		method->start = cursor_number(&fields, sizeof(uint64_t));
		method->size = cursor_number(&fields, sizeof(uint32_t));
		cursor_skip(&fields, 2 * sizeof(uint32_t)); /* MethodToken, MethodFlags */
	}
	method->type = cursor_text(&fields);
	method->name = cursor_text(&fields);
	if (precompiled) {
		g_free(cursor_text(&fields)); /* MethodSignature */
		method->start = cursor_number(&fields, sizeof(uint64_t));
		method->size = MAX_PRECOMPILED_BYTES;
	}
	if (fields.failed || !method->size || methods->bytes > MAX_TABLE_BYTES) {
		method_free(method);
		return;
	}
	forget_range(methods, method->start, precompiled ? 1 : method->size);
	methods->bytes += method_bytes(method);
	g_tree_insert(methods->by_start, method, method);
}

const struct frame *methods_frame(struct methods *methods, uint64_t address,
				  struct profile *profile)
{
	GTreeNode *after = g_tree_upper_bound(methods->by_start, &address);
	GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(methods->by_start);
	struct method *method = node ? g_tree_node_key(node) : NULL;

	if (!method || address - method->start >= method->size)
		return NULL;
	if (!method->frame) {
		g_autofree char *type = coreclr_spell_type(method->type);
		g_autofree char *function = g_strdup_printf("%s.%s", type, method->name);

		method->frame = profile_frame(profile, function, NULL, 0);
	}
	return method->frame;
}
