// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Functions that are hard to time or to name. Each call of collect() sleeps for PAUSE_US in all.
#include <cstdio>
#include <initializer_list>
#include <unistd.h>

#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#define PROBED __attribute__((noipa))

constexpr unsigned PAUSE_US = 20000;

__attribute__((section(".probes"))) volatile unsigned short app_gc__begin_semaphore;
__attribute__((section(".probes"))) volatile unsigned short app_gc__end_semaphore;

struct Arena {
	size_t used;

	PROBED void allocate(size_t size)
	{
		used += size;
	}
	PROBED void allocate(size_t size, int padding)
	{
		used += size + padding;
	}
	PROBED void allocate_far(long, long, long, long, long, long, size_t size)
	{
		used += size;
	}
};

static volatile int steps;

PROBED static void finish(unsigned microseconds)
{
	usleep(microseconds);
	steps = 0;
}

PROBED static void collect(int how)
{
	switch (how) {
	case 0: // ends by a jump to code that it also calls
		finish(PAUSE_US / 2);
		return finish(PAUSE_US / 2);
	case 1: // recurses
		usleep(PAUSE_US / 2);
		collect(2);
		usleep(PAUSE_US / 2);
		steps = 1;
		return;
	case 2:
		steps = 2;
		return;
	case 3: // ends by a jump into a library
		usleep(PAUSE_US);
		getpid();
		return;
	case 4:
		throw how;
	case 5:
		usleep(PAUSE_US);
		steps = 5;
		return;
	}
}

PROBED static void work()
{
	static Arena arena;

	arena.allocate(1000);
	arena.allocate(200, 0);
	arena.allocate_far(1, 2, 3, 4, 5, 6, 30);
	for (int how : {0, 1, 3, 4, 5}) {
		if (app_gc__begin_semaphore)
			DTRACE_PROBE(app, gc__begin);
		try {
			collect(how);
		} catch (int) {
			puts("caught");
		}
		if (app_gc__end_semaphore)
			DTRACE_PROBE(app, gc__end);
		finish(0);
	}
}

int main()
{
	setlinebuf(stdout);
	puts("ready");
	while (getchar() == '\n') {
		work();
		puts("done");
	}
}
