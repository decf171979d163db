// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Where Go's allocations are sampled. Each site is a call inside the runtime: the kernel emulates
 * it, the caller's frame is complete, and unlike a prologue it does not run again if a stack grows.
 */
#include "profile/go/go.h"

#include "binary/code.h"
#include "process/memory.h"
#include "runtime/go/go.h"

#define REFILL "runtime.(*mcache).refill"
#define ALLOC_LARGE "runtime.(*mcache).allocLarge"
#define UNCACHE "runtime.(*mcentral).uncacheSpan"
#define PUSH "runtime.(*spanSet).push"
#define CALL_BYTES 5 /* of a direct call */
#define MAX_COUNTS_OFFSET 256
#define MAX_REFILL_COPIES 16
#define MAX_HOST_BYTES (1 << 20)
/* Go 1.19 sets MemProfileRate only after its first allocations. */
#define STARTED_BYTES (1 << 20)

struct call_search {
	uint64_t callee;
	uint64_t address;
	uint64_t argument; /* the variable whose address was last taken before the call */
	unsigned count;
};

/* refill() adds span.allocCount - span.allocCountBeforeCache to smallAllocCount[class]. */
struct accounting {
	int64_t slot_offsets[2];
	unsigned slot_count;
	int64_t counts_offset;
	bool complete;
};

/* ELF addresses of the calls, and of what their programs read. */
struct places {
	uint64_t point;
	uint64_t spans[MAX_REFILL_COPIES]; /* the first is in refill() itself */
	unsigned span_count;
	uint64_t large;
	uint64_t large_push;
	uint64_t block;
	uint64_t class_sizes;
	struct accounting accounting;
};

static bool match_call(void *context, const struct instruction *instruction)
{
	struct call_search *search = context;
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;

	if (mnemonic == ZYDIS_MNEMONIC_LEA && instruction->reference && !search->count)
		search->argument = instruction->reference;
	if (mnemonic == ZYDIS_MNEMONIC_CALL && instruction->target == search->callee) {
		search->address = instruction->address;
		search->count++;
	}
	return false;
}

/* The result's address is 0 unless there is exactly one such call. */
static struct call_search find_call(struct binary *binary, struct gotable *table,
				    const char *caller_name, const char *callee_name)
{
	struct go_function caller, callee;
	struct call_search search = {0};

	if (!gotable_find(table, caller_name, &caller) ||
	    !gotable_find(table, callee_name, &callee))
		return search;
	search.callee = callee.start;
	code_walk(binary, caller.start, caller.end, match_call, &search);
	return search.count == 1 ? search : (struct call_search){0};
}

struct copy_search {
	uint64_t callee;
	struct places *places;
};

static bool match_copy(void *context, const struct instruction *instruction)
{
	const struct copy_search *search = context;
	struct places *places = search->places;

	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CALL &&
	    instruction->target == search->callee && places->span_count < MAX_REFILL_COPIES)
		places->spans[places->span_count++] = instruction->address;
	return false;
}

/* A profile-guided build, such as Go's own compiler, inlines refill() into some of its callers. */
static void find_spans(struct binary *binary, struct gotable *table, struct places *places)
{
	static const char *const hosts[] = {REFILL, "runtime.(*mcache).nextFree",
					    "runtime.mallocgc"};
	struct go_function function;
	struct copy_search search = {.places = places};
	uint64_t walked = 0;

	if (!gotable_find(table, UNCACHE, &function))
		return;
	search.callee = function.start;
	for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++) {
		uint64_t index = 0;

		while (walked < MAX_HOST_BYTES &&
		       gotable_next(table, hosts[i], &index, &function)) {
			code_walk(binary, function.start, function.end, match_copy, &search);
			walked += function.end - function.start;
		}
	}
}

