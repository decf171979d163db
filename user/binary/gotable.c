// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "binary/gotable.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1
#define MAX_FUNCTIONS (4 << 20)
#define WINDOW_BYTES 8192
/* Enough to go through a table of 400 MB once; a table in a hostile order gets no more. */
#define MAX_READS_PER_SEARCH 50000

#define RECORD_NAME_OFFSET 4	/* _func.nameOff in runtime/runtime2.go */
#define MODULE_TEXT_OFFSET 176	/* moduledata.text in runtime/symtab.go */
#define BUILD_VERSION_OFFSET 33 /* after a header and a length byte, says debug/buildinfo */

/* pcHeader in runtime/symtab.go. The offsets are from its start. */
struct header {
	uint32_t magic;
	uint8_t padding[2];
	uint8_t instruction_quantum;
	uint8_t pointer_size;
	uint64_t function_count;
	uint64_t file_count;
	uint64_t text; /* 0 since Go 1.26 */
	uint64_t names_offset;
	uint64_t units_offset;
	uint64_t files_offset;
	uint64_t pc_values_offset;
	uint64_t functions_offset;
};

/* functab in runtime/symtab.go. One more entry than there are functions ends the last. */
struct entry {
	uint32_t text_offset;
	uint32_t record_offset;
};

/* Tables reach tens of megabytes, so each part is read through a small buffer. */
struct window {
	uint64_t address;
	size_t size;
	uint8_t bytes[WINDOW_BYTES];
};

struct gotable {
	struct binary *binary;
	struct go_layout layout;
	unsigned reads;
	struct window entries;
	struct window records;
	struct window names;
};

bool gotable_is_go(struct binary *binary)
{
	GElf_Shdr section;

	return binary_section(binary, ".go.buildinfo", &section) ||
	       binary_section(binary, ".gopclntab", &section);
}

unsigned gotable_release(struct binary *binary)
{
	char version[32] = ""; /* "go1.22.3", or "devel go1.23-..." */
	GElf_Shdr section;
	const char *number;

	if (!binary_section(binary, ".go.buildinfo", &section))
		return 0;
	binary_read_some(binary, section.sh_addr + BUILD_VERSION_OFFSET, version,
			 sizeof(version) - 1);
	number = strstr(version, "go1.");
	return number ? g_ascii_strtoull(number + strlen("go1."), NULL, 10) : 0;
}

static bool is_header(const struct header *header)
{
	return (header->magic == MAGIC_GO_1_18 || header->magic == MAGIC_GO_1_20) &&
	       !header->padding[0] && !header->padding[1] && header->pointer_size == 8 &&
	       header->function_count && header->function_count <= MAX_FUNCTIONS &&
	       header->names_offset >= sizeof(*header) &&
	       header->names_offset < header->units_offset &&
	       header->units_offset < header->functions_offset;
}

static bool scan_for_header(void *context, uint64_t address, const uint8_t *bytes, size_t size)
{
	uint64_t *found = context;
	struct header header;

	for (size_t at = -address % 8; !*found && at + sizeof(header) <= size; at += 8) {
		memcpy(&header, bytes + at, sizeof(header));
		if (is_header(&header))
			*found = address + at;
	}
	return *found;
}

static uint64_t find_header(struct binary *binary)
{
	uint64_t address = 0;
	GElf_Shdr section;

	if (binary_section(binary, ".gopclntab", &section) ||
	    binary_section(binary, ".data.rel.ro.gopclntab", &section))
		return section.sh_addr;
	/* Before Go 1.26, the system's linker merges it into the relocated data of a PIE. */
	binary_scan(binary, PF_W, scan_for_header, &address);
	return address;
}

