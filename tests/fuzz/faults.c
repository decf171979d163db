// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A real runtime is too large to be the input, and few of its bytes are ever looked at. So the
 * input is a list of faults in what reads return, as if the file or memory changed meanwhile.
 */
#include "fuzz.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct fault {
	uint16_t read; /* which one, modulo the period */
	uint8_t action;
	uint8_t value;
	uint32_t position;
} __attribute__((packed));

static const struct fault *faults;
static size_t fault_count, fault_period, reads;

void faults_begin(const uint8_t *data, size_t size, size_t period)
{
	faults = (const struct fault *)data;
	fault_count = size / sizeof(*faults);
	fault_period = period;
	reads = 0;
}

size_t faults_end(void)
{
	fault_count = 0;
	return reads;
}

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
	case 4: /* so that a read of a large block is hit where it matters */
		for (size_t i = at % (fault->value + 1U); i < (size_t)size; i += fault->value + 1U)
			bytes[i] ^= fault->position >> 24;
		break;
	default:
		bytes[at] ^= fault->value;
	}
	return size;
}

ssize_t faults_apply(void *buffer, ssize_t size)
{
	for (size_t i = 0; i < fault_count && size > 0; i++)
		if (faults[i].read % fault_period == reads)
			size = damage(&faults[i], buffer, size);
	reads++;
	return size;
}

/* Takes the C library's place, for libelf as well. */
ssize_t pread(int fd, void *buffer, size_t wanted, off_t offset)
{
	return faults_apply(buffer, syscall(SYS_pread64, fd, buffer, wanted, offset));
}
