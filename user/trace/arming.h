/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Opens and closes the links of budgeted sites. Whatever has a deadline, or blocks, runs on threads
 * that wait for nothing else in heaptop.
 */
#pragma once

#include "trace/kernel.h"
#include "trace/links.h"

struct arming;

enum arming_news {
	ARMING_MEASURED,      /* a window has ended; ARMING_CLOSED follows */
	ARMING_OVERRAN,	      /* a process that was held has gone over the budget; likewise */
	ARMING_CLOSED,	      /* the process's budgeted links are gone */
	ARMING_LARGE_OVERRAN, /* by itself, and its slot may have been given up since */
};

struct arming_result {
	enum arming_news news;
	uint32_t slot;
	int error;
	uint64_t work_ns; /* heaptop's CPU time for a window */
	GArray *before;	  /* struct ht_thread_record, at both ends of a window */
	GArray *after;
};

/* `wake_fd` is an eventfd, signalled for each result. */
struct arming *arming_new(struct kernel *kernel, int wake_fd);
/* Waits for all links to close. */
void arming_free(struct arming *arming);

/*
 * Arms `sets` (struct probe_set) until arming_release(), or until a thread goes over the budget.
 * With `adding`, beside what is held already; -ECANCELED if that has been released meanwhile.
 */
int arming_hold(struct arming *arming, const struct link_scope *scope, const GPtrArray *sets,
		bool adding);
/* Does links_reanchor() for sets that are held. */
int arming_reanchor(struct arming *arming, const struct link_scope *scope, const GPtrArray *sets);
/* Arms the sites of large requests, beside any window. */
int arming_hold_large(struct arming *arming, const struct link_scope *scope, const GPtrArray *sets);
/* Whether some of those are still being disarmed. */
bool arming_is_closing_large(struct arming *arming);
/* `what` is a slot, with HT_LARGE_SITES for those. */
void arming_release(struct arming *arming, ht_event what);

/* Takes over the array; the sets in it must live until ARMING_CLOSED. */
void arming_window(struct arming *arming, const struct link_scope *scope, GPtrArray *sets,
		   uint64_t length_ns);

/* Closes any links in the background. Takes over the array. */
void arming_discard(struct arming *arming, GArray *links);

/* NULL if there is none. */
struct arming_result *arming_take_result(struct arming *arming);
void arming_result_free(struct arming_result *result);

/* Lets the calling thread run ahead of busy targets, which are waiting to be disarmed. */
void arming_raise_priority(void);
