/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Every entry point, reached from one call site, so that return addresses tell a tracer nothing. */
#include "workload.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#define WEAK __attribute__((weak))

/* The real types vary, but all take and return machine words. */
typedef void function(void);
typedef void *allocate_fn(uintptr_t, uintptr_t, uintptr_t);

enum shape {
	SIZE,
	SIZE_ALIGNMENT,
	ALIGNMENT_SIZE,
	RESULT_ALIGNMENT_SIZE,
	COUNT_SIZE,
	POINTER_SIZE,
	POINTER_COUNT_SIZE,
	TEXT_LENGTH,
};

struct entry {
	const char *name;
	function *allocate; /* NULL if this build lacks it */
	enum shape shape;
	size_t unit;	    /* the alignment or element size; sizes are a multiple of it */
	allocate_fn *first; /* makes the block that `allocate` resizes */
	void (*release)(void *block);
};

#ifdef __GLIBC__
/* C++ operators by their linker names. musl has no C++ library here. */
function cxx_new __asm__("_Znwm"), cxx_new_array __asm__("_Znam"),
	cxx_new_nothrow __asm__("_ZnwmRKSt9nothrow_t"),
	cxx_new_array_nothrow __asm__("_ZnamRKSt9nothrow_t"),
	cxx_new_aligned __asm__("_ZnwmSt11align_val_t"),
	cxx_new_array_aligned __asm__("_ZnamSt11align_val_t"),
	cxx_new_aligned_nothrow __asm__("_ZnwmSt11align_val_tRKSt9nothrow_t"),
	cxx_new_array_aligned_nothrow __asm__("_ZnamSt11align_val_tRKSt9nothrow_t");
#endif

/* Each allocator's own names. */
WEAK function mallocx, rallocx, je_malloc, je_calloc, je_realloc, je_posix_memalign, je_mallocx,
	tc_malloc, tc_calloc, tc_realloc, tc_memalign, tc_new, mi_malloc, mi_zalloc, mi_calloc,
	mi_mallocn, mi_realloc, mi_malloc_aligned, mi_malloc_aligned_at, mi_new, mi_new_realloc,
	mi_strdup, mi_strndup;
WEAK void je_free(void *block), mi_free(void *block);

#define FUNCTION(name) ((function *)(name))
#define FIRST(name) ((allocate_fn *)(function *)(name))

/* libstdc++ turns size 0 into 1 and rounds to the alignment, so `new` never gets such sizes. */
static const struct entry entries[] = {
#ifdef PREFIXED
	{"je_malloc", je_malloc, SIZE, 0, NULL, je_free},
	{"je_calloc", je_calloc, COUNT_SIZE, 3, NULL, je_free},
	{"je_realloc-null", je_realloc, POINTER_SIZE, 1, NULL, je_free},
	{"je_realloc", je_realloc, POINTER_SIZE, 1, FIRST(je_malloc), je_free},
	{"je_posix_memalign", je_posix_memalign, RESULT_ALIGNMENT_SIZE, 64, NULL, je_free},
	{"je_mallocx", je_mallocx, SIZE, 1, NULL, je_free},
#else
	{"malloc", FUNCTION(malloc), SIZE, 0, NULL, free},
	{"calloc", FUNCTION(calloc), COUNT_SIZE, 3, NULL, free},
	{"realloc-null", FUNCTION(realloc), POINTER_SIZE, 0, NULL, free},
	{"realloc", FUNCTION(realloc), POINTER_SIZE, 1, FIRST(malloc), free},
	{"reallocarray-null", FUNCTION(reallocarray), POINTER_COUNT_SIZE, 5, NULL, free},
	{"reallocarray", FUNCTION(reallocarray), POINTER_COUNT_SIZE, 5, FIRST(malloc), free},
	{"posix_memalign-8", FUNCTION(posix_memalign), RESULT_ALIGNMENT_SIZE, 8, NULL, free},
	{"posix_memalign-256", FUNCTION(posix_memalign), RESULT_ALIGNMENT_SIZE, 256, NULL, free},
	{"aligned_alloc-8", FUNCTION(aligned_alloc), ALIGNMENT_SIZE, 8, NULL, free},
	{"aligned_alloc-128", FUNCTION(aligned_alloc), ALIGNMENT_SIZE, 128, NULL, free},
	{"memalign-8", FUNCTION(memalign), ALIGNMENT_SIZE, 8, NULL, free},
	{"memalign-512", FUNCTION(memalign), ALIGNMENT_SIZE, 512, NULL, free},
	{"valloc", FUNCTION(valloc), SIZE, 1, NULL, free},
	{"strdup", FUNCTION(strdup), TEXT_LENGTH, 1, NULL, free},
	{"strndup", FUNCTION(strndup), TEXT_LENGTH, 1, NULL, free},
#ifdef HAS_PVALLOC
	{"pvalloc", FUNCTION(pvalloc), SIZE, 1, NULL, free},
#endif
#ifdef __GLIBC__
	{"new", cxx_new, SIZE, 1, NULL, free},
	{"new[]", cxx_new_array, SIZE, 1, NULL, free},
	{"new-nothrow", cxx_new_nothrow, SIZE, 1, NULL, free},
	{"new[]-nothrow", cxx_new_array_nothrow, SIZE, 1, NULL, free},
	{"new-aligned", cxx_new_aligned, SIZE_ALIGNMENT, 64, NULL, free},
	{"new[]-aligned", cxx_new_array_aligned, SIZE_ALIGNMENT, 64, NULL, free},
	{"new-aligned-nothrow", cxx_new_aligned_nothrow, SIZE_ALIGNMENT, 64, NULL, free},
	{"new[]-aligned-nothrow", cxx_new_array_aligned_nothrow, SIZE_ALIGNMENT, 64, NULL, free},
#endif
	{"mallocx", mallocx, SIZE, 1, NULL, free},
	{"rallocx", rallocx, POINTER_SIZE, 1, FIRST(mallocx), free},
	{"tc_malloc", tc_malloc, SIZE, 0, NULL, free},
	{"tc_calloc", tc_calloc, COUNT_SIZE, 3, NULL, free},
	{"tc_realloc", tc_realloc, POINTER_SIZE, 1, FIRST(tc_malloc), free},
	{"tc_memalign", tc_memalign, ALIGNMENT_SIZE, 64, NULL, free},
	{"tc_new", tc_new, SIZE, 1, NULL, free},
	{"mi_malloc", mi_malloc, SIZE, 0, NULL, mi_free},
	{"mi_zalloc", mi_zalloc, SIZE, 0, NULL, mi_free},
	{"mi_calloc", mi_calloc, COUNT_SIZE, 3, NULL, mi_free},
	{"mi_mallocn", mi_mallocn, COUNT_SIZE, 3, NULL, mi_free},
	{"mi_realloc", mi_realloc, POINTER_SIZE, 1, FIRST(mi_malloc), mi_free},
	{"mi_malloc_aligned", mi_malloc_aligned, SIZE_ALIGNMENT, 64, NULL, mi_free},
	{"mi_malloc_aligned_at", mi_malloc_aligned_at, SIZE_ALIGNMENT, 64, NULL, mi_free},
	{"mi_new_realloc", mi_new_realloc, POINTER_SIZE, 1, FIRST(mi_malloc), mi_free},
	{"mi_strdup", mi_strdup, TEXT_LENGTH, 1, NULL, mi_free},
	{"mi_strndup", mi_strndup, TEXT_LENGTH, 1, NULL, mi_free},
	{"mi_new", mi_new, SIZE, 1, NULL, mi_free},
#endif
};

