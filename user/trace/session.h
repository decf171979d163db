/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The tracer's insides. One lock guards all of it; only arming.c and command.c run outside. */
#pragma once

#include "trace/arming.h"
#include "trace/images.h"
#include "trace/ledger.h"
#include "trace/pause_ledger.h"
#include "trace/tracer.h"

/* A plan in one process. */
struct attachment {
	struct instance instance;
	struct loaded_plan *loaded;
	GArray *links;	/* of its steady sites; NULL once it is detached */
	int bind_error; /* -EAGAIN until it is bound */
	uint64_t attached_ns;
	uint64_t retry_ns;
	bool late; /* the process ran this code while traced, and before the sites were attached */
	bool from_zero; /* the runtime started while the process was traced */
	bool counted;	/* its heap is counted through it, and not by the preload library */
	bool unusable;
	bool yielded;		/* its budgeted sites have replaced the steady ones */
	uint32_t counter_index; /* or 0 */
	uint64_t shared_bytes;	/* of a per-process counter, as far as absorbed */
};

struct mapped_file {
	uint64_t start;
	uint64_t end;
	dev_t device;
	ino_t inode;
	struct image *image;
};

enum watch_state {
	WATCH_OFF,
	WATCH_HELD, /* every call is counted */
	WATCH_BUSY, /* in a window, or waiting for links to close */
};

/* Of one window, or summed over several. */
struct window_summary {
	double wall_ns;
	double cpu_ns; /* of all threads */
	double hits;
	double probe_share; /* of the thread with the most */
};

struct large_watch {
	GPtrArray *armed; /* struct loaded_plan */
	unsigned level;
	uint64_t step_down_ns;
	uint64_t rest_until_ns;
};

struct watch {
	enum watch_state state;
	bool wanted;	    /* the process has sites to arm */
	bool exact_at_once; /* it is named, or inherited breakpoints: do not start with windows */
	GPtrArray *armed;   /* struct loaded_plan */
	uint64_t next_window_ns;
	struct allowance windows;
	uint64_t witness; /* as in struct ht_process */
	uint64_t held_since_ns;
	uint64_t window_opened_ns;
	uint64_t window_work_ns; /* heaptop's, for the latest window */
	struct window_summary window;
	uint64_t unwatched_at_window_ns;
	uint64_t last_ran_ns;
	uint64_t loaded_cpu_ns; /* the ledger's, when `load` was worked out */
	double load;		/* in CPUs */
	unsigned setbacks;
	unsigned calm_windows; /* in a row */
	struct window_summary calm;
	struct large_watch large;
};

struct target {
	uint64_t id;
	uint32_t slot;		    /* 0 once it is retired */
	struct ht_process *process; /* the kernel's, or `final` */
	struct ht_process final;
	pid_t pid;
	pid_t anchor;
	uint32_t exec_count;
	bool named;
	bool in_lineage; /* it or an ancestor was asked for */
	bool ptraced;	 /* by command.c, which will hold it at its next exec */
	bool held;	 /* it runs none of the code that it maps before that is scanned */
	bool selected;
	bool judged; /* for selection, since its last exec */
	bool needs_baseline;
	bool exited;
	bool scanned; /* since its last exec */
	bool ever_scanned;
	uint32_t scanned_exec_count;
	bool retiring;	 /* it had left nothing to come when the present gathering began */
	bool foreign;	 /* of another architecture */
	int blind_error; /* why its mappings could not be read, or 0 */
	GList scan_link; /* in the tracer's queue if its data is set */
	uint64_t parent_id;
	char *cgroup;
	GArray *files;		/* struct mapped_file */
	GPtrArray *attachments; /* the latest last */
	GPtrArray *notes;
	struct watch watch;
	struct ledger ledger;
	GPtrArray *collectors;
};

struct tracer {
	const struct tracer_options *options;
	GMutex lock;
	GMutex turnstile;
	struct kernel kernel;
	struct images *images;
	struct arming *arming;
	struct command *command;
	struct ring_buffer *events;
	struct ring_buffer *pause_events;
	struct code_events *code_events;
	GArray *own_links;
	uint32_t own_slot;
	int wake_fd;
	sigset_t caller_signals;
	GThread *thread;
	bool counting;
	bool stopping;
	bool suspended;
	bool finished;
	bool baselines_due;
	bool records_due;

	GPtrArray *targets;
	struct target **by_slot;
	uint64_t last_target_id;
	unsigned live_named;
	unsigned unretired;
	unsigned unretired_at_gather;
	uint64_t gathered_ns;
	GQueue scan_queue;
	GPtrArray *missing_probes; /* sentences on user-named probes that the command started
				      without */
	GPtrArray *binding;	   /* targets with an attachment that waits to be bound */
	uint64_t seen_lost_events;
	GHashTable *pause_cells; /* as last absorbed */

