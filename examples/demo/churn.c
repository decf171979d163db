/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Three threads that allocate at different rates, until the program is ended. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

struct role {
	const char *name;
	size_t size;
	int calls_per_tick;
};

static void *play(void *argument)
{
	const struct role *role = argument;
	const unsigned tick_us = 10000;

	prctl(PR_SET_NAME, role->name);
	while (usleep(tick_us) == 0)
		for (int i = 0; i < role->calls_per_tick; i++) {
			void *volatile block = malloc(role->size);

			free(block);
		}
	return NULL;
}

int main(void)
{
	static struct role roles[] = {
		{"decoder", 100000, 10}, /* about 100 MB a second */
		{"parser", 1000, 50},	 /* 5 MB */
		{"logger", 100, 1},	 /* 10 kB */
	};
	pthread_t thread;

	for (size_t i = 0; i < sizeof(roles) / sizeof(roles[0]); i++)
		if (pthread_create(&thread, NULL, play, &roles[i]))
			return EXIT_FAILURE;
	pause();
}