const struct entry *entry_at(size_t index)
{
	for (size_t i = 0; i < LENGTH(entries); i++)
		if (entries[i].allocate && index-- == 0)
			return &entries[i];
	return NULL;
}

const struct entry *entry_named(const char *name)
{
	for (size_t i = 0; i < LENGTH(entries); i++)
		if (entries[i].allocate && strcmp(entries[i].name, name) == 0)
			return &entries[i];
	return NULL;
}

const char *entry_name(const struct entry *entry)
{
	return entry->name;
}

__attribute__((noinline)) static void *call(allocate_fn *allocate, const uintptr_t *arguments,
					    size_t size, struct tally *tally)
{
	void *block = allocate(arguments[0], arguments[1], arguments[2]);

	tally->bytes += size;
	tally->calls++;
	return block;
}

static void *call_with_text(allocate_fn *allocate, size_t size, struct tally *tally)
{
	char text[2048];
	size_t length = size % sizeof(text);

	memset(text, 'x', length);
	text[length] = '\0';
	return call(allocate, (uintptr_t[3]){(uintptr_t)text, length}, length + 1, tally);
}

void entry_call(const struct entry *entry, size_t size, struct tally *tally)
{
	const size_t first_size = 24;
	allocate_fn *allocate = (allocate_fn *)entry->allocate;
	size_t unit = entry->unit, count = unit ? size / unit + !(size / unit) : size;
	uintptr_t old = 0;
	void *block = NULL;

	if (unit)
		size = count * unit;
	if (entry->first)
		old = (uintptr_t)call(entry->first, (uintptr_t[3]){first_size}, first_size, tally);

	const uintptr_t arguments[][3] = {
		[SIZE] = {size},
		[SIZE_ALIGNMENT] = {size, unit},
		[ALIGNMENT_SIZE] = {unit, size},
		[RESULT_ALIGNMENT_SIZE] = {(uintptr_t)&block, unit, size},
		[COUNT_SIZE] = {count, unit},
		[POINTER_SIZE] = {old, size},
		[POINTER_COUNT_SIZE] = {old, count, unit},
	};

	if (entry->shape == TEXT_LENGTH)
		block = call_with_text(allocate, size, tally);
	else if (entry->shape == RESULT_ALIGNMENT_SIZE)
		call(allocate, arguments[entry->shape], size, tally);
	else
		block = call(allocate, arguments[entry->shape], size, tally);
	if (!block && size)
		abort();
	entry->release(block);
}

void entry_call_directly(size_t size, struct tally *tally)
{
	const size_t alignment = 64;
	void *aligned = NULL;

	size = (size / alignment + 1) * alignment;
	if (posix_memalign(&aligned, alignment, size))
		abort();
	free(aligned);
	free(aligned_alloc(alignment, size));
	free(memalign(alignment, size));
	free(calloc(size / 2, 2));
	free(reallocarray(NULL, 4, size / 4));
	free(realloc(realloc(NULL, size), size));
	free(malloc(size));
	tally->bytes += 8 * size;
	tally->calls += 8;
}

void entry_call_in_vain(struct tally *tally)
{
	/* The products wrap round to 16 and to 0. */
	static const volatile size_t all = SIZE_MAX, wraps = SIZE_MAX / 16 + 2,
				     half = SIZE_MAX / 2 + 1;
	void *blocks[] = {malloc(all), malloc(half), calloc(wraps, 16), calloc(half, 2),
			  realloc(NULL, all)};

	for (size_t i = 0; i < LENGTH(blocks); i++)
		if (blocks[i])
			abort();
	tally->calls += LENGTH(blocks);
}
