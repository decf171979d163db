// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/coreclr/duty.h"

/* Of any thread's time, in the long run. With the savings it stays under 5% of 10 seconds. */
#define SHARE 0.03
/* A burst of about 2 GB keeps every event. */
#define SAVINGS_NS (3500 * NS_PER_MS)
/* A session ends only when its thread wakes, each 100 ms. This asks just before the first time. */
#define LEAST_ON_NS (80 * NS_PER_MS)
/* Gaps vary by this much either way, so that no period of the program stays in step with them. */
#define JITTER 0.5

void duty_init(struct duty *duty, unsigned processors, uint32_t seed)
{
	*duty = (struct duty){.costs = g_hash_table_new(NULL, NULL),
			      .random = g_rand_new_with_seed(seed),
			      .processors = processors};
}

void duty_clear(struct duty *duty)
{
	g_hash_table_unref(duty->costs);
	g_rand_free(duty->random);
}

void duty_charge(struct duty *duty, pid_t tid, uint64_t cost_ns)
{
	void *key = GINT_TO_POINTER(tid);

	cost_ns += GPOINTER_TO_SIZE(g_hash_table_lookup(duty->costs, key));
	g_hash_table_insert(duty->costs, key, GSIZE_TO_POINTER(cost_ns));
}

/* Threads that share a processor also lose what the others there do. */
static uint64_t take_largest_cost(struct duty *duty)
{
	uint64_t most_ns = 0, all_ns = 0;
	GHashTableIter each;
	void *cost;

	for (g_hash_table_iter_init(&each, duty->costs);
	     g_hash_table_iter_next(&each, NULL, &cost);) {
		most_ns = MAX(most_ns, GPOINTER_TO_SIZE(cost));
		all_ns += GPOINTER_TO_SIZE(cost);
	}
	g_hash_table_remove_all(duty->costs);
	return MAX(most_ns, all_ns / duty->processors);
}

uint64_t duty_pay(struct duty *duty, uint64_t now_ns)
{
	uint64_t cost_ns = take_largest_cost(duty);
	double debt_ns;

	allowance_spend(&duty->allowance, now_ns, cost_ns, SHARE);
	if (duty->resting || now_ns < duty->since_ns + LEAST_ON_NS ||
	    allowance_open(&duty->allowance, now_ns, SAVINGS_NS))
		return cost_ns;
	debt_ns = (double)(duty->allowance.due_ns - now_ns - SAVINGS_NS);
	duty->resting = true;
	duty->since_ns = now_ns;
	duty->resume_ns =
		now_ns +
		(uint64_t)(debt_ns * g_rand_double_range(duty->random, 1 - JITTER, 1 + JITTER));
	return cost_ns;
}

void duty_resume(struct duty *duty, uint64_t now_ns)
{
	duty->resting = false;
	duty->last_gap_ns = now_ns - duty->since_ns;
	duty->all_gaps_ns += duty->last_gap_ns;
	duty->since_ns = now_ns;
}

bool duty_is_pressed(const struct duty *duty, uint64_t now_ns)
{
	return duty->resting || !allowance_open(&duty->allowance, now_ns, SAVINGS_NS / 2);
}
