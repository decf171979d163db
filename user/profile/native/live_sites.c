// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * For --live where probes count the calls. A return probe would rewrite the return address, which
 * breaks exceptions through operator new, so the allocator's own `ret` instructions are probed.
 */
#include "profile/native/native.h"

#include "binary/code.h"

#include <string.h>

#define MAX_FUNCTIONS 256
#define MAX_FUNCTION_BYTES (64 << 10)

/* Functions whose first argument is a block that they free or move. */
static const char *const releasers[] = {
	"free",		"cfree",	"free_sized",	"free_aligned_sized", "realloc",
	"reallocarray", "rallocx",	"dallocx",	"sdallocx",	      "delete",
	"deletearray",	"delete_sized", "reallocn",	"realloc_aligned",    "rezalloc",
	"recalloc",	"free_size",	"free_aligned",
};
static const char *const prefixes[] = {"je_", "_rjem_", "tc_", "mi_", "__libc_"};

struct search {
	struct plan *plan;
	GArray *functions; /* uint64_t: the starts of those that a call may end in */
	GHashTable *probed;
	uint64_t start, end;
};

static void add_function(struct search *search, uint64_t address)
{
	uint64_t start, end;

	if (!binary_function_bounds(search->plan->binary, address, &start, &end))
		return;
	array_for_each(const uint64_t, known, search->functions) {
		if (*known == start)
			return;
	}
	if (search->functions->len < MAX_FUNCTIONS)
		g_array_append_val(search->functions, start);
}

static void finish_site(struct plan_site *site, const char *program)
{
	site->program = program;
	site->budgeted = true;
}

/*
 * calloc() may end by jumping to memset(), whose result is its first argument. Where the dynamic
 * linker picks its version, the jump goes by a stub and a slot that has no name.
 */
static bool ends_in_memset(struct binary *binary, const struct instruction *jump,
			   const char *import)
{
	const struct relocation *slot = NULL;
	struct instruction stub;

	if (import)
		return !strcmp(import, "memset") || !strcmp(import, "memcpy");
	if (jump->target && code_decode(binary, jump->target, &stub) &&
	    (stub.decoded.mnemonic != ZYDIS_MNEMONIC_ENDBR64 ||
	     code_decode(binary, stub.next, &stub)) &&
	    stub.decoded.mnemonic == ZYDIS_MNEMONIC_JMP)
		slot = binary_relocation_at(binary, stub.reference);
	return slot && slot->type == R_X86_64_IRELATIVE;
}

static void add_return(struct plan *plan, uint64_t address, struct ht_operand block)
{
	struct plan_site *site =
		plan_add_site(plan, HT_ROLE_PRIVATE, address, "return, for --live");

	site->site.args[HT_ARG_ADDRESS] = block;
	finish_site(site, "sample_return");
}

static bool visit(void *context, const struct instruction *instruction)
{
	struct search *search = context;
	ZydisInstructionCategory category = instruction->decoded.meta.category;
	const char *import;
	uint64_t target;

	if (category == ZYDIS_CATEGORY_RET)
		add_return(search->plan, instruction->address, operand_register(HT_RAX));
	if (category != ZYDIS_CATEGORY_UNCOND_BR && category != ZYDIS_CATEGORY_COND_BR)
		return false;
	target = code_destination(search->plan->binary, instruction, &import);
	if (category == ZYDIS_CATEGORY_UNCOND_BR &&
	    ends_in_memset(search->plan->binary, instruction, import))
		add_return(search->plan, instruction->address, operand_argument(1));
	else if (target && (target < search->start || target >= search->end))
		add_function(search, target);
	return false;
}

static void add_returns(struct search *search)
{
	struct binary *binary = search->plan->binary;

	array_for_each(const struct plan_site, site, search->plan->sites) {
		if (site->site.role == HT_ROLE_ALLOCATION)
			add_function(search, site->site.address);
	}
	for (unsigned i = 0; i < search->functions->len; i++) {
		if (binary_function_bounds(binary, g_array_index(search->functions, uint64_t, i),
					   &search->start, &search->end))
			code_walk(binary, search->start,
				  MIN(search->end, search->start + MAX_FUNCTION_BYTES), visit,
				  search);
	}
}

/* The program for a function's first argument, or NULL. */
static const char *program_for(const char *name)
{
	if (g_str_has_prefix(name, "_ZdlPv") || g_str_has_prefix(name, "_ZdaPv"))
		return strchr(name, '.') ? NULL : "sample_free";
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
		if (g_str_has_prefix(name, prefixes[i]))
			name += strlen(prefixes[i]);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(releasers); i++) {
		if (!strcmp(name, releasers[i]))
			return "sample_free";
	}
	return strcmp(name, "posix_memalign") ? NULL : "sample_result_address";
}

static void add_entries(struct search *search)
{
	const GArray *symbols = binary_symbols(search->plan->binary);
	const struct ht_operand arguments[] = {[HT_ARG_ADDRESS] = operand_argument(1)};

	array_for_each(const struct symbol, symbol, symbols) {
		const char *program = symbol->defined && symbol->type == STT_FUNC
					      ? program_for(symbol->name)
					      : NULL;

		if (program && g_hash_table_size(search->probed) < MAX_FUNCTIONS &&
		    g_hash_table_add(search->probed, GSIZE_TO_POINTER(symbol->address)))
			finish_site(plan_add_entry_site(search->plan, HT_ROLE_PRIVATE,
							symbol->address, symbol->name, arguments,
							G_N_ELEMENTS(arguments)),
				    program);
	}
}

static void plan_sites(G_GNUC_UNUSED struct binary *binary,
		       G_GNUC_UNUSED const struct plan_request *request, GPtrArray *plans)
{
	g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	g_autoptr(GHashTable) probed = g_hash_table_new(NULL, NULL);
	struct search search = {.functions = functions, .probed = probed};

	/* The sites join the allocator's own plan, to be armed only where and when that is. */
	list_for_each(struct plan, plan, plans) {
		if (strcmp(plan->adapter->name, "native") != 0 || !plan->sites->len)
			continue;
		search.plan = plan;
		add_returns(&search);
		add_entries(&search);
	}
}

const struct adapter live_sites_adapter = {.name = "live", .plan = plan_sites};
