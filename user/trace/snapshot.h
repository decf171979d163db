/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * All that outputs see: the state of every traced process at one moment. `total` fields cover the
 * whole run and never fall; `recent` fields cover the time since the previous snapshot, so they add
 * up to the totals. Strings are raw bytes from the target: each output escapes them its own way.
 */
#pragma once

#include "base/base.h"
#include "bpf/heaptop.h"

/* From best to worst: a sum is as good as its worst part. */
enum accuracy {
	ACCURACY_EXACT,
	ACCURACY_ESTIMATED,
	ACCURACY_LOWER_BOUND,
	ACCURACY_UNKNOWN,
};

struct amount {
	enum accuracy accuracy;
	uint64_t bytes;
	uint64_t calls;
	double margin; /* half-width of a 95% interval, in bytes; 0 unless estimated */
};

struct thread_report {
	pid_t tid;
	char *name;
	bool exited;
	struct amount total;
	struct amount recent;
};

struct heap_report {
	/* Interned: valid for ever. A process can have one name twice, with two sources. */
	const char *name;
	const char *source;
	const char *basis;
	const char *reason; /* one word for why it is not exact, such as "budget"; else NULL */
	bool has_calls;
	bool managed; /* a runtime's own heap, as opposed to the native one below it */
	struct amount total;
	struct amount recent;
	double coverage; /* share of the recent CPU time that was watched */
	GArray *threads; /* struct thread_report; empty if the runtime counts per process */
};

struct pause_bucket {
	uint64_t upper_ns; /* inclusive; at most 10% above the bucket's lower end */
	uint64_t pauses;
	uint64_t pause_ns;
};

struct pause_stats {
	uint64_t pauses;
	uint64_t pause_ns;
	uint64_t max_ns;	 /* in a `recent`, known only to the width of its bucket */
	uint64_t stopping_ns;	 /* part of pause_ns spent waiting for threads, or HT_UNKNOWN */
	uint64_t survived_bytes; /* summed over the collections, or HT_UNKNOWN */
	GArray *buckets;	 /* struct pause_bucket, ascending; only those in use */
};

struct pause_kind_report {
	const char *name;   /* interned */
	const char *reason; /* interned; why the runtime collected, or NULL */
	bool gc;
	struct pause_stats total;
	struct pause_stats recent;
};

struct region_report {
	const char *name; /* interned */
	uint64_t bytes;
};

struct collector_report {
	const char *runtime; /* interned */
	const char *reason;  /* as in heap_report */
	pid_t tid;	     /* 0 unless it stops one thread only */
	enum accuracy accuracy;
	uint64_t current_pause_ns;
	struct pause_stats total; /* of the kinds that are GC */
	struct pause_stats recent;
	struct pause_stats other; /* total of the kinds that are not */
	GArray *kinds;		  /* struct pause_kind_report; one for each name and reason */
	GArray *regions;	  /* struct region_report */
};

struct process_report {
	uint64_t id; /* unlike the PID, never used twice in a run */
	pid_t pid;
	char *comm;
	char *cgroup; /* NULL if the process was gone before it could be read */
	bool exited;
	uint64_t started_unix_ns;
	uint64_t watched_ns;
	uint64_t rss_bytes; /* the last that was seen, or HT_UNKNOWN */
	/* What heaptop's probes cost its threads, all added up. */
	uint64_t probe_ns;
	uint64_t recent_probe_ns;
	GArray *heaps;	    /* struct heap_report */
	GArray *collectors; /* struct collector_report */
	GPtrArray *notes;   /* interned sentences */
};

/* Totals for the run. */
struct lost_report {
	uint64_t pause_events; /* single pauses that were not delivered; totals include them */
	uint64_t pauses;       /* pauses that are missing from totals as well */
	uint64_t threads;
	uint64_t processes;
	uint64_t samples;
};

struct snapshot {
	uint64_t start_unix_ns;
	uint64_t duration_ns;
	uint64_t recent_ns;
	uint64_t own_cpu_ns; /* heaptop's, since the start */
	uint64_t own_recent_cpu_ns;
	uint64_t own_rss_bytes;
	GArray *processes; /* struct process_report, by PID */
	struct lost_report lost;
};

/* One pause, as it ends. */
struct pause_report {
	uint64_t unix_ns; /* when it began */
	uint64_t process_id;
	pid_t pid;
	pid_t tid; /* as in collector_report */
	char comm[HT_COMM_LENGTH];
	const char *runtime; /* interned, as are kind and reason */
	const char *kind;
	const char *reason;
	bool gc;
	uint64_t pause_ns;
	uint64_t stopping_ns;	 /* or HT_UNKNOWN */
	uint64_t survived_bytes; /* or HT_UNKNOWN */
	unsigned region_count;
	struct region_report regions[HT_REGIONS]; /* after the collection */
};

void snapshot_free(struct snapshot *snapshot);

const char *accuracy_name(enum accuracy accuracy);

/*
 * Adds a part to a sum that started as {0}. Margins add up, as errors may lean the same way. Known
 * bytes beside an unknown part make a lower bound.
 */
void amount_add(struct amount *sum, const struct amount *part);

/* The margin as a share of the bytes. */
double amount_error(const struct amount *amount);

void pause_stats_init(struct pause_stats *stats);
void pause_stats_clear(struct pause_stats *stats);
void pause_stats_add(struct pause_stats *sum, const struct pause_stats *part);

/* Where a bucket of ht_bucket_of() ends. */
uint64_t pause_bucket_upper_ns(uint32_t bucket);

/* Within 5%. `stats` must hold a pause. */
uint64_t pause_stats_quantile(const struct pause_stats *stats, double quantile);
