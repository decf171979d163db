/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One process's pauses, by collector and kind. */
#pragma once

#include "runtime/plan.h"
#include "trace/snapshot.h"

struct collector_account {
	uint8_t id;
	pid_t tid;
	const char *runtime;
	enum accuracy accuracy;
	const char *reason;
	bool ended; /* its thread has exited */
	uint64_t current_pause_ns;
	GArray *kinds;	 /* struct pause_kind_report, with only what is not yet reported in `recent`
			  */
	GArray *regions; /* struct region_report */
};

/* Of struct collector_account. */
GPtrArray *pause_ledger_new(void);

/* Opens the account if need be. One for a thread takes over the accuracy of the collector's others.
 */
struct collector_account *pause_ledger_account(GPtrArray *ledger, uint8_t id, const char *runtime,
					       pid_t tid);

/* Takes the growth of one cell from `before` to `after`. */
void collector_account_add(struct collector_account *account, struct pause_kind kind,
			   uint32_t bucket, const struct ht_pause_cell *before,
			   const struct ht_pause_cell *after);

/* Lists the regions that have a name and a size. Returns how many there are. */
unsigned regions_describe(const struct collector_plan *plan, const uint64_t bytes[HT_REGIONS],
			  struct region_report regions[HT_REGIONS]);

/* Appends struct collector_report. */
void pause_ledger_report(GPtrArray *ledger, GArray *collectors);
void pause_ledger_drop_ended(GPtrArray *ledger);
