/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* When the allocation events are on. The runtime fixes their rate, so only gaps bound their cost.
 */
#pragma once

#include "trace/allowance.h"

struct duty {
	struct allowance allowance;
	GHashTable *costs; /* nanoseconds by TID, since the last payment */
	GRand *random;
	unsigned processors;
	bool resting;	   /* the events should be off */
	uint64_t since_ns; /* they were last turned on or off */
	uint64_t resume_ns;
	uint64_t last_gap_ns;
	uint64_t all_gaps_ns; /* but for one that is going on */
};

void duty_init(struct duty *duty, unsigned processors, uint32_t seed);
void duty_clear(struct duty *duty);

void duty_charge(struct duty *duty, pid_t tid, uint64_t cost_ns);
/* Pays for the charges so far, and may begin a gap. Returns what the busiest thread has lost. */
uint64_t duty_pay(struct duty *duty, uint64_t now_ns);
/* Ends the gap. It is due at `resume_ns`; the next one makes up for any that is cut short. */
void duty_resume(struct duty *duty, uint64_t now_ns);

/* Whether gaps have begun, or soon may. */
bool duty_is_pressed(const struct duty *duty, uint64_t now_ns);
