// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The table of samplers. */
#include "profile/sampler.h"

extern const struct sampler hotspot_sampler;
extern const struct sampler coreclr_sampler;
extern const struct sampler go_sampler;

const struct sampler *const *samplers_all(void)
{
	static const struct sampler *const rows[] = {&hotspot_sampler, &coreclr_sampler,
						     &go_sampler, NULL};

	return rows;
}
