// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The Java sampler's codings and estimates, and its readers on a JVM that is all garbage. */
#include "profile/hotspot/mix.h"
#include "profile/tally.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

static void types_are_spelled_as_in_java(G_GNUC_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{"java/util/Map$Entry", "java.util.Map$Entry"},
		{"[[Ljava/lang/String;", "java.lang.String[][]"},
		{"[Z", "boolean[]"},
		{"B", "B"},
		{"[LB;", "B[]"},
		{"a/B$$Lambda+0x0000100", "a.B$$Lambda/0x0000100"},
		{"[", "[]"},
		{"[L", "L[]"},
		{"[\xff", "\xff[]"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = jvm_spell_type(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
	}
}

static void numbers_are_read_in_both_codings(G_GNUC_UNUSED void **state)
{
	const uint8_t bytes[] = {191, 192, 1, 255};
	struct jvm_stream old = {bytes, bytes + sizeof(bytes), false}, new = old;

	assert_int_equal(jvm_stream_number(&old, 17), 191);
	assert_int_equal(jvm_stream_number(&old, 17), 192 + 64);
	assert_int_equal(jvm_stream_number(&new, 21), 190);
	assert_int_equal(jvm_stream_number(&new, 21), 191);
	assert_false(new.failed);
	assert_int_equal(jvm_stream_number(&new, 21), 0);
	assert_true(new.failed);
}

static void size_classes_double(G_GNUC_UNUSED void **state)
{
	for (unsigned bit = 1; bit < 48; bit++) {
		assert_int_equal(ht_size_class(1ULL << bit), bit);
		assert_int_equal(ht_size_class((1ULL << bit) - 1), bit - 1);
	}
}

static double bytes_of(const struct profile *profile, const char *type)
{
	GHashTableIter each;
	double bytes = 0;
	void *member;

	g_hash_table_iter_init(&each, profile->tallies);
	while (g_hash_table_iter_next(&each, &member, NULL)) {
		const struct sample *sample = &((struct tally *)member)->sample;

		bytes += !type || !g_strcmp0(sample->type, type) ? sample->weights.bytes : 0;
	}
	return bytes;
}

static void add_walk(struct mix *mix, const struct ht_jvm_record *record, const char *type,
		     const struct span_part *parts, unsigned count)
{
	g_autoptr(GArray) array = g_array_new(FALSE, FALSE, sizeof(*parts));

	mix_add_span(mix, record, type, g_array_append_vals(array, parts, count));
}

static void take_silence(struct mix *mix, struct ht_jvm_record *record,
			 const struct span_part *part)
{
	g_autoptr(GArray) array = g_array_new(FALSE, FALSE, sizeof(*part));

	mix_take_silence(mix, record, g_array_append_vals(array, part, 1));
}

static const char *const types[] = {"a", "b", "c", "d"};

/* Whatever is walked, glimpsed or unwound, each byte that the events tell of appears once. */
static void no_byte_is_lost_or_doubled(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(3);

	for (int run = 0; run < 500; run++) {
		struct profile *profile = profile_new(false);
		struct mix *mix = mix_new();
		uint64_t time_ns = 0;
		double total = 0;

		for (int events = g_rand_int_range(dice, 1, 40); events--;) {
			uint32_t bits = g_rand_int(dice);
			const char *type = types[bits & 3];
			struct ht_jvm_record record = {
				.header.tid = 1 + (bits >> 2 & 1),
				.size = 16 << (bits >> 3 & 1),
				.span_bytes = (bits >> 4 & 3) * 4096UL,
				.silent_bytes = (bits >> 6 & 1) * 512UL,
				.repeats = bits >> 7 & 1,
				.odds_log2 = bits >> 8 & 3,
				.may_yield = bits >> 22 & 1,
				.at_stub = bits >> 25 & 1,
				.in_stub_tlab = bits >> 26 & 1,
				.recounted_bytes = (bits >> 27 & 1) * 256UL,
				.header.time_ns = time_ns += (bits >> 23 & 3) * NS_PER_SEC,
			};
			struct span_part parts[] = {{types[bits >> 10 & 3], 4, 64, 1024},
						    {bits >> 12 & 1 ? type : NULL, 5, 2, 64}};

			total += (double)(record.size + record.span_bytes + record.silent_bytes +
					  record.recounted_bytes);
			mix_set_stubs_probed(mix, bits >> 28 & 1 ? UINT64_MAX : 0);
			if (!(bits >> 29))
				take_silence(mix, &record, parts);
			mix_add_event(mix, &record, type);
			if (bits >> 13 & 1)
				mix_add_stack(mix, &record, type, NULL);
			if (record.span_bytes && !(bits >> 14 & 3))
				add_walk(mix, &record, type, parts, 2);
			if (!(bits >> 16 & 7))
				mix_add_glimpse(mix, &(struct glimpse){1, types[bits >> 19 & 3], 16,
								       NULL, bits >> 21 & 1});
		}
		mix_finish(mix, profile, 1);
		assert_true(fabs(bytes_of(profile, NULL) / total - 1) < 1e-9);
		profile_free(profile);
	}
}

/* Types a and b have walks, in phases or mixed. Type c ends one span, which has none. */
static double bytes_of_unwalked_type(bool phased)
{
	struct ht_jvm_record record = {.size = 16, .span_bytes = 1600, .repeats = true};
	struct span_part parts[] = {{types[0], 4, 50, 800}, {types[1], 4, 50, 800}};
	struct profile *profile = profile_new(false);
	struct mix *mix = mix_new();
	double bytes;

	for (int i = 0; i < 3; i++)
		mix_add_event(mix, &record, types[i]);
	for (int i = 0; i < 2; i++)
		add_walk(mix, &record, types[i], phased ? parts + i : parts, phased ? 1 : 2);
	mix_finish(mix, profile, 1);
	bytes = bytes_of(profile, types[2]);
	profile_free(profile);
	return bytes;
}

static void an_unwalked_span_is_like_the_others(G_GNUC_UNUSED void **state)
{
	assert_float_equal(bytes_of_unwalked_type(true), 16 + 1600, 0.01);
	assert_float_equal(bytes_of_unwalked_type(false), 16, 0.01);
}

static void silent_bytes_go_to_the_window_before_them(G_GNUC_UNUSED void **state)
{
	static const struct {
		uint64_t time_ms, silent_bytes;
		unsigned type;
	} events[] = {{1, 0, 0}, {2, 0, 1}, {300, 1000, 1}, {600, 3000, 2}, {9000, 7000, 2}};
	struct profile *profile = profile_new(false);
	struct mix *mix = mix_new();

	for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
		struct ht_jvm_record record = {.header.time_ns = events[i].time_ms * NS_PER_MS,
					       .size = 16,
					       .silent_bytes = events[i].silent_bytes,
					       .may_yield = true};

		mix_add_event(mix, &record, types[events[i].type]);
		mix_add_stack(mix, &record, types[events[i].type], NULL);
	}
	assert_float_equal(mix_finish(mix, profile, 1), 7000, 0.01);
	assert_float_equal(bytes_of(profile, types[0]), 16 + 500, 0.01);
	assert_float_equal(bytes_of(profile, types[1]), 32 + 500 + 3000, 0.01);
	assert_float_equal(bytes_of(profile, types[2]), 32, 0.01);
	profile_free(profile);
}

