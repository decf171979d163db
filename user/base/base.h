/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What every layer uses: messages, clocks and loops over GLib arrays. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_SEC 1000000000ULL

/* Declares `item`, a pointer to each element of a GArray of `type`. */
#define array_for_each(type, item, array)                                                          \
	for (type *item = (type *)(void *)(array)->data,                                           \
		  *item##_end = item ? item + (array)->len : NULL;                                 \
	     item != item##_end; item++)

/* Declares `item`, each element of a GPtrArray of pointers to `type`. */
#define list_for_each(type, item, list)                                                            \
	for (type * item, **item##_at = (type **)(list)->pdata;                                    \
	     (list)->len && item##_at < (type **)(list)->pdata + (list)->len &&                    \
	     (item = *item##_at, 1);                                                               \
	     item##_at++)

/* Prints one "heaptop: " line on stderr. Control characters in it are escaped. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/*
 * Says why, and evaluates to the negative errno `error`. The function that knows the cause fails
 * this way; its callers pass the error on in silence, so the user reads one line.
 */
#define fail(error, ...) (say(__VA_ARGS__), (error))

/* Like say(), if HEAPTOP_DEBUG is set. */
void say_debug(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Whether it is all printable ASCII, as nearly every name is. */
bool text_is_plain(const char *text);
/* Valid UTF-8 with nothing that a terminal acts on: other bytes become \xNN. */
char *text_printable(const char *text);

uint64_t clock_ns(clockid_t clock);

/* Orders numbers, or structs that start with one. */
int compare_u64(const void *a, const void *b);
