/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The inside of a mix, between gathering and sharing out. */
#pragma once

#include "profile/hotspot/mix.h"

/* Spans that are expected to be alike, as they end in the same kind of event. */
struct stratum {
	double bytes;
	double own_objects; /* if those bytes were all objects like the event's */
	double walked_bytes;
	double stub_bytes; /* of `bytes`: those in TLABs that a stub began */
	GHashTable *cells; /* struct weights by struct kind, or by NULL for silent bytes */
};

enum claim {
	CLAIM_EVENTS,	/* on the kind's bytes in events */
	CLAIM_SPANS,	/* on those in spans */
	CLAIM_GLIMPSES, /* on those in walked silence; and on the others if no event has a stack */
	CLAIM_SILENT,	/* on the thread's silent bytes */
	CLAIMS,
};

struct site {
	uint64_t samples;
	double claims[CLAIMS];
	double silent_objects; /* as many as its claim on silent bytes came from */
};

/* One type and size class, in one thread. */
struct kind {
	const char *type;
	unsigned size_class;
	struct weights in_events;
	struct weights in_spans;
	struct weights in_silence; /* as far as that was walked */
	struct weights at_stubs;   /* of those in events */
	struct stratum strata[2];  /* by whether the event repeats the one before */
	double claims[CLAIMS];	   /* of all its sites */
	GHashTable *sites;	   /* by stack */
};

/* A stack of an event outside a TLAB. */
struct witness {
	struct kind *kind;
	struct site *site;
	struct weights weights;
};

/* Where such events are seen only in windows, each window's stand for the silent bytes after it. */
struct window {
	GArray *witnesses;
	double witnessed_bytes;
	double silent_bytes;
	uint64_t start_ns;
};

struct thread_mix {
	GHashTable *kinds;
	struct stratum all_spans;
	double silent_bytes;
	double silent_claims;
	/* What C1's stubs placed while they were probed stands for what they placed while not. */
	double stub_bytes;
	double unprobed_bytes;
	uint64_t event_ns; /* of the latest */
	double recounted_bytes;
	struct window window;
	double unwitnessed_bytes; /* silent too, but long after any window */
};

struct mix {
	GHashTable *threads; /* by TID */
	size_t cells;
	uint64_t stubs_probed_ns;
};

/* Turns the window's witnesses into claims, and empties it. */
void mix_close_window(struct thread_mix *thread);
/* Shares the spans so far among the kinds, and forgets their walks. */
void mix_settle(struct mix *mix);