static uint64_t guarded_word;
static unsigned loads;

static void *load_guarded(struct jvm *jvm, uint64_t address)
{
	struct jvm_entry *entry = g_new0(struct jvm_entry, 1);

	jvm_guard(jvm, entry, address);
	loads++;
	return entry;
}

static void an_entry_is_checked_when_something_may_have_been_freed(G_GNUC_UNUSED void **state)
{
	static const struct {
		uint64_t word;
		uint32_t frees;
		bool counts_all_frees;
		unsigned loads;
	} steps[] = {{1, 0, true, 1}, {1, 1, true, 1},	{2, 1, true, 1},
		     {2, 2, true, 2}, {3, 2, false, 3}, {3, 2, false, 3}};
	struct jvm jvm;

	jvm_init(&jvm, getpid(), &(struct jvm_layout){0}, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
		guarded_word = steps[i].word;
		jvm.record_ns = clock_ns(CLOCK_MONOTONIC);
		jvm.record_frees.all = steps[i].frees;
		jvm.counts_all_frees = steps[i].counts_all_frees;
		assert_non_null(
			jvm_look_up(&jvm, JVM_METHODS, (uintptr_t)&guarded_word, load_guarded));
		assert_int_equal(loads, steps[i].loads);
	}
	jvm_clear(&jvm);
}

#define WORDS 1024

/* Mostly pointers to itself, so that walks go deep and in circles. */
static uint64_t garbage(GRand *dice, const uint64_t *memory)
{
	uint32_t bits = g_rand_int(dice);

	if (bits & 3)
		return (uintptr_t)(memory + (bits >> 8) % WORDS);
	return bits & 4 ? (bits >> 8) % 64 : (uint64_t)g_rand_int(dice) << (bits >> 8) % 33;
}

