// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/space.h"

#include "profile/native/module.h"

/* Generated code is in no file, so a miss does not always mean that the list is stale. */
#define REREAD_NS (250 * NS_PER_MS)

struct region {
	uint64_t start;
	uint64_t end;
	uint64_t bias;
	struct module *module;
};

struct space {
	struct modules *modules;
	pid_t pid;
	GArray *regions; /* by address, and not overlapping */
	uint64_t reread_ns;
};

struct space *space_new(struct modules *modules, pid_t pid)
{
	struct space *space = g_new(struct space, 1);

	*space = (struct space){modules, pid, g_array_new(FALSE, FALSE, sizeof(struct region)), 0};
	return space;
}

void space_free(struct space *space)
{
	g_array_unref(space->regions);
	g_free(space);
}

GArray *space_read(const struct space *space)
{
	GArray *regions = g_array_new(FALSE, FALSE, sizeof(struct region));
	pid_t thread = proc_live_thread(space->pid);
	g_autoptr(GArray) mappings = thread ? proc_read_mappings(thread) : NULL;

	if (!mappings)
		return regions;
	array_for_each(const struct mapping, mapping, mappings) {
		struct region region = {mapping->start, mapping->end, 0,
					modules_open(space->modules, thread, mapping)};

		if (region.module && binary_bias(region.module->binary, mapping->start,
						 mapping->offset, &region.bias))
			g_array_append_val(regions, region);
	}
	return regions;
}

/* Regions that overlap are equal. */
static int region_compare(const void *left, const void *right)
{
	const struct region *a = left, *b = right;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

static struct region *find(const GArray *regions, const struct region *key)
{
	return regions->len
		       ? bsearch(key, regions->data, regions->len, sizeof(*key), region_compare)
		       : NULL;
}

/* Old regions stay unless they are covered: the process may be gone, with samples still to come. */
void space_update(struct space *space, GArray *regions)
{
	for (unsigned i = space->regions->len; i--;) {
		if (find(regions, &g_array_index(space->regions, struct region, i)))
			g_array_remove_index_fast(space->regions, i);
	}
	g_array_append_vals(space->regions, regions->data, regions->len);
	g_array_sort(space->regions, region_compare);
	g_array_unref(regions);
}

struct module *space_module(struct space *space, uint64_t address, uint64_t *elf_address)
{
	const struct region key = {.start = address, .end = address + 1};
	const struct region *region = find(space->regions, &key);

	if (!region && clock_ns(CLOCK_MONOTONIC) >= space->reread_ns) {
		space_update(space, space_read(space));
		space->reread_ns = clock_ns(CLOCK_MONOTONIC) + REREAD_NS;
		region = find(space->regions, &key);
	}
	if (!region)
		return NULL;
	*elf_address = address - region->bias;
	return region->module;
}

struct binary *space_binary(struct space *space, uint64_t address, uint64_t *elf_address)
{
	struct module *module = space_module(space, address, elf_address);

	return module ? module->binary : NULL;
}
