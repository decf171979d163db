// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/images.h"

#include "trace/names.h"
#include "trace/programs.h"

#include <bpf/bpf.h>
#include <sys/stat.h>
#include <unistd.h>

#define KEEP_UNUSED_NS (30 * NS_PER_SEC)
#define MAX_SITES_PER_PLAN 1024
#define MAX_SITES_PER_LEVEL 64

/* A path says nothing about identity, and an inode can be reused or written to. */
struct file_id {
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	uint64_t modified_ns;
};

struct cached_image {
	struct image image;
	struct images *images;
	GPtrArray *plans;
};

struct images {
	struct kernel *kernel;
	const struct plan_request *request;
	GHashTable *by_id; /* GBytes of struct file_id -> struct cached_image */
	uint32_t next_site_id;
	GQueue free_site_ids;
};

static const char *program_for(const struct plan_site *site)
{
	if (site->program)
		return site->program;
	switch (site->site.role) {
	case HT_ROLE_ALLOCATION:
	case HT_ROLE_NESTED_CALL:
		return PROGRAMS_ALLOCATION;
	case HT_ROLE_COUNTER_SWITCH:
		return "counter_switch";
	default:
		return "pause_site";
	}
}

static struct probe_set *set_for(GPtrArray *sets, int file, int program)
{
	list_for_each(struct probe_set, set, sets) {
		if (set->program == program)
			return set;
	}
	g_ptr_array_add(sets, probe_set_new(file, program));
	return sets->pdata[sets->len - 1];
}

/* 0 if none is left. */
static uint32_t take_site_id(struct images *images)
{
	if (images->next_site_id < images->kernel->site_ids)
		return images->next_site_id++;
	return GPOINTER_TO_UINT(g_queue_pop_head(&images->free_site_ids));
}

static int load_site(struct images *images, const struct loaded_plan *loaded,
		     const struct plan_site *site, GPtrArray *sets)
{
	const struct binary *binary = loaded->plan->binary;
	int program = programs_get(program_for(site));
	struct ht_site value = site->site;
	uint64_t semaphore = 0;
	uint64_t offset;
	uint32_t id;
	int error;

	if (program < 0)
		return program;
	if (!binary_is_code(binary, value.address) ||
	    !binary_file_offset(binary, value.address, &offset) ||
	    (site->semaphore && !binary_file_offset(binary, site->semaphore, &semaphore)))
		return -ENOEXEC;
	id = take_site_id(images);
	if (!id)
		return -ENOSPC;
	value.trap = site->emulated ? HT_TRAP_EMULATED : HT_TRAP_STEPPED;
	value.budgeted = site->budgeted;
	value.heap = loaded->heap;
	value.collector = loaded->collector;
	value.scope = loaded->plan->collector.scope;
	error = bpf_map_update_elem(images->kernel->sites, &id, &value, BPF_ANY);
	if (!error)
		probe_set_add(set_for(sets, binary_fd(binary), program), offset, semaphore, id);
	return error;
}

static void load_plan(struct images *images, struct image *image, struct plan *plan)
{
	struct loaded_plan loaded = {
		.plan = plan,
		.image = image,
		.heap = plan->heap.name ? heap_id(&plan->heap) : 0,
		.collector = plan->collector.runtime ? collector_id(plan->collector.runtime) : 0,
		.error = plan->sites->len > MAX_SITES_PER_PLAN ? -E2BIG : 0,
		.steady = g_ptr_array_new_with_free_func((GDestroyNotify)probe_set_free),
		.budgeted = g_ptr_array_new_with_free_func((GDestroyNotify)probe_set_free),
	};

	array_for_each(struct plan_site, site, plan->sites) {
		if (!loaded.error)
			loaded.error = load_site(images, &loaded, site,
						 site->budgeted ? loaded.budgeted : loaded.steady);
	}
	g_array_append_val(image->plans, loaded);
}

const GPtrArray *images_large_sets(struct images *images, struct loaded_plan *loaded)
{
	g_autoptr(GPtrArray) levels = NULL;

	if (loaded->large)
		return loaded->large;
	loaded->large = g_ptr_array_new_with_free_func((GDestroyNotify)probe_set_free);
	levels = plan_list_new();
	if (loaded->plan->adapter->plan_large)
		loaded->plan->adapter->plan_large(loaded->plan, levels);
	binary_trim(loaded->plan->binary);
	/* A site that cannot be had only leaves more to the windows. */
	list_for_each(const struct plan, level, levels) {
		GPtrArray *set = g_ptr_array_new();

		g_array_set_size(level->sites, MIN(level->sites->len, MAX_SITES_PER_LEVEL));
		array_for_each(struct plan_site, site, level->sites) {
			site->site.large_level = loaded->large->len + 1;
			load_site(images, loaded, site, set);
		}
		g_ptr_array_extend_and_steal(loaded->large, set);
	}
	return loaded->large;
}

