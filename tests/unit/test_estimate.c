// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The estimate from windows, on simulated threads whose true rate is known. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "trace/estimate.h"

#define WINDOW_NS 1500000.0
#define TRAP_NS 700.0

/* A thread that spends `call_ns` on each call of `size` bytes, and is on a CPU for `share`. */
static struct window_sample window(double call_ns, double size, double share)
{
	double calls = WINDOW_NS * share / (call_ns + TRAP_NS);

	return (struct window_sample){
		.bytes = calls * size,
		.calls = calls,
		.hits = calls,
		.wall_ns = WINDOW_NS,
		.cpu_ns = WINDOW_NS * share,
		.probe_ns = calls * TRAP_NS,
		.probe_doubt_ns = calls * TRAP_NS / 10,
	};
}

static void test_the_cost_of_traps_is_taken_out(void **state G_GNUC_UNUSED)
{
	for (unsigned call_ns = 30; call_ns < 100000; call_ns *= 3) {
		struct evidence evidence = {0};
		struct rate rate;

		for (unsigned i = 1; i <= 8; i++) {
			struct window_sample sample = window(call_ns, 64, i / 8.0);

			evidence_add(&evidence, &sample);
		}
		assert_true(evidence_rate(&evidence, &rate));
		assert_true(fabs(rate.bytes * call_ns / 64 - 1) < 1e-9);
		assert_true(fabs(rate.calls * call_ns - 1) < 1e-9);
		/* Traps that cost a tenth more would mean a rate that is this much higher. */
		assert_true(rate.bytes + rate.systematic_margin >=
			    64 / fmax(call_ns - TRAP_NS / 10, 4));
	}
}

static void test_few_windows_give_no_rate(void **state G_GNUC_UNUSED)
{
	struct window_sample busy = window(1000, 64, 1);
	struct window_sample glimpse = window(1000, 64, 0.001);
	struct evidence evidence = {0};
	struct rate rate;

	for (unsigned i = 0; i < 3; i++) {
		assert_false(evidence_rate(&evidence, &rate));
		evidence_add(&evidence, &busy);
	}
	evidence = (struct evidence){0};
	evidence_add(&evidence, &busy);
	for (unsigned i = 0; i < 20; i++)
		evidence_add(&evidence, &glimpse);
	assert_false(evidence_rate(&evidence, &rate));
}

/* Half of the time in each of two phases: slow traps must not make the hot one count for less. */
static void test_phases_count_by_their_time(void **state G_GNUC_UNUSED)
{
	struct window_sample hot = window(100, 64, 1);
	struct window_sample calm = window(100000, 64, 1);
	struct evidence evidence = {0};
	struct rate rate;

	for (unsigned i = 0; i < 10; i++)
		evidence_add(&evidence, i % 2 ? &hot : &calm);
	assert_true(evidence_rate(&evidence, &rate));
	assert_true(fabs(rate.calls / ((1 / 100.0 + 1 / 100000.0) / 2) - 1) < 1e-9);
}

static void test_the_interval_holds_the_truth(void **state G_GNUC_UNUSED)
{
	static const double duties[] = {0.2, 0.5, 0.9};
	/* Ten seconds give about 40. With much fewer, a short phase can be missed altogether. */
	static const unsigned counts[] = {40, 100, 300};
	g_autoptr(GRand) random = g_rand_new_with_seed(5);

	for (unsigned load = 0; load < G_N_ELEMENTS(duties) * G_N_ELEMENTS(counts); load++) {
		double duty = duties[load % G_N_ELEMENTS(duties)];
		double truth = 64 * (duty / 2000 + (1 - duty) / 50000);
		unsigned held = 0;

		for (unsigned run = 0; run < 1000; run++) {
			struct evidence evidence = {0};
			struct rate rate;

			for (unsigned i = 0; i < counts[load / G_N_ELEMENTS(duties)]; i++) {
				/* Sizes are exponential, with a mean of 64. */
				struct window_sample sample =
					window(g_rand_double(random) < duty ? 2000 : 50000,
					       -64 * log(1 - g_rand_double(random)), 1);

				evidence_add(&evidence, &sample);
			}
			assert_true(evidence_rate(&evidence, &rate));
			held += fabs(rate.bytes - truth) <=
				rate.random_margin + rate.systematic_margin;
		}
		assert_in_range(held, 890, 1000);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_cost_of_traps_is_taken_out),
		cmocka_unit_test(test_few_windows_give_no_rate),
		cmocka_unit_test(test_phases_count_by_their_time),
		cmocka_unit_test(test_the_interval_holds_the_truth),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
