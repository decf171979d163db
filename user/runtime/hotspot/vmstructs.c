// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "runtime/hotspot/vmstructs.h"

#include "process/memory.h"

#include <string.h>

#define MAX_ENTRIES 4096
#define MAX_STRIDE 128
#define MAX_NAME 128

bool vmstructs_find(struct binary *binary, struct vmstructs *table)
{
	table->entries = binary_symbol_address(binary, "gHotSpotVMStructs");
	if (!table->entries)
		return false;
	table->stride = binary_symbol_address(binary, "gHotSpotVMStructEntryArrayStride");
	table->type_name = binary_symbol_address(binary, "gHotSpotVMStructEntryTypeNameOffset");
	table->field_name = binary_symbol_address(binary, "gHotSpotVMStructEntryFieldNameOffset");
	table->is_static = binary_symbol_address(binary, "gHotSpotVMStructEntryIsStaticOffset");
	table->offset = binary_symbol_address(binary, "gHotSpotVMStructEntryOffsetOffset");
	table->address = binary_symbol_address(binary, "gHotSpotVMStructEntryAddressOffset");
	return true;
}

static uint64_t word_in(const uint8_t *entry, uint64_t offset)
{
	uint64_t word;

	memcpy(&word, entry + offset, sizeof(word));
	return word;
}

static bool read_layout(const struct instance *instance, const struct vmstructs *table,
			struct vmstructs *layout)
{
	uint64_t *offsets[] = {&layout->type_name, &layout->field_name, &layout->is_static,
			       &layout->offset, &layout->address};
	bool fits = true;

	*layout = *table;
	layout->entries = memory_read_word(instance->pid, instance->bias + table->entries);
	layout->stride = memory_read_word(instance->pid, instance->bias + table->stride);
	if (layout->stride < sizeof(uint64_t) || layout->stride > MAX_STRIDE)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++) {
		*offsets[i] = memory_read_word(instance->pid, instance->bias + *offsets[i]);
		fits &= *offsets[i] <= layout->stride - sizeof(uint64_t);
	}
	return fits;
}

static void match_entry(pid_t pid, const struct vmstructs *layout, const uint8_t *entry,
			const char *type, struct vm_field *fields, size_t count)
{
	bool is_static = (uint32_t)word_in(entry, layout->is_static);
	g_autofree char *name = NULL;

	for (struct vm_field *field = fields; field < fields + count; field++) {
		if (g_strcmp0(field->type, type) != 0)
			continue;
		if (!name)
			name = memory_read_string(pid, word_in(entry, layout->field_name),
						  MAX_NAME);
		if (!g_strcmp0(field->name, name)) {
			field->value = word_in(entry, is_static ? layout->address : layout->offset);
			field->found = true;
		}
	}
}

void vmstructs_read(const struct instance *instance, const struct vmstructs *table,
		    struct vm_field *fields, size_t count)
{
	g_autofree uint8_t *entries = NULL;
	g_autofree char *type = NULL;
	uint64_t type_address = 0;
	struct vmstructs layout;
	size_t size;

	if (!read_layout(instance, table, &layout))
		return;
	entries = g_malloc(MAX_ENTRIES * layout.stride);
	size = memory_read_some(instance->pid, layout.entries, entries,
				MAX_ENTRIES * layout.stride);
	for (const uint8_t *entry = entries;
	     entry + layout.stride <= entries + size && word_in(entry, layout.type_name);
	     entry += layout.stride) {
		if (word_in(entry, layout.type_name) != type_address) {
			type_address = word_in(entry, layout.type_name);
			g_free(type);
			type = memory_read_string(instance->pid, type_address, MAX_NAME);
		}
		match_entry(instance->pid, &layout, entry, type, fields, count);
	}
}
