// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Allocates from known places. Prints "ready PID", then runs each line of its input, a job and a
 * number, in a thread named "sites", and answers with the bytes that the job asked for.
 */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define SITE __attribute__((noinline, used)) static
#define SMALL 64
#define LARGE 65536
#define RATIO (LARGE / SMALL)
#define HUGE_BLOCK (64 << 20) /* always sampled */
#define LEAK_BLOCK 100000

static size_t requested;

/* Tallying afterwards keeps the call from becoming a jump. */
static inline __attribute__((always_inline)) void churn(size_t size)
{
	free(malloc(size)); /* line: malloc */
	requested += size;
}

SITE void small_site(long calls)
{
	while (calls--)
		churn(SMALL);
}

SITE void large_site(long calls)
{
	while (calls--)
		churn(LARGE);
}

static void interleaved(long rounds)
{
	while (rounds--) {
		small_site(RATIO);
		large_site(1);
	}
}

static void phased(long rounds)
{
	const long phases = 8;

	for (long i = 0; i < phases; i++) {
		small_site(rounds / phases * RATIO);
		large_site(rounds / phases);
	}
}

static void work(long steps)
{
	for (unsigned long value = 1; steps; steps--) {
		value = value * 3 + 1;
		__asm__ volatile("" : "+r"(value));
	}
}

/* Two phases of equal bytes and equal time, of which probes slow only the first. */
static void paced(long rounds)
{
	const long steps = 700;

	for (long i = 0; i < rounds * RATIO; i++) {
		small_site(1);
		work(steps);
	}
	for (long i = 0; i < rounds; i++) {
		large_site(1);
		work(steps * RATIO);
	}
}

/* As many bytes again, all at once, in a thousandth of the time. */
static void bursts(long rounds)
{
	const long steps = 3000;

	for (long i = 0; i < rounds * RATIO; i++) {
		small_site(1);
		work(steps);
	}
	large_site(rounds);
}

/* Every call is large with the same small chance, but in the end they come out even. */
static void shuffled(long rounds)
{
	unsigned long long state = 1;

	for (long small = rounds * RATIO, large = rounds; small + large;) {
		state = state * 6364136223846793005ULL + 1442695040888963407ULL;
		if ((long)((state >> 32) * (unsigned long long)(small + large) >> 32) < large)
			large--, large_site(1);
		else
			small--, small_site(1);
	}
}

/* From some size on, the kernel moves the block, and the allocator does not look for room. */
SITE void growing_site(long times)
{
	while (times--) {
		void *block = NULL;

		for (size_t size = LARGE; size <= HUGE_BLOCK; size *= 2) {
			void *larger = realloc(block, size);

			if (!larger)
				abort();
			block = larger;
			requested += size;
		}
		free(block);
	}
}

/* Arrays of varying and of untouched size stand between the frames. */
SITE void recurse(long depth)
{
	volatile char varying[depth % 7 + 1];

	if (depth)
		recurse(depth - 1);
	else
		churn(HUGE_BLOCK); /* line: inlined */
	varying[0] = 0;
	requested += (size_t)varying[0];
}

SITE void over_a_hole(long depth)
{
	volatile char untouched[40000];

	untouched[0] = 0;
	recurse(depth); /* line: call */
	requested += (size_t)untouched[0];
}

SITE void in_handler(int number)
{
	(void)number;
	churn(HUGE_BLOCK);
}

SITE void raiser(long unused)
{
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler}, NULL);
	requested += (size_t)raise(SIGUSR1) * (size_t)unused;
}

/* As rustc mangles, in its older and its newer way. */
SITE void older_rust(void) __asm__("_ZN4shop4cart3add17h0123456789abcdefE");
SITE void newer_rust(long unused) __asm__("_RNvNtCs1234_4shop4cart8checkout");

SITE void older_rust(void)
{
	churn(HUGE_BLOCK);
}

SITE void newer_rust(long unused)
{
	older_rust();
	requested += (size_t)unused;
}

/* A name that means something to a page, a terminal and the folded format. */
SITE void
odd_name(long unused) __asm__("\"</script><img src=x onerror=document.title=1>;\033[2J\"");

SITE void odd_name(long unused)
{
	churn(HUGE_BLOCK + (size_t)unused);
}

SITE void *leaky_site(long number)
{
	void *block = NULL;

	requested += LEAK_BLOCK;
	if (number % 4 == 0)
		block = malloc(LEAK_BLOCK);
	else if (number % 4 == 1)
		block = calloc(LEAK_BLOCK, 1);
	else if (number % 4 == 2)
		block = realloc(malloc(1), LEAK_BLOCK);
	else if (posix_memalign(&block, 64, LEAK_BLOCK))
		abort();
	__asm__ volatile("" : "+r"(block));
	return block;
}

SITE void tidy_site(void)
{
	void *blocks[] = {malloc(LEAK_BLOCK), calloc(LEAK_BLOCK, 1), aligned_alloc(64, LARGE)};

	blocks[0] = realloc(blocks[0], 4UL * LEAK_BLOCK);
	for (size_t i = 0; i < sizeof(blocks) / sizeof(*blocks); i++)
		free(blocks[i]);
	requested += 6UL * LEAK_BLOCK + LARGE;
}

static void leak(long blocks)
{
	for (long i = 0; i < blocks; i++) {
		leaky_site(i);
		tidy_site();
	}
}

static const struct job {
	const char *name;
	void (*run)(long number);
} jobs[] = {
	{"interleaved", interleaved},
	{"phased", phased},
	{"shuffled", shuffled},
	{"deep", over_a_hole},
	{"signal", raiser},
	{"rust", newer_rust},
	{"odd", odd_name},
	{"paced", paced},
	{"bursts", bursts},
	{"grow", growing_site},
	{"leak", leak},
};

SITE void *serve(void *unused)
{
	char name[16], number[24];

	prctl(PR_SET_NAME, "sites");
	printf("ready %d\n", getpid());
	while (fflush(stdout), scanf("%15s %23s", name, number) == 2) {
		const struct job *job = jobs;

		while (strcmp(job->name, name) != 0) {
			if (++job == jobs + sizeof(jobs) / sizeof(*jobs))
				errx(2, "no job %s", name);
		}
		requested = 0;
		job->run(strtol(number, NULL, 10));
		printf("%zu\n", requested);
	}
	return unused;
}

/* With an argument, the main thread does the work. */
int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc > 1)
		return serve(argv) != argv;
	return pthread_create(&thread, NULL, serve, NULL) || pthread_join(thread, NULL);
}
