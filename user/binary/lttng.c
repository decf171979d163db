// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "binary/lttng.h"

#include "binary/code.h"
#include "bpf/heaptop.h"

#define MAX_TRACEPOINTS 65536
#define MAX_NAME 512
#define MAX_WAYS 256
#define MAX_SITES 1024
/* In all, around the sites. */
#define MAX_DECODED 5000000
/* Unoptimised code takes a few instructions to turn the state into a branch. */
#define MAX_STEPS_TO_BRANCH 16
#define NO_FIELD (-1)

/* A section of pointers to structs, as LTTng-UST's tracepoint-types.h lays them out. */
static const struct layout {
	const char *section;
	int provider;
	int name;
	int state;
} layouts[] = {
	{"__tracepoints_ptrs", NO_FIELD, 0, 8},	   /* up to 2.12: the name holds the provider */
	{"lttng_ust_tracepoints_ptrs", 8, 16, 24}, /* from 2.13 */
};

typedef void tracepoint_fn(void *context, const char *name, uint64_t tracepoint, uint64_t state);

/* An address by which code reaches a state: its own, its struct's, or a GOT slot's. */
struct way {
	uint64_t address;
	uint64_t state;
	unsigned tracepoint;
};

struct search {
	struct binary *binary;
	const char *const *names;
	size_t count;
	GArray *ways;
	GArray *sites;
	unsigned references;
	unsigned decoded;
	struct lttng_site site; /* the one that is being added */
	/* While a register that points at a tracepoint is followed: */
	const struct way *way;
	enum ht_register holder;
	uint64_t held;
};

static char *read_string_field(struct binary *binary, uint64_t field)
{
	uint64_t string;

	if (!binary_read_pointer(binary, field, &string) || !string)
		return NULL;
	return binary_read_string(binary, string, MAX_NAME);
}

static char *read_name(struct binary *binary, const struct layout *layout, uint64_t tracepoint)
{
	g_autofree char *name = read_string_field(binary, tracepoint + layout->name);
	g_autofree char *provider = NULL;

	if (!name || layout->provider == NO_FIELD)
		return g_steal_pointer(&name);
	provider = read_string_field(binary, tracepoint + layout->provider);
	return provider ? g_strconcat(provider, ":", name, NULL) : NULL;
}

static void for_each_tracepoint(struct binary *binary, tracepoint_fn *visit, void *context)
{
	for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
		GElf_Shdr table;

		if (!binary_section(binary, layouts[i].section, &table))
			continue;
		for (size_t n = 0; n < MIN(table.sh_size / sizeof(uint64_t), MAX_TRACEPOINTS);
		     n++) {
			g_autofree char *name = NULL;
			uint64_t tracepoint;

			if (binary_read_pointer(binary, table.sh_addr + n * sizeof(uint64_t),
						&tracepoint) &&
			    tracepoint)
				name = read_name(binary, &layouts[i], tracepoint);
			if (name)
				visit(context, name, tracepoint, tracepoint + layouts[i].state);
		}
	}
}

static void add_name(void *names, const char *name, uint64_t tracepoint G_GNUC_UNUSED,
		     uint64_t state G_GNUC_UNUSED)
{
	g_ptr_array_add(names, g_strdup(name));
}

GPtrArray *lttng_names(struct binary *binary)
{
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);

	for_each_tracepoint(binary, add_name, names);
	return names;
}

static void add_ways_if_wanted(void *context, const char *name, uint64_t tracepoint, uint64_t state)
{
	struct search *search = context;

	for (unsigned i = 0; i < search->count && search->ways->len < MAX_WAYS; i++) {
		struct way ways[] = {{state, state, i}, {tracepoint, state, i}};
		const GArray *relocations;

		if (!g_str_equal(name, search->names[i]))
			continue;
		g_array_append_vals(search->ways, ways, G_N_ELEMENTS(ways));
		relocations = binary_relocations(search->binary);
		array_for_each(const struct relocation, slot, relocations) {
			struct way way = {slot->address, state, i};

			if (slot->target == tracepoint && search->ways->len < MAX_WAYS)
				g_array_append_val(search->ways, way);
		}
	}
}

