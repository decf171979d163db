// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The allocator's entry points: each counts the call and passes it on. */
#include "preload/preload.h"

#define INLINE static inline __attribute__((always_inline))

/* Declared here, with the one type that they all fit, and not as the C library has them. */
#define DECLARE(name) EXPORT entry_fn entry_##name __asm__(#name);
FOR_EACH_HEAP_ENTRY(DECLARE)

__thread struct thread_state thread_state = {
	.counts = {.magic = HT_PRELOAD_MAGIC,
		   .heap_address = (uintptr_t)&heaptop_preload_state.heap},
};

INLINE void count(size_t size)
{
	thread_state.counts.bytes += unlikely(size > HT_MAX_REQUEST) ? 0 : size;
	thread_state.counts.calls++;
}

INLINE size_t product(size_t count, size_t size)
{
	size_t bytes;

	return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

/*
 * One entry point may call another, which has then counted. Finding that out afterwards needs no
 * flag, which an exception or a longjmp() would leave set.
 */
INLINE void *count_unless_nested(uint64_t calls_before, void *block, size_t size)
{
	if (thread_state.counts.calls != calls_before)
		return block;
	count(size);
	return unlikely(otel_memory_alloc_semaphore) ? sampling_allocated(block, size) : block;
}

static __attribute__((noinline)) void *allocate(uintptr_t first, uintptr_t second, uintptr_t third,
						enum entry entry, size_t size)
{
	uint64_t calls = thread_state.counts.calls;

	return count_unless_nested(calls, chain_next(entry)(first, second, third), size);
}

static __attribute__((noinline)) void *release_slowly(uintptr_t block, uintptr_t second,
						      uintptr_t third, enum entry entry)
{
	if (otel_memory_free_semaphore)
		sampling_freeing(block);
	return chain_next(entry)(block, second, third);
}

INLINE void *release(uintptr_t block, uintptr_t second, uintptr_t third, enum entry entry)
{
	entry_fn *call = chain[entry].call;

	if (unlikely(!call) || unlikely(otel_memory_free_semaphore))
		return release_slowly(block, second, third, entry);
	return call(block, second, third);
}

/* malloc() is where nested calls end, so it can count first and leave no frame behind. */
void *entry_malloc(uintptr_t size, uintptr_t second, uintptr_t third)
{
	entry_fn *call = chain[ENTRY_malloc].call;

	if (unlikely(!call) || unlikely(otel_memory_alloc_semaphore))
		return allocate(size, second, third, ENTRY_malloc, size);
	count(size);
	return call(size, second, third);
}

void *entry_calloc(uintptr_t count, uintptr_t size, uintptr_t third)
{
	return allocate(count, size, third, ENTRY_calloc, product(count, size));
}

void *entry_realloc(uintptr_t block, uintptr_t size, uintptr_t third)
{
	if (unlikely(otel_memory_free_semaphore) && size <= HT_MAX_REQUEST)
		sampling_freeing(block);
	return allocate(block, size, third, ENTRY_realloc, size);
}

void *entry_reallocarray(uintptr_t block, uintptr_t count, uintptr_t size)
{
	if (unlikely(otel_memory_free_semaphore) && product(count, size) <= HT_MAX_REQUEST)
		sampling_freeing(block);
	return allocate(block, count, size, ENTRY_reallocarray, product(count, size));
}

void *entry_posix_memalign(uintptr_t result, uintptr_t alignment, uintptr_t size)
{
	uint64_t calls = thread_state.counts.calls;
	void *error = chain_next(ENTRY_posix_memalign)(result, alignment, size);

	count_unless_nested(calls, (int)(uintptr_t)error ? NULL : *(void **)result, size);
	return error;
}

#define DEFINE_ALLOCATE(name, size)                                                                \
	void *entry_##name(uintptr_t first, uintptr_t second, uintptr_t third)                     \
	{                                                                                          \
		return allocate(first, second, third, ENTRY_##name, size);                         \
	}

DEFINE_ALLOCATE(aligned_alloc, second)
DEFINE_ALLOCATE(memalign, second)
DEFINE_ALLOCATE(valloc, first)
DEFINE_ALLOCATE(pvalloc, first)

/* An operator new that is not the allocator's own gets its memory from malloc(), if from there. */
static __attribute__((noinline)) void *new_slowly(uintptr_t size, uintptr_t second, uintptr_t third,
						  enum entry entry)
{
	entry_fn *call = chain_next(entry);

	return chain[entry].in_allocator ? allocate(size, second, third, entry, size)
					 : call(size, second, third);
}

#define DEFINE_NEW(name)                                                                           \
	void *entry_##name(uintptr_t size, uintptr_t second, uintptr_t third)                      \
	{                                                                                          \
		const struct next_entry *following = &chain[ENTRY_##name];                         \
                                                                                                   \
		if (following->in_allocator)                                                       \
			return allocate(size, second, third, ENTRY_##name, size);                  \
		if (unlikely(!following->call))                                                    \
			return new_slowly(size, second, third, ENTRY_##name);                      \
		return following->call(size, second, third);                                       \
	}

static __attribute__((noinline)) void *duplicate(uintptr_t text, uintptr_t limit, enum entry entry)
{
	uint64_t calls = thread_state.counts.calls;
	char *copy = chain_next(entry)(text, limit, 0);
	size_t size = 0;

	while (copy && copy[size++])
		continue;
	return count_unless_nested(calls, copy, size);
}

/* Newer releases of mimalloc have their own, which do not call malloc(). */
#define DEFINE_DUPLICATE(name)                                                                     \
	DECLARE(name)                                                                              \
	void *entry_##name(uintptr_t text, uintptr_t limit, uintptr_t third)                       \
	{                                                                                          \
		if (heaptop_preload_state.heap == HT_PRELOAD_MIMALLOC)                             \
			return duplicate(text, limit, ENTRY_##name);                               \
		return chain_next(ENTRY_##name)(text, limit, third);                               \
	}

DEFINE_DUPLICATE(strdup)
DEFINE_DUPLICATE(strndup)

#define DEFINE_RELEASE(name)                                                                       \
	void *entry_##name(uintptr_t block, uintptr_t second, uintptr_t third)                     \
	{                                                                                          \
		return release(block, second, third, ENTRY_##name);                                \
	}

FOR_EACH_NEW(DEFINE_NEW)
FOR_EACH_DELETE(DEFINE_RELEASE)
DEFINE_RELEASE(free)
