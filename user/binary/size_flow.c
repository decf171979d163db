// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "binary/size_flow.h"

#include "binary/size_facts.h"
#include "bpf/heaptop.h"

#include <string.h>

/* Further down lie functions that also get sizes which no program asked for. */
#define MAX_CALL_DEPTH 1
#define MAX_BODIES 256
#define MAX_STEPS 40000 /* in each */
#define MAX_ALL_STEPS 400000
#define MAX_BRANCHES 1024
#define MAX_SKIPPED 16
#define MAX_CONDITION_BYTES 16

struct node {
	struct instruction instruction;
	struct size_facts facts;
	uint64_t first_from, last_from; /* of the instructions that lead here, by address */
};

/* One function, with those that it jumps to. */
struct body {
	uint64_t start;
	struct size_facts facts;
	unsigned depth;
	bool is_called; /* and not an entry point, or jumped to */
	GHashTable *nodes;
	GQueue pending; /* of those */
	bool calls;
};

struct flow {
	struct binary *binary;
	GHashTable *bodies; /* by their start */
	GQueue pending;	    /* of those */
	unsigned steps;
};

/* Where the large sizes go on, if the instruction parts them from the rest. Otherwise 0. */
static uint64_t large_side(const struct node *node)
{
	switch (node->facts.compared ? node->instruction.decoded.mnemonic
				     : ZYDIS_MNEMONIC_INVALID) {
	case ZYDIS_MNEMONIC_JNBE:
	case ZYDIS_MNEMONIC_JNB:
		return node->instruction.target;
	case ZYDIS_MNEMONIC_JBE:
	case ZYDIS_MNEMONIC_JB:
		return node->instruction.next;
	default:
		return 0;
	}
}

static struct node *node_at(const struct body *body, uint64_t address)
{
	return g_hash_table_lookup(body->nodes, GSIZE_TO_POINTER(address));
}

static void arrive(const struct flow *flow, struct body *body, uint64_t from, uint64_t address,
		   struct size_facts facts)
{
	struct node *node = node_at(body, address);

	if (!node) {
		node = g_new(struct node, 1);
		if (!code_decode(flow->binary, address, &node->instruction)) {
			g_free(node);
			return;
		}
		node->first_from = node->last_from = from;
		g_hash_table_insert(body->nodes, GSIZE_TO_POINTER(address), node);
	} else {
		facts = size_facts_merge(facts, &node->facts);
		node->first_from = MIN(node->first_from, from);
		node->last_from = MAX(node->last_from, from);
		if (!memcmp(&facts, &node->facts, sizeof(facts)))
			return;
	}
	node->facts = facts;
	g_queue_push_tail(&body->pending, node);
}

/* A parameter means the same to every caller, so the first one to pass the size is enough. */
static void enter(struct flow *flow, struct body body)
{
	const int8_t *registers = body.facts.registers;

	if (!body.start || body.depth > MAX_CALL_DEPTH ||
	    g_hash_table_size(flow->bodies) == MAX_BODIES ||
	    g_hash_table_contains(flow->bodies, GSIZE_TO_POINTER(body.start)) ||
	    (!memchr(registers, 0, HT_REGISTERS) && !memchr(registers, HOLDS_FACTOR, HT_REGISTERS)))
		return;
	g_queue_push_tail(&flow->pending, g_memdup2(&body, sizeof(body)));
	g_hash_table_insert(flow->bodies, GSIZE_TO_POINTER(body.start), flow->pending.tail->data);
}

/* Others can call such a function, and for other ends. */
static bool is_public(struct binary *binary, uint64_t function)
{
	const struct symbol *symbol = binary_symbol_at(binary, function);

	return symbol && !symbol->local;
}

