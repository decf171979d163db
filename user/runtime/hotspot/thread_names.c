// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Reads a Java thread's name from the heap. The kernel keeps 15 bytes of it, and none on JDK 8. */
#include "runtime/hotspot/hotspot.h"

#include "process/memory.h"

#define MAX_CHARACTERS 200
/* A pointer of generational ZGC has one of four bits set here, and its address right above that. */
#define Z_REMAPPED_SHIFT 12
#define Z_REMAPPED_MASK 0xf

static uint64_t either_symbol(struct binary *binary, const char *name, const char *older_name)
{
	uint64_t address = binary_symbol_address(binary, name);

	return address ? address : binary_symbol_address(binary, older_name);
}

void thread_names_plan(struct binary *binary, struct name_places *places)
{
	*places = (struct name_places){
		.name_offset =
			binary_symbol_address(binary, "_ZN16java_lang_Thread12_name_offsetE"),
		.value_offset = either_symbol(binary, "_ZN16java_lang_String13_value_offsetE",
					      "_ZN16java_lang_String12value_offsetE"),
		.coder_offset = either_symbol(binary, "_ZN16java_lang_String13_coder_offsetE",
					      "_ZN16java_lang_String12coder_offsetE"),
		.compressed_oops = binary_symbol_address(binary, "UseCompressedOops"),
		.compressed_classes = binary_symbol_address(binary, "UseCompressedClassPointers"),
		.compact_headers = binary_symbol_address(binary, "UseCompactObjectHeaders"),
		.z_collector = binary_symbol_address(binary, "UseZGC"),
		.z_colors_low = binary_symbol_address(binary, "ZPointerLoadShift"),
		.z_generational = binary_symbol_address(binary, "ZGenerational"),
	};
}

static uint64_t read_number(const struct instance *instance, uint64_t address, size_t size)
{
	uint64_t value = 0;

	return memory_read(instance->pid, address, &value, size) ? value : 0;
}

static uint32_t read_variable(const struct instance *instance, uint64_t place, size_t size)
{
	return place ? read_number(instance, instance->bias + place, size) : 0;
}

static uint64_t read_wide_oop(const struct instance *instance, uint64_t address)
{
	const struct name_places *places = &((struct hotspot_facts *)instance->plan->facts)->names;
	uint64_t oop = memory_read_word(instance->pid, address);

	if (!places->z_colors_low || !read_variable(instance, places->z_collector, sizeof(bool)) ||
	    (places->z_generational &&
	     !read_variable(instance, places->z_generational, sizeof(bool))))
		return oop;
	return oop >> (Z_REMAPPED_SHIFT + g_bit_storage(oop >> Z_REMAPPED_SHIFT & Z_REMAPPED_MASK &
							-(oop >> Z_REMAPPED_SHIFT)));
}

static uint64_t read_field(const struct instance *instance, uint64_t object, uint64_t offset_place)
{
	const struct name_places *places = &((struct hotspot_facts *)instance->plan->facts)->names;
	const struct hotspot_state *state = instance->state;
	uint64_t address = object + read_variable(instance, offset_place, sizeof(int32_t));

	if (!read_variable(instance, places->compressed_oops, sizeof(bool)))
		return read_wide_oop(instance, address);
	return memory_read_word(instance->pid, state->oop_base) +
	       (read_number(instance, address, sizeof(uint32_t))
		<< read_number(instance, state->oop_shift, sizeof(int32_t)) % 8);
}

static char *read_string(const struct instance *instance, uint64_t string)
{
	const struct name_places *places = &((struct hotspot_facts *)instance->plan->facts)->names;
	bool compact = read_variable(instance, places->compact_headers, sizeof(bool));
	bool narrow_class = read_variable(instance, places->compressed_classes, sizeof(bool));
	uint64_t array = read_field(instance, string, places->value_offset);
	/* The header is a mark word and, unless that holds it, a class pointer. */
	uint64_t length_offset = compact ? 8 : narrow_class ? 12 : 16;
	uint64_t length = read_number(instance, array + length_offset, sizeof(uint32_t));
	bool latin1 =
		places->coder_offset &&
		!read_number(
			instance,
			string + read_variable(instance, places->coder_offset, sizeof(int32_t)), 1);
	/* JDK 8 has a char[], and later ones a byte[]. */
	size_t size = places->coder_offset ? length : length * sizeof(gunichar2);
	gunichar2 characters[MAX_CHARACTERS];

	/* Where the elements start after a wide class pointer changed in JDK 23. */
	if (!length || size > sizeof(characters) || length_offset == 16 ||
	    !memory_read(instance->pid, array + length_offset + sizeof(uint32_t), characters, size))
		return NULL;
	if (latin1)
		return g_convert((char *)characters, (gssize)size, "UTF-8", "ISO-8859-1", NULL,
				 NULL, NULL);
	return g_utf16_to_utf8(characters, (long)(size / sizeof(gunichar2)), NULL, NULL, NULL);
}

char *thread_names_read(const struct instance *instance, uint64_t counter)
{
	const struct name_places *places = &((struct hotspot_facts *)instance->plan->facts)->names;
	const struct hotspot_state *state = instance->state;
	uint64_t field = counter - state->counter_offset + state->object_offset;
	g_autofree char *printable = NULL;
	g_autofree char *name = NULL;

	if (!places->name_offset || !state->object_offset)
		return NULL;
	if (state->object_is_handle)
		field = memory_read_word(instance->pid, field);
	name = read_string(instance, read_field(instance, read_wide_oop(instance, field),
						places->name_offset));
	printable = name ? text_printable(name) : NULL;
	/* A collector may have moved the objects meanwhile, and what is there now is rarely text.
	 */
	return name && *name && g_str_equal(name, printable) ? g_steal_pointer(&name) : NULL;
}
