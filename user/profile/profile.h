/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A profile gathers weighted samples, and at the end scales them to the totals of a snapshot.
 * Strings are raw bytes from the target: each output escapes them its own way. No locking is done.
 */
#pragma once

#include "trace/snapshot.h"

/* The only frame of bytes that were counted, but that no sample accounts for. */
#define PROFILE_NO_STACK "[no sampled stack]"
/* The outermost frame of a stack whose callers could not be had. */
#define PROFILE_CUT_STACK "[cut stack]"

struct profile;

struct frame {
	const char *function;
	const char *file; /* NULL if unknown */
	unsigned line;	  /* 0 if unknown */
	/* The function that this one was inlined into, which is not in the stack by itself. */
	const struct frame *inlined_into;
};

/* Equal stacks have one address. */
struct stack {
	unsigned depth;
	const struct frame *frames[]; /* leaf first */
};

/* What a sample stands for: an unbiased estimate, and not only the object that was seen. */
struct weights {
	double objects;
	double bytes;
	double live_objects; /* the part that is still allocated */
	double live_bytes;
};

struct sample {
	uint64_t process_id;	   /* as in snapshots */
	pid_t tid;		   /* 0 if unknown: it is then scaled with the whole heap */
	const char *heap;	   /* a heap_report's name; a static or interned string */
	const char *source;	   /* a heap_report's source. Either may be NULL, to match any */
	const struct stack *stack; /* NULL if it has none, though it may have a type */
	const char *type;	   /* as its language spells it, or NULL; it is copied */
	struct weights weights;
	/*
	 * The weights only tell the mix of what was not sampled, and are stretched to whatever the
	 * other samples leave of the total. Without such samples, the others are stretched as far
	 * as chance explains, and the rest becomes PROFILE_NO_STACK. Live weights are not scaled.
	 */
	bool relative;
};

/* The samples of one thread, heap, stack and type. */
struct profile_row {
	pid_t pid;
	const char *comm;
	pid_t tid;	    /* 0 if unknown */
	const char *thread; /* NULL if unknown */
	const char *heap;
	const struct stack *stack; /* never NULL or empty */
	const char *type;	   /* NULL if unknown */
	struct weights weights;
};

/* All that outputs see. It belongs to its profile. */
struct profile_report {
	GArray *rows; /* struct profile_row */
	uint64_t start_unix_ns;
	uint64_t duration_ns;
	bool live;
	uint64_t samples;
	uint64_t lost_samples;
	uint64_t cut_stacks;
	double bytes;
	double bytes_without_stack;
	GPtrArray *notes; /* sentences */
};

void weights_add(struct weights *sum, const struct weights *part);

struct profile *profile_new(bool live);
void profile_free(struct profile *profile);

/* These live as long as the profile. Equal arguments give the same address. */
const char *profile_text(struct profile *profile, const char *text);
const struct frame *profile_frame(struct profile *profile, const char *function, const char *file,
				  unsigned line);
/* `frames` are leaf first; `cut` adds PROFILE_CUT_STACK. NULL if `depth` is 0. */
const struct stack *profile_stack(struct profile *profile, const struct frame *const *frames,
				  unsigned depth, bool cut);

/*
 * Adds one sample. A sampler that tallies by itself, to correct its weights at the end, passes
 * each tally with the `count` of samples in it.
 */
void profile_add(struct profile *profile, const struct sample *sample, uint64_t count);
/* Tells that relative samples of so many bytes came from one window, and so go together. */
void profile_add_window(struct profile *profile, uint64_t process_id, double bytes);
uint64_t profile_sample_count(const struct profile *profile);

/* The process samples its own allocator: leave out its native heaps, lest calls count twice. */
void profile_drop_native_heaps(struct profile *profile, uint64_t process_id);

/* A sentence for the user. Repeats are dropped. */
void profile_note(struct profile *profile, const char *format, ...) G_GNUC_PRINTF(2, 3);

/*
 * Scales each thread's samples to its bytes in the run's last snapshot. Samples of a heap whose
 * bytes are unknown keep their weights. So do those that match no heap, unless they name a source,
 * which was then not the one in use. Call it once.
 */
const struct profile_report *profile_finish(struct profile *profile,
					    const struct snapshot *snapshot);
