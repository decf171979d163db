// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "fuzz.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "profile/sampler.h"

uint32_t fuzz_take_number(const uint8_t **data, size_t *size)
{
	uint32_t number = 0;
	size_t taken = MIN(*size, sizeof(number));

	memcpy(&number, *data, taken);
	*data += taken;
	*size -= taken;
	return number;
}

int fuzz_file(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", 0);

	if (fd < 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
		abort();
	return fd;
}

struct binary *fuzz_open_binary(void)
{
	const char *path = getenv("FUZZ_BINARY");
	int fd = path ? open(path, O_RDONLY) : -1;
	struct binary *binary;

	if (fd < 0)
		g_error("FUZZ_BINARY must name a runtime's or an allocator's ELF file");
	return binary_open(fd, path, &binary) ? NULL : binary;
}

GPtrArray *fuzz_plans(struct binary *binary, bool exact)
{
	static char *allocators[] = {"malloc:1", NULL};
	static char *pause_probes[] = {"usdt:python:gc__start,usdt:python:gc__done",
				       "lttng:DotNETRuntime:GCStart_V2,func:main", NULL};
	g_autoptr(GPtrArray) samplers = g_ptr_array_new();
	struct plan_request request = {exact, allocators, pause_probes, NULL};

	for (const struct sampler *const *sampler = samplers_all(); *sampler; sampler++)
		g_ptr_array_add(samplers, (void *)(*sampler)->adapter);
	g_ptr_array_add(samplers, NULL);
	request.samplers = (const struct adapter *const *)samplers->pdata;
	return plans_for_binary(binary, &request);
}
