/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A program that allocates on command and keeps its own tally. main.c lists the commands. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

struct tally {
	uint64_t bytes;
	uint64_t calls;
	uint64_t ns;
	uint64_t cpu_ns;
};

/* ---- entries.c: the ways into an allocator ---- */

struct entry;

/* NULL past the last. Only those that this build has. */
const struct entry *entry_at(size_t index);
const struct entry *entry_named(const char *name);
const char *entry_name(const struct entry *entry);

/* Allocates about `size` bytes, frees them, and tallies what it asked for. */
void entry_call(const struct entry *entry, size_t size, struct tally *tally);
/* The same for the standard functions, each called by name. */
void entry_call_directly(size_t size, struct tally *tally);
/* Makes requests that no allocator can meet. */
void entry_call_in_vain(struct tally *tally);

/* ---- job.c: how many calls, and when ---- */

struct job {
	char entry[32]; /* an entry's name, "loop", "mixed", "direct" or "impossible" */
	char shape[16]; /* "steady", "bursty", "periodic" or "sleepy" */
	uint64_t count; /* it ends after so many rounds, so many ms or `stop`; 0 is no limit */
	uint64_t ms;
	uint64_t min; /* of the size */
	uint64_t max;
	uint64_t seed;
	uint64_t rate; /* mean rounds a second when untraced; 0 is as many as it can */
	uint64_t period_ms;
	atomic_bool stop;
};

void job_calibrate(void);
struct tally job_run(const struct job *job);

/* ---- seccomp.c ---- */

void seccomp_forbid_probe_calls(void);
