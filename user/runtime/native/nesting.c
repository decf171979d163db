// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Allocators call their own entry points: realloc(NULL) may jump to malloc(). At the inner entry
 * that looks just like the program's next call, so the branch itself gets a probe, which is free as
 * long as it is not taken.
 */
#include "runtime/native/native.h"

#include "binary/code.h"

#include <string.h>

/* Further down lies code that the rest of the C library uses too, and whose calls must count. */
#define MAX_CALL_DEPTH 2
#define MAX_INSTRUCTIONS 400000

struct visit {
	uint64_t address;
	unsigned depth;
};

struct search {
	struct plan *plan;
	GHashTable *entries;
	GHashTable *foreign; /* functions that others can call, and that are not the allocator's */
	GHashTable *functions; /* the starts of those in the plan's own_code */
	GQueue pending; /* struct visit; tail calls at the front, so that each is seen at its least
			   depth */
	struct visit current;
	uint64_t falls_to;
	unsigned instructions;
};

static bool is_own_name(const char *name, const char *const *own_names)
{
	for (const char *const *part = own_names; *part; part++) {
		if (strstr(name, *part))
			return true;
	}
	return false;
}

static GHashTable *list_foreign(struct binary *binary, const char *const *own_names)
{
	GHashTable *foreign = g_hash_table_new(NULL, NULL);
	const GArray *symbols = binary_symbols(binary);

	array_for_each(const struct symbol, symbol, symbols) {
		if (symbol->defined && symbol->type == STT_FUNC && !symbol->local &&
		    !is_own_name(symbol->name, own_names))
			g_hash_table_add(foreign, GSIZE_TO_POINTER(symbol->address));
	}
	return foreign;
}

static void mark_branch(struct plan *plan, const struct instruction *branch)
{
	struct plan_site *site = NULL;

	array_for_each(struct plan_site, known, plan->sites) {
		if (known->site.address == branch->address)
			site = known;
	}
	if (!site)
		site = plan_add_site(plan, HT_ROLE_NESTED_CALL, branch->address, "nested call");
	site->site.forwards = true;
	site->site.condition = code_condition(branch);
}

static void enqueue(struct search *search, uint64_t address, bool call)
{
	struct visit visit = {address, search->current.depth + call};

	if (visit.depth > MAX_CALL_DEPTH ||
	    g_hash_table_contains(search->foreign, GSIZE_TO_POINTER(address)))
		return;
	if (call)
		g_queue_push_tail(&search->pending, g_memdup2(&visit, sizeof(visit)));
	else
		g_queue_push_head(&search->pending, g_memdup2(&visit, sizeof(visit)));
}

static enum code_step visit_instruction(void *context, const struct instruction *instruction)
{
	struct search *search = context;
	struct binary *binary = search->plan->binary;
	bool call = instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CALL;
	bool fell_here = instruction->address == search->falls_to;
	uint64_t start = 0;
	uint64_t end = 0;
	uint64_t destination;
	const char *import;

	search->falls_to = code_falls_through(instruction) ? instruction->next : 0;
	binary_function_bounds(binary, instruction->address, &start, &end);
	/* What follows a call that never returns is another function. */
	if ((fell_here && instruction->address == start) ||
	    ++search->instructions > MAX_INSTRUCTIONS)
		return CODE_STOP;
	if (g_hash_table_add(search->functions, GSIZE_TO_POINTER(start)))
		g_array_append_vals(search->plan->own_code, &(struct code_range){start, end}, 1);
	if (!instruction->decoded.meta.branch_type ||
	    (!call && instruction->target > start && instruction->target < end))
		return CODE_FOLLOW;
	destination = code_destination(binary, instruction, &import);
	if (g_hash_table_contains(search->entries, GSIZE_TO_POINTER(destination)))
		mark_branch(search->plan, instruction);
	else if (destination)
		enqueue(search, destination, call);
	return CODE_SKIP_BRANCH;
}

void nesting_add_sites(struct plan *plan, GHashTable *entries, const char *const *own_names)
{
	g_autoptr(GHashTable) foreign = list_foreign(plan->binary, own_names);
	g_autoptr(GHashTable) queued = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
	struct search search = {
		.plan = plan, .entries = entries, .foreign = foreign, .functions = functions};
	GHashTableIter at;
	void *entry;

	g_hash_table_iter_init(&at, entries);
	while (g_hash_table_iter_next(&at, &entry, NULL)) {
		struct visit visit = {.address = GPOINTER_TO_SIZE(entry)};

		g_queue_push_tail(&search.pending, g_memdup2(&visit, sizeof(visit)));
	}
	for (struct visit *visit; (visit = g_queue_pop_head(&search.pending)); g_free(visit)) {
		search.current = *visit;
		search.falls_to = 0;
		if (g_hash_table_add(queued, GSIZE_TO_POINTER(visit->address)))
			code_follow(plan->binary, visit->address, visit_instruction, &search);
	}
}
