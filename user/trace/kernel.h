/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The BPF side as user space sees it: programs, maps and iterators. */
#pragma once

#include "base/base.h"
#include "bpf/heaptop.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

struct kernel {
	struct heaptop_bpf *skeleton;
	struct bpf_object *object;
	struct bpf_link *leaving[2];
	bool has_multi_links;
	uint32_t slots;
	uint32_t site_ids;
	uint64_t seen_last_records;
	/* Shared with the running programs. */
	struct ht_status *status;
	struct ht_process *processes;
	/* Descriptors of maps. */
	int sites;
	int counters;
	int open_pauses;
	int pause_cells;
	int last_records;
	int events;
	int overruns;
	int pause_events;
};

/* These two return NULL, or what went wrong and how to mend it. */
const char *kernel_load(struct kernel *kernel, const struct ht_config *config, bool follow_cgroups);
/* Starts to follow forks, execs and exits. */
const char *kernel_attach(struct kernel *kernel);
void kernel_unload(struct kernel *kernel);

/* Has BPF follow a process that exists. Returns its slot, or 0 if there is none left. */
uint32_t kernel_adopt(struct kernel *kernel, pid_t pid);
/* 0 if the process is not followed. */
uint32_t kernel_slot_of(const struct kernel *kernel, pid_t pid);
/* For a process whose exit BPF did not see. */
void kernel_mark_exited(struct kernel *kernel, uint32_t slot);
void kernel_free_slot(struct kernel *kernel, uint32_t slot);

/* These return struct ht_thread_record: of live threads that have run, and of ended ones. */
GArray *kernel_collect_threads(const struct kernel *kernel);
GArray *kernel_take_last_records(struct kernel *kernel);
/* Tells the process's threads whether they are watched from now on, and returns their records. */
GArray *kernel_switch_watch(const struct kernel *kernel, uint32_t slot, pid_t pid, bool watched);

/* Reads a whole hash map. The arrays' element sizes must be those of the map. */
void kernel_read_map(int map, GArray *keys, GArray *values);
