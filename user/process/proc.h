/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What /proc says about a process. IDs are those of heaptop's PID namespace. */
#pragma once

#include "base/base.h"

struct proc_status {
	pid_t process; /* differs from the ID asked for if that is a thread's */
	pid_t parent;
	bool kernel_thread;
	bool gone; /* every thread has exited, and only the parent's wait() is missing */
	char comm[16];
};

/* An executable mapping of a file. */
struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	dev_t device; /* as the kernel prints them; on overlayfs and btrfs stat() may differ */
	ino_t inode;
	char *path; /* in the process's mount namespace, and only good for messages */
};

int proc_read_status(pid_t pid, struct proc_status *status);
/* The same at half the cost, for an ID that is known to be a process's. */
int proc_read_stat(pid_t pid, struct proc_status *status);

/* Both of pid_t. */
GArray *proc_list_processes(void);
GArray *proc_list_threads(pid_t pid);

/* The process itself or, if its main thread has exited, another of its threads. 0 if none lives. */
pid_t proc_live_thread(pid_t pid);

/* struct mapping, by address, or NULL with errno set. */
GArray *proc_read_mappings(pid_t thread);
/* The path that reaches the very file that is mapped, to g_free(). */
char *proc_mapping_link(pid_t thread, const struct mapping *mapping);

/* A descriptor of that file, or a negative errno: -EINVAL if it is no regular file. */
int proc_open_mapping(pid_t thread, const struct mapping *mapping);

/* "ID:CONTROLLERS:PATH" for each hierarchy. To g_strfreev(), or NULL. */
char **proc_read_cgroups(pid_t pid);
/* The cgroup v2 path, or the v1 systemd one where that says more. To g_free(), or NULL. */
char *proc_read_cgroup(pid_t pid);
uint64_t proc_read_resident_bytes(pid_t pid);
/* The value of an AT_ entry in the auxiliary vector, or 0. */
uint64_t proc_read_auxv(pid_t pid, uint64_t type);
