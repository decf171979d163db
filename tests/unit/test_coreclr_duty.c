// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* When .NET's allocation events are on, and who gets the bytes of the time when they are not. */
#include "profile/coreclr/duty.h"
#include "profile/coreclr/gaps.h"
#include "profile/tally.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define STEP_NS (10 * NS_PER_MS)
#define STEPS_PER_SECOND (NS_PER_SEC / STEP_NS)
#define PROCESSORS 4
#define MEGABYTE (1 << 20)

/* The part of `seconds` with events on, if those take `load` of each of these threads' time. */
static double time_on(unsigned threads, double load, unsigned seconds, uint32_t seed)
{
	uint64_t steps = seconds * STEPS_PER_SECOND, steps_on = 0, now_ns = NS_PER_SEC;
	struct duty duty;

	duty_init(&duty, PROCESSORS, seed);
	for (uint64_t step = 0; step < steps; step++) {
		steps_on += !duty.resting;
		for (unsigned tid = 1; tid <= threads && !duty.resting; tid++)
			duty_charge(&duty, (pid_t)tid, (uint64_t)(load * STEP_NS));
		now_ns += STEP_NS;
		duty_pay(&duty, now_ns);
		if (duty.resting && now_ns >= duty.resume_ns)
			duty_resume(&duty, now_ns);
	}
	duty_clear(&duty);
	return (double)steps_on / (double)steps;
}

static void no_thread_loses_five_percent_of_ten_seconds(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (uint32_t round = 0; round < 200; round++) {
		double load = g_rand_double_range(random, 0.04, 0.7);
		unsigned threads = g_rand_int_range(random, 1, PROCESSORS + 1);

		assert_float_equal(load * time_on(threads, load, 10, round), 0.04, 0.01);
		assert_float_equal(load * time_on(threads, load, 100, round), 0.031, 0.002);
	}
}

static void slow_threads_keep_every_event(G_GNUC_UNUSED void **state)
{
	assert_float_equal(time_on(PROCESSORS, 0.029, 100, 1), 1, 0);
	assert_float_equal(time_on(1, 0.1, 1, 1), 1, 0);
}

static void threads_on_one_processor_add_up(G_GNUC_UNUSED void **state)
{
	assert_float_equal(time_on(10 * PROCESSORS, 0.01, 100, 1), 0.31, 0.02);
}

static void the_cost_of_events_does_not_change_a_level(G_GNUC_UNUSED void **state)
{
	unsigned level = gaps_level(100 * MEGABYTE, STEP_NS, 0);

	assert_int_equal(gaps_level(50 * MEGABYTE, STEP_NS, STEP_NS / 2), level);
	assert_int_equal(gaps_level(50 * MEGABYTE, STEP_NS, 0), level - 2);
	assert_int_equal(gaps_level(0, 0, STEP_NS), 0);
	assert_int_equal(gaps_level(UINT64_MAX, 0, 0), GAP_LEVELS - 1);
}

static void see(struct gaps *gaps, unsigned level, const char *type, double bytes)
{
	gaps_add_seen_step(gaps, level);
	gaps_add_sample(gaps, level, &(struct sample){.type = type, .weights = {1, bytes, 0, 0}});
}

static double bytes_of(const struct profile *profile, const char *type)
{
	GHashTableIter each;
	void *key;

	for (g_hash_table_iter_init(&each, profile->tallies);
	     g_hash_table_iter_next(&each, &key, NULL);) {
		const struct sample *sample = key;

		if (sample->relative && g_str_equal(sample->type, type))
			return sample->weights.bytes;
	}
	return 0;
}

static void unseen_bytes_go_to_samples_of_their_speed(G_GNUC_UNUSED void **state)
{
	struct profile *profile = profile_new(false);
	struct gaps gaps = {0};

	see(&gaps, 10, "slow", 3);
	see(&gaps, 10, "also slow", 1);
	see(&gaps, 2, "only while seen", 1000);
	assert_false(gaps_add_unseen_step(&gaps, 10, 300 * MEGABYTE));
	assert_false(gaps_add_unseen_step(&gaps, 11, 100 * MEGABYTE));
	assert_false(gaps_add_unseen_step(&gaps, 16, MEGABYTE));
	assert_true(gaps_add_unseen_step(&gaps, 16, 99 * MEGABYTE));
	assert_false(gaps_add_unseen_step(&gaps, 16, 100 * MEGABYTE));
	see(&gaps, 17, "fast", 1);
	gaps_finish(&gaps, profile);
	assert_float_equal(bytes_of(profile, "slow"), 300 * MEGABYTE, 1);
	assert_float_equal(bytes_of(profile, "also slow"), 100 * MEGABYTE, 1);
	assert_float_equal(bytes_of(profile, "fast"), 200 * MEGABYTE, 1);
	assert_float_equal(bytes_of(profile, "only while seen"), 0, 0);
	profile_free(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_thread_loses_five_percent_of_ten_seconds),
		cmocka_unit_test(slow_threads_keep_every_event),
		cmocka_unit_test(threads_on_one_processor_add_up),
		cmocka_unit_test(the_cost_of_events_does_not_change_a_level),
		cmocka_unit_test(unseen_bytes_go_to_samples_of_their_speed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
