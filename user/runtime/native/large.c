// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finds the places in an allocator that only large requests pass. */
#include "runtime/native/native.h"

#include "binary/size_flow.h"

#include <string.h>

/* The least size of each level. An allocator's own bounds are the next above these. */
static const uint64_t levels[] = {8 << 10, 32 << 10, 128 << 10, 512 << 10};

/* The allocator's size has at most so much added. A lower bound must not have it. */
#define HEADER_BYTES 32
#define REMAP_EXCESS_BYTES (4096 + HEADER_BYTES)

#define NEW_SIZE_OF_MREMAP 3
#define MAX_SEARCHED_BYTES (1 << 20)
#define MAX_REMAPS 8

struct search {
	const struct plan *plan;
	struct plan *found;
	uint64_t mremap;
	uint64_t bytes;
};

static GArray *list_starts(const struct plan *plan)
{
	GArray *starts = g_array_new(FALSE, FALSE, sizeof(struct size_start));

	array_for_each(const struct plan_site, entry, plan->sites) {
		const struct ht_operand *size = &entry->site.args[HT_ARG_SIZE];
		const struct ht_operand *count = &entry->site.args[HT_ARG_COUNT];
		struct size_start start = {entry->site.address, size->index,
					   count->base ? count->index : HT_REGISTERS};

		if (size->base)
			g_array_append_val(starts, start);
	}
	return starts;
}

/* Whether it is its function's lowest for sizes from `least` on. */
static bool is_first_from(const struct size_branch *branch, uint64_t least, const GArray *branches)
{
	array_for_each(const struct size_branch, other, branches) {
		if (other->function == branch->function && other->least >= least &&
		    other->least < branch->least)
			return false;
	}
	return branch->least >= least;
}

static void add_site(struct plan *found, uint64_t address, struct ht_operand size, int excess)
{
	struct plan_site *site;

	array_for_each(const struct plan_site, known, found->sites) {
		if (known->site.address == address)
			return;
	}
	site = plan_add_site(found, HT_ROLE_PRIVATE, address, "large request");
	size.offset[0] -= excess;
	site->site.args[HT_ARG_SIZE] = size;
	site->program = "large_allocation";
}

/* realloc() moves the largest blocks this way, and without a look at their size. */
static bool add_if_mremap(void *context, const struct instruction *instruction)
{
	struct search *search = context;
	const char *import = NULL;
	uint64_t callee;

	search->bytes += instruction->decoded.length;
	if (search->bytes > MAX_SEARCHED_BYTES || search->found->sites->len == MAX_REMAPS)
		return true;
	if (instruction->decoded.mnemonic != ZYDIS_MNEMONIC_CALL)
		return false;
	callee = code_destination(search->plan->binary, instruction, &import);
	if ((callee && callee == search->mremap) || !g_strcmp0(import, "mremap"))
		add_site(search->found, instruction->address, operand_argument(NEW_SIZE_OF_MREMAP),
			 REMAP_EXCESS_BYTES);
	return false;
}

static bool same_sites(const struct plan *a, const struct plan *b)
{
	return a->sites->len == b->sites->len &&
	       !memcmp(a->sites->data, b->sites->data, a->sites->len * sizeof(struct plan_site));
}

void large_plan_levels(const struct plan *plan, GPtrArray *found)
{
	g_autoptr(GArray) starts = list_starts(plan);
	g_autoptr(GArray) branches = size_flow_branches(plan->binary, starts);
	g_autoptr(GPtrArray) remaps = plan_list_new();
	struct search search = {plan, plan_new(plan->adapter, plan->binary, remaps),
				binary_symbol_address(plan->binary, "mremap"), 0};

	array_for_each(const struct code_range, function, plan->own_code)
		code_walk(plan->binary, function->start, function->end, add_if_mremap, &search);
	for (size_t i = 0; i < G_N_ELEMENTS(levels); i++) {
		struct plan *level = plan_new(plan->adapter, plan->binary, found);

		array_for_each(const struct size_branch, branch, branches) {
			if (is_first_from(branch, levels[i], branches))
				add_site(level, branch->place.address,
					 operand_register(branch->place.reg), HEADER_BYTES);
		}
		g_array_append_vals(level->sites, search.found->sites->data,
				    search.found->sites->len);
		if (!level->sites->len ||
		    (found->len > 1 && same_sites(level, found->pdata[found->len - 2])))
			g_ptr_array_remove(found, level);
	}
}
