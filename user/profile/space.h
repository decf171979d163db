/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The files that a process has mapped as code. They are held open, so they outlast the process. */
#pragma once

#include "binary/binary.h"

struct space;

/* The file whose code is at `address`, and the ELF address in it, or NULL. */
struct binary *space_binary(struct space *space, uint64_t address, uint64_t *elf_address);

/* ---- For the profiler and the unwinder ---- */

struct module;
struct modules;

struct space *space_new(struct modules *modules, pid_t pid);
void space_free(struct space *space);
/* What the process has mapped now, for space_update() to take over. Any thread may call it. */
GArray *space_read(const struct space *space);
void space_update(struct space *space, GArray *regions);
struct module *space_module(struct space *space, uint64_t address, uint64_t *elf_address);
