/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where a JVM is probed for a profile. */
#pragma once

#include "profile/hotspot/layout.h"

/* The state of a bound instance: a layout, or why there will be no samples. */
struct jvm_binding {
	struct jvm_layout layout;
	const char *refusal;
	bool counts_all_frees;
};

/* Makes two plans. The one that yields has only the event outside a TLAB. */
extern const struct adapter jvm_sites_adapter;