static struct jvm_layout garbage_layout(GRand *dice, const uint64_t *memory)
{
	static const uint8_t segment_map[WORDS] = {0, 1, 2, 1, 0, 0xff};
	struct jvm_layout layout = {
		.version = g_rand_boolean(dice) ? 8 : 25,
		.alignment = 8,
		.call_stub_return = garbage(dice, memory),
		.code_heaps = {{(uintptr_t)memory, (uintptr_t)(memory + WORDS),
				(uintptr_t)segment_map, 4}},
	};

	for (int field = 0; field < JVM_FIELDS; field++) {
		layout.at[field] = g_rand_int_range(dice, 0, 8) * sizeof(uint64_t);
		layout.has[field] = g_rand_boolean(dice);
	}
	return layout;
}

static void garbage_gives_bounded_answers(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(4);
	/* Parts of the pointers are read as numbers, so their values belong to the seed. */
	void *const place = (void *)0x200000000000;
	struct ht_jvm_record *record =
		mmap(place, sizeof(*record) + WORDS * sizeof(uint64_t), PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	uint64_t *memory = (uint64_t *)record->copy;
	unsigned stacks = 0;

	assert_ptr_equal(record, place);
	for (int run = 0; run < 3000; run++) {
		struct jvm_layout layout = garbage_layout(dice, memory);
		struct profile *profile = profile_new(false);
		g_autoptr(GArray) parts = NULL;
		const struct stack *stack;
		uint64_t walked = 0;
		struct jvm jvm;

		for (int i = 0; i < WORDS; i++)
			memory[i] = garbage(dice, memory);
		*record = (struct ht_jvm_record){
			.sp = (uintptr_t)(memory + 1),
			.fp = garbage(dice, memory),
			.pc = garbage(dice, memory),
			.span_start = (uintptr_t)memory,
			.span_bytes = garbage(dice, memory),
			.in_java = g_rand_boolean(dice),
			.may_miss_events = g_rand_boolean(dice),
		};
		record->copied = MIN(record->span_bytes, WORDS * sizeof(uint64_t));
		jvm_init(&jvm, getpid(), &layout, profile);
		jvm.interpreter = (uintptr_t)memory;
		jvm.interpreter_size = WORDS / 2 * sizeof(uint64_t);
		stack = jvm_unwind(&jvm, record);
		stacks += stack != NULL;
		assert_true(!stack || stack->depth <= 2049);
		parts = jvm_walk_span(&jvm, record);
		for (unsigned i = 0; parts && i < parts->len; i++)
			walked += g_array_index(parts, struct span_part, i).bytes;
		assert_true(walked <= record->span_bytes);
		jvm_clear(&jvm);
		profile_free(profile);
	}
	assert_true(stacks > 10);
}

static void the_slow_path_is_found_in_any_order_of_blocks(G_GNUC_UNUSED void **state)
{
#define COMPARE "\x4d\x3b\x9f\xd8\x01\x00\x00" /* cmp r11, [r15 + end] */
#define STORE "\x4d\x89\x9f\xc8\x01\x00\x00"   /* mov [r15 + top], r11 */
#define CALL "\xe8\x00\x00\x00\x00"
#define RET "\xc3"
	static const struct {
		char code[32];
		size_t store_end, call_end;
	} cases[] = {
		{COMPARE "\x73\x08" STORE RET CALL, 16, 22},		    /* jae call */
		{STORE RET COMPARE "\x0f\x82\xeb\xff\xff\xff" CALL, 7, 26}, /* jb store */
		{COMPARE "\x72\x06" CALL RET STORE, 22, 14},		    /* jb store */
		{STORE RET COMPARE "\x73\x02\xeb\xed" CALL, 7, 24}, /* jae call; jmp store */
		{STORE RET "\x72\xf6" CALL, 7, 0},		    /* no compare */
	};
	static uint8_t memory[128 << 10];
	uint8_t *code = memory + sizeof(memory) / 2;
	struct jvm jvm = {.pid = getpid()};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		memcpy(code, cases[i].code, sizeof(cases[i].code));
		assert_int_equal(jvm_slow_path_return(&jvm, (uintptr_t)code + cases[i].store_end),
				 cases[i].call_end ? (uintptr_t)code + cases[i].call_end : 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(types_are_spelled_as_in_java),
		cmocka_unit_test(numbers_are_read_in_both_codings),
		cmocka_unit_test(size_classes_double),
		cmocka_unit_test(no_byte_is_lost_or_doubled),
		cmocka_unit_test(an_unwalked_span_is_like_the_others),
		cmocka_unit_test(silent_bytes_go_to_the_window_before_them),
		cmocka_unit_test(an_entry_is_checked_when_something_may_have_been_freed),
		cmocka_unit_test(the_slow_path_is_found_in_any_order_of_blocks),
		cmocka_unit_test(garbage_gives_bounded_answers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
