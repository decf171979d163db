/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A loop can keep in step with its TLABs, so that one of its sites never has an event. A hardware
 * watchpoint then shows a short burst of one thread's allocations. The kernel ends each burst.
 */
#pragma once

#include "bpf/sample_hotspot_types.h"
#include "profile/sampler.h"

struct watchpoint {
	pid_t tid; /* 0 for none */
	uint64_t address;
};

struct watch {
	pid_t pid;
	int program;
	struct ht_jvm_layout layout;
	int error;
	struct watchpoint asked;
	int fd; /* of the burst that is going on, or -1 */
	uint64_t due_ns;
	/* A thread that may go on allocating without events. */
	struct {
		pid_t tid;
		uint64_t thread;
		uint64_t top;
		uint64_t allocated_bytes;
	} followed;
};

void watch_init(struct watch *watch, const struct sampled_process *process,
		const struct ht_jvm_layout *layout);
void watch_clear(struct watch *watch);

/* Asks for a burst of what the record's thread puts in its TLAB. The last to ask gets it. */
void watch_tlab(struct watch *watch, const struct ht_jvm_record *record);
/* Asks for bursts whenever the event's thread seems to be allocating past its TLAB. */
void watch_eden(struct watch *watch, const struct ht_jvm_record *event);
void watch_poll(struct watch *watch);
