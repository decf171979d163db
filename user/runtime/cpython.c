// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * CPython's cycle collector. Builds without USDT, stripped ones too, are probed where they decide
 * whether to print the messages of gc.DEBUG_STATS, which open and close each collection.
 */
#include "binary/code.h"
#include "binary/guards.h"
#include "binary/usdt.h"
#include "bpf/runtime_types.h"
#include "runtime/plan.h"

#define DEBUG_STATS 1
#define BEGIN_MESSAGE "gc: collecting generation %d"
#define END_MESSAGE "gc: done, %zd unreachable"
#define BEGIN_LABEL "start of collection"
#define END_LABEL "end of collection"
#define MAX_MESSAGE_USES 8
#define MAX_BLOCK_BYTES 256

/* A kind code is the generation plus one, so that 0 is an unknown one. */
static const char *const kind_names[] = {"gc", "gen0", "gen1", "gen2"};

extern const struct adapter cpython_adapter;

static void set_generation(struct plan_site *site, struct ht_operand generation)
{
	if (generation.base == HT_BASE_NONE)
		return;
	generation.offset[generation.loads]++;
	site->site.args[HT_ARG_KIND] = generation;
}

static bool plan_usdt(struct plan *plan)
{
	g_autoptr(GArray) starts = usdt_find(plan->binary, "python", "gc__start");
	g_autoptr(GArray) ends = usdt_find(plan->binary, "python", "gc__done");

	if (!starts->len || !ends->len)
		return false;
	array_for_each(const struct usdt_probe, probe, starts) {
		struct plan_site *site = plan_add_site(plan, HT_ROLE_PAUSE_BEGIN, probe->address,
						       "usdt:python:gc__start");
		struct ht_operand generation;

		site->semaphore = probe->semaphore;
		if (usdt_argument(plan->binary, probe, 1, &generation))
			set_generation(site, generation);
	}
	array_for_each(const struct usdt_probe, probe, ends) {
		plan_add_site(plan, HT_ROLE_PAUSE_END, probe->address, "usdt:python:gc__done")
			->semaphore = probe->semaphore;
	}
	return true;
}

/* Follows the code that prints BEGIN_MESSAGE, to learn where its argument is at the guard. */
struct argument_search {
	uint64_t message_use;
	bool prints;
	unsigned written; /* a bit for each register */
	struct ht_operand generation;
};

static struct ht_operand source_of(const struct instruction *move, unsigned written)
{
	const ZydisDecodedOperand *source = &move->operands[1];
	bool in_memory = source->type == ZYDIS_OPERAND_TYPE_MEMORY;
	struct ht_operand operand = {0};
	enum ht_register reg;

	if (move->decoded.mnemonic != ZYDIS_MNEMONIC_MOV ||
	    (in_memory ? source->mem.index : source->type != ZYDIS_OPERAND_TYPE_REGISTER))
		return operand;
	reg = code_register(in_memory ? source->mem.base : source->reg.value);
	if (reg == HT_REGISTERS || written >> reg & 1)
		return operand;
	operand = operand_register(reg);
	return in_memory ? operand_load(operand, source->mem.disp.value, sizeof(int32_t)) : operand;
}

static bool track_argument(void *context, const struct instruction *instruction)
{
	struct argument_search *search = context;

	search->prints |= instruction->address == search->message_use;
	if (instruction->decoded.meta.branch_type)
		return true;
	if (code_writes(instruction, operand_argument(2).index))
		search->generation = source_of(instruction, search->written);
	for (enum ht_register reg = 0; reg < HT_REGISTERS; reg++)
		search->written |= (unsigned)code_writes(instruction, reg) << reg;
	return false;
}

static struct ht_operand generation_at(struct binary *binary, uint64_t guard, uint64_t message_use)
{
	struct instruction branch;

	for (int taken = 0; taken < 2 && code_decode(binary, guard, &branch); taken++) {
		struct argument_search search = {message_use, .generation = operand_argument(2)};
		uint64_t block = taken ? branch.target : branch.next;

		code_walk(binary, block, block + MAX_BLOCK_BYTES, track_argument, &search);
		if (search.prints) {
			search.generation.size = sizeof(int32_t);
			return search.generation;
		}
	}
	return (struct ht_operand){0};
}

static bool note_use(void *context, const struct instruction *instruction)
{
	GArray *uses = context;

	g_array_append_val(uses, *instruction);
	return uses->len > MAX_MESSAGE_USES;
}

/* Makes the site count only in the outermost call of its function, by the depth of the stack. */
static void tie_to_frame(struct plan_site *site)
{
	site->program = "function_pause";
	site->site.args[HT_FUNCTION_ARG_FRAME] = operand_register(HT_STACK_POINTER);
}

struct exit_search {
	struct plan *plan;
	bool follows_canary;
};

