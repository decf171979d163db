// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/calibration.h"

#include "process/proc.h"
#include "runtime/plan.h"
#include "trace/links.h"
#include "trace/programs.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define BATCHES 5
#define WORK_STEPS 400
#define BLOCK_BYTES 64
#define WARM_UP_CALLS 8
#define REMEMBERED 12

typedef void *allocator_fn(size_t size);

/* In assembly, so that no compiler or hardening option changes the first instruction. */
allocator_fn calibration_branch, calibration_push, calibration_step, calibration_unprobed;
__asm__(".pushsection .text\n"
	"calibration_branch: jc 1f\n 1: jmp malloc@PLT\n"
	"calibration_push: push %rbx\n pop %rbx\n jmp malloc@PLT\n"
	"calibration_step: mov %rdi, %rax\n"
	"calibration_unprobed: jmp malloc@PLT\n"
	".popsection");

/*
 * Each cost is the mean of two functions'. Allocators begin with a branch or with a push, but what
 * else surrounds a site sways its cost as much as that, so the two are not told apart.
 */
static const struct {
	allocator_fn *functions[2];
	unsigned calls; /* in a batch */
} probed[HT_TRAPS] = {
	[HT_TRAP_EMULATED] = {{calibration_branch, calibration_push}, 8},
	[HT_TRAP_STEPPED] = {{calibration_step, calibration_step}, 2},
};

G_GNUC_NO_INLINE static void use_block(allocator_fn *allocate)
{
	free(allocate(BLOCK_BYTES));
	/* Or the call above would be a jump, with no return to mispredict. */
	__asm__ volatile("");
}

/* A trap also costs mispredicted returns and branches afterwards, so this is a small real program.
 */
static uint64_t time_calls(allocator_fn *allocate, unsigned calls)
{
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

	for (unsigned call = 0; call < calls; call++) {
		use_block(allocate);
		for (uint64_t step = 0, value = 1; step < WORK_STEPS; step++) {
			value = value * 3 + 1;
			__asm__ volatile("" : "+r"(value));
		}
	}
	return clock_ns(CLOCK_MONOTONIC) - start_ns;
}

/* Interrupts lengthen traps in targets too, so they count; a batch that lost its CPU does not. */
static double mean_call_ns(allocator_fn *allocate, unsigned calls)
{
	uint64_t batch_ns[BATCHES];
	uint64_t sum_ns = 0;

	time_calls(allocate, WARM_UP_CALLS);
	for (unsigned batch = 0; batch < BATCHES; batch++)
		batch_ns[batch] = time_calls(allocate, calls);
	qsort(batch_ns, BATCHES, sizeof(*batch_ns), compare_u64);
	for (unsigned batch = 0; batch < BATCHES; batch++)
		sum_ns += MIN(batch_ns[batch], batch_ns[BATCHES / 2] * 2);
	return (double)sum_ns / BATCHES / calls;
}

/* The mean is over all measurements at first, and then over the latest. */
static void measure(struct kernel *kernel, enum ht_trap trap)
{
	static struct {
		double mean_ns;
		unsigned count;
	} costs[HT_TRAPS];
	static GMutex lock;
	unsigned calls = probed[trap].calls;
	double traced_ns = mean_call_ns(probed[trap].functions[0], calls) +
			   mean_call_ns(probed[trap].functions[1], calls);
	double cost_ns = traced_ns / 2 - mean_call_ns(calibration_unprobed, calls);

	g_mutex_lock(&lock);
	costs[trap].count = MIN(costs[trap].count + 1, REMEMBERED);
	costs[trap].mean_ns += (fmax(cost_ns, 0) - costs[trap].mean_ns) / costs[trap].count;
	kernel->status->trap_ns[trap] = llround(costs[trap].mean_ns);
	g_mutex_unlock(&lock);
}

static int add_site(struct kernel *kernel, struct probe_set *set, const GArray *mappings,
		    enum ht_trap trap)
{
	uint32_t id = HT_CALIBRATION_SITE(trap);
	struct ht_site site = {
		.role = HT_ROLE_ALLOCATION,
		.trap = trap,
		.budgeted = true,
		/* As dear to read as a size, but 0, so that no sample is taken. */
		.args = {[HT_ARG_SIZE] = {.base = HT_BASE_REGISTER,
					  .index = HT_RDI,
					  .offset = {-BLOCK_BYTES}}},
	};

	array_for_each(const struct mapping, mapping, mappings) {
		for (unsigned i = 0; i < (trap == HT_TRAP_EMULATED ? 2 : 1); i++) {
			uintptr_t address = (uintptr_t)probed[trap].functions[i];

			if (address >= mapping->start && address < mapping->end)
				probe_set_add(set, address - mapping->start + mapping->offset, 0,
					      id);
		}
	}
	return bpf_map_update_elem(kernel->sites, &id, &site, BPF_ANY);
}

int calibration_start(struct kernel *kernel, uint32_t own_slot, GArray *links)
{
	struct link_scope scope = {kernel->has_multi_links, own_slot, getpid(), getpid()};
	g_autoptr(GArray) mappings = proc_read_mappings(getpid());
	int file = mappings ? open("/proc/self/exe", O_RDONLY | O_CLOEXEC) : -1;
	struct probe_set *set;
	int error = 0;

	if (file < 0)
		return -errno;
	set = probe_set_new(file, programs_get("allocation"));
	for (enum ht_trap trap = 0; trap < HT_TRAPS && !error; trap++)
		error = add_site(kernel, set, mappings, trap);
	if (!error)
		error = links_open(set, &scope, links);
	probe_set_free(set);
	close(file);
	/* It is in windows that the cost matters most, so the program should do what it does there.
	 */
	kernel->processes[own_slot].in_window = true;
	for (enum ht_trap trap = 0; trap < HT_TRAPS; trap++)
		measure(kernel, trap);
	return error;
}

/* Another CPU may just have woken, or share its core with the target, and trap at another speed. */
void calibration_refresh(struct kernel *kernel, int cpu, enum ht_trap trap)
{
	cpu_set_t anywhere;
	cpu_set_t there;

	CPU_ZERO(&there);
	CPU_SET(cpu, &there);
	if (sched_getaffinity(0, sizeof(anywhere), &anywhere) ||
	    sched_setaffinity(0, sizeof(there), &there))
		return;
	measure(kernel, trap);
	sched_setaffinity(0, sizeof(anywhere), &anywhere);
}
