// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Files, lines and inlined calls, from the tables that Go keeps for its own stack traces. */
#include "profile/go/go.h"

/* Most tables are a few bytes long, and nothing tells their length. */
#define SHORT_TABLE_BYTES 512
#define MAX_TABLE_BYTES 65536
#define MAX_INLINED 32
#define MAX_TEXT 4096

#define PCDATA_INLINE_INDEX 2 /* these two are in internal/abi/symtab.go */
#define FUNCDATA_INLINE_TREE 3
#define NO_OFFSET UINT32_MAX

/* The start of _func in runtime/runtime2.go. */
struct record {
	uint32_t entry;
	uint32_t name;
	uint32_t arguments;
	uint32_t defer_return;
	uint32_t stack_table;
	uint32_t file_table;
	uint32_t line_table;
	uint32_t pcdata_count;
	uint32_t unit;
};

/* Offsets in structs of the runtime. */
struct format {
	unsigned since_release;
	unsigned record_size; /* of _func, whose last byte counts its funcdata */
	unsigned call_size;   /* of inlinedCall */
	unsigned call_name;
	unsigned call_parent;
	unsigned module_funcdata; /* moduledata.gofunc */
};

static const struct format formats[] = {
	{20, 44, 16, 4, 8, 320},
	{0, 40, 20, 12, 16, 304},
};

struct go_lines {
	struct binary *binary;
	struct gotable *table;
	const struct go_layout *layout;
	const struct format *format;
	uint64_t funcdata; /* what their offsets are from; 0 if unknown */
	uint8_t bytes[MAX_TABLE_BYTES];
};

struct module_search {
	uint64_t names;
	uint64_t address;
};

/* A moduledata starts with pointers to the table's header and to its names. */
static bool scan_for_module(void *context, uint64_t address, const uint8_t *bytes, size_t size)
{
	struct module_search *search = context;
	const uint8_t *found = memmem(bytes, size, &search->names, sizeof(search->names));

	if (found)
		search->address = address + (found - bytes) - sizeof(uint64_t);
	return found;
}

static uint64_t find_funcdata(const struct go_lines *lines)
{
	struct module_search search = {.names = lines->layout->names};
	uint64_t funcdata = 0;

	binary_scan(lines->binary, PF_W, scan_for_module, &search);
	if (!search.address) {
		array_for_each(const struct relocation, pointer,
			       binary_relocations(lines->binary)) {
			if (pointer->target == search.names)
				search.address = pointer->address - sizeof(uint64_t);
		}
	}
	if (search.address)
		binary_read_pointer(lines->binary, search.address + lines->format->module_funcdata,
				    &funcdata);
	return funcdata;
}

struct go_lines *go_lines_open(struct binary *binary)
{
	struct gotable *table = gotable_open(binary);
	struct go_lines *lines;

	if (!table)
		return NULL;
	lines = g_new(struct go_lines, 1);
	lines->binary = binary;
	lines->table = table;
	lines->layout = gotable_layout(table);
	for (lines->format = formats; lines->format->since_release > gotable_release(binary);)
		lines->format++;
	lines->funcdata = find_funcdata(lines);
	return lines;
}

void go_lines_free(struct go_lines *lines)
{
	if (lines)
		gotable_free(lines->table);
	g_free(lines);
}

static uint32_t read_offset(const struct go_lines *lines, uint64_t address)
{
	uint32_t offset;

	return binary_read(lines->binary, address, &offset, sizeof(offset)) ? offset : NO_OFFSET;
}

/* 0 at the end of the bytes. */
static uint32_t take_varint(const uint8_t **at, const uint8_t *end)
{
	uint32_t value = 0;

	for (unsigned shift = 0; *at < end && shift < 32; shift += 7) {
		value |= (uint32_t)(**at & 0x7f) << shift;
		if (*(*at)++ < 0x80)
			return value;
	}
	return 0;
}

