// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The input is a file that a target has mapped. */
#include "fuzz.h"

#include "binary/usdt.h"

#define USDT_ARGUMENTS 12

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GPtrArray) plans = NULL;
	g_autoptr(GArray) probes = NULL;
	struct ht_operand operand;
	struct binary *binary;

	if (binary_open(fuzz_file(data, size), "input", &binary))
		return 0;
	plans = fuzz_plans(binary, size % 2);
	list_for_each(const struct plan, plan, plans) {
		g_autoptr(GPtrArray) levels = plan_list_new();

		if (plan->adapter->plan_large)
			plan->adapter->plan_large(plan, levels);
	}
	probes = usdt_find(binary, NULL, NULL);
	array_for_each(const struct usdt_probe, probe, probes)
		for (unsigned number = 1; number <= USDT_ARGUMENTS; number++)
			usdt_argument(binary, probe, number, &operand);
	binary_unref(binary);
	return 0;
}
