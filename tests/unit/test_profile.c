// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The weights of samples, and their scaling to a snapshot. */
#include "bpf/sample_pace.h"
#include "profile/native/module.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define assert_near(value, wanted, share) assert_float_equal((value) / (wanted), 1, share)

static void chance_is_exponential(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);

	for (int i = 0; i < 100000; i++) {
		uint64_t mean = (uint64_t)exp2(g_rand_double_range(dice, 0, 33));
		uint64_t size = (uint64_t)((double)mean * exp2(g_rand_double_range(dice, -12, 12)));

		size = MAX(size, 1);
		assert_near((double)ht_sample_chance(size, mean) / HT_CERTAIN,
			    -expm1(-(double)size / (double)mean), 0.002);
	}
}

/* A tight loop of 50 million calls a second, with one large call for 1,024 small ones. */
static void weights_are_unbiased_and_samples_few(G_GNUC_UNUSED void **state)
{
	const uint64_t calls = 20000000, call_ns = 20, sizes[] = {64, 65536};
	g_autoptr(GRand) dice = g_rand_new_with_seed(2);
	double bytes[2] = {0}, estimate[2] = {0};
	struct ht_pace pace = {.mean = 1 << 20};
	unsigned samples = 0;

	for (uint64_t i = 0; i < calls; i++) {
		bool large = i % 1025 == 0;
		uint64_t chance;

		ht_pace_relax(&pace, i * call_ns);
		chance = ht_pace_choose(&pace, 1, HT_PACE_STEPS, sizes[large], g_rand_int(dice));
		bytes[large] += (double)sizes[large];
		estimate[large] += chance ? (double)ht_sample_weight(sizes[large], chance) : 0;
		samples += chance != 0;
	}
	assert_in_range(samples, 1000, 3000);
	assert_near(estimate[0], bytes[0], 3 / sqrt(samples / 2.0));
	assert_near(estimate[1], bytes[1], 3 / sqrt(samples / 2.0));
	ht_pace_relax(&pace, 60 * NS_PER_SEC);
	assert_int_equal(pace.mean, 0);
}

struct thread_case {
	uint64_t bytes;
	unsigned samples; /* of 1,000 bytes each */
};

struct outcome {
	double sampled;
	double unsampled;
};

/* What the first thread's rows hold. The rows of all must add up to the heap's total. */
static struct outcome scale(const struct thread_case *threads, unsigned count, bool relative)
{
	struct profile *profile = profile_new(false);
	const struct frame *site = profile_frame(profile, "site", NULL, 0);
	g_autoptr(GArray) reports = g_array_new(FALSE, FALSE, sizeof(struct thread_report));
	g_autoptr(GArray) heaps = g_array_new(FALSE, FALSE, sizeof(struct heap_report));
	g_autoptr(GArray) processes = g_array_new(FALSE, FALSE, sizeof(struct process_report));
	struct heap_report heap = {.name = "heap", .source = "counter", .threads = reports};
	struct process_report process = {.id = 7, .comm = "comm", .heaps = heaps};
	struct sample sample = {
		.process_id = 7, .heap = "heap", .weights = {.objects = 1, .bytes = 1000}};
	const struct profile_report *report;
	struct outcome outcome = {0};

	sample.stack = profile_stack(profile, &site, 1, false);
	sample.relative = relative;
	for (unsigned i = 0; i < count; i++) {
		struct thread_report thread = {.tid = (pid_t)i + 1,
					       .total.bytes = threads[i].bytes};

		g_array_append_val(reports, thread);
		heap.total.bytes += threads[i].bytes;
		sample.tid = thread.tid;
		for (unsigned taken = 0; taken < threads[i].samples; taken++)
			profile_add(profile, &sample, 1);
	}
	g_array_append_val(heaps, heap);
	g_array_append_val(processes, process);
	report = profile_finish(profile, &(struct snapshot){.processes = processes});
	assert_near(report->bytes, (double)heap.total.bytes, 1e-6);
	array_for_each(const struct profile_row, row, report->rows) {
		if (row->tid == 1)
			*(row->stack == sample.stack ? &outcome.sampled : &outcome.unsampled) +=
				row->weights.bytes;
	}
	profile_free(profile);
	return outcome;
}

static void assert_outcome(struct outcome outcome, unsigned sampled, unsigned unsampled)
{
	assert_int_equal(lround(outcome.sampled), sampled);
	assert_int_equal(lround(outcome.unsampled), unsampled);
}

static void only_chance_is_scaled_away(G_GNUC_UNUSED void **state)
{
	assert_outcome(scale((struct thread_case[]){{110000, 100}}, 1, false), 110000, 0);
	assert_outcome(scale((struct thread_case[]){{90000, 100}}, 1, false), 90000, 0);
	assert_outcome(scale((struct thread_case[]){{300000, 100}}, 1, false), 100000, 200000);
	assert_outcome(scale((struct thread_case[]){{300000, 100}}, 1, true), 300000, 0);
	assert_outcome(scale((struct thread_case[]){{50000, 0}, {90000, 90}}, 2, true), 0, 50000);
}

static void small_threads_are_scaled_together(G_GNUC_UNUSED void **state)
{
	struct thread_case threads[100];

	for (unsigned i = 0; i < G_N_ELEMENTS(threads); i++)
		threads[i] = (struct thread_case){110, i % 10 == 0};
	assert_outcome(scale(threads, G_N_ELEMENTS(threads), false), 1100, 0);
}

static void any_samples_add_up(G_GNUC_UNUSED void **state)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(3);
	struct thread_case threads[6];

	for (int round = 0; round < 1000; round++) {
		for (unsigned i = 0; i < G_N_ELEMENTS(threads); i++) {
			threads[i].bytes = (1U << g_rand_int_range(dice, 0, 22)) - (i > 0);
			threads[i].samples = (1U << g_rand_int_range(dice, 0, 6)) - 1;
		}
		scale(threads, G_N_ELEMENTS(threads), round % 2);
	}
}

/* Each parameter is a pair of the one before: 2^30 names in all. */
static void demangling_is_bounded(G_GNUC_UNUSED void **state)
{
	g_autoptr(GString) symbol = g_string_new("_Z1fI1p");
	g_autofree char *name = NULL;

	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRST"; *digit; digit++)
		g_string_append_printf(symbol, "S_IS%c_S%c_E", *digit, *digit);
	name = names_demangle(g_string_append(symbol, "Evv")->str);
	assert_true(g_str_has_prefix(name, "f<p, f<p, p>"));
	assert_in_range(strlen(name), 2000, 3000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(chance_is_exponential),
		cmocka_unit_test(weights_are_unbiased_and_samples_few),
		cmocka_unit_test(only_chance_is_scaled_away),
		cmocka_unit_test(small_threads_are_scaled_together),
		cmocka_unit_test(any_samples_add_up),
		cmocka_unit_test(demangling_is_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
