// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What the .NET sampler makes of type names, event streams and method events. */
#include "profile/coreclr/coreclr.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define METHOD_LOAD 143
#define PRECOMPILED_ENTRY 159
#define EVENTS 200

static void spells_types_as_csharp_does(G_GNUC_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{"System.Byte[]", "System.Byte[]"},
		{"System.Byte[,][]", "System.Byte[][,]"},
		{"Generic`1[System.Int32][,]", "Generic<System.Int32>[,]"},
		{"Map`2+Entry[A,List`1[B[]]][]", "Map<A, List<B[]>>.Entry[]"},
		{"Outer`1+Inner`2[A,B,C]", "Outer<A>.Inner<B, C>"},
		{"Program+<Main>d__0", "Program.<Main>d__0"},
		{"Odd\\,Name\\[\\+[]", "Odd,Name[+[]"},
		{"NoArity[A]", "NoArity<A>"},
		{"Open`1", "Open`1"},
		{"System.Int32*[]", "System.Int32*[]"},
		{"Cut`1[System.In", "Cut`1[System.In"},
		{"", ""},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *spelled = coreclr_spell_type(cases[i][0]);

		assert_string_equal(spelled, cases[i][1]);
	}
}

static void spelling_keeps_every_letter(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	static const char alphabet[] = "aaa`12[[]],+*\\";

	for (unsigned round = 0; round < 50000; round++) {
		g_autoptr(GString) name = g_string_new(NULL);
		g_autofree char *spelled = NULL;
		int letters = 0;

		for (int left = g_rand_int_range(random, 0, 16); left; left--) {
			g_string_append_c(name,
					  alphabet[g_rand_int_range(random, 0, strlen(alphabet))]);
			letters += name->str[name->len - 1] == 'a';
		}
		spelled = coreclr_spell_type(name->str);
		for (const char *at = spelled; *at; at++)
			letters -= *at == 'a';
		assert_int_equal(letters, 0);
	}
}

static void put(GByteArray *out, uint64_t number, size_t size)
{
	g_byte_array_append(out, (const uint8_t *)&number, size);
}

static void put_text(GByteArray *out, const char *text)
{
	for (size_t i = 0; i <= strlen(text); i++)
		put(out, text[i], sizeof(uint16_t));
}

/* Events take their kind and a sequence number only at the start of a block. */
static void put_block(GByteArray *out, const char *type, const GByteArray *payload, unsigned count)
{
	g_autoptr(GByteArray) body = g_byte_array_new();

	put(body, 4, 2);
	put(body, 1, 2);
	g_byte_array_append(body, (const uint8_t *)"\x83\x01\x81\x01\x07\x00\x09", 7);
	put(body, payload->len, 1);
	for (unsigned i = 0; i < count; i++) {
		if (i)
			put(body, 0x0900, 2);
		g_byte_array_append(body, payload->data, payload->len);
	}
	put(out, 0x010505, 3);
	put(out, 0, 8);
	put(out, strlen(type), 4);
	g_byte_array_append(out, (const uint8_t *)type, strlen(type));
	put(out, 6, 1);
	put(out, body->len, 4);
	put(out, 0, -out->len % 4);
	g_byte_array_append(out, body->data, body->len);
	put(out, 6, 1);
}

static GByteArray *make_stream(void)
{
	static const char start[] = "Nettrace\x14\0\0\0!FastSerialization.1";
	g_autoptr(GByteArray) definition = g_byte_array_new(), payload = g_byte_array_new();
	GByteArray *out = g_byte_array_new();

	g_byte_array_append(out, (const uint8_t *)start, sizeof(start) - 1);
	put(definition, 1, 4);
	put_text(definition, "provider");
	put(definition, METHOD_LOAD, 4);
	put_block(out, "MetadataBlock", definition, 1);
	put(payload, 0xabcdef, 3);
	put_block(out, "EventBlock", payload, EVENTS / 2);
	put_block(out, "StackBlock", payload, 1);
	put_block(out, "EventBlock", payload, EVENTS / 2);
	put(out, 1, 1);
	return out;
}

static void count_event(void *count, uint32_t event_id, const uint8_t *payload, size_t size)
{
	*(unsigned *)count +=
		event_id == METHOD_LOAD && size == 3 && !memcmp(payload, "\xef\xcd\xab", 3);
}

static bool feed_in_pieces(const GByteArray *bytes, GRand *random, unsigned *count)
{
	struct nettrace *stream = nettrace_new(count_event, count);
	bool intact = true;

	for (size_t at = 0, size; at < bytes->len; at += size) {
		size = g_rand_int_range(random, 1, 40);
		intact = nettrace_feed(stream, bytes->data + at, MIN(size, bytes->len - at));
	}
	nettrace_free(stream);
	return intact;
}

static void reads_a_stream_however_it_is_cut_or_damaged(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	unsigned refused = 0;

	for (unsigned round = 0; round < 2000; round++) {
		g_autoptr(GByteArray) bytes = make_stream();
		unsigned count = 0;

		assert_true(feed_in_pieces(bytes, random, &count));
		assert_int_equal(count, EVENTS);
		bytes->data[g_rand_int_range(random, 0, (int)bytes->len)] = g_rand_int(random);
		refused += !feed_in_pieces(bytes, random, &count);
		assert_in_range(count, EVENTS, 2 * EVENTS);
	}
	assert_true(refused > 0);
}

/* A `size` of 0 tells of a precompiled method. */
static void load(struct methods *methods, const char *name, uint64_t start, uint32_t size)
{
	g_autoptr(GByteArray) payload = g_byte_array_new();

	put(payload, 1, 8);
	if (size) {
		put(payload, 2, 8);
		put(payload, start, 8);
		put(payload, size, 4);
		put(payload, 0, 8);
	}
	put_text(payload, "T`1[A]");
	put_text(payload, name);
	put_text(payload, "void ()");
	put(payload, start, 8);
	methods_take_event(methods, size ? METHOD_LOAD : PRECOMPILED_ENTRY, payload->data,
			   payload->len);
}

static void new_code_replaces_old(G_GNUC_UNUSED void **state)
{
	struct profile *profile = profile_new(false);
	struct methods *methods = methods_new();

	load(methods, "Old", 0x1010, 0x10);
	load(methods, "Kept", 0x1040, 0x10);
	load(methods, "New", 0x1000, 0x40);
	load(methods, "Second", 0x9100, 0);
	load(methods, "First", 0x9000, 0);
	assert_null(methods_frame(methods, 0xfff, profile));
	assert_string_equal(methods_frame(methods, 0x1018, profile)->function, "T<A>.New");
	assert_string_equal(methods_frame(methods, 0x1040, profile)->function, "T<A>.Kept");
	assert_null(methods_frame(methods, 0x1050, profile));
	assert_string_equal(methods_frame(methods, 0x90ff, profile)->function, "T<A>.First");
	assert_string_equal(methods_frame(methods, 0x9100, profile)->function, "T<A>.Second");
	assert_null(methods_frame(methods, 0x100000, profile));
	methods_free(methods);
	profile_free(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spells_types_as_csharp_does),
		cmocka_unit_test(spelling_keeps_every_letter),
		cmocka_unit_test(reads_a_stream_however_it_is_cut_or_damaged),
		cmocka_unit_test(new_code_replaces_old),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