	struct allowance code_wakes;
	struct allowance scanning;
	struct allowance window_work;
	struct allowance slight_work;
	uint64_t window_work_ns; /* for the latest window */
	struct allowance adoptions;
	unsigned open_windows;
	uint64_t next_window_tick_ns;

	uint64_t start_ns;
	uint64_t start_unix_ns;
	uint64_t start_cpu_ns;
	uint64_t reported_ns;
	uint64_t reported_cpu_ns;
};

/* discovery.c: which processes are traced */
int discovery_check(const struct selection *selection);
bool discovery_follows_all(const struct selection *selection);
void discovery_adopt_existing(struct tracer *tracer);
/* After the baselines: fails if a named process has gone or offers nothing to measure. */
int discovery_verify(struct tracer *tracer);
/* For a command, once it is loaded. It may still get the rest from dlopen() or a child. */
void discovery_find_missing_probes(struct tracer *tracer, const struct target *command);
void discovery_select(struct tracer *tracer, struct target *target, const struct target *parent);

/* target.c: a process's life */
struct target *target_reconcile(struct tracer *tracer, uint32_t slot);
struct target *target_of_pid(const struct tracer *tracer, pid_t pid);
/* False while its records are only baselines. */
bool target_is_counting(const struct tracer *tracer, const struct target *target);
void target_note(struct target *target, const char *sentence);
struct link_scope target_scope(const struct tracer *tracer, const struct target *target);
void target_queue_scan(struct tracer *tracer, struct target *target);
/* Takes every probe away. */
void target_detach(struct tracer *tracer, struct target *target);
/* Gives the slot back. What the reports need stays. */
void target_retire(struct tracer *tracer, struct target *target);
void target_free(void *target);

/* scan.c: mapped files -> attachments. */
void scan_target(struct tracer *tracer, struct target *target);
/* Appends a struct binary for every file that the process maps. */
void scan_open_binaries(const struct target *target, GPtrArray *binaries);
void scan_forget(struct tracer *tracer, struct target *target);
void scan_new_code(struct tracer *tracer, pid_t pid, const struct mapping *mapping);
/* These return when they want to be called again, or UINT64_MAX. */
uint64_t scan_queued(struct tracer *tracer);

/* attachment.c */
void attachment_add(struct tracer *tracer, struct target *target, struct loaded_plan *loaded,
		    uint64_t bias);
void attachment_detach(struct tracer *tracer, struct target *target, struct attachment *attachment);
void attachment_free(void *attachment);
void attachment_fail(struct target *target, struct attachment *attachment, int error);
/* Binds what can be bound, and settles which attachment counts which heap. */
void attachments_update(struct tracer *tracer, struct target *target);
void attachments_yield(struct tracer *tracer, struct target *target);
uint64_t attachments_retry(struct tracer *tracer);
void attachments_reanchor(struct tracer *tracer, struct target *target);

/* counting.c */
void counting_choose(struct tracer *tracer, struct target *target, struct attachment *attachment);
/* Absorbs a counter that is for the whole process. */
void counting_read_shared(struct tracer *tracer, struct target *target,
			  struct attachment *attachment);
void counting_end(struct tracer *tracer, struct target *target, struct attachment *attachment);

/* watch.c: the budget */
void watch_configure(struct tracer *tracer);
void watch_update(struct tracer *tracer, struct target *target);
void watch_release(struct tracer *tracer, struct target *target);
/* The child has inherited breakpoints and will get no link soon: take them away. */
void watch_abandon_child(struct tracer *tracer, struct target *child);
void watch_reanchor(struct tracer *tracer, struct target *target);
void watch_take_results(struct tracer *tracer);

/* large.c: the sites of large requests, which stay armed between windows */
void large_configure(struct tracer *tracer);
void large_release(struct tracer *tracer, struct target *target);
/* Arms or disarms them, at the level that the process can afford. */
void large_review(struct tracer *tracer, struct target *target, bool wanted);

/* schedule.c */
/* Returns when it wants to be called again. */
uint64_t schedule_run(struct tracer *tracer);
/* After a gathering that was `elapsed_ns` after the one before. */
void schedule_note_load(struct target *target, uint64_t elapsed_ns);

/* pauses.c */
void pauses_absorb(struct tracer *tracer);
void pauses_read_regions(struct target *target);
int pauses_on_event(void *tracer, void *event, size_t size);
GHashTable *pauses_new_cell_table(void);

/* report.c */
/* Brings the ledgers up to date, with live threads too if `all`, and retires what has exited. */
void report_gather(struct tracer *tracer, bool all);
struct snapshot *report_snapshot(struct tracer *tracer, bool final);

/* loop.c */
void session_lock(struct tracer *tracer);
void session_unlock(struct tracer *tracer);
int loop_open(struct tracer *tracer);
void loop_close(struct tracer *tracer);
void *loop_run(void *tracer);
/* Handles every event that the kernel has queued. */
void loop_drain(struct tracer *tracer);
void loop_wake(struct tracer *tracer);