/* 0 for code that only returns whether the event is enabled, which fires nothing. */
static uint64_t branch_after(const struct binary *binary, const struct instruction *test)
{
	struct instruction next = *test;

	for (unsigned i = 0; i < MAX_STEPS_TO_BRANCH; i++) {
		if (!code_decode(binary, next.next, &next))
			break;
		if (code_condition(&next) != HT_ALWAYS)
			return next.address;
		if (next.decoded.meta.branch_type || !code_falls_through(&next))
			break;
	}
	return 0;
}

static bool stay_at_test_if_entered(void *context, const struct instruction *instruction)
{
	struct search *search = context;
	struct lttng_site *site = &search->site;

	if (++search->decoded > MAX_DECODED ||
	    (instruction->target > site->test && instruction->target <= site->address))
		site->address = site->test;
	return site->address == site->test;
}

static void add_site(struct search *search, const struct instruction *test)
{
	struct lttng_site site = {
		.tracepoint = search->way->tracepoint,
		.test = test->address,
		.address = branch_after(search->binary, test),
	};
	uint64_t start;
	uint64_t end;

	array_for_each(const struct lttng_site, known, search->sites) {
		if (known->test == site.test && known->tracepoint == site.tracepoint)
			return;
	}
	if (!site.address || search->sites->len >= MAX_SITES ||
	    !binary_function_bounds(search->binary, site.test, &start, &end))
		return;
	/* A compiler may share one branch between the tests of two tracepoints. */
	search->site = site;
	code_walk(search->binary, start, end, stay_at_test_if_entered, search);
	g_array_append_val(search->sites, search->site);
}

static enum code_step follow_holder(void *context, const struct instruction *instruction)
{
	struct search *search = context;
	const ZydisDecodedOperand *operands = instruction->operands;

	if (++search->decoded > MAX_DECODED)
		return CODE_STOP;
	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_LEA && !operands[1].mem.index &&
	    code_register(operands[0].reg.value) == search->holder &&
	    code_register(operands[1].mem.base) == search->holder) {
		search->held += operands[1].mem.disp.value;
		return CODE_FOLLOW;
	}
	for (unsigned i = 0; i < instruction->decoded.operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && !operand->mem.index &&
		    code_register(operand->mem.base) == search->holder &&
		    search->held + operand->mem.disp.value == search->way->state)
			add_site(search, instruction);
	}
	if (code_writes(instruction, search->holder) ||
	    (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CALL && search->holder == HT_RAX))
		return CODE_STOP;
	return CODE_FOLLOW;
}

/* Libraries load the struct's address first, perhaps once before a loop, and test through it. */
static void follow_reference(struct search *search, const struct instruction *reference)
{
	bool takes_address = reference->decoded.mnemonic == ZYDIS_MNEMONIC_LEA;

	search->held = reference->reference;
	if (!takes_address && reference->reference == search->way->state) {
		add_site(search, reference);
	} else if (reference->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		   (takes_address ||
		    binary_read_pointer(search->binary, reference->reference, &search->held))) {
		search->holder = code_register(reference->operands[0].reg.value);
		code_follow(search->binary, reference->next, follow_holder, search);
	}
}

static bool visit_reference(void *context, const struct instruction *reference)
{
	struct search *search = context;

	array_for_each(const struct way, way, search->ways) {
		if (way->address != reference->reference)
			continue;
		search->way = way;
		follow_reference(search, reference);
		search->references++;
	}
	return search->references >= MAX_SITES;
}

GArray *lttng_find_sites(struct binary *binary, const char *const *names, size_t count)
{
	g_autoptr(GArray) ways = g_array_new(FALSE, FALSE, sizeof(struct way));
	g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	struct search search = {
		.binary = binary,
		.names = names,
		.count = count,
		.ways = ways,
		.sites = g_array_new(FALSE, FALSE, sizeof(struct lttng_site)),
	};

	for_each_tracepoint(binary, add_ways_if_wanted, &search);
	array_for_each(const struct way, way, ways)
		g_array_append_val(addresses, way->address);
	code_find_references(binary, (const uint64_t *)(void *)addresses->data, addresses->len,
			     visit_reference, &search);
	return search.sites;
}
