/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads another process's memory without stopping it. What comes back is untrusted. */
#pragma once

#include "base/base.h"

/* Stops at the first page that cannot be read, and returns how much it read. */
size_t memory_read_some(pid_t pid, uint64_t address, void *buffer, size_t size);
/* All of it, or false. */
bool memory_read(pid_t pid, uint64_t address, void *buffer, size_t size);
/*
 * The same, slower, for a page that BPF reads too. The others pin it, for which the kernel gives a
 * forked child its own copy. The page is absent meanwhile, and BPF cannot wait for it.
 */
bool memory_read_unpinned(pid_t pid, uint64_t address, void *buffer, size_t size);
/* 0 if it cannot be read. */
uint64_t memory_read_word(pid_t pid, uint64_t address);
/* A string shorter than `limit`, to g_free(), or NULL. */
char *memory_read_string(pid_t pid, uint64_t address, size_t limit);
