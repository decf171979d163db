// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The names and line numbers of methods. */
#include "profile/hotspot/jvm.h"

#include <string.h>

/* From HotSpot's constMethod.hpp and method.hpp. The line table follows the bytecodes. */
#define HAS_LINE_TABLE 1
#define LINE_DELTA_BITS 3
#define LINE_ESCAPE 0xff

#define USUAL_LINE_TABLE_BYTES 128
#define MAX_LINE_TABLE_BYTES 4096
#define KEPT_FRAMES 4

struct method {
	struct jvm_entry entry;
	const char *name;
	const char *file;
	uint64_t code;
	uint64_t code_size;
	/* Interpreted frames are looked up for each stack, and mostly stand at a few calls. */
	struct kept_frame {
		int64_t index;
		const struct frame *frame;
	} kept[KEPT_FRAMES];
	size_t table_size;
	uint8_t line_table[];
};

static int32_t signed_number(struct jvm_stream *stream, unsigned version)
{
	uint32_t number = jvm_stream_number(stream, version);

	return (int32_t)(number >> 1 ^ -(number & 1));
}

/* The line that starts closest before `index`, or 0. Reads the stream to the table's end. */
static unsigned find_line(struct jvm_stream *stream, unsigned version, int64_t index)
{
	int64_t start = 0, line = 0, best_start = -1, best_line = 0;
	uint8_t code;

	while ((code = jvm_stream_byte(stream))) {
		if (code == LINE_ESCAPE) {
			start += signed_number(stream, version);
			line += signed_number(stream, version);
		} else {
			start += code >> LINE_DELTA_BITS;
			line += code & ((1 << LINE_DELTA_BITS) - 1);
		}
		if (start <= index && start >= best_start && best_start != index) {
			best_start = start;
			best_line = line;
		}
	}
	/* Where the table was cut short, its last line is not known to reach as far as `index`. */
	return stream->failed && best_start == start ? 0 : (uint16_t)best_line;
}

static char *pool_symbol(const struct jvm *jvm, uint64_t pool, uint64_t index)
{
	uint64_t slot = pool + jvm->layout.at[JVM_POOL_SIZE] + index * sizeof(void *);

	/* Older versions keep a flag in the lowest bit. */
	return index ? jvm_symbol(jvm, jvm_word(jvm, slot) & ~1ULL) : NULL;
}

static char *source_file(const struct jvm *jvm, uint64_t pool, uint64_t holder)
{
	if (jvm->layout.has[JVM_POOL_FILE_INDEX])
		return pool_symbol(jvm, pool,
				   jvm_field(jvm, pool, JVM_POOL_FILE_INDEX, sizeof(uint16_t)));
	if (jvm->layout.has[JVM_KLASS_FILE_INDEX])
		return pool_symbol(jvm, pool,
				   jvm_field(jvm, holder, JVM_KLASS_FILE_INDEX, sizeof(uint16_t)));
	return NULL;
}

/* Its length shows only at its end. 0 if that is not within `limit`, and more could be read. */
static size_t read_line_table(const struct jvm *jvm, uint64_t address, uint8_t *bytes, size_t limit)
{
	size_t size = jvm_read(jvm, address, bytes, limit);
	struct jvm_stream table = {bytes, bytes + size, false};

	find_line(&table, jvm->layout.version, -1);
	return table.failed && size == USUAL_LINE_TABLE_BYTES ? 0 : table.at - bytes;
}

static struct method *new_with_lines(const struct jvm *jvm, uint64_t const_method)
{
	uint64_t code = const_method + jvm->layout.at[JVM_CONST_METHOD_SIZE];
	uint64_t code_size = jvm_field(jvm, const_method, JVM_METHOD_CODE_SIZE, sizeof(uint16_t));
	uint8_t table[MAX_LINE_TABLE_BYTES];
	struct method *method;
	size_t size = 0;

	if (jvm_field(jvm, const_method, JVM_METHOD_FLAGS, 1) & HAS_LINE_TABLE)
		size = read_line_table(jvm, code + code_size, table, USUAL_LINE_TABLE_BYTES)
			       ?: read_line_table(jvm, code + code_size, table, sizeof(table));
	method = g_malloc(sizeof(*method) + size);
	*method = (struct method){.code = code, .code_size = code_size, .table_size = size};
	memcpy(method->line_table, table, size);
	return method;
}

static void *load_method(struct jvm *jvm, uint64_t address)
{
	uint64_t const_method = jvm_pointer(jvm, address, JVM_CONST_METHOD);
	uint64_t pool = jvm_pointer(jvm, const_method, JVM_METHOD_POOL);
	uint64_t holder = jvm_pointer(jvm, pool, JVM_POOL_HOLDER);
	const struct jvm_class *class = jvm_class(jvm, holder);
	g_autofree char *own_name = pool_symbol(
		jvm, pool, jvm_field(jvm, const_method, JVM_METHOD_NAME_INDEX, sizeof(uint16_t)));
	g_autofree char *file = source_file(jvm, pool, holder);
	g_autofree char *name = NULL;
	struct method *method;

	if (!class || !own_name)
		return NULL;
	name = g_strconcat(class->name, ".", own_name, NULL);
	method = new_with_lines(jvm, const_method);
	method->name = profile_text(jvm->profile, name);
	method->file = profile_text(jvm->profile, file);
	method->entry = class->entry;
	/* Each link on the way to the name, as freed memory may keep some of them. */
	jvm_guard(jvm, &method->entry, address + jvm->layout.at[JVM_CONST_METHOD]);
	jvm_guard(jvm, &method->entry, const_method + jvm->layout.at[JVM_METHOD_NAME_INDEX]);
	jvm_guard(jvm, &method->entry, const_method + jvm->layout.at[JVM_METHOD_POOL]);
	jvm_guard(jvm, &method->entry, pool + jvm->layout.at[JVM_POOL_HOLDER]);
	return method;
}

const struct frame *jvm_method_frame(struct jvm *jvm, uint64_t address, int64_t index)
{
	struct method *method = jvm_look_up(jvm, JVM_METHODS, address, load_method);
	struct kept_frame *kept;
	struct jvm_stream table;

	if (!method)
		return NULL;
	kept = &method->kept[(uint64_t)index % KEPT_FRAMES];
	if (kept->frame && kept->index == index)
		return kept->frame;
	table = (struct jvm_stream){method->line_table, method->line_table + method->table_size,
				    false};
	kept->index = index;
	kept->frame = profile_frame(jvm->profile, method->name, method->file,
				    find_line(&table, jvm->layout.version, index));
	return kept->frame;
}

int64_t jvm_bytecode_index(struct jvm *jvm, uint64_t method_address, uint64_t address)
{
	const struct method *method = jvm_look_up(jvm, JVM_METHODS, method_address, load_method);

	if (!method || address - method->code >= method->code_size)
		return -1;
	return (int64_t)(address - method->code);
}
