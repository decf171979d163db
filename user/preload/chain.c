// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finds the allocator behind this library, at the first call or else in the constructor. */
#include "preload/preload.h"

struct next_entry chain[ENTRIES];
struct preload_state heaptop_preload_state;

#define ENTRY_NAME(name) #name,
static const char *const entry_names[ENTRIES] = {FOR_EACH_ENTRY(ENTRY_NAME)};

/* A symbol that only this allocator's library has. */
static const char *const heap_marks[HT_PRELOAD_HEAPS] = {
	[HT_PRELOAD_GLIBC] = "gnu_get_libc_version", [HT_PRELOAD_MUSL] = "_dl_debug_addr",
	[HT_PRELOAD_JEMALLOC] = "mallctl",	     [HT_PRELOAD_TCMALLOC] = "tc_malloc",
	[HT_PRELOAD_MIMALLOC] = "mi_malloc",
};

/* Inactive if the program's calls do not come here first, or go on to something unknown. */
static enum ht_preload_heap name_heap(const struct link_map *allocator)
{
	const struct link_map *first = objects_first();

	if (!objects_function(&first, "malloc") || first != objects_own())
		return HT_PRELOAD_INACTIVE;
	for (int heap = HT_PRELOAD_HEAPS - 1; allocator && heap > HT_PRELOAD_INACTIVE; heap--) {
		if (object_symbol(allocator, heap_marks[heap]))
			return heap;
	}
	return HT_PRELOAD_INACTIVE;
}

static entry_fn *find_next(enum entry entry, const struct link_map **object)
{
	const struct link_map *own = objects_own();

	*object = own ? own->l_next : NULL;
	return (entry_fn *)objects_function(object, entry_names[entry]);
}

/*
 * Entry points that nothing else defines, such as operator new in a C program, are withdrawn. A
 * plug-in that is loaded later then binds just as it would without this library: to its own C++
 * library, or to its own replacement.
 *
 * The allocator's own entry points are made to lead here too, for the look-ups that pass over this
 * library: those of a plug-in opened with RTLD_DEEPBIND, and dlsym() on the allocator's handle.
 */
static void start(void)
{
	static bool started;
	const char *missing[ENTRIES], *offered[ENTRIES];
	unsigned missing_count = 0, offered_count = 0;
	const struct link_map *allocator, *object;
	enum ht_preload_heap heap;

	if (!objects_own() || __atomic_exchange_n(&started, true, __ATOMIC_ACQ_REL))
		return;
	find_next(ENTRY_malloc, &allocator);
	for (enum entry entry = 0; entry < ENTRIES; entry++) {
		chain[entry].call = find_next(entry, &object);
		chain[entry].in_allocator = object && object == allocator && entry < HEAP_ENTRIES;
		if (!object)
			missing[missing_count++] = entry_names[entry];
		if (chain[entry].in_allocator)
			offered[offered_count++] = entry_names[entry];
	}
	rebind_withdraw(missing, missing_count);
	heap = name_heap(allocator);
	if (heap != HT_PRELOAD_INACTIVE && rebind_to_own(allocator, offered, offered_count))
		heaptop_preload_state.heap = heap;
	__atomic_store_n(&heaptop_preload_state.ready, PRELOAD_READY, __ATOMIC_RELEASE);
}

/* glibc runs it first of all, before it sets `environ`. musl sets that, and passes nothing. */
__attribute__((constructor)) static void construct(__attribute__((unused)) int count,
						   __attribute__((unused)) char **arguments,
						   char **environment)
{
	if (&environ && environ)
		environment = environ;
	if (!objects_first())
		objects_find_without_libc(environment);
	start();
	sampling_configure(environment);
}

static void *undefined(__attribute__((unused)) uintptr_t first,
		       __attribute__((unused)) uintptr_t second,
		       __attribute__((unused)) uintptr_t third)
{
	return NULL;
}

entry_fn *chain_resolve(enum entry entry)
{
	const struct link_map *object;
	entry_fn *call;

	start();
	/* Someone bound to it before it was withdrawn. What is found now may be unloaded later. */
	call = chain[entry].call ? chain[entry].call : find_next(entry, &object);
	return call ? call : undefined;
}

EXPORT entry_fn entry_dlmopen __asm__("dlmopen");

/* Another namespace has a glibc of its own, whose calls only probes can see. */
void *entry_dlmopen(uintptr_t name_space, uintptr_t path, uintptr_t flags)
{
	entry_fn *call = chain_next(ENTRY_dlmopen);

	if (heaptop_preload_state.heap == HT_PRELOAD_GLIBC)
		heaptop_preload_state.heap = HT_PRELOAD_INACTIVE;
	/* A tail call: glibc finds the caller's search path by the return address. */
	return call(name_space, path, flags);
}

EXPORT const char *asan_default_options(void) __asm__("__asan_default_options");

const char *asan_default_options(void)
{
	return PRELOAD_ASAN_OPTION;
}
