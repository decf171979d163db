/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The allocators that heaptop knows, and their entry points. Each list ends with a NULL name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Arguments count from 1. With a `count`, the size is the product of the two. Without a `size`, it
 * copies the string in its first argument, and `count` is a limit on the length.
 */
struct entry_point {
	const char *name;
	uint8_t size;
	uint8_t count;
};

struct allocator {
	const char *name;
	const char *markers[8];	 /* symbols, any of which gives it away */
	const char *prefixes[4]; /* under which it offers the standard entry points and `extras` */
	const struct entry_point *extras;
	const char *own_names[5];
	bool is_libc;
	bool has_counter;	/* see jemalloc_find_counter() */
	const char *detours[6]; /* other imports by which calls get past the preload library */
};

extern const struct entry_point standard_entry_points[];
/* In a C library these only call the standard ones, and may do so in an allocator that replaces it.
 */
extern const struct entry_point replaceable_entry_points[];
extern const struct allocator allocators[];