/* A table is pairs of a zigzag change of the value and the bytes of code it holds for. */
static bool find_value(struct go_lines *lines, uint32_t table, size_t limit, uint64_t code_offset,
		       int64_t *value)
{
	const uint8_t *at = lines->bytes;
	const uint8_t *end = at + binary_read_some(lines->binary, lines->layout->pc_values + table,
						   lines->bytes, limit);
	uint64_t covered = 0;

	*value = -1;
	while (at < end) {
		uint32_t change = take_varint(&at, end);

		if (!change && covered)
			break;
		*value += change & 1 ? ~(int64_t)(change >> 1) : change >> 1;
		covered += take_varint(&at, end);
		if (code_offset < covered)
			return true;
	}
	return false;
}

/* -1 if the table has none. */
static int64_t value_at(struct go_lines *lines, uint32_t table, uint64_t code_offset)
{
	int64_t value;

	if (table && (find_value(lines, table, SHORT_TABLE_BYTES, code_offset, &value) ||
		      find_value(lines, table, MAX_TABLE_BYTES, code_offset, &value)))
		return value;
	return -1;
}

static const struct frame *make_frame(struct go_lines *lines, const struct record *record,
				      uint32_t name_offset, uint64_t code_offset,
				      struct profile *profile)
{
	const struct go_layout *layout = lines->layout;
	int64_t line = value_at(lines, record->line_table, code_offset);
	int64_t file_index = value_at(lines, record->file_table, code_offset);
	uint32_t file_offset =
		file_index < 0 ? NO_OFFSET
			       : read_offset(lines, layout->units + (record->unit + file_index) *
									    sizeof(uint32_t));
	g_autofree char *name =
		binary_read_string(lines->binary, layout->names + name_offset, MAX_TEXT);
	g_autofree char *file =
		file_offset == NO_OFFSET
			? NULL
			: binary_read_string(lines->binary, layout->files + file_offset, MAX_TEXT);

	return profile_frame(profile, name ? name : "[unknown]", file, MAX(line, 0));
}

/* The address of the function's inlinedCall array, or 0. */
static uint64_t inline_tree(const struct go_lines *lines, uint64_t pcdata, uint32_t pcdata_count)
{
	uint32_t offset = read_offset(
		lines, pcdata + ((uint64_t)pcdata_count + FUNCDATA_INLINE_TREE) * sizeof(offset));
	uint8_t funcdata_count = 0;

	binary_read(lines->binary, pcdata - 1, &funcdata_count, sizeof(funcdata_count));
	if (!lines->funcdata || pcdata_count <= PCDATA_INLINE_INDEX ||
	    funcdata_count <= FUNCDATA_INLINE_TREE || offset == NO_OFFSET)
		return 0;
	return lines->funcdata + offset;
}

GPtrArray *go_lines_at(struct go_lines *lines, uint64_t address, struct profile *profile)
{
	const struct format *format = lines->format;
	uint64_t pcdata, tree, code_offset;
	struct go_function function;
	struct record record;
	uint32_t index_table;
	GPtrArray *frames;

	if (!gotable_function_at(lines->table, address, &function) ||
	    !binary_read(lines->binary, function.record, &record, sizeof(record)))
		return NULL;
	pcdata = function.record + format->record_size;
	tree = inline_tree(lines, pcdata, record.pcdata_count);
	index_table = read_offset(lines, pcdata + PCDATA_INLINE_INDEX * sizeof(index_table));
	code_offset = address - function.start;
	frames = g_ptr_array_new();
	while (tree && frames->len < MAX_INLINED) {
		int64_t index = value_at(lines, index_table, code_offset);
		uint64_t call = tree + (uint64_t)index * format->call_size;

		if (index < 0)
			break;
		g_ptr_array_add(frames,
				(void *)make_frame(lines, &record,
						   read_offset(lines, call + format->call_name),
						   code_offset, profile));
		code_offset = read_offset(lines, call + format->call_parent);
	}
	g_ptr_array_add(frames,
			(void *)make_frame(lines, &record, record.name, code_offset, profile));
	return frames;
}
