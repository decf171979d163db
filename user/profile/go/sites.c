// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Where Go's allocations are sampled. Each site is a call inside the runtime: the kernel emulates
 * it, the caller's frame is complete, and unlike a prologue it does not run again if a stack grows.
 */
#include "profile/go/places.h"

#include "process/memory.h"
#include "runtime/go/go.h"

#define CALL_BYTES 5 /* of a direct call */
/* Go 1.19 sets MemProfileRate only after its first allocations. */
#define STARTED_BYTES (1 << 20)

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

static void add_span_sites(struct plan *plan, const struct go_places *places, uint64_t rate)
{
	const int64_t *offsets = places->accounting.slot_offsets;
	struct ht_operand central = operand_register(HT_RAX), span = operand_register(HT_RBX);

	for (unsigned i = 0; i < places->span_count; i++) {
		struct ht_operand *args =
			add_site(plan, HT_GO_ROLE_SPAN, places->spans[i], GO_REFILL, rate);

		/* An mcentral starts with its span class. */
		args[HT_GO_ARG_AMOUNT] = operand_load(central, 0, sizeof(uint8_t));
		args[HT_GO_ARG_SLOTS] = operand_load(span, offsets[0], sizeof(uint16_t));
		args[HT_GO_ARG_OLD_SLOTS] = operand_load(span, offsets[1], sizeof(uint16_t));
		args[HT_GO_ARG_CLASS_SIZES] = operand_image(places->class_sizes);
	}
	add_site(plan, HT_GO_ROLE_LARGE, places->large, GO_ALLOC_LARGE, rate);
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
static void add_block_site(struct plan *plan, const struct go_places *places)
{
	struct ht_operand *args = add_site(plan, HT_GO_ROLE_BLOCK, places->block, GO_PUSH, 0);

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
	struct go_places places = {0};
	struct go_sampling *facts;
	struct gotable *table;
	struct plan *plan;

	if (!gotable_is_go(binary) || go_is_plugin(binary))
		return;
	table = gotable_open(binary);
	plan = plan_new(&go_sampling_adapter, binary, plans);
	plan->facts = facts = g_new0(struct go_sampling, 1);
	if (!table || !go_find_places(binary, table, &places, facts)) {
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