static bool match_accounting(void *context, const struct instruction *instruction)
{
	struct accounting *accounting = context;
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
	const ZydisDecodedOperand *operand =
		&instruction->operands[mnemonic != ZYDIS_MNEMONIC_XADD];

	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.base == ZYDIS_REGISTER_RSP)
		return false;
	if (mnemonic == ZYDIS_MNEMONIC_MOVZX && operand->size == 16 &&
	    accounting->slot_count < G_N_ELEMENTS(accounting->slot_offsets))
		accounting->slot_offsets[accounting->slot_count++] = operand->mem.disp.value;
	if (mnemonic == ZYDIS_MNEMONIC_LEA || mnemonic == ZYDIS_MNEMONIC_XADD)
		accounting->counts_offset += operand->mem.disp.value;
	accounting->complete = mnemonic == ZYDIS_MNEMONIC_XADD;
	return accounting->complete;
}

static bool find_statistics(struct binary *binary, struct gotable *table, struct places *places,
			    struct go_sampling *facts)
{
	struct call_search acquire =
		find_call(binary, table, REFILL, "runtime.(*consistentHeapStats).acquire");
	struct accounting *accounting = &places->accounting;
	struct go_function refill;

	if (!acquire.address || !gotable_function_at(table, acquire.address, &refill))
		return false;
	code_walk(binary, acquire.address, refill.end, match_accounting, accounting);
	facts->statistics = acquire.argument;
	facts->counts_offset = accounting->counts_offset;
	return accounting->complete && accounting->slot_count == 2 && facts->counts_offset &&
	       facts->counts_offset <= MAX_COUNTS_OFFSET;
}

/* The last variable that profilealloc() compares or loads before it draws the next gap. */
static bool match_rate(void *context, const struct instruction *instruction)
{
	uint64_t *rate = context;

	if (instruction->reference && instruction->decoded.mnemonic != ZYDIS_MNEMONIC_LEA)
		*rate = instruction->reference;
	return *rate && instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CALL;
}

/* uncacheSpan() starts by loading the sweep generation. */
static bool match_generation(void *context, const struct instruction *instruction)
{
	uint64_t *generation = context;

	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_MOV)
		*generation = instruction->reference;
	return *generation;
}

static bool find_places(struct binary *binary, struct gotable *table, struct places *places,
			struct go_sampling *facts)
{
	static const uint16_t first_sizes[] = {0, 8, 16, 24, 32, 48, 64, 80, 96, 112};
	struct go_function profilealloc, uncache;

	if (!gotable_find(table, "runtime.profilealloc", &profilealloc))
		return false;
	code_walk(binary, profilealloc.start, profilealloc.end, match_rate, &facts->rate);
	if (gotable_find(table, UNCACHE, &uncache))
		code_walk(binary, uncache.start, uncache.end, match_generation,
			  &facts->sweep_generation);
	facts->total = go_find_counter(binary, table);
	places->point =
		find_call(binary, table, "runtime.mProf_Malloc", "runtime.stkbucket").address;
	find_spans(binary, table, places);
	places->large = find_call(binary, table, ALLOC_LARGE, "runtime.(*mheap).alloc").address;
	places->large_push = find_call(binary, table, ALLOC_LARGE, PUSH).address;
	places->block =
		find_call(binary, table, PUSH, "runtime.(*spanSetBlockAlloc).alloc").address;
	places->class_sizes = binary_find_bytes(binary, first_sizes, sizeof(first_sizes), 0);
	return facts->rate && facts->total && places->point && places->span_count &&
	       places->large && places->class_sizes &&
	       binary_read(binary, places->class_sizes, facts->sizes, sizeof(facts->sizes)) &&
	       find_statistics(binary, table, places, facts);
}

/* Go passes arguments in RAX, RBX and so on. The amount is the second, but for a span's class. */
static struct ht_operand *add_site(struct plan *plan, enum ht_go_role role, uint64_t address,
				   const char *label, uint64_t rate)
{
	struct plan_site *site = plan_add_site(plan, (int)role, address, label);

	site->program = "sample_go";
	site->budgeted = role != HT_GO_ROLE_BLOCK;
	site->site.args[HT_GO_ARG_AMOUNT] = operand_register(HT_RBX);
	if (rate)
		site->site.args[HT_GO_ARG_RATE] =
			operand_load(operand_image(rate), 0, sizeof(rate));
	return site->site.args;
}