static uint64_t find_text(struct binary *binary, uint64_t header)
{
	uint64_t pointer = header + offsetof(struct header, text), text;
	GElf_Shdr module;

	if (binary_section(binary, ".go.module", &module))
		pointer = module.sh_addr + MODULE_TEXT_OFFSET;
	/* Most linkers store the value as well, and a Go PIE has a great many relocations. */
	if (binary_read(binary, pointer, &text, sizeof(text)) && text)
		return text;
	return binary_read_pointer(binary, pointer, &text) ? text : 0;
}

struct gotable *gotable_open(struct binary *binary)
{
	uint64_t address = gotable_is_go(binary) ? find_header(binary) : 0, text;
	struct gotable *table;
	struct header header;

	if (!address || !binary_read(binary, address, &header, sizeof(header)) ||
	    !is_header(&header))
		return NULL;
	text = find_text(binary, address);
	if (!binary_is_code(binary, text))
		return NULL;
	table = g_new0(struct gotable, 1);
	table->binary = binary;
	table->layout = (struct go_layout){
		.text = text,
		.names = address + header.names_offset,
		.units = address + header.units_offset,
		.files = address + header.files_offset,
		.pc_values = address + header.pc_values_offset,
		.functions = address + header.functions_offset,
		.function_count = header.function_count,
	};
	return table;
}

void gotable_free(struct gotable *table)
{
	g_free(table);
}

const struct go_layout *gotable_layout(const struct gotable *table)
{
	return &table->layout;
}

/* Valid until the window is next used, or NULL. */
static const void *view(struct gotable *table, struct window *window, uint64_t address, size_t size)
{
	uint64_t offset = address - window->address;

	if (offset <= window->size && size <= window->size - offset)
		return window->bytes + offset;
	table->reads++;
	window->address = address;
	window->size = binary_read_some(table->binary, address, window->bytes, WINDOW_BYTES);
	return size <= window->size ? window->bytes : NULL;
}

static bool read_function(struct gotable *table, uint64_t index, struct go_function *function)
{
	const struct go_layout *layout = &table->layout;
	struct entry entries[2];
	const void *bytes = view(table, &table->entries,
				 layout->functions + index * sizeof(*entries), sizeof(entries));

	if (!bytes)
		return false;
	memcpy(entries, bytes, sizeof(entries));
	function->start = layout->text + entries[0].text_offset;
	function->end = layout->text + entries[1].text_offset;
	function->record = layout->functions + entries[0].record_offset;
	return function->start <= function->end;
}

/* 0 if it cannot be read. */
static uint64_t name_address(struct gotable *table, const struct go_function *function)
{
	uint32_t offset;
	const void *bytes =
		view(table, &table->records, function->record + RECORD_NAME_OFFSET, sizeof(offset));

	if (!bytes)
		return 0;
	memcpy(&offset, bytes, sizeof(offset));
	return table->layout.names + offset;
}

/* Moves `*index` past the next function whose name starts with these bytes. */
static bool search(struct gotable *table, const char *bytes, size_t size, uint64_t *index,
		   struct go_function *function)
{
	if (!*index)
		table->reads = 0;
	while (*index < table->layout.function_count && table->reads < MAX_READS_PER_SEARCH &&
	       read_function(table, (*index)++, function)) {
		const void *name = view(table, &table->names, name_address(table, function), size);

		if (name && memcmp(name, bytes, size) == 0 &&
		    binary_is_code(table->binary, function->start))
			return true;
	}
	return false;
}

bool gotable_find(struct gotable *table, const char *name, struct go_function *function)
{
	uint64_t index = 0;

	return search(table, name, strlen(name) + 1, &index, function);
}

bool gotable_next(struct gotable *table, const char *prefix, uint64_t *index,
		  struct go_function *function)
{
	return search(table, prefix, strlen(prefix), index, function);
}

bool gotable_function_at(struct gotable *table, uint64_t address, struct go_function *function)
{
	uint64_t low = 0, high = table->layout.function_count;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (!read_function(table, middle, function))
			return false;
		if (address < function->start)
			high = middle;
		else if (address >= function->end)
			low = middle + 1;
		else
			return true;
	}
	return false;
}
