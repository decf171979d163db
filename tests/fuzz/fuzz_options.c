// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The input is a command line, an argument a line. It is only parsed. */
#include "fuzz.h"

#include "cli/options.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strdup_printf("heaptop\n%.*s", (int)size, (const char *)data);
	g_auto(GStrv) words = g_strsplit(text, "\n", 0);
	unsigned count = g_strv_length(words);
	g_autofree char **arguments = g_memdup2(words, (count + 1) * sizeof(*words));
	struct options options;

	if (options_parse((int)count, arguments, &options) == 0) {
		g_assert(options.budget_percent >= 0 && options.budget_percent <= 100);
		g_assert(options.interval_ns > 0);
	}
	options_clear(&options);
	return 0;
}