static void add_span_sites(struct plan *plan, const struct places *places, uint64_t rate)
{
	const int64_t *offsets = places->accounting.slot_offsets;
	struct ht_operand central = operand_register(HT_RAX), span = operand_register(HT_RBX);

	for (unsigned i = 0; i < places->span_count; i++) {
		struct ht_operand *args =
			add_site(plan, HT_GO_ROLE_SPAN, places->spans[i], REFILL, rate);

		/* An mcentral starts with its span class. */
		args[HT_GO_ARG_AMOUNT] = operand_load(central, 0, sizeof(uint8_t));
		args[HT_GO_ARG_SLOTS] = operand_load(span, offsets[0], sizeof(uint16_t));
		args[HT_GO_ARG_OLD_SLOTS] = operand_load(span, offsets[1], sizeof(uint16_t));
		args[HT_GO_ARG_CLASS_SIZES] = operand_image(places->class_sizes);
	}
	add_site(plan, HT_GO_ROLE_LARGE, places->large, ALLOC_LARGE, rate);
}

static struct plan *add_plan(const struct plan *first, enum go_plan_kind kind, GPtrArray *plans)
{
	struct plan *plan = plan_new(&go_sampling_adapter, first->binary, plans);
	struct go_sampling *facts = g_memdup2(first->facts, sizeof(*facts));

	facts->kind = kind;
	plan->facts = facts;
	return plan;
}

/*
 * Each size class lists its full spans in blocks of 512, anew after each collection. A new block is
 * rare enough to need no budget, and so shows the classes that all windows miss.
 */
static void add_block_site(struct plan *plan, const struct places *places)
{
	struct ht_operand *args = add_site(plan, HT_GO_ROLE_BLOCK, places->block, PUSH, 0);

	args[HT_GO_ARG_SPAN_RETURN] = operand_image(places->spans[0] + CALL_BYTES);
	args[HT_GO_ARG_LARGE_RETURN] = operand_image(places->large_push + CALL_BYTES);
	args[HT_GO_ARG_CLASS_SIZES] = operand_image(places->class_sizes);
}

/* The linker turns the runtime's sampler off in a program that has no way to read its samples. */
static bool reads_own_samples(struct gotable *table)
{
	struct go_function reader;

	return gotable_find(table, "runtime.memProfileInternal", &reader) ||
	       gotable_find(table, "runtime.MemProfile", &reader);
}

static void plan_go(struct binary *binary, const struct plan_request *request, GPtrArray *plans)
{
	struct places places = {0};
	struct go_sampling *facts;
	struct gotable *table;
	struct plan *plan;

	if (!gotable_is_go(binary))
		return;
	table = gotable_open(binary);
	plan = plan_new(&go_sampling_adapter, binary, plans);
	plan->facts = facts = g_new0(struct go_sampling, 1);
	if (!table || !find_places(binary, table, &places, facts)) {
		facts->unknown =
			plan_sentence("%s has no Go stacks: its allocator is not recognised",
				      binary_path(binary));
	} else if (reads_own_samples(table)) {
		add_site(plan, HT_GO_ROLE_POINT, places.point, "runtime.mProf_Malloc", facts->rate);
		add_span_sites(add_plan(plan, GO_PLAN_FALLBACK, plans), &places, facts->rate);
	} else {
		add_span_sites(plan, &places, 0);
	}
	if (!facts->unknown && !request->exact && places.block && places.large_push &&
	    facts->sweep_generation)
		add_block_site(add_plan(plan, GO_PLAN_STEADY, plans), &places);
	gotable_free(table);
}

static int bind_go(struct instance *instance)
{
	const struct go_sampling *facts = instance->plan->facts;

	if (facts->kind == GO_PLAN_STEADY)
		return go_steady_bind(instance);
	if (facts->kind == GO_PLAN_FALLBACK &&
	    (memory_read_word(instance->pid, instance->bias + facts->total) < STARTED_BYTES ||
	     memory_read_word(instance->pid, instance->bias + facts->rate)))
		return -EAGAIN;
	return 0;
}

const struct adapter go_sampling_adapter = {.name = "go samples", .plan = plan_go, .bind = bind_go};
