// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Runs on a hardware watchpoint, just after a Java thread has moved its TLAB's top or its count. */
#include "bpf/sample_hotspot.h"

/* As in linux/bpf_perf_event.h, which would define struct pt_regs a second time. */
struct bpf_perf_event_data {
	struct pt_regs regs;
	__u64 sample_period;
	__u64 addr;
};

/* A thread at its previous glimpse. */
struct watched {
	__u64 top;
	__u64 allocated_bytes;
	__u64 object;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct watched);
} sample_jvm_watched SEC(".maps");

/* This guesses wrong at the first glimpse of a burst, and at a new TLAB. User space checks it. */
static __always_inline void find_object(struct watched *watched, const struct ht_jvm_layout *layout,
					const struct pt_regs *regs, struct ht_jvm_record *record)
{
	struct watched now = {word_of(record->thread + layout->tlab_top),
			      word_of(record->thread + layout->allocated_bytes), watched->top};

	record->size = now.top - watched->top;
	if (record->in_eden) {
		record->size = now.allocated_bytes - watched->allocated_bytes;
		/* Where the interpreter has its new object. */
		now.object = arch_register(regs, HT_RAX);
	}
	bpf_probe_read_user(record->previous_object, sizeof(record->previous_object),
			    (void *)watched->object);
	*watched = now;
}

/* It returns 1, or newer kernels would not count the hit towards the end of the burst. */
SEC("perf_event")
int sample_jvm_glimpse(struct bpf_perf_event_data *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	const struct position *position =
		bpf_task_storage_get(&sample_jvm_positions, task, NULL, 0);
	struct watched *watched = bpf_task_storage_get(&sample_jvm_watched, task, NULL,
						       BPF_LOCAL_STORAGE_GET_F_CREATE);
	struct ht_jvm_record record = {.type = HT_JVM_GLIMPSE};
	struct hit hit;
	const struct ht_jvm *jvm = jvm_at_breakpoint(&hit);

	if (!jvm || !position || !watched)
		return 1;
	sample_begin(&record.header, HT_SAMPLE_HOTSPOT, &hit);
	record.thread = position->thread;
	record.frees = jvm->frees;
	record.in_eden = ctx->addr == record.thread + jvm->layout.allocated_bytes;
	find_object(watched, &jvm->layout, regs, &record);
	read_anchor(&record, &jvm->layout);
	if (!record.sp) {
		record.in_java = true;
		record.sp = arch_register(regs, HT_STACK_POINTER);
		record.fp = arch_register(regs, HT_RBP);
		record.bytecode = arch_register(regs, HT_R13);
		record.pc = arch_instruction_pointer(regs);
	}
	send_stack(&record, stack_bytes(&record, &jvm->layout));
	hit.thread->record.probe_ns += bpf_ktime_get_ns() - record.header.time_ns;
	return 1;
}
