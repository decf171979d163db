// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The names of classes, as Java spells them. */
#include "profile/hotspot/jvm.h"

#include <string.h>

#define MAX_SYMBOL_BYTES 1024
#define SURROGATE_BYTES 3L

static const char *const primitives[] = {
	['B'] = "byte", ['C'] = "char", ['D'] = "double", ['F'] = "float",
	['I'] = "int",	['J'] = "long", ['S'] = "short",  ['Z'] = "boolean",
};

/* The 10 bits that a UTF-16 surrogate holds, if one that starts with `marker` is here, or -1. */
static int surrogate_at(const uint8_t *text, uint8_t marker)
{
	if (text[0] != 0xed || (text[1] & 0xf0) != marker || !text[2])
		return -1;
	return (text[1] & 0x0f) << 6 | (text[2] & 0x3f);
}

/* Class files encode each half of a surrogate pair by itself. */
static char *from_modified_utf8(const uint8_t *text)
{
	GString *out = g_string_new(NULL);

	while (*text) {
		int high = surrogate_at(text, 0xa0);
		int low = high < 0 ? -1 : surrogate_at(text + SURROGATE_BYTES, 0xb0);

		if (low < 0) {
			g_string_append_c(out, (char)*text++);
		} else {
			g_string_append_unichar(out, 0x10000 + (high << 10 | low));
			text += 2 * SURROGATE_BYTES;
		}
	}
	return g_string_free(out, FALSE);
}

char *jvm_symbol(const struct jvm *jvm, uint64_t symbol)
{
	size_t length = jvm_field(jvm, symbol, JVM_SYMBOL_LENGTH, sizeof(uint16_t));
	g_autofree uint8_t *text = NULL;

	length = MIN(length, MAX_SYMBOL_BYTES);
	text = g_malloc0(length + 1);
	if (jvm_read(jvm, symbol + jvm->layout.at[JVM_SYMBOL_BODY], text, length) != length ||
	    !*text)
		return NULL;
	return from_modified_utf8(text);
}

char *jvm_spell_type(const char *internal)
{
	size_t dimensions = strspn(internal, "[");
	const char *element = internal + dimensions;
	uint8_t code = *element;
	GString *name = g_string_new(element);

	if (dimensions && code == 'L' && g_str_has_suffix(element, ";"))
		g_string_erase(g_string_truncate(name, name->len - 1), 0, 1);
	else if (dimensions && code < G_N_ELEMENTS(primitives) && primitives[code])
		g_string_assign(name, primitives[code]);
	g_strdelimit(name->str, "/", '.');
	/* Class.getName() has a slash before the address that ends a hidden class's name. */
	g_string_replace(name, "+0x", "/0x", 0);
	while (dimensions--)
		g_string_append(name, "[]");
	return g_string_free(name, FALSE);
}

static struct ht_jvm_shape read_shape(const struct jvm *jvm, uint64_t klass, const char *name)
{
	struct ht_jvm_shape shape =
		ht_jvm_shape_of(jvm_field(jvm, klass, JVM_KLASS_LAYOUT, sizeof(uint32_t)));

	/* Each of these has room for its class's static fields, and holds its own size in words. */
	if (!strcmp(name, "java.lang.Class"))
		return (struct ht_jvm_shape){0, sizeof(uint64_t),
					     jvm_field(jvm, 0, JVM_MIRROR_SIZE_OFFSET, 1)};
	shape.count_offset = jvm->layout.header_bytes;
	return shape;
}

static void *load_class(struct jvm *jvm, uint64_t klass)
{
	uint64_t symbol = jvm_pointer(jvm, klass, JVM_KLASS_NAME);
	g_autofree char *internal = jvm_symbol(jvm, symbol);
	g_autofree char *name = NULL;
	struct jvm_class *class;

	if (!internal)
		return NULL;
	name = jvm_spell_type(internal);
	class = g_new0(struct jvm_class, 1);
	class->name = profile_text(jvm->profile, name);
	class->shape = read_shape(jvm, klass, name);
	jvm_guard(jvm, &class->entry, klass + jvm->layout.at[JVM_KLASS_NAME]);
	/* A Symbol's first word holds a hash of it. */
	jvm_guard(jvm, &class->entry, symbol);
	return class;
}

const struct jvm_class *jvm_class(struct jvm *jvm, uint64_t klass)
{
	return jvm_look_up(jvm, JVM_CLASSES, klass, load_class);
}
