// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Tracepoints in the shapes that their sites take. It is only decoded, never run. */
#define LTTNG_UST_TRACEPOINT_DEFINE
#define LTTNG_UST_TRACEPOINT_PROBE_DYNAMIC_LINKAGE
#include <lttng/tracepoint.h>

LTTNG_UST_TRACEPOINT_EVENT(pool, begin, LTTNG_UST_TP_ARGS(int, round), LTTNG_UST_TP_FIELDS())
LTTNG_UST_TRACEPOINT_EVENT(pool, end, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())

__attribute__((noinline)) void fires_both(int round);
__attribute__((noinline)) void fires_begin_in_a_loop(int rounds);
__attribute__((noinline)) int only_asks(void);

void fires_both(int round)
{
	lttng_ust_tracepoint(pool, begin, round);
	lttng_ust_tracepoint(pool, end);
}

void fires_begin_in_a_loop(int rounds)
{
	for (volatile int round = 0; round < rounds; round++)
		lttng_ust_tracepoint(pool, begin, round);
}

int only_asks(void)
{
	return lttng_ust_tracepoint_enabled(pool, end);
}

int main(void)
{
	return 0;
}
