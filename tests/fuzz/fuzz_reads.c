// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A real runtime is too large to be the input, and few of its bytes are ever looked at. So the
 * input is a list of faults in what pread() returns, as if the file changed while it was read.
 */
#include "fuzz.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct fault {
	uint16_t read; /* which call, modulo the number that a faultless run makes */
	uint8_t action;
	uint8_t value;
	uint32_t position;
};

static const struct fault *faults;
static size_t fault_count, reads, usual_reads;

static ssize_t damage(const struct fault *fault, uint8_t *bytes, ssize_t size)
{
	size_t at = fault->position % size, left = size - at;

	switch (fault->action % 8) {
	case 0:
		return (ssize_t)at;
	case 1:
		memset(bytes + at, 0xff, MIN(left, sizeof(uint64_t)));
		break;
	case 2:
		memset(bytes + at, 0, MIN(left, sizeof(uint64_t)));
		break;
	case 3:
		memset(bytes + at, fault->value, left);
		break;
	default:
		bytes[at] ^= fault->value;
	}
	return size;
}

/* Takes the C library's place, for libelf as well. */
ssize_t pread(int fd, void *buffer, size_t wanted, off_t offset)
{
	ssize_t size = syscall(SYS_pread64, fd, buffer, wanted, offset);

	for (size_t i = 0; i < fault_count && size > 0; i++)
		if (faults[i].read % usual_reads == reads)
			size = damage(&faults[i], buffer, size);
	reads++;
	return size;
}

static void analyse(void)
{
	struct binary *binary;

	reads = 0;
	binary = fuzz_open_binary();
	if (binary)
		g_ptr_array_unref(fuzz_plans(binary, true));
	binary_unref(binary);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!usual_reads) {
		analyse();
		usual_reads = reads;
		g_assert(usual_reads > 0);
	}
	faults = (const struct fault *)data;
	fault_count = size / sizeof(*faults);
	analyse();
	fault_count = 0;
	return 0;
}
