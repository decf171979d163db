// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The names and line numbers of methods. */
#include "profile/hotspot/jvm.h"

/* From HotSpot's constMethod.hpp and method.hpp. The line table follows the bytecodes. */
#define HAS_LINE_TABLE 1
#define LINE_DELTA_BITS 3
#define LINE_ESCAPE 0xff

#define MAX_LINE_TABLE_BYTES 4096

struct method {
	struct jvm_entry entry;
	const char *name;
	const char *file;
	uint64_t code;
	uint64_t code_size;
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

static struct method *new_with_lines(const struct jvm *jvm, uint64_t const_method)
{
	uint64_t code = const_method + jvm->layout.at[JVM_CONST_METHOD_SIZE];
	uint64_t code_size = jvm_field(jvm, const_method, JVM_METHOD_CODE_SIZE, sizeof(uint16_t));
	struct method *method = g_malloc0(sizeof(*method) + MAX_LINE_TABLE_BYTES);
	struct jvm_stream table = {method->line_table, method->line_table, false};

	if (jvm_field(jvm, const_method, JVM_METHOD_FLAGS, 1) & HAS_LINE_TABLE)
		table.end +=
			jvm_read(jvm, code + code_size, method->line_table, MAX_LINE_TABLE_BYTES);
	find_line(&table, jvm->layout.version, -1);
	method->code = code;
	method->code_size = code_size;
	method->table_size = table.at - method->line_table;
	return g_realloc(method, sizeof(*method) + method->table_size);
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
	const struct method *method = jvm_look_up(jvm, JVM_METHODS, address, load_method);
	struct jvm_stream table;

	if (!method)
		return NULL;
	table = (struct jvm_stream){method->line_table, method->line_table + method->table_size,
				    false};
	return profile_frame(jvm->profile, method->name, method->file,
			     find_line(&table, jvm->layout.version, index));
}

int64_t jvm_bytecode_index(struct jvm *jvm, uint64_t method_address, uint64_t address)
{
	const struct method *method = jvm_look_up(jvm, JVM_METHODS, method_address, load_method);

	if (!method || address - method->code >= method->code_size)
		return -1;
	return (int64_t)(address - method->code);
}
