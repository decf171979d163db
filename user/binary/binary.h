/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Facts of one ELF file. Addresses are the file's own. The file may be hostile and may change at
 * any time, so it is read with pread() and never mapped, and every function copes with garbage.
 */
#pragma once

#include "base/base.h"

#include <gelf.h>

struct binary;

/*
 * Takes over `fd`; `path` is for messages. Returns -ENOEXEC for a file that is not ELF code and
 * -EOPNOTSUPP for another architecture's.
 */
int binary_open(int fd, const char *path, struct binary **binary);
struct binary *binary_ref(struct binary *binary);
void binary_unref(struct binary *binary);

/* Drops the tables that were read, and with them every name handed out. They load again on use. */
void binary_trim(struct binary *binary);

int binary_fd(const struct binary *binary);
const char *binary_path(const struct binary *binary);
/* DT_SONAME, or NULL. */
const char *binary_soname(struct binary *binary);
/* Valid until binary_trim(). */
Elf *binary_elf(struct binary *binary);

/* ---- Segments and sections ---- */

/* GElf_Phdr, of every type. */
const GArray *binary_segments(const struct binary *binary);
bool binary_file_offset(const struct binary *binary, uint64_t address, uint64_t *offset);
/* What to add to addresses, given that the executable mapping of `offset` starts at `start`. */
bool binary_bias(const struct binary *binary, uint64_t start, uint64_t offset, uint64_t *bias);
bool binary_is_code(const struct binary *binary, uint64_t address);
bool binary_section(struct binary *binary, const char *name, GElf_Shdr *header);

/* Reads at most to the end of the segment's bytes in the file, and returns how many it read. */
size_t binary_read_some(const struct binary *binary, uint64_t address, void *buffer, size_t size);
bool binary_read(const struct binary *binary, uint64_t address, void *buffer, size_t size);
/* A string shorter than `limit`, to g_free(), or NULL. */
char *binary_read_string(const struct binary *binary, uint64_t address, size_t limit);

/* Called for successive pieces of a segment, which overlap by BINARY_SCAN_OVERLAP. True stops. */
#define BINARY_SCAN_OVERLAP 256
typedef bool binary_scan_fn(void *context, uint64_t address, const uint8_t *bytes, size_t size);
/* Visits the loaded segments that have all of the PF_ `flags`. */
void binary_scan(const struct binary *binary, unsigned flags, binary_scan_fn *visit, void *context);
/* The first address of these bytes, at most BINARY_SCAN_OVERLAP of them, from `from` on, or 0. */
uint64_t binary_find_bytes(const struct binary *binary, const void *bytes, size_t size,
			   uint64_t from);

/* ---- Symbols, from .dynsym and .symtab ---- */

struct symbol {
	const char *name;
	uint64_t address; /* for STT_TLS, the offset in the file's TLS block */
	uint64_t size;
	uint8_t type; /* STT_ */
	bool defined;
	bool dynamic;
	bool local;
};

/* struct symbol, imports too. Valid until binary_trim(). */
const GArray *binary_symbols(struct binary *binary);
/* These find defined symbols, or return NULL. */
const struct symbol *binary_symbol(struct binary *binary, const char *name);
/* Skips the ".cold" and ".part" pieces that compilers split off. */
const struct symbol *binary_symbol_with_prefix(struct binary *binary, const char *prefix);
const struct symbol *binary_symbol_at(struct binary *binary, uint64_t address);
/* 0 if there is no such symbol. */
uint64_t binary_symbol_address(struct binary *binary, const char *name);

/* ---- Functions, from symbols and .eh_frame_hdr ---- */

/* The start of the function that holds `address` and the start of the next, as far as known. */
bool binary_function_bounds(struct binary *binary, uint64_t address, uint64_t *start,
			    uint64_t *end);

/* ---- Dynamic relocations ---- */

struct relocation {
	uint64_t address;
	uint32_t type;
	bool imported;	    /* the symbol is defined in another file */
	const char *symbol; /* NULL if it has none */
	uint64_t target;    /* the addend, plus the symbol's address if it is defined here */
};

/* struct relocation, by address. Packed (RELR) ones appear as relative. Valid until binary_trim().
 */
const GArray *binary_relocations(struct binary *binary);
const struct relocation *binary_relocation_at(struct binary *binary, uint64_t address);
/* The ELF address that the pointer stored at `address` holds once relocated. */
bool binary_read_pointer(struct binary *binary, uint64_t address, uint64_t *pointer);
