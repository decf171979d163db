/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The library is inherited by programs that it knows nothing about, so it needs no other library
 * and calls none: one file serves glibc and musl, and it can run before either has started.
 */
#pragma once

#include "preload/interface.h"

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

#define EXPORT __attribute__((visibility("default")))
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* The entry points. The forms of operator new and operator delete go by their mangled names. */
/* clang-format off */
#define FOR_EACH_NEW(apply) \
	apply(_Znwm) apply(_Znam) apply(_ZnwmRKSt9nothrow_t) apply(_ZnamRKSt9nothrow_t) \
	apply(_ZnwmSt11align_val_t) apply(_ZnamSt11align_val_t) \
	apply(_ZnwmSt11align_val_tRKSt9nothrow_t) apply(_ZnamSt11align_val_tRKSt9nothrow_t)
#define FOR_EACH_DELETE(apply) \
	apply(_ZdlPv) apply(_ZdaPv) apply(_ZdlPvm) apply(_ZdaPvm) \
	apply(_ZdlPvRKSt9nothrow_t) apply(_ZdaPvRKSt9nothrow_t) \
	apply(_ZdlPvSt11align_val_t) apply(_ZdaPvSt11align_val_t) \
	apply(_ZdlPvmSt11align_val_t) apply(_ZdaPvmSt11align_val_t) \
	apply(_ZdlPvSt11align_val_tRKSt9nothrow_t) apply(_ZdaPvSt11align_val_tRKSt9nothrow_t)
#define FOR_EACH_HEAP_ENTRY(apply) \
	apply(malloc) apply(calloc) apply(realloc) apply(reallocarray) apply(free) \
	apply(posix_memalign) apply(aligned_alloc) apply(memalign) apply(valloc) apply(pvalloc) \
	FOR_EACH_NEW(apply) FOR_EACH_DELETE(apply)
#define FOR_EACH_ENTRY(apply) \
	FOR_EACH_HEAP_ENTRY(apply) apply(strdup) apply(strndup) apply(dlmopen) \
	apply(execv) apply(execvp) apply(execve) apply(execvpe) apply(fexecve) apply(execveat) \
	apply(posix_spawn) apply(posix_spawnp) apply(system) apply(popen)
/* clang-format on */

#define ENTRY_ID(name) ENTRY_##name,
enum entry {
	FOR_EACH_ENTRY(ENTRY_ID) ENTRIES
};

#define HEAP_ENTRIES ENTRY_strdup

/* Every entry point of a heap takes at most three integers or pointers, and returns at most one. */
typedef void *entry_fn(uintptr_t, uintptr_t, uintptr_t);

/* A Go program can have a dynamic linker and no C library. */
extern EXPORT char **environ __attribute__((weak));

/* Returns a negative errno on failure, and leaves the program's errno alone. */
static inline long system_call(long number, long first, long second, long third)
{
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(first), "S"(second), "d"(third)
			 : "rcx", "r11", "memory");
	return number;
}

/* The rest of `text`, or NULL if it does not start with `prefix`. */
static inline const char *text_after(const char *prefix, const char *text)
{
	while (*prefix && *prefix == *text)
		prefix++, text++;
	return *prefix ? NULL : text;
}

/* ---- chain.c: what comes after this library ---- */

struct next_entry {
	entry_fn *call;
	bool in_allocator; /* it is in the same library as malloc */
};

extern struct next_entry chain[ENTRIES];
extern EXPORT struct preload_state heaptop_preload_state;

/* For an entry whose `call` is still NULL. */
entry_fn *chain_resolve(enum entry entry);

static inline __attribute__((always_inline)) entry_fn *chain_next(enum entry entry)
{
	entry_fn *call = chain[entry].call;

	return unlikely(!call) ? chain_resolve(entry) : call;
}

/* ---- objects.c: the loaded objects' symbols ---- */

const struct link_map *objects_first(void);
/* For when that is NULL: glibc's linker hides its symbols from a program that does not need it. */
void objects_find_without_libc(char **environment);
const struct link_map *objects_own(void);
/* Where the table with this DT_ tag is, or NULL. */
void *object_table(const struct link_map *object, ElfW(Sxword) tag);
/* The definition that the dynamic linker would choose in this object, or NULL. */
ElfW(Sym) * object_symbol(const struct link_map *object, const char *name);
/* The first of the objects from `*object` on that defines `name`, and the function's address. */
void *objects_function(const struct link_map **object, const char *name);

/* ---- rebind.c: what later look-ups find ---- */

/* Makes the dynamic linker pass over these symbols of this library. */
void rebind_withdraw(const char *const *names, unsigned count);
/* Makes these symbols of `object` lead to this library's. False if they cannot be written. */
bool rebind_to_own(const struct link_map *object, const char *const *names, unsigned count);

/* ---- sampling.c: the otel_memory probes ---- */

extern volatile unsigned short otel_memory_alloc_semaphore, otel_memory_free_semaphore;

/* The library's only thread-local variable, so that it is at the start of its block. */
struct thread_state {
	struct ht_preload_block counts;
	uint64_t random;
};

extern __thread struct thread_state thread_state;

void sampling_configure(char **environment);
/* Returns `block`. */
void *sampling_allocated(void *block, size_t size);
/* Call it before the block can be handed out again. */
void sampling_freeing(uintptr_t block);

#pragma GCC visibility pop
