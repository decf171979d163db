// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* An arena over malloc() with otel_memory probes of its own. Each line of input is one round. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

__attribute__((section(".probes"))) volatile unsigned short otel_memory_alloc_semaphore,
	otel_memory_free_semaphore;

__attribute__((noinline)) static void *arena_allocate(size_t size, size_t weight)
{
	void *block = malloc(size);

	if (otel_memory_alloc_semaphore)
		DTRACE_PROBE3(otel_memory, alloc, block, size, weight);
	return block;
}

int main(void)
{
	printf("ready %d\n", getpid());
	while (fflush(stdout), getchar() != EOF) {
		void *freed = arena_allocate(1000, 500000);

		arena_allocate(3000, 600000);
		if (otel_memory_free_semaphore)
			DTRACE_PROBE1(otel_memory, free, freed);
		free(freed);
		printf("%d\n", otel_memory_alloc_semaphore);
	}
}