static void step(struct flow *flow, struct body *body, const struct node *node)
{
	static const enum ht_register arguments[] = {HT_ARGUMENT_REGISTERS};
	static const enum ht_register kept[] = {HT_CALLEE_SAVED_REGISTERS};
	const struct instruction *instruction = &node->instruction;
	bool calls = instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CALL;
	struct size_facts facts = calls ? size_facts_only(&node->facts, kept, G_N_ELEMENTS(kept))
					: size_facts_after(&node->facts, instruction);
	uint64_t start = 0, end = 0;

	if (calls || (instruction->decoded.meta.branch_type && instruction->reference)) {
		body->calls = true;
		enter(flow, (struct body){
				    .start = code_destination(flow->binary, instruction, NULL),
				    .facts = size_facts_only(&node->facts, arguments,
							     G_N_ELEMENTS(arguments)),
				    .depth = body->depth + calls,
				    .is_called = calls,
			    });
	} else if (instruction->target) {
		arrive(flow, body, instruction->address, instruction->target, facts);
	}
	/* What follows a call that never returns is another function. */
	if (calls)
		binary_function_bounds(flow->binary, instruction->next, &start, &end);
	if (code_falls_through(instruction) && start <= instruction->address)
		arrive(flow, body, instruction->address, instruction->next, facts);
}

/* Allows for one more condition that leads to the same place, as in "large or highly aligned". */
static bool follows_only(const struct body *body, const struct node *node,
			 const struct node *before)
{
	const struct node *other = node_at(body, node->last_from);

	if (node->first_from != before->instruction.address)
		return false;
	return other == before ||
	       (other && node->last_from - node->first_from <= MAX_CONDITION_BYTES &&
		code_condition(&other->instruction) != HT_ALWAYS &&
		other->instruction.target == before->instruction.target);
}

/* Of the instructions behind the branch that have the size: the emulated one, or the first. */
static struct size_place place_behind(const struct body *body, const struct node *branch)
{
	const struct node *before = branch, *node = node_at(body, large_side(branch));
	struct size_place place = {0};

	for (unsigned skipped = 0;
	     skipped < MAX_SKIPPED && node && follows_only(body, node, before); skipped++) {
		const int8_t *size =
			memchr(node->facts.registers, 0, sizeof(node->facts.registers));
		bool emulated = code_is_emulated(&node->instruction);

		if (size && (emulated || !place.address))
			place = (struct size_place){node->instruction.address,
						    size - node->facts.registers};
		if (emulated || node->instruction.decoded.meta.branch_type)
			break;
		before = node;
		node = node_at(body, node->instruction.next);
	}
	return place;
}

static void follow(struct flow *flow, struct body *body, GArray *branches)
{
	g_autoptr(GHashTable) nodes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	unsigned steps = 0;
	GHashTableIter each;
	void *node;

	if (body->is_called && is_public(flow->binary, body->start))
		return;
	body->nodes = nodes;
	arrive(flow, body, 0, body->start, body->facts);
	for (; body->pending.length && steps < MAX_STEPS; steps++)
		step(flow, body, g_queue_pop_head(&body->pending));
	flow->steps += steps;
	g_queue_clear(&body->pending);
	/* Unsettled facts prove nothing, and what calls nothing only works a figure out. */
	if (steps == MAX_STEPS || !body->calls)
		return;
	for (g_hash_table_iter_init(&each, nodes); g_hash_table_iter_next(&each, NULL, &node);) {
		struct size_branch branch = {place_behind(body, node),
					     ((struct node *)node)->facts.compared, body->start};

		if (branch.place.address && branches->len < MAX_BRANCHES)
			g_array_append_val(branches, branch);
	}
}

GArray *size_flow_branches(struct binary *binary, const GArray *starts)
{
	g_autoptr(GHashTable) bodies = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	GArray *branches = g_array_new(FALSE, FALSE, sizeof(struct size_branch));
	struct flow flow = {.binary = binary, .bodies = bodies};

	array_for_each(const struct size_start, start, starts) {
		struct size_facts facts = size_facts_only(NULL, NULL, 0);

		facts.registers[start->size] = 0;
		if (start->count != HT_REGISTERS)
			facts.registers[start->size] = facts.registers[start->count] = HOLDS_FACTOR;
		enter(&flow, (struct body){.start = start->address, .facts = facts});
	}
	while (flow.pending.length && flow.steps < MAX_ALL_STEPS)
		follow(&flow, g_queue_pop_head(&flow.pending), branches);
	g_queue_clear(&flow.pending);
	return branches;
}
