/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Except with G1, code that JDK 8's C1 has compiled refills its TLAB in a stub, without calling the
 * JVM. No uprobe fits in generated code, so hardware breakpoints make those calls events.
 */
#pragma once

#include "profile/hotspot/jvm.h"
#include "trace/allowance.h"

struct stubs {
	int program;
	bool budgeted;
	int error;
	GArray *groups;	    /* NULL until the JVM has made its stubs, and while they rest */
	uint64_t probed_ns; /* since when; UINT64_MAX while they rest */
	bool have_rested;
	struct allowance cost;
	uint64_t unpaid_ns;
	/* At the last review. */
	uint64_t reviewed_ns;
	uint64_t switches;
	uint64_t cpu_ns;
};

/* Returns NULL if the JVM has no such stubs. */
struct stubs *stubs_new(const struct jvm *jvm, bool budgeted);
void stubs_free(struct stubs *stubs);

void stubs_note_event(struct stubs *stubs, const struct ht_jvm_record *event);
/* The `jvm` must be set to the present, as for a record. */
void stubs_poll(struct stubs *stubs, const struct jvm *jvm);
