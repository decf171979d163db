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
#include <string.h>
#include <unistd.h>

#define BATCHES 5
#define WORK_STEPS 400
#define BLOCK_BYTES 64
#define WARM_UP_CALLS 8
#define REMEMBERED 12

typedef void *allocator_fn(size_t size);

/* In assembly, so that no compiler or hardening option changes the first instruction. */
allocator_fn calibration_push, calibration_step, calibration_unprobed;
__asm__(".pushsection .text\n"
	"calibration_push: push %rbx\n pop %rbx\n jmp malloc@PLT\n"
	"calibration_step: mov %rdi, %rax\n"
	"calibration_unprobed: jmp malloc@PLT\n"
	".popsection");

/* The push stands for branches too: in allocators they differ less than one run from the next. */
static const struct {
	allocator_fn *function;
	unsigned calls; /* in a batch */
} probed[HT_TRAPS] = {
	[HT_TRAP_EMULATED] = {calibration_push, 12},
	[HT_TRAP_STEPPED] = {calibration_step, 3},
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

/* Sorts the values. Their mean, with none counted as more than `most` times the median. */
static double clipped_mean(uint64_t *values, unsigned count, double most)
{
	unsigned middle = (count - 1) / 2;
	double sum = 0;

	qsort(values, count, sizeof(*values), compare_u64);
	for (unsigned i = 0; i < count; i++)
		sum += fmin((double)values[i], (double)values[middle] * most);
	return sum / count;
}

/* Interrupts lengthen traps in targets too, so they count; a batch that lost its CPU does not. */
static double mean_call_ns(allocator_fn *allocate, unsigned calls)
{
	uint64_t batch_ns[BATCHES];

	time_calls(allocate, WARM_UP_CALLS);
	for (unsigned batch = 0; batch < BATCHES; batch++)
		batch_ns[batch] = time_calls(allocate, calls);
	return clipped_mean(batch_ns, BATCHES, 2) / calls;
}

/* Too high a cost leaves no time for a window's work, and so inflates its rate without bound. */
static void measure(struct kernel *kernel, enum ht_trap trap)
{
	static uint64_t latest_ns[HT_TRAPS][REMEMBERED];
	static uint64_t counts[HT_TRAPS];
	static GMutex lock;
	double cost_ns = mean_call_ns(probed[trap].function, probed[trap].calls) -
			 mean_call_ns(calibration_unprobed, probed[trap].calls);
	uint64_t sorted_ns[REMEMBERED];

	g_mutex_lock(&lock);
	latest_ns[trap][counts[trap]++ % REMEMBERED] = llround(fmax(cost_ns, 0));
	memcpy(sorted_ns, latest_ns[trap], sizeof(sorted_ns));
	kernel->status->trap_ns[trap] =
		llround(clipped_mean(sorted_ns, MIN(counts[trap], REMEMBERED), 1.05));
	g_mutex_unlock(&lock);
}

static int add_site(struct kernel *kernel, struct probe_set *set, const GArray *mappings,
		    enum ht_trap trap)
{
	uintptr_t address = (uintptr_t)probed[trap].function;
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
		if (address >= mapping->start && address < mapping->end)
			probe_set_add(set, address - mapping->start + mapping->offset, 0, id);
	}
	return bpf_map_update_elem(kernel->sites, &id, &site, BPF_ANY);
}

int calibration_start(struct kernel *kernel, uint32_t own_slot, GArray *links)
{
	struct link_scope scope = {kernel->has_multi_links, own_slot, getpid(), getpid(), 0};
	g_autoptr(GArray) mappings = proc_read_mappings(getpid());
	int file = mappings ? open("/proc/self/exe", O_RDONLY | O_CLOEXEC) : -1;
	struct probe_set *set;
	int error = 0;

	if (file < 0)
		return -errno;
	set = probe_set_new(file, programs_get(PROGRAMS_ALLOCATION));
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
