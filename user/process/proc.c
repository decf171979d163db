// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "process/proc.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, counted from the one after the name. */
enum {
	STAT_STATE,
	STAT_PARENT,
	STAT_FLAGS = 6,
	STAT_THREADS = 17,
	STAT_FIELDS
};

/* Task flags, from the kernel's linux/sched.h. */
#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000

static char *read_file(pid_t pid, const char *name, size_t *size)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	char *contents = NULL;

	g_file_get_contents(path, &contents, size, NULL);
	return g_steal_pointer(&contents);
}

static int read_stat(pid_t pid, struct proc_status *status, bool *exiting)
{
	g_autofree char *stat = read_file(pid, "stat", NULL);
	/* The name may hold any character, so only the last parenthesis surely ends it. */
	char *name_end = stat ? strrchr(stat, ')') : NULL;
	g_auto(GStrv) fields = NULL;
	unsigned long flags;

	if (!name_end)
		return -ESRCH;
	fields = g_strsplit(name_end + strlen(") "), " ", STAT_FIELDS + 1);
	if (g_strv_length(fields) < STAT_FIELDS)
		return -ESRCH;
	*name_end = 0;
	g_strlcpy(status->comm, strchr(stat, '(') + 1, sizeof(status->comm));
	flags = strtoul(fields[STAT_FLAGS], NULL, 10);
	*exiting = flags & PF_EXITING;
	status->parent = (pid_t)strtol(fields[STAT_PARENT], NULL, 10);
	status->kernel_thread = flags & PF_KTHREAD;
	status->gone = *exiting && strtol(fields[STAT_THREADS], NULL, 10) <= 1;
	return 0;
}

int proc_read_stat(pid_t pid, struct proc_status *status)
{
	bool exiting;

	status->process = pid;
	return read_stat(pid, status, &exiting);
}

int proc_read_status(pid_t pid, struct proc_status *status)
{
	g_autofree char *text = read_file(pid, "status", NULL);
	const char *line = text ? strstr(text, "\nTgid:") : NULL;
	bool exiting;

	if (!line)
		return -ESRCH;
	status->process = (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10);
	return read_stat(pid, status, &exiting);
}

static GArray *list_numbers(const char *directory)
{
	GArray *numbers = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);

	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		pid_t number = (pid_t)strtol(name, NULL, 10);

		if (number > 0)
			g_array_append_val(numbers, number);
	}
	return numbers;
}

GArray *proc_list_processes(void)
{
	return list_numbers("/proc");
}

GArray *proc_list_threads(pid_t pid)
{
	g_autofree char *directory = g_strdup_printf("/proc/%d/task", pid);

	return list_numbers(directory);
}

static bool is_live(pid_t thread)
{
	struct proc_status status;
	bool exiting;

	return !read_stat(thread, &status, &exiting) && !exiting;
}

pid_t proc_live_thread(pid_t pid)
{
	g_autoptr(GArray) threads = NULL;

	if (is_live(pid))
		return pid;
	threads = proc_list_threads(pid);
	array_for_each(pid_t, thread, threads) {
		if (is_live(*thread))
			return *thread;
	}
	return 0;
}

static void clear_mapping(void *mapping)
{
	g_free(((struct mapping *)mapping)->path);
}

/* "start-end rwxp offset major:minor inode   path" */
static bool parse_mapping(char *at, struct mapping *mapping)
{
	unsigned major;
	unsigned minor;

	mapping->start = strtoull(at, &at, 16);
	mapping->end = strtoull(at + 1, &at, 16);
	if (at[strlen(" rw")] != 'x')
		return false;
	mapping->offset = strtoull(at + strlen(" rwxp"), &at, 16);
	major = strtoul(at, &at, 16);
	minor = strtoul(at + 1, &at, 16);
	mapping->device = makedev(major, minor);
	mapping->inode = strtoull(at, &at, 10);
	if (!mapping->inode)
		return false;
	mapping->path = g_strdup(g_strstrip(at));
	return true;
}

GArray *proc_read_mappings(pid_t thread)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", thread);
	FILE *file = fopen(path, "re");
	struct mapping mapping;
	size_t capacity = 0;
	char *line = NULL;
	GArray *mappings;

	if (!file)
		return NULL;
	mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping));
	g_array_set_clear_func(mappings, clear_mapping);
	while (getline(&line, &capacity, file) > 0) {
		if (parse_mapping(line, &mapping))
			g_array_append_val(mappings, mapping);
	}
	free(line);
	fclose(file);
	return mappings;
}

char *proc_mapping_link(pid_t thread, const struct mapping *mapping)
{
	return g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, thread, mapping->start,
			       mapping->end);
}

/* Opening a mapped device could set it off, so this looks first, and then opens what it saw. */
int proc_open_mapping(pid_t thread, const struct mapping *mapping)
{
	g_autofree char *link = proc_mapping_link(thread, mapping);
	int handle = open(link, O_PATH | O_CLOEXEC);
	g_autofree char *pinned = NULL;
	struct stat status;
	int fd = -EINVAL;

	if (handle < 0)
		return -errno;
	pinned = g_strdup_printf("/proc/self/fd/%d", handle);
	if (!fstat(handle, &status) && S_ISREG(status.st_mode)) {
		fd = open(pinned, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		fd = fd < 0 ? -errno : fd;
	}
	close(handle);
	return fd;
}

char **proc_read_cgroups(pid_t pid)
{
	g_autofree char *text = read_file(pid, "cgroup", NULL);

	return text ? g_strsplit(g_strchomp(text), "\n", 0) : NULL;
}

char *proc_read_cgroup(pid_t pid)
{
	g_auto(GStrv) lines = proc_read_cgroups(pid);
	const char *unified = "/";
	const char *systemd = "/";

	if (!lines)
		return NULL;
	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
		const char *path;

		if (g_strv_length(fields) < 3)
			continue;
		path = *line + strlen(*line) - strlen(fields[2]);
		if (!*fields[1])
			unified = path;
		else if (!strcmp(fields[1], "name=systemd"))
			systemd = path;
	}
	return g_strdup(strcmp(unified, "/") != 0 ? unified : systemd);
}

uint64_t proc_read_resident_bytes(pid_t pid)
{
	g_autofree char *text = read_file(pid, "statm", NULL);
	const char *second_field = text ? strchr(text, ' ') : NULL;

	return second_field ? strtoull(second_field, NULL, 10) * getpagesize() : 0;
}

uint64_t proc_read_auxv(pid_t pid, uint64_t type)
{
	size_t size = 0;
	g_autofree Elf64_auxv_t *entries = (Elf64_auxv_t *)(void *)read_file(pid, "auxv", &size);

	for (size_t i = 0; i < size / sizeof(*entries); i++) {
		if (entries[i].a_type == type)
			return entries[i].a_un.a_val;
	}
	return 0;
}
