// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The binary is real. The input is what its process's memory reads as, over and over. */
#include "fuzz.h"

#include <sys/uio.h>
#include <unistd.h>

#define LOAD_BIAS 0x7f0000000000
/* No walk over a target's memory may go on for longer. */
#define MAX_READS 2000000

static const uint8_t *memory;
static size_t memory_size, position, reads;

static uint8_t next_byte(void)
{
	return memory[position++ % memory_size];
}

static uint64_t next_word(void)
{
	uint64_t word = 0;

	for (size_t i = 0; i < sizeof(word); i++)
		word = word << 8 | next_byte();
	return word;
}

/* Takes the C library's place. */
ssize_t process_vm_readv(pid_t pid G_GNUC_UNUSED, const struct iovec *local,
			 unsigned long local_count, const struct iovec *remote G_GNUC_UNUSED,
			 unsigned long remote_count G_GNUC_UNUSED,
			 unsigned long flags G_GNUC_UNUSED)
{
	ssize_t size = 0;

	g_assert(++reads < MAX_READS);
	if (next_byte() == 0xff)
		return -1;
	for (unsigned long part = 0; part < local_count; part++)
		for (size_t i = 0; i < local[part].iov_len; i++, size++)
			((uint8_t *)local[part].iov_base)[i] = next_byte();
	return size;
}

static void ask_everything(const struct plan *plan)
{
	const struct adapter *adapter = plan->adapter;
	struct instance instance = {.plan = plan, .pid = getpid(), .bias = LOAD_BIAS};
	uint64_t regions[HT_REGIONS];

	reads = 0;
	if (adapter->has_paused)
		adapter->has_paused(&instance);
	if (!adapter->bind || adapter->bind(&instance) == 0) {
		if (adapter->name_pause)
			g_assert(adapter->name_pause(&instance, next_word()).name);
		if (adapter->read_regions)
			adapter->read_regions(&instance, regions);
		if (adapter->name_thread)
			g_free(adapter->name_thread(&instance, next_word()));
	}
	g_free(instance.state);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static GPtrArray *plans;

	if (!plans) {
		plans = fuzz_plans(fuzz_open_binary(), false);
		g_assert(plans->len > 0);
	}
	if (!size)
		return 0;
	memory = data;
	memory_size = size;
	position = 0;
	list_for_each(const struct plan, plan, plans)
		ask_everything(plan);
	return 0;
}