static void unload_sets(struct images *images, GPtrArray *sets)
{
	list_for_each(struct probe_set, set, sets) {
		array_for_each(uint64_t, site_id, set->site_ids)
			g_queue_push_tail(&images->free_site_ids, GSIZE_TO_POINTER(*site_id));
	}
	g_ptr_array_unref(sets);
}

static void free_image(void *data)
{
	struct cached_image *cached = data;

	array_for_each(struct loaded_plan, loaded, cached->image.plans) {
		unload_sets(cached->images, loaded->steady);
		unload_sets(cached->images, loaded->budgeted);
		if (loaded->large)
			unload_sets(cached->images, loaded->large);
	}
	g_array_unref(cached->image.plans);
	g_clear_pointer(&cached->plans, g_ptr_array_unref);
	g_free(cached);
}

static struct cached_image *analyse(struct images *images, int fd, const char *path)
{
	struct cached_image *cached = g_new0(struct cached_image, 1);
	struct image *image = &cached->image;
	struct binary *binary;

	cached->images = images;
	image->plans = g_array_new(FALSE, FALSE, sizeof(struct loaded_plan));
	image->error = binary_open(fd, path, &binary);
	if (image->error)
		return cached;
	cached->plans = plans_for_binary(binary, images->request);
	list_for_each(struct plan, plan, cached->plans)
		load_plan(images, image, plan);
	if (image->plans->len)
		image->binary = binary;
	binary_trim(binary);
	binary_unref(binary);
	return cached;
}

struct images *images_new(struct kernel *kernel, const struct plan_request *request)
{
	struct images *images = g_new0(struct images, 1);

	images->kernel = kernel;
	images->request = request;
	images->next_site_id = HT_CALIBRATION_SITE(HT_TRAPS);
	images->by_id = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
					      (GDestroyNotify)g_bytes_unref, free_image);
	return images;
}

void images_free(struct images *images)
{
	g_hash_table_unref(images->by_id);
	g_queue_clear(&images->free_site_ids);
	g_free(images);
}

static GBytes *identify(const struct stat *status)
{
	struct file_id id = {
		.device = status->st_dev,
		.inode = status->st_ino,
		.size = status->st_size,
		.modified_ns = status->st_mtim.tv_sec * NS_PER_SEC + status->st_mtim.tv_nsec,
	};

	return g_bytes_new(&id, sizeof(id));
}

static struct cached_image *find(const struct images *images, const struct stat *status)
{
	g_autoptr(GBytes) id = identify(status);

	return g_hash_table_lookup(images->by_id, id);
}

struct image *images_get(struct images *images, pid_t thread, const struct mapping *mapping)
{
	g_autofree char *link = proc_mapping_link(thread, mapping);
	struct cached_image *cached;
	struct stat status;
	int fd;

	if (stat(link, &status))
		return NULL;
	cached = find(images, &status);
	if (cached)
		return image_use(&cached->image);
	fd = proc_open_mapping(thread, mapping);
	if (fd < 0) {
		errno = -fd;
		return NULL;
	}
	/* The process may have mapped another file there since. */
	cached = fstat(fd, &status) ? NULL : find(images, &status);
	if (cached) {
		close(fd);
	} else {
		cached = analyse(images, fd, mapping->path);
		g_hash_table_insert(images->by_id, identify(&status), cached);
	}
	return image_use(&cached->image);
}

struct image *image_use(struct image *image)
{
	image->users++;
	return image;
}

void image_release(struct image *image)
{
	if (!--image->users)
		image->unused_since_ns = clock_ns(CLOCK_MONOTONIC);
}

static gboolean is_stale(G_GNUC_UNUSED void *id, void *value, void *now_ns)
{
	const struct image *image = &((struct cached_image *)value)->image;

	return !image->users && *(uint64_t *)now_ns - image->unused_since_ns > KEEP_UNUSED_NS;
}

void images_prune(struct images *images)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	g_hash_table_foreach_remove(images->by_id, is_stale, &now_ns);
}
