// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "binary/size_flow.h"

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
/* Headers, rounding and minimum sizes are below this. */
#define SMALL_NUMBER 4096
/* Higher bounds only catch requests that cannot be met. */
#define MAX_BOUND (64 << 20)
#define MAX_SHIFT 24

/* What a register holds: one of these, or the size shifted right by so many bits. */
enum {
	UNKNOWN = -1,
	SMALL = -2,  /* a constant, which stands in for the size of a small request */
	FACTOR = -3, /* of the size */
};

/* What holds on every way to an instruction. */
struct facts {
	int8_t registers[HT_REGISTERS];
	uint32_t compared; /* the flags tell whether the size is at least this, if it is not 0 */
};

struct node {
	struct instruction instruction;
	struct facts facts;
	uint64_t first_from, last_from; /* of the instructions that lead here, by address */
};

/* One function, with those that it jumps to. */
struct body {
	uint64_t start;
	struct facts facts;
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

static enum ht_register register_of(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER || operand->size < 32)
		return HT_REGISTERS;
	return code_register(operand->reg.value);
}

static bool is_small(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
	       operand->imm.value.s >= -SMALL_NUMBER && operand->imm.value.s <= SMALL_NUMBER;
}

static int held_in(const struct facts *facts, enum ht_register reg)
{
	return reg == HT_REGISTERS ? UNKNOWN : facts->registers[reg];
}

static int either(int a, int b)
{
	return a == SMALL ? b : b == SMALL || a == b ? a : UNKNOWN;
}

/* One is enough: the other may have been copied before the start. */
static bool multiplies_factor(const struct facts *facts, const struct instruction *instruction)
{
	if (instruction->decoded.mnemonic != ZYDIS_MNEMONIC_MUL &&
	    instruction->decoded.mnemonic != ZYDIS_MNEMONIC_IMUL)
		return false;
	for (unsigned i = 0; i < instruction->decoded.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ &&
		    held_in(facts, register_of(operand)) == FACTOR)
			return true;
	}
	return false;
}

/* What the instruction leaves in its first operand. */
static int result_of(const struct facts *facts, const struct instruction *instruction)
{
	const ZydisDecodedOperand *to = &instruction->operands[0],
				  *from = &instruction->operands[1];
	int before = held_in(facts, register_of(to));

	if (instruction->decoded.meta.category == ZYDIS_CATEGORY_CMOV)
		return either(before, held_in(facts, register_of(from)));
	switch (instruction->decoded.mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
		return is_small(from) && from->imm.value.s >= 0 ? SMALL
								: held_in(facts, register_of(from));
	case ZYDIS_MNEMONIC_XOR:
		return register_of(to) == register_of(from) ? SMALL : UNKNOWN;
	case ZYDIS_MNEMONIC_LEA:
		return from->mem.index || llabs(from->mem.disp.value) > SMALL_NUMBER
			       ? UNKNOWN
			       : held_in(facts, code_register(from->mem.base));
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		return is_small(from) ? before : UNKNOWN;
	case ZYDIS_MNEMONIC_AND:
		return is_small(from) && from->imm.value.s < 0 ? before : UNKNOWN;
	case ZYDIS_MNEMONIC_SHR:
		if (!is_small(from) || before < 0)
			return before == SMALL ? SMALL : UNKNOWN;
		return (uint8_t)from->imm.value.u + before <= MAX_SHIFT
			       ? (uint8_t)from->imm.value.u + before
			       : UNKNOWN;
	default:
		return UNKNOWN;
	}
}

static uint32_t bound_of(const struct facts *facts, const struct instruction *instruction)
{
	const ZydisDecodedOperand *with = &instruction->operands[1];
	int shift = held_in(facts, register_of(&instruction->operands[0]));

	if (instruction->decoded.mnemonic != ZYDIS_MNEMONIC_CMP || shift < 0 ||
	    with->type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
	    with->imm.value.u >= (uint64_t)MAX_BOUND >> shift)
		return 0;
	return (with->imm.value.u + 1) << shift;
}

static struct facts after(const struct facts *before, const struct instruction *instruction)
{
	const ZydisAccessedFlags *flags = instruction->decoded.cpu_flags;
	bool has_product = multiplies_factor(before, instruction);
	struct facts facts = *before;

	for (unsigned i = 0; i < instruction->decoded.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];
		enum ht_register reg = operand->type == ZYDIS_OPERAND_TYPE_REGISTER
					       ? code_register(operand->reg.value)
					       : HT_REGISTERS;
		int result = !i && register_of(operand) == reg ? result_of(before, instruction)
							       : UNKNOWN;

		if (reg == HT_REGISTERS || !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		/* A second result is the product's upper half. */
		facts.registers[reg] = (int8_t)(has_product ? 0 : result);
		has_product = false;
	}
	if (flags && flags->modified | flags->set_0 | flags->set_1 | flags->undefined)
		facts.compared = bound_of(before, instruction);
	return facts;
}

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
		   struct facts facts)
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
		for (enum ht_register reg = 0; reg < HT_REGISTERS; reg++)
			facts.registers[reg] =
				(int8_t)either(facts.registers[reg], node->facts.registers[reg]);
		facts.compared = facts.compared == node->facts.compared ? facts.compared : 0;
		node->first_from = MIN(node->first_from, from);
		node->last_from = MAX(node->last_from, from);
		if (!memcmp(&facts, &node->facts, sizeof(facts)))
			return;
	}
	node->facts = facts;
	g_queue_push_tail(&body->pending, node);
}

/* What is known of these registers, and nothing else. */
static struct facts only(const struct facts *known, const enum ht_register *registers, size_t count)
{
	struct facts facts = {0};

	memset(facts.registers, UNKNOWN, sizeof(facts.registers));
	for (size_t i = 0; i < count; i++)
		facts.registers[registers[i]] = known->registers[registers[i]];
	return facts;
}

/* A parameter means the same to every caller, so the first one to pass the size is enough. */
static void enter(struct flow *flow, struct body body)
{
	const int8_t *registers = body.facts.registers;

	if (!body.start || body.depth > MAX_CALL_DEPTH ||
	    g_hash_table_size(flow->bodies) == MAX_BODIES ||
	    g_hash_table_contains(flow->bodies, GSIZE_TO_POINTER(body.start)) ||
	    (!memchr(registers, 0, HT_REGISTERS) && !memchr(registers, FACTOR, HT_REGISTERS)))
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
	struct facts facts = calls ? only(&node->facts, kept, G_N_ELEMENTS(kept))
				   : after(&node->facts, instruction);
	uint64_t start = 0, end = 0;

	if (calls || (instruction->decoded.meta.branch_type && instruction->reference)) {
		body->calls = true;
		enter(flow, (struct body){
				    .start = code_destination(flow->binary, instruction, NULL),
				    .facts = only(&node->facts, arguments, G_N_ELEMENTS(arguments)),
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

/* The first emulated instruction behind the branch that has the size, or else the first that has.
 */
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
	/* Facts that have not settled prove nothing. One that calls none only works something out.
	 */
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
		struct facts facts = only(NULL, NULL, 0);

		facts.registers[start->size] = 0;
		if (start->count != HT_REGISTERS)
			facts.registers[start->size] = facts.registers[start->count] = FACTOR;
		enter(&flow, (struct body){.start = start->address, .facts = facts});
	}
	while (flow.pending.length && flow.steps < MAX_ALL_STEPS)
		follow(&flow, g_queue_pop_head(&flow.pending), branches);
	g_queue_clear(&flow.pending);
	return branches;
}
