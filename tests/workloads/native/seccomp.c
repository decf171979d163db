/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A sandbox like a container's, which does not know the system calls that probes can inject. */
#include "workload.h"

#include <err.h>

#ifdef __GLIBC__
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From the kernel's syscall_64.tbl, since 6.11 and 6.18. */
#define SYSCALL_URETPROBE 335
#define SYSCALL_UPROBE 336

void seccomp_forbid_probe_calls(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYSCALL_URETPROBE, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYSCALL_UPROBE, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog program = {LENGTH(filter), filter};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program))
		err(1, "seccomp");
}
#else
void seccomp_forbid_probe_calls(void)
{
	errx(2, "musl-gcc has no kernel headers");
}
#endif
