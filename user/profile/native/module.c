// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/native/module.h"

#include "runtime/preload.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct modules {
	GMutex lock;
	GHashTable *by_file; /* "device:inode"; NULL for a file that is not ELF */
	GHashTable *roots;   /* "mount:inode" to a descriptor */
};

static void location_free(void *data)
{
	struct location *location = data;

	for (const struct frame *caller = location->frame.inlined_into, *next; caller;
	     caller = next) {
		next = caller->inlined_into;
		g_free((void *)caller);
	}
	g_free(location);
}

static void module_free(void *data)
{
	struct module *module = data;

	if (!module)
		return;
	g_clear_pointer(&module->locations, g_hash_table_unref);
	g_clear_pointer(&module->cfi, cfi_free);
	binary_unref(module->shared_debug);
	binary_unref(module->debug);
	g_datalist_clear(&module->cached);
	binary_unref(module->binary);
	g_free(module);
}

static void root_close(void *fd)
{
	close(GPOINTER_TO_INT(fd));
}

struct modules *modules_new(void)
{
	struct modules *modules = g_new0(struct modules, 1);

	g_mutex_init(&modules->lock);
	modules->by_file = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, module_free);
	modules->roots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, root_close);
	return modules;
}

void modules_free(struct modules *modules)
{
	g_hash_table_unref(modules->by_file);
	g_hash_table_unref(modules->roots);
	g_mutex_clear(&modules->lock);
	g_free(modules);
}

static int root_of(struct modules *modules, pid_t thread)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/root", thread);
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	g_autofree char *key = NULL;
	struct statx status = {0};
	void *known;

	if (fd < 0)
		return -1;
	statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status);
	key = g_strdup_printf("%llu:%llu", status.stx_mnt_id, status.stx_ino);
	if (g_hash_table_lookup_extended(modules->roots, key, NULL, &known)) {
		close(fd);
		return GPOINTER_TO_INT(known);
	}
	g_hash_table_insert(modules->roots, g_steal_pointer(&key), GINT_TO_POINTER(fd));
	return fd;
}

/* Opening a device can have effects, so the type is looked at first. */
int module_reopen(int path_fd)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", path_fd);
	struct stat status;
	int fd = -1;

	if (path_fd < 0)
		return -1;
	if (!fstat(path_fd, &status) && S_ISREG(status.st_mode) && status.st_size)
		fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(path_fd);
	return fd;
}

/* /proc spells the paths of a process in a chroot from outside it. */
static const char *path_in_root(pid_t thread, const char *path)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/root", thread);
	g_autofree char *root = g_file_read_link(link, NULL);

	return root && g_str_has_prefix(path, root) && path[strlen(root)] == '/'
		       ? path + strlen(root)
		       : path;
}

struct module *modules_open(struct modules *modules, pid_t thread, const struct mapping *mapping)
{
	g_autofree char *key = g_strdup_printf("%lu:%lu", mapping->device, mapping->inode);
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&modules->lock);
	g_autofree char *link = NULL;
	struct module *module = NULL;
	struct binary *binary;
	int fd;

	if (g_hash_table_lookup_extended(modules->by_file, key, NULL, (void **)&module))
		return module;
	link = proc_mapping_link(thread, mapping);
	fd = module_reopen(open(link, O_PATH | O_CLOEXEC));
	if (fd < 0)
		return NULL;
	if (!binary_open(fd, path_in_root(thread, mapping->path), &binary)) {
		module = g_new0(struct module, 1);
		module->binary = binary;
		module->root = root_of(modules, thread);
	}
	g_hash_table_insert(modules->by_file, g_steal_pointer(&key), module);
	return module;
}

struct location *module_location(struct module *module, uint64_t address)
{
	struct location *location;

	/* Debug files are found now, while a container's mounts are likely to be there still. */
	if (!module->locations) {
		module->locations =
			g_hash_table_new_full(g_int64_hash, g_int64_equal, location_free, NULL);
		module->is_preload = preload_is_library(module->binary);
		debug_files_find(module);
		module->cfi = cfi_new(module);
	}
	location = g_hash_table_lookup(module->locations, &address);
	if (!location) {
		location = g_new0(struct location, 1);
		location->address = address;
		location->has_rules = cfi_rules_at(module->cfi, address, &location->rules);
		g_hash_table_add(module->locations, location);
	}
	return location;
}

static int location_compare(const void *left, const void *right)
{
	return compare_u64(&(*(struct location *const *)left)->address,
			   &(*(struct location *const *)right)->address);
}

unsigned locations_find(const GPtrArray *locations, uint64_t address)
{
	unsigned low = 0, high = locations->len;

	while (low < high) {
		unsigned middle = low + (high - low) / 2;

		if (((struct location *)locations->pdata[middle])->address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* One module at a time, so that only one's tables are in memory. */
static void name_frames(struct module *module, struct profile *profile)
{
	g_autoptr(GPtrArray) locations = g_ptr_array_new();
	struct debug_info info;
	GHashTableIter each;
	void *location;

	for (g_hash_table_iter_init(&each, module->locations);
	     g_hash_table_iter_next(&each, &location, NULL);)
		g_ptr_array_add(locations, location);
	g_ptr_array_sort(locations, location_compare);
	g_clear_pointer(&module->cfi, cfi_free);
	names_from_symbols(module, locations, profile);
	binary_trim(module->binary);
	if (module->debug)
		binary_trim(module->debug);
	info = debug_info_open(module);
	if (info.dwarf)
		lines_from_dwarf(info.dwarf, locations, profile);
	debug_info_close(&info);
}

void modules_name_frames(struct modules *modules, struct profile *profile)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&modules->lock);
	GHashTableIter each;
	void *module;

	for (g_hash_table_iter_init(&each, modules->by_file);
	     g_hash_table_iter_next(&each, NULL, &module);) {
		if (module && ((struct module *)module)->locations)
			name_frames(module, profile);
	}
}
