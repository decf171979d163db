// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Names a safepoint by its VM operation, and says whether that is garbage collection. */
#include "runtime/hotspot/hotspot.h"

#include "bpf/hotspot_types.h"

#include <stdlib.h>
#include <string.h>

#define MAX_NAME 64
/* An object points past the offset and type words at the start of its class's table. */
#define VTABLE_HEADER_BYTES 16

/* For "young" and "full", the heap's own count of full collections has the last word. */
static const struct {
	const char *pattern;
	const char *kind;
} collections[] = {
	{"G1CollectFull", "full"},
	{"GenCollectFull", "full"},
	{"SerialGCCollect", "full"},
	{"ParallelGCSystemGC", "full"},
	{"ParallelGCCollect", "full"},
	{"CollectForMetadataAllocation", "full"},
	{"CollectForCodeCacheAllocation", "full"},
	{"*CollectForAllocation", "young"},
	{"ParallelGCFailedAllocation", "young"},
	{"G1IncCollectionPause", "young"},
	{"G1TryInitiateConcMark", "young"},
	{"GenCollectFullConcurrent", "young"},
	{"G1PauseRemark", "remark"},
	{"G1PauseCleanup", "cleanup"},
	{"G1Concurrent", "remark_or_cleanup"},
	{"CGC_Operation", "remark_or_cleanup"},
	{"CMS_Initial_Mark", "initial_mark"},
	{"CMS_Final_Remark", "remark"},
	{"EpsilonCollect", "full"},
};

/* Each operation of these collectors is a phase, whose name follows. X is ZGC without generations.
 */
static const char *const concurrent_collectors[] = {"Shenandoah", "Z", "X"};

static void add_operation(struct hotspot_facts *facts, uint64_t code, const char *name)
{
	if (facts->operation_count == HOTSPOT_MAX_OPERATIONS || strlen(name) >= MAX_NAME)
		return;
	facts->operations[facts->operation_count].code = code;
	facts->operations[facts->operation_count++].name = g_intern_string(name);
}

void operations_read_names(struct binary *binary, struct hotspot_facts *facts)
{
	uint64_t pointers[HOTSPOT_MAX_OPERATIONS] = {0};
	uint64_t table = facts->safepoints.operation_names;

	/* Names past the table's end do no harm, as no operation has their number. */
	for (unsigned type = 0; type < G_N_ELEMENTS(pointers); type++) {
		g_autofree char *name = NULL;

		if (binary_read_pointer(binary, table + type * sizeof(void *), &pointers[type]))
			name = binary_read_string(binary, pointers[type], MAX_NAME);
		if (!name || !g_ascii_isalpha(*name))
			return;
		add_operation(facts, type, name);
	}
}

void operations_read_classes(struct binary *binary, struct hotspot_facts *facts)
{
	const GArray *symbols = binary_symbols(binary);

	add_operation(facts, 0, "Cleanup");
	array_for_each(const struct symbol, symbol, symbols) {
		const char *name = symbol->name + strlen("_ZTV");

		if (!g_str_has_prefix(symbol->name, "_ZTV"))
			continue;
		name += strspn(name, "0123456789");
		if (g_str_has_prefix(name, "VM_"))
			add_operation(facts, symbol->address + VTABLE_HEADER_BYTES,
				      name + strlen("VM_"));
	}
}

static const char *operation_name(const struct plan *plan, uint64_t code)
{
	const struct hotspot_facts *facts = plan->facts;
	g_autofree char *name = NULL;

	for (unsigned i = 0; i < facts->operation_count; i++) {
		if (facts->operations[i].code == code)
			return facts->operations[i].name;
	}
	if (facts->operation_is_string)
		name = code ? binary_read_string(plan->binary, code, MAX_NAME)
			    : g_strdup("Cleanup");
	return g_intern_string(name);
}

static const char *snake_case(const char *name)
{
	g_autoptr(GString) result = g_string_new(NULL);

	for (const char *at = name; *at; at++) {
		if (at > name && g_ascii_isupper(*at) && g_ascii_islower(at[-1]))
			g_string_append_c(result, '_');
		g_string_append_c(result, g_ascii_tolower(*at));
	}
	return g_intern_string(result->str);
}

/* NULL if it is not a collection. */
static const char *collection_kind(const char *operation)
{
	for (size_t i = 0; i < G_N_ELEMENTS(collections); i++) {
		if (g_pattern_match_simple(collections[i].pattern, operation))
			return collections[i].kind;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(concurrent_collectors); i++) {
		const char *phase = operation + strlen(concurrent_collectors[i]);

		if (g_str_has_prefix(operation, concurrent_collectors[i]) &&
		    g_ascii_isupper(*phase))
			return strcmp(phase, "FullGC") != 0 ? snake_case(phase) : "full";
	}
	return NULL;
}

struct pause_kind operations_name(const struct instance *instance, uint64_t code)
{
	const struct hotspot_facts *facts = instance->plan->facts;
	const char *operation = operation_name(instance->plan, code & HT_HOTSPOT_OPERATION_MASK);
	const char *kind = operation ? collection_kind(operation) : NULL;
	const char *by_counts = code & HT_HOTSPOT_COLLECTED_FULLY ? "full" : "young";
	bool collected = code & HT_HOTSPOT_COLLECTED;
	/* Before JDK 13 several operations share a safepoint, and a collection need not be the
	 * first. */
	bool may_hide_collection =
		!facts->safepoints.operation_type && !(operation && strstr(operation, "Heap"));

	if (kind && collected && !g_str_has_prefix(operation, "Shenandoah") &&
	    (!strcmp(kind, "young") || !strcmp(kind, "full")))
		kind = by_counts;
	if (!kind && collected && may_hide_collection)
		kind = by_counts;
	if (kind)
		return (struct pause_kind){.name = kind, .reason = operation, .gc = true};
	return (struct pause_kind){.name = operation ? operation : "safepoint"};
}
