/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What this machine lets heaptop do. */
#pragma once

#include "base/base.h"

struct feature {
	const char *name;
	bool available;
	bool required;
	/* If available, a detail or NULL. Otherwise what follows from it and how to mend it. */
	const char *detail;
};

/* struct feature: privileges, lockdown, BTF, program and link types, the cost of a trap. */
GArray *support_probe(void);

/* Says what is missing first, if a required feature is. Quick, as it loads no program. */
int support_require(void);
