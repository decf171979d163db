// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Where functions start, also in stripped files. */
#include "binary/internal.h"

#include <dwarf.h>

/* The only form of .eh_frame_hdr that linkers write, and the only one that unwinders search. */
struct frame_index {
	uint8_t version;
	uint8_t frame_pointer_encoding;
	uint8_t count_encoding;
	uint8_t table_encoding;
	int32_t frame_pointer;
	uint32_t count;
};

struct frame_index_entry {
	int32_t start;
	int32_t frame;
};

static void add_indexed_starts(const struct binary *binary, uint64_t address, GArray *starts)
{
	g_autofree struct frame_index_entry *entries = NULL;
	struct frame_index index;

	if (!binary_read(binary, address, &index, sizeof(index)) || index.version != 1 ||
	    index.count_encoding != DW_EH_PE_udata4 ||
	    index.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
	    index.count > BINARY_MAX_TABLE_BYTES / 4 / sizeof(*entries))
		return;
	entries = g_new(struct frame_index_entry, index.count);
	if (!binary_read(binary, address + sizeof(index), entries, index.count * sizeof(*entries)))
		return;
	for (uint32_t i = 0; i < index.count; i++) {
		uint64_t start = address + entries[i].start;

		g_array_append_val(starts, start);
	}
}

/* How many of the first `count` starts are at or below `address`. */
static unsigned starts_up_to(const GArray *starts, unsigned count, uint64_t address)
{
	unsigned low = 0;

	while (low < count) {
		unsigned middle = low + (count - low) / 2;

		if (g_array_index(starts, uint64_t, middle) <= address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static GArray *load_starts(struct binary *binary)
{
	GArray *starts = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	const GArray *symbols = binary_symbols(binary);
	unsigned indexed;

	array_for_each(const GElf_Phdr, segment, binary->segments) {
		if (segment->p_type == PT_GNU_EH_FRAME && !starts->len)
			add_indexed_starts(binary, segment->p_vaddr, starts);
	}
	indexed = starts->len;
	array_for_each(const struct symbol, symbol, symbols) {
		unsigned below;

		if (!symbol->defined || symbol->type != STT_FUNC)
			continue;
		below = starts_up_to(starts, indexed, symbol->address);
		if (!below || g_array_index(starts, uint64_t, below - 1) != symbol->address)
			g_array_append_val(starts, symbol->address);
	}
	g_array_sort(starts, compare_u64);
	return starts;
}

bool binary_function_bounds(struct binary *binary, uint64_t address, uint64_t *start, uint64_t *end)
{
	const GArray *starts;
	unsigned below;

	if (!binary->function_starts)
		binary->function_starts = load_starts(binary);
	starts = binary->function_starts;
	below = starts_up_to(starts, starts->len, address);
	if (!below || !binary_is_code(binary, address))
		return false;
	*start = g_array_index(starts, uint64_t, below - 1);
	*end = below < starts->len ? g_array_index(starts, uint64_t, below) : UINT64_MAX;
	return true;
}
