/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Attaches a BPF program to places in one file, for one process. */
#pragma once

#include "base/base.h"

/* BPF_TRACE_UPROBE_MULTI, which libbpf 1.1 and the headers of its time do not have. */
#define LINKS_MULTI_ATTACH_TYPE 48

/* Sites that are attached together. The arrays hold uint64_t, and are parallel. */
struct probe_set {
	int file;
	int program;
	GArray *offsets;
	GArray *semaphores;
	GArray *site_ids;
};

struct link_scope {
	bool multi;
	uint32_t slot;
	pid_t pid;
	pid_t anchor; /* a live thread: the kernel keeps breakpoints only for a task with memory */
	uint32_t hot_site_id; /* the one that is expected to trap most, or 0 */
};

struct link {
	int fd;
	uint32_t site_id; /* 0 if it covers a whole set */
};

/* Whether the kernel has uprobe_multi links that cover all threads of a process. */
bool links_probe_multi(void);

struct probe_set *probe_set_new(int file, int program);
void probe_set_add(struct probe_set *set, uint64_t offset, uint64_t semaphore, uint64_t site_id);
void probe_set_free(struct probe_set *set);

/* An empty array of struct link. */
GArray *links_new(void);

/* Both append to `links`, also when they fail half-way. */
int links_open(const struct probe_set *set, const struct link_scope *scope, GArray *links);
/* For a set that is open already, when its anchor has exited. */
int links_reanchor(const struct probe_set *set, const struct link_scope *scope, GArray *links);

/* Blocks for tens of milliseconds a link, though the traps stop early. Frees the array. */
void links_close(GArray *links, uint32_t first_site_id);
