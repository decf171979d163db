// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "process/memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

size_t memory_read_some(pid_t pid, uint64_t address, void *buffer, size_t size)
{
	struct iovec local = {buffer, size};
	struct iovec remote = {GSIZE_TO_POINTER(address), size};
	ssize_t got = process_vm_readv(pid, &local, 1, &remote, 1, 0);

	return MAX(got, 0);
}

bool memory_read(pid_t pid, uint64_t address, void *buffer, size_t size)
{
	return memory_read_some(pid, address, buffer, size) == size;
}

bool memory_read_unpinned(pid_t pid, uint64_t address, void *buffer, size_t size)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool whole;

	if (fd < 0)
		return false;
	whole = pread(fd, buffer, size, (off_t)address) == (ssize_t)size;
	close(fd);
	return whole;
}

uint64_t memory_read_word(pid_t pid, uint64_t address)
{
	uint64_t word;

	return memory_read(pid, address, &word, sizeof(word)) ? word : 0;
}

char *memory_read_string(pid_t pid, uint64_t address, size_t limit)
{
	g_autofree char *buffer = g_malloc(limit);
	size_t size = memory_read_some(pid, address, buffer, limit);

	return size && memchr(buffer, 0, size) ? g_strdup(buffer) : NULL;
}
