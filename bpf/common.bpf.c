// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What the programs share: variables, and functions that are better verified once. */
#include "bpf/site.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile struct ht_config config = {0};
struct ht_status status = {0};

static __always_inline enum operand_result site_base(struct reader reader,
						     const struct ht_operand *operand, __u64 bias,
						     __u32 slot, __u64 *base)
{
	const struct ht_process *process;

	switch (operand->base) {
	case HT_BASE_REGISTER:
		*base = arch_register((struct pt_regs *)bpf_task_pt_regs(reader.task),
				      operand->index);
		return OPERAND_READ;
	case HT_BASE_IMAGE:
		*base = bias;
		return OPERAND_READ;
	case HT_BASE_PARAM:
		process = process_at(slot);
		*base = process ? process->params[operand->index % HT_PARAMS] : 0;
		return *base ? OPERAND_READ : OPERAND_NULL;
	default:
		return operand_base(reader, operand, base);
	}
}

__noinline int operand_read(const struct ht_operand *operand, __u64 bias, __u32 slot, __u64 *value)
{
	struct reader reader = {.task = bpf_get_current_task_btf()};
	__u64 result;

	if (!operand || !value || site_base(reader, operand, bias, slot, &result) != OPERAND_READ ||
	    operand_follow(reader, operand, &result) < OPERAND_ZERO)
		return false;
	*value = result;
	return true;
}

__noinline int thread_enroll_current(void)
{
	return thread_of(bpf_get_current_task_btf()) != NULL;
}

/* Run once, in heaptop's own context. */
SEC("raw_tp")
int learn_namespace(void *ctx __attribute__((unused)))
{
	struct pid *pid = bpf_get_current_task_btf()->thread_pid;
	const struct upid *id = pid_at_level(pid, pid->level);

	status.pid_level = pid->level;
	status.pid_namespace = (__u64)BPF_CORE_READ(id, ns);
	return 0;
}
