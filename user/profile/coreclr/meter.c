// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* How fast a process allocates, from the counters of the threads that samples came from. */
#include "profile/coreclr/coreclr.h"

#include "process/memory.h"
#include "process/proc.h"

/* A thread that has exited leaves anything there. None allocates this much between two readings. */
#define MAX_GROWTH (1ULL << 34)

static bool read_bytes(pid_t pid, uint64_t address, uint64_t *bytes)
{
	uint64_t counts[HT_CORECLR_COUNTS];

	if (!memory_read(pid, address, counts, sizeof(counts)) &&
	    !memory_read(proc_live_thread(pid), address, counts, sizeof(counts)))
		return false;
	*bytes = counts[0] + counts[1];
	return true;
}

void meter_follow(struct meter *meter, pid_t pid, uint64_t address)
{
	struct metered_thread *thread = &meter->threads[meter->oldest];

	for (unsigned i = 0; i < METERED_THREADS; i++) {
		if (meter->threads[i].address == address)
			return;
	}
	if (!address || !read_bytes(pid, address, &thread->bytes))
		return;
	thread->address = address;
	meter->oldest = (meter->oldest + 1) % METERED_THREADS;
}

uint64_t meter_read_bytes(struct meter *meter, pid_t pid)
{
	uint64_t growth = 0;

	for (unsigned i = 0; i < METERED_THREADS; i++) {
		struct metered_thread *thread = &meter->threads[i];
		uint64_t before = thread->bytes;

		if (!thread->address || !read_bytes(pid, thread->address, &thread->bytes))
			thread->address = 0;
		else if (thread->bytes - before < MAX_GROWTH)
			growth += thread->bytes - before;
	}
	return growth;
}

/*
 * The kernel adds a running thread's time only at its ticks, which are not much shorter than ours.
 * So this goes by the wall clock for as long as the kernel's figure allows that.
 */
uint64_t meter_read_time(struct meter *meter, pid_t pid, uint64_t length_ns)
{
	uint64_t before_ns = meter->cpu_ns, least_ns;
	struct timespec tick;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) || clock_getres(CLOCK_MONOTONIC_COARSE, &tick))
		return length_ns;
	least_ns = clock_ns(clock);
	meter->cpu_ns = CLAMP(before_ns + length_ns, least_ns, least_ns + tick.tv_nsec);
	return MIN(meter->cpu_ns - before_ns, length_ns);
}
