// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The otel_memory probes, and the fate of sampled blocks. */
#include "bpf/sample.h"

#define MAX_SAMPLED_BLOCKS (1 << 20)

struct block_key {
	__u64 address;
	__u64 process; /* when it was first traced: slots are reused */
};

/* The blocks that probes have sampled, so that only their frees reach the ring. */
HASH_MAP(sample_blocks, struct block_key, __u8, MAX_SAMPLED_BLOCKS);

SEC("uprobe")
int sample_otel_alloc(struct pt_regs *ctx)
{
	struct sampled_block block = {.origin = HT_FROM_PROGRAM};
	__u64 begin_ns = bpf_ktime_get_ns();
	struct hit hit;

	if (!hit_begin(ctx, &hit))
		return 0;
	hit_arg(&hit, (int)HT_ARG_ADDRESS, &block.address);
	hit_arg(&hit, (int)HT_ARG_SAMPLED_SIZE, &block.size);
	hit_arg(&hit, (int)HT_ARG_WEIGHT, &block.weight);
	if (hit_arg(&hit, (int)HT_ARG_PRELOAD_HEAP, &block.heap))
		block.origin = HT_FROM_PRELOAD;
	if (block.size <= HT_MAX_REQUEST && block.weight <= HT_MAX_REQUEST)
		sample_take(ctx, &hit, &block);
	hit_charge_sampling(&hit, bpf_ktime_get_ns() - begin_ns);
	return 0;
}

SEC("uprobe")
int sample_otel_free(struct pt_regs *ctx)
{
	__u64 address = 0;
	struct hit hit;

	if (hit_begin(ctx, &hit) && hit_arg(&hit, (int)HT_ARG_ADDRESS, &address))
		sample_report(&hit, HT_NATIVE_FREED, address);
	return 0;
}

SEC("uprobe")
int sample_result_address(struct pt_regs *ctx)
{
	struct sample_call *call;
	__u64 address = 0;
	struct hit hit;

	if (!hit_begin(ctx, &hit) || !hit_arg(&hit, (int)HT_ARG_ADDRESS, &address))
		return 0;
	call = sample_call_of_thread(BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (call)
		call->result_address = address;
	return 0;
}

SEC("uprobe")
int sample_return(struct pt_regs *ctx)
{
	struct block_key key = {0};
	struct sample_call *call = sample_call_of_thread(0);
	struct sample_call ended;
	__u8 present = 1;
	struct hit hit;

	/* A return from deeper in the stack is that of a nested call. */
	if (!hit_begin(ctx, &hit) || !call ||
	    arch_register(ctx, HT_STACK_POINTER) < call->stack_pointer)
		return 0;
	ended = *call;
	*call = (struct sample_call){0};
	if (!ended.stack_pointer || !hit_arg(&hit, (int)HT_ARG_ADDRESS, &key.address))
		return 0;
	if (ended.result_address && !(__u32)key.address)
		bpf_probe_read_user(&key.address, sizeof(key.address),
				    (void *)ended.result_address);
	/* Below the first page lie NULL and the error numbers of posix_memalign(). */
	if (key.address < 4096)
		return 0;
	key.process = hit.process->traced_since_ns + hit.thread->slot;
	if (bpf_map_update_elem(&sample_blocks, &key, &present, BPF_ANY))
		sample_count_lost();
	else
		sample_report(&hit, HT_NATIVE_RETURNED, key.address);
	return 0;
}

SEC("uprobe")
int sample_free(struct pt_regs *ctx)
{
	struct block_key key = {0};
	struct hit hit;

	if (!hit_begin(ctx, &hit) || !hit_arg(&hit, (int)HT_ARG_ADDRESS, &key.address))
		return 0;
	key.process = hit.process->traced_since_ns + hit.thread->slot;
	if (!bpf_map_delete_elem(&sample_blocks, &key))
		sample_report(&hit, HT_NATIVE_FREED, key.address);
	return 0;
}
