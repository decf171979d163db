/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A file that some process maps as code, with the places in it that stacks pass through. It may be
 * hostile or change: libelf reads it and never maps it, and libdw never opens a file by itself.
 */
#pragma once

#include "binary/binary.h"
#include "process/proc.h"
#include "profile/native/cfi.h"
#include "profile/profile.h"

struct modules;

struct location {
	uint64_t address;
	struct frame frame; /* named when the run is over */
	struct cfi_rules rules;
	bool has_rules;
};

struct module {
	struct binary *binary;
	int root;      /* of the first process that mapped it, or -1; not the module's to close */
	GData *cached; /* what samplers have worked out of the file */
	/* The rest is set at the first location. */
	GHashTable *locations;
	bool is_preload;
	struct binary *debug;	     /* the separate debug file, or NULL */
	struct binary *shared_debug; /* the file that dwz moved common entries to, or NULL */
	struct cfi *cfi;
};

/* ---- module.c ---- */

struct modules *modules_new(void);
void modules_free(struct modules *modules);
/* NULL if it is no ELF file or cannot be opened. Any thread may call it. */
struct module *modules_open(struct modules *modules, pid_t thread, const struct mapping *mapping);
/* Gives every location's frame its function, line and inlined callers. */
void modules_name_frames(struct modules *modules, struct profile *profile);

struct location *module_location(struct module *module, uint64_t address);

/* Closes an O_PATH descriptor, and opens it for reading if it is a regular file. Else -1. */
int module_reopen(int path_fd);

/* ---- debug_file.c ---- */

void debug_files_find(struct module *module);

/* ---- debug_info.c ---- */

/* A handle for libdw, or NULL if the sections with this in their names take more than `limit`. */
Elf *elf_open_bounded(const struct binary *binary, const char *part_of_name, uint64_t limit);

/* The DWARF of a module. `dwarf` is NULL if it has none that can be used. */
struct debug_info {
	Dwarf *dwarf;
	Dwarf *shared;
};

struct debug_info debug_info_open(const struct module *module);
void debug_info_close(struct debug_info *info);

/* ---- names.c, lines.c: `locations` holds struct location *, by address ---- */

/* The index of the first location at or after `address`. */
unsigned locations_find(const GPtrArray *locations, uint64_t address);

void names_from_symbols(const struct module *module, GPtrArray *locations, struct profile *profile);
void lines_from_dwarf(Dwarf *dwarf, GPtrArray *locations, struct profile *profile);

/* A C++ or Rust symbol as its source spells it, without parameters, to g_free(); else NULL. */
char *names_demangle(const char *symbol);
