/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One process's bytes, by heap and thread: takes records and windows, and gives reports. */
#pragma once

#include "runtime/plan.h"
#include "trace/estimate.h"
#include "trace/snapshot.h"

/* An amount that grows by exact counts and by estimates. */
struct balance {
	uint64_t new_bytes; /* counted since the last report */
	uint64_t new_calls;
	struct amount total;
	double random_variance;
	double fixed_margin;
	double estimated_bytes;
	double estimated_cpu_ns;
	double missed_cpu_ns; /* unwatched, and given up for want of windows */
	bool has_gap;
};

struct thread_account {
	uint64_t key;
	pid_t tid;
	uint32_t exec_count;
	bool exited;
	char comm[HT_COMM_LENGTH];
	char *full_name;
	uint64_t unsettled_cpu_ns; /* unwatched, and not yet estimated */
};

/* One thread in one heap. */
struct tally {
	struct thread_account *thread;
	struct balance balance;
	bool unreadable;
	struct evidence fresh;	 /* since the last report */
	struct evidence history; /* the latest windows before that */
};

struct heap_account {
	uint8_t id;
	const struct heap_plan *plan;
	bool hidden;
	bool used; /* something was counted in it */
	bool unknown;
	bool watched; /* ever */
	bool new_gap;
	const char *reason;
	struct balance balance;
	struct evidence history; /* of all threads */
	GHashTable *tallies;	 /* struct thread_account -> struct tally */
};

struct ledger {
	GPtrArray *heaps;     /* struct heap_account */
	GHashTable *threads;  /* by key */
	GHashTable *records;  /* by serial: the latest of each thread */
	GPtrArray *bypassing; /* names of heaps for which the preload's counts are not used */
	uint64_t execs_without_probes; /* a bit for each exec_count, modulo 64 */
	uint64_t probe_ns;
	uint64_t reported_probe_ns;
	uint64_t cpu_ns;
	uint64_t new_cpu_ns;
	uint64_t new_unwatched_ns;
	uint64_t unwatched_ns;
	uint64_t settled_ns; /* the part of that which was estimated or given up */
	uint64_t unsettled_since_ns;
};

/* Asked for a thread's full name, to g_free(), when its counter or its comm has changed. */
typedef char *thread_namer(void *context, uint8_t heap, uint64_t object);

void ledger_init(struct ledger *ledger);
void ledger_clear(struct ledger *ledger);

/* Opens the heap's account if need be. NULL for an id that is not in use. */
struct heap_account *ledger_heap(struct ledger *ledger, uint8_t id);
struct tally *ledger_tally(struct heap_account *heap, struct thread_account *thread);

/* `reason` is the one word of heap_report. */
void heap_account_mark_gap(struct heap_account *heap, const char *reason);
/* Whether the program of this exec has a heap that is counted within the budget. */
void ledger_set_probed(struct ledger *ledger, uint32_t exec_count, bool probed);
/* The heap is counted in another way from now on, and if `from_start` for the past too. */
void ledger_bypass_preload(struct ledger *ledger, const char *name, bool from_start);

/* Unless `counting`, the record is only a baseline. `last` ends it. */
void ledger_absorb(struct ledger *ledger, const struct ht_thread_record *record, bool counting,
		   bool last, thread_namer *namer, void *context);

/* For a heap that is counted for the whole process. */
void ledger_add_shared(struct ledger *ledger, uint8_t id, uint64_t bytes);

/* Takes what one thread did between two records. `before` is NULL if it started in between. */
void ledger_add_window(struct ledger *ledger, const struct ht_thread_record *before,
		       const struct ht_thread_record *after, struct window_sample timing);
/* For when old windows no longer say anything about the process. */
void ledger_forget_windows(struct ledger *ledger);

/* Appends struct heap_report. Unless `final`, it may put off an estimate until it has more windows.
 */
void ledger_report(struct ledger *ledger, bool final, GArray *heaps);
void ledger_drop_exited(struct ledger *ledger);
