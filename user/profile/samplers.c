// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The table of samplers. */
#include "profile/sampler.h"

extern const struct sampler hotspot_sampler __attribute__((weak));
extern const struct sampler coreclr_sampler __attribute__((weak));
extern const struct sampler go_sampler __attribute__((weak));

const struct sampler *const *samplers_all(void)
{
	const struct sampler *rows[] = {&hotspot_sampler, &coreclr_sampler, &go_sampler};
	static const struct sampler *present[G_N_ELEMENTS(rows) + 1];
	unsigned count = 0;

	for (unsigned i = 0; i < G_N_ELEMENTS(rows); i++)
		if (rows[i])
			present[count++] = rows[i];
	return present;
}
