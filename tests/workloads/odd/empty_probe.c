// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * empty-probe LIBRARY OFFSET PID
 * Keeps a BPF program that does nothing on that instruction, until the input ends.
 */
#include <bpf/bpf.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* BPF_TRACE_UPROBE_MULTI and its part of union bpf_attr, which headers before Linux 6.6 lack. */
#define ATTACH_UPROBE_MULTI 48
struct link_request {
	__u32 program, target, attach_type, flags;
	__u64 path, offsets, semaphores, cookies;
	__u32 count, probe_flags, pid, padding;
};

int main(int argc, char **argv)
{
	const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
					   {.code = BPF_JMP | BPF_EXIT}};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);

	if (argc != 4)
		errx(2, "usage: empty-probe LIBRARY OFFSET PID");

	__u64 offset = strtoull(argv[2], NULL, 0);
	struct link_request request = {
		.program =
			bpf_prog_load(BPF_PROG_TYPE_KPROBE, "empty", "GPL", nothing, 2, &options),
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)argv[1],
		.offsets = (uintptr_t)&offset,
		.count = 1,
		.pid = strtoul(argv[3], NULL, 10),
	};

	if (syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request)) < 0)
		err(1, "cannot attach; this needs Linux 6.6");
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
	return 0;
}
