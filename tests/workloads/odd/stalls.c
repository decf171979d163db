// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * stalls SECONDS LARGE_CALLS_PER_SECOND
 * After a line of input, times each call in a malloc() loop, and prints the percentage of the time
 * that went on bursts of traps, the stalls around them, and large calls. The machine's speed does
 * not sway that.
 */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define STALL_NS 400	    /* far more than a call, and less than a trap */
#define BURST_GAP_NS 300000 /* less than a timer tick */
#define BURST_STALLS 50	    /* interrupts do not come so thickly */

#define LARGE_BYTES 20000

static double now_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv)
{
	double lost_ns = 0, burst_ns = 0, stalled_at_ns = 0;
	double start_ns, before_ns, length_ns, large_rate, large_calls = 0;
	unsigned stalls = 0;

	if (argc != 3)
		errx(2, "usage: stalls SECONDS LARGE_CALLS_PER_SECOND");
	length_ns = strtod(argv[1], NULL) * 1e9;
	large_rate = strtod(argv[2], NULL) / 1e9;
	puts("ready");
	fflush(stdout);
	getchar();
	for (start_ns = before_ns = now_ns(); before_ns - start_ns < length_ns;) {
		bool is_large = large_calls < (before_ns - start_ns) * large_rate;
		void *volatile block = malloc(is_large ? LARGE_BYTES : 64);
		double after_ns;

		free(block);
		after_ns = now_ns();
		if (before_ns - stalled_at_ns > BURST_GAP_NS) {
			lost_ns += stalls > BURST_STALLS ? burst_ns : 0;
			burst_ns = stalls = 0;
		}
		if (is_large) {
			lost_ns += after_ns - before_ns;
			large_calls++;
		} else if (after_ns - before_ns > STALL_NS) {
			burst_ns += after_ns - before_ns;
			stalled_at_ns = after_ns;
			stalls++;
		}
		before_ns = after_ns;
	}
	printf("%.3f\n", 100 * lost_ns / length_ns);
	return 0;
}