/* The branch on the stack canary, unlike `ret`, is emulated, and still inside the frame. */
static enum code_step add_exit(void *context, const struct instruction *instruction)
{
	const ZydisDecodedOperand *source = &instruction->operands[1];
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
	struct exit_search *search = context;
	struct plan_site *site;

	if (mnemonic != ZYDIS_MNEMONIC_RET &&
	    (!search->follows_canary || code_condition(instruction) == HT_ALWAYS)) {
		search->follows_canary =
			(mnemonic == ZYDIS_MNEMONIC_SUB || mnemonic == ZYDIS_MNEMONIC_XOR) &&
			source->type == ZYDIS_OPERAND_TYPE_MEMORY &&
			source->mem.segment == ZYDIS_REGISTER_FS;
		return CODE_FOLLOW;
	}
	site = plan_add_site(search->plan, HT_ROLE_PAUSE_END, instruction->address, END_LABEL);
	if (search->follows_canary)
		tie_to_frame(site);
	search->follows_canary = false;
	return CODE_STOP;
}

/* The first releases of 3.14 have no END_MESSAGE: there the pause ends with the function. */
static void plan_begin(struct plan *plan, uint64_t guard, uint64_t message_use, bool has_end)
{
	struct plan_site *site = plan_add_site(plan, HT_ROLE_PAUSE_BEGIN, guard, BEGIN_LABEL);
	struct exit_search search = {.plan = plan};

	set_generation(site, generation_at(plan->binary, guard, message_use));
	if (!has_end) {
		tie_to_frame(site);
		code_follow(plan->binary, guard, add_exit, &search);
	}
}

static bool has_role(const struct plan *plan, enum ht_role role)
{
	array_for_each(const struct plan_site, site, plan->sites) {
		if (site->site.role == role)
			return true;
	}
	return false;
}

static bool plan_messages(struct plan *plan)
{
	g_autoptr(GArray) uses = g_array_new(FALSE, FALSE, sizeof(struct instruction));
	struct binary *binary = plan->binary;
	const uint64_t begin = binary_find_bytes(binary, BEGIN_MESSAGE, strlen(BEGIN_MESSAGE), 0);
	const uint64_t end = binary_find_bytes(binary, END_MESSAGE, strlen(END_MESSAGE), 0);

	code_find_references(binary, (const uint64_t[]){begin, end}, 2, note_use, uses);
	array_for_each(const struct instruction, use, uses) {
		g_autoptr(GArray) guards = guards_find(binary, use->address, DEBUG_STATS);

		if (!guards->len)
			return false;
		array_for_each(const uint64_t, guard, guards) {
			if ((use->reference ?: use->operands[1].imm.value.u) == begin)
				plan_begin(plan, *guard, use->address, end);
			else
				plan_add_site(plan, HT_ROLE_PAUSE_END, *guard, END_LABEL);
		}
	}
	return uses->len <= MAX_MESSAGE_USES && has_role(plan, HT_ROLE_PAUSE_BEGIN) &&
	       has_role(plan, HT_ROLE_PAUSE_END);
}

static const char *not_recognised(struct binary *binary)
{
	uint64_t address = binary_symbol_address(binary, "Py_Version");
	uint8_t version[4]; /* PY_VERSION_HEX, least significant first */

	if (!address || !binary_read(binary, address, version, sizeof(version)))
		return plan_sentence("CPython pauses are unknown: this build is older than 3.11.");
	return plan_sentence("CPython pauses are unknown: the collector of this %u.%u.%u build is "
			     "not recognised.",
			     version[3], version[2], version[1]);
}

static void cpython_plan(struct binary *binary, G_GNUC_UNUSED const struct plan_request *request,
			 GPtrArray *plans)
{
	struct plan *plan;

	if (!binary_symbol(binary, "PyGC_Collect"))
		return;
	plan = plan_new(&cpython_adapter, binary, plans);
	plan->heap = (struct heap_plan){
		.name = g_intern_static_string("cpython"),
		.managed = true,
		.unknown =
			plan_sentence("CPython keeps no total of object bytes; what it takes from "
				      "malloc is counted under the native heap."),
	};
	plan->collector.runtime = plan->heap.name;
	/* Interpreters that have a lock of their own can collect at the same time. */
	plan->collector.scope = HT_PAUSE_SAME_THREAD;
	if (!plan_usdt(plan) && !plan_messages(plan)) {
		g_array_set_size(plan->sites, 0);
		plan->collector.unknown = not_recognised(binary);
	}
}

static struct pause_kind cpython_name_pause(G_GNUC_UNUSED const struct instance *instance,
					    uint64_t code)
{
	const char *name = kind_names[code < G_N_ELEMENTS(kind_names) ? code : 0];

	return (struct pause_kind){.name = g_intern_static_string(name), .gc = true};
}

const struct adapter cpython_adapter = {
	.name = "cpython",
	.plan = cpython_plan,
	.name_pause = cpython_name_pause,
};
