// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/calibration.h"

#include "process/proc.h"
#include "runtime/plan.h"
#include "trace/links.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_BATCHES 9
/* Other sites count up from 1. */
#define SITE_ID(emulated) (UINT32_MAX - (emulated))

typedef void probed_fn(uint64_t size);

/* In assembly, so that no compiler or hardening option changes the first instruction. */
probed_fn calibration_emulated, calibration_stepped;
__asm__(".pushsection .text\n"
	"calibration_emulated: test %rdi, %rdi\n jne 1f\n 1: ret\n"
	"calibration_stepped: mov %rdi, %rax\n ret\n"
	".popsection");
#define TEST_INSTRUCTION_BYTES 3

/* The median keeps out batches that were interrupted. */
static uint64_t measure(probed_fn *function, unsigned batches, unsigned hits)
{
	uint64_t costs[MAX_BATCHES];

	for (unsigned batch = 0; batch < batches; batch++) {
		uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

		for (unsigned i = 0; i < hits; i++)
			function(0);
		costs[batch] = (clock_ns(CLOCK_MONOTONIC) - start_ns) / hits;
	}
	qsort(costs, batches, sizeof(*costs), compare_u64);
	return costs[batches / 2];
}

static int add_site(struct kernel *kernel, struct probe_set *set, const GArray *mappings,
		    uintptr_t address, bool emulated)
{
	uint32_t id = SITE_ID(emulated);
	struct ht_site site = {
		.role = HT_ROLE_ALLOCATION,
		.emulated = emulated,
		.args = {[HT_ARG_SIZE] = operand_argument(1)},
	};

	array_for_each(const struct mapping, mapping, mappings) {
		if (address >= mapping->start && address < mapping->end)
			probe_set_add(set, address - mapping->start + mapping->offset, 0, id);
	}
	return bpf_map_update_elem(kernel->sites, &id, &site, BPF_ANY);
}

int calibration_start(struct kernel *kernel, uint32_t own_slot, GArray *links)
{
	struct link_scope scope = {kernel->has_multi_links, own_slot, getpid(), getpid()};
	g_autoptr(GArray) mappings = proc_read_mappings(getpid());
	int file = mappings ? open("/proc/self/exe", O_RDONLY | O_CLOEXEC) : -1;
	struct probe_set *set;
	int error;

	if (file < 0)
		return -errno;
	set = probe_set_new(file, kernel_program(kernel, "allocation"));
	error = add_site(kernel, set, mappings,
			 (uintptr_t)calibration_emulated + TEST_INSTRUCTION_BYTES, true);
	if (!error)
		error = add_site(kernel, set, mappings, (uintptr_t)calibration_stepped, false);
	if (!error)
		error = links_open(set, &scope, links);
	probe_set_free(set);
	close(file);
	kernel->status->fast_trap_ns = measure(calibration_emulated, MAX_BATCHES, 32);
	kernel->status->slow_trap_ns = measure(calibration_stepped, 5, 4);
	return error;
}

void calibration_refresh(struct kernel *kernel)
{
	uint64_t cost_ns = measure(calibration_emulated, 5, 24);

	kernel->status->fast_trap_ns = (kernel->status->fast_trap_ns * 3 + cost_ns + 2) / 4;
}
