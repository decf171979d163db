/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A loop can keep in step with its TLABs, so that one of its sites never has an event. A hardware
 * watchpoint then shows a short burst of one thread's allocations. The kernel ends each burst.
 */
#pragma once

#include "profile/sampler.h"
#include "trace/allowance.h"

struct burst {
	pid_t tid;	  /* 0 for none */
	uint64_t address; /* of the top of the thread's TLAB, or of its count */
	unsigned hits;
	bool needed; /* or else some bytes would have no stack at all */
};

struct watch {
	pid_t pid;
	int program;
	int error;
	struct burst asked;
	int fd; /* of the burst that is going on, or -1 */
	struct allowance armed;
};

void watch_init(struct watch *watch, const struct sampled_process *process);
void watch_clear(struct watch *watch);

/* False once the thread has ended. Its number may then be another process's. */
bool watch_can_reach(const struct watch *watch, pid_t tid);
/* The last to ask gets the next burst, unless only the one before needs it. */
void watch_ask(struct watch *watch, struct burst burst);
void watch_poll(struct watch *watch);
