// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Where a thread's count must be read for the last time. */
#include "runtime/coreclr/coreclr.h"

#define MAX_VARIABLES 16
#define MAX_SITES 16
#define MAX_FUNCTIONS 1000

struct search {
	struct plan *plan;
	uint64_t variables[MAX_VARIABLES];
	unsigned variable_count;
	unsigned sites;
	unsigned functions;
	uint64_t first_argument;
};

static void add_site(struct search *search, uint64_t address, const char *label)
{
	array_for_each(const struct plan_site, site, search->plan->sites) {
		if (site->site.address == address)
			return;
	}
	plan_add_site(search->plan, HT_ROLE_COUNTER_SWITCH, address, label);
	search->sites++;
}

static bool collect_variable(void *context, const struct instruction *instruction)
{
	struct search *search = context;
	const struct coreclr *runtime = search->plan->facts;
	uint64_t variable = coreclr_variable(search->plan->binary, instruction);

	if (variable && variable != runtime->layout.heap)
		search->variables[search->variable_count++] = variable;
	return search->variable_count == MAX_VARIABLES;
}

/* An add without `lock` is another thread's, for one that is gone. No probe can sit on `lock`. */
static bool add_site_after_atomic_add(void *context, const struct instruction *instruction)
{
	struct search *search = context;

	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_ADD &&
	    instruction->decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK)
		add_site(search, instruction->next, "thread exit");
	return search->sites >= MAX_SITES;
}

/*
 * Just before it clears its context, an exiting thread adds what it left unused to the variable
 * dead_threads_non_alloc_bytes, which GC.GetTotalAllocatedBytes() reads.
 */
static bool plan_clearing(struct plan *plan)
{
	uint64_t total = coreclr_fcall(plan->binary, "GetTotalAllocatedBytesApproximate");
	struct search search = {.plan = plan};

	if (!total)
		total = coreclr_fcall(plan->binary, "GetTotalAllocatedBytes");
	coreclr_walk_function(plan->binary, total, collect_variable, &search);
	code_find_references(plan->binary, search.variables, search.variable_count,
			     add_site_after_atomic_add, &search);
	return search.sites;
}

static bool add_site_if_registered(void *context, const struct instruction *instruction)
{
	struct search *search = context;
	struct binary *binary = search->plan->binary;
	const char *import = NULL;

	if (instruction->decoded.meta.branch_type)
		code_destination(binary, instruction, &import);
	if (!g_strcmp0(import, "__cxa_thread_atexit") &&
	    binary_is_code(binary, search->first_argument))
		add_site(search, code_entry_site(binary, search->first_argument, 0).address,
			 "thread-local destructor");
	if (code_writes(instruction, HT_RDI))
		search->first_argument = instruction->decoded.mnemonic == ZYDIS_MNEMONIC_LEA
						 ? instruction->reference
						 : 0;
	return search->sites >= MAX_SITES;
}

static bool search_function_of(void *context, const struct instruction *reference)
{
	struct search *search = context;
	uint64_t start;
	uint64_t end;

	search->first_argument = 0;
	if (binary_function_bounds(search->plan->binary, reference->address, &start, &end))
		coreclr_walk_function(search->plan->binary, start, add_site_if_registered, search);
	return search->sites >= MAX_SITES || ++search->functions >= MAX_FUNCTIONS;
}

/*
 * Up to .NET 8 the context is in a Thread object. The main thread, and those that native code
 * started, only drop their pointer to it, in the destructor of a thread-local. Code that registers
 * such a destructor also names __dso_handle, a pointer to itself.
 */
static bool plan_destructors(struct plan *plan)
{
	const GArray *relocations = binary_relocations(plan->binary);
	struct search search = {.plan = plan};

	array_for_each(const struct relocation, pointer, relocations) {
		if (pointer->target == pointer->address && search.variable_count < MAX_VARIABLES)
			search.variables[search.variable_count++] = pointer->address;
	}
	code_find_references(plan->binary, search.variables, search.variable_count,
			     search_function_of, &search);
	return search.sites;
}

bool coreclr_plan_thread_exit(struct plan *plan, const struct coreclr_context *context)
{
	return plan_clearing(plan) && (!context->address.loads || plan_destructors(plan));
}
