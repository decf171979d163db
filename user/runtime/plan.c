// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "runtime/plan.h"

#include "binary/code.h"

static void plan_free(void *data)
{
	struct plan *plan = data;

	g_array_unref(plan->sites);
	g_array_unref(plan->own_code);
	g_ptr_array_unref(plan->notes);
	binary_unref(plan->binary);
	g_free(plan->facts);
	g_free(plan);
}

GPtrArray *plan_list_new(void)
{
	return g_ptr_array_new_with_free_func(plan_free);
}

struct plan *plan_new(const struct adapter *adapter, struct binary *binary, GPtrArray *plans)
{
	struct plan *plan = g_new0(struct plan, 1);

	plan->adapter = adapter;
	plan->binary = binary_ref(binary);
	plan->sites = g_array_new(FALSE, FALSE, sizeof(struct plan_site));
	plan->own_code = g_array_new(FALSE, FALSE, sizeof(struct code_range));
	plan->notes = g_ptr_array_new();
	g_ptr_array_add(plans, plan);
	return plan;
}

struct plan_site *plan_add_site(struct plan *plan, enum ht_role role, uint64_t address,
				const char *label)
{
	struct instruction instruction;
	struct plan_site site = {
		.site = {.address = address, .role = role, .condition = HT_ALWAYS},
		.label = g_intern_string(label),
		.budgeted = role == HT_ROLE_ALLOCATION || role == HT_ROLE_NESTED_CALL,
		.emulated = code_decode(plan->binary, address, &instruction) &&
			    code_is_emulated(&instruction),
	};

	g_array_append_val(plan->sites, site);
	return &g_array_index(plan->sites, struct plan_site, plan->sites->len - 1);
}

struct plan_site *plan_add_entry_site(struct plan *plan, enum ht_role role, uint64_t entry,
				      const char *label, const struct ht_operand *args,
				      unsigned arg_count)
{
	struct entry_site place;
	struct plan_site *site;
	unsigned needed = 0;

	for (unsigned i = 0; i < arg_count; i++) {
		if (args[i].base == HT_BASE_REGISTER)
			needed |= 1U << args[i].index;
	}
	place = code_entry_site(plan->binary, entry, needed);
	site = plan_add_site(plan, role, place.address, label);
	for (unsigned i = 0; i < arg_count; i++) {
		struct ht_operand *arg = &site->site.args[i];

		*arg = args[i];
		if (arg->base != HT_BASE_REGISTER)
			continue;
		arg->index = place.moved_to[arg->index];
		if (arg->index == HT_STACK_POINTER)
			arg->offset[0] += place.stack_growth;
	}
	return site;
}

const char *plan_sentence(const char *format, ...)
{
	g_autofree char *sentence = NULL;
	va_list arguments;

	va_start(arguments, format);
	sentence = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return g_intern_string(sentence);
}

const char *heap_source_name(enum heap_source source)
{
	static const char *const names[] = {
		[SOURCE_COUNTER] = "counter",
		[SOURCE_COLLECTION] = "collection",
		[SOURCE_PROBE] = "probe",
		[SOURCE_PRELOAD] = "preload",
	};

	return names[source];
}

struct ht_operand operand_constant(int64_t value)
{
	return (struct ht_operand){.base = HT_BASE_ZERO, .offset = {value}};
}

struct ht_operand operand_register(enum ht_register reg)
{
	return (struct ht_operand){.base = HT_BASE_REGISTER, .index = reg};
}

struct ht_operand operand_argument(unsigned number)
{
	static const enum ht_register registers[] = {HT_ARGUMENT_REGISTERS};
	const unsigned in_registers = G_N_ELEMENTS(registers);

	if (number <= in_registers)
		return operand_register(registers[number - 1]);
	/* The rest follow the return address on the stack. */
	return operand_load(operand_register(HT_STACK_POINTER),
			    (int64_t)((number - in_registers) * sizeof(uint64_t)),
			    sizeof(uint64_t));
}

struct ht_operand operand_image(uint64_t address)
{
	return (struct ht_operand){.base = HT_BASE_IMAGE, .offset = {(int64_t)address}};
}

struct ht_operand operand_load(struct ht_operand address, int64_t offset, unsigned size)
{
	g_assert(address.loads < HT_MAX_LOADS);
	address.offset[address.loads++] += offset;
	address.size = size % sizeof(uint64_t);
	return address;
}

struct ht_counter counter_at(struct ht_operand object)
{
	return (struct ht_counter){
		.object = object,
		.words = 1,
		.sum = {0, HT_NO_WORD},
		.position = HT_NO_WORD,
		.mark = HT_NO_WORD,
		.calls = HT_NO_WORD,
	};
}
