// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/names.h"

#define IDS 256

static GMutex lock;
static struct heap_plan heaps[IDS];
static const char *collectors[IDS];

static void name_preload_heaps(void)
{
	static const char *const names[HT_PRELOAD_HEAPS] = {
		[HT_PRELOAD_GLIBC] = "glibc",	    [HT_PRELOAD_MUSL] = "musl",
		[HT_PRELOAD_JEMALLOC] = "jemalloc", [HT_PRELOAD_TCMALLOC] = "tcmalloc",
		[HT_PRELOAD_MIMALLOC] = "mimalloc",
	};

	for (unsigned id = 1; id < HT_PRELOAD_HEAPS && !heaps[id].name; id++) {
		heaps[id] = (struct heap_plan){
			.name = g_intern_static_string(names[id]),
			.source = SOURCE_PRELOAD,
			.requested = true,
			.has_calls = true,
		};
	}
}

uint8_t heap_id(const struct heap_plan *heap)
{
	g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
	const char *name = g_intern_string(heap->name);

	name_preload_heaps();
	for (unsigned id = 1; id < IDS; id++) {
		if (!heaps[id].name) {
			heaps[id] = *heap;
			heaps[id].name = name;
			heaps[id].unknown = NULL;
		}
		if (heaps[id].name == name && heaps[id].source == heap->source)
			return id;
	}
	return 0;
}

const struct heap_plan *heap_by_id(uint8_t id)
{
	g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);

	name_preload_heaps();
	return heaps[id].name ? &heaps[id] : NULL;
}

uint8_t collector_id(const char *runtime)
{
	g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);

	runtime = g_intern_string(runtime);
	for (unsigned id = 1; id < IDS; id++) {
		if (!collectors[id])
			collectors[id] = runtime;
		if (collectors[id] == runtime)
			return id;
	}
	return 0;
}
