// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/kernel.h"

#include "runtime/plan.h"
#include "trace/links.h"
#include "trace/programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "heaptop.skel.h"

#define BATCH 1024

G_GNUC_PRINTF(2, 0)
static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level != LIBBPF_DEBUG && g_getenv("HEAPTOP_DEBUG")
		       ? vfprintf(stderr, format, arguments)
		       : 0;
}

/* What the kernel's types tell of its features. */
struct abilities {
	bool iterates_one_process;
	bool exit_sees_memory;
};

/* Only the names are read: parsing the types a second time would add a fifth to the start. */
static struct abilities read_abilities(void)
{
	/* The change that moved the tracepoint ahead of the release of memory gave it its own type.
	 */
	static const char exit_type[] = "\0trace_event_raw_sched_process_exit";
	static const char iterator_type[] = "\0bpf_iter_task_type";
	int fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
	g_autofree char *names = NULL;
	struct btf_header header = {0};
	size_t size = 0;

	if (fd < 0)
		return (struct abilities){0};
	if (read(fd, &header, sizeof(header)) == sizeof(header))
		names = g_malloc(header.str_len);
	lseek(fd, header.hdr_len + header.str_off, SEEK_SET);
	for (ssize_t got; names && (got = read(fd, names + size, header.str_len - size)) > 0;)
		size += got;
	close(fd);
	return (struct abilities){
		.iterates_one_process =
			names && memmem(names, size, iterator_type, sizeof(iterator_type)),
		.exit_sees_memory = names && memmem(names, size, exit_type, sizeof(exit_type)),
	};
}

static void choose_programs(struct kernel *kernel, const struct ht_config *config,
			    bool follow_cgroups, bool early_exit)
{
	struct heaptop_bpf *skeleton = kernel->skeleton;
	struct bpf_program *program;
	struct bpf_map *map;

	bpf_object__for_each_program(program, kernel->object) {
		if (g_str_has_prefix(bpf_program__name(program), "sample_"))
			bpf_program__set_autoload(program, config->sampling);
	}
	bpf_object__for_each_map(map, kernel->object) {
		if (g_str_has_prefix(bpf_map__name(map), "sample_"))
			bpf_map__set_autocreate(map, config->sampling);
	}
	bpf_program__set_autoload(skeleton->progs.before_leaving, early_exit);
	bpf_program__set_autoload(skeleton->progs.old_before_exec, !early_exit);
	bpf_program__set_autoload(skeleton->progs.old_before_exit, !early_exit);
	bpf_program__set_autoload(skeleton->progs.on_cgroup_move, follow_cgroups);
	bpf_program__set_autoattach(skeleton->progs.switch_watch, false);
	bpf_map__set_max_entries(skeleton->maps.processes, config->slots);
	bpf_map__set_max_entries(skeleton->maps.sites, config->sites);
	bpf_map__set_max_entries(skeleton->maps.free_slots, config->slots);
}

static size_t process_table_size(const struct kernel *kernel)
{
	return kernel->slots * sizeof(struct ht_process);
}

static int map_tables(struct kernel *kernel)
{
	struct heaptop_bpf *skeleton = kernel->skeleton;
	void *table = mmap(NULL, process_table_size(kernel), PROT_READ | PROT_WRITE, MAP_SHARED,
			   bpf_map__fd(skeleton->maps.processes), 0);

	if (table == MAP_FAILED)
		return -errno;
	kernel->processes = table;
	kernel->status = &skeleton->bss->status;
	kernel->sites = bpf_map__fd(skeleton->maps.sites);
	kernel->counters = bpf_map__fd(skeleton->maps.counters);
	kernel->open_pauses = bpf_map__fd(skeleton->maps.open_pauses);
	kernel->pause_cells = bpf_map__fd(skeleton->maps.pause_cells);
	kernel->last_records = bpf_map__fd(skeleton->maps.last_records);
	kernel->events = bpf_map__fd(skeleton->maps.events);
	kernel->overruns = bpf_map__fd(skeleton->maps.overruns);
	kernel->pause_events = bpf_map__fd(skeleton->maps.pause_events);
	return 0;
}

static const char *explain(int error, const char *action)
{
	const char *remedy = "set HEAPTOP_DEBUG=1 to see the kernel's reason";

	if (!error)
		return NULL;
	if (error == -EMFILE)
		remedy = "raise the limit with `ulimit -n`";
	return plan_sentence("cannot %s the BPF programs: %s; %s", action, g_strerror(-error),
			     remedy);
}

const char *kernel_load(struct kernel *kernel, const struct ht_config *config, bool follow_cgroups)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);
	struct abilities abilities;
	int error;

	libbpf_set_print(print_libbpf);
	abilities = read_abilities();
	if (!abilities.iterates_one_process)
		return "the kernel is too old: its BPF task iterators cannot select a process; use "
		       "Linux 6.1 or later";
	kernel->slots = config->slots;
	kernel->site_ids = config->sites;
	kernel->has_multi_links = links_probe_multi();
	programs_defer(kernel->has_multi_links ? LINKS_MULTI_ATTACH_TYPE : 0);
	kernel->skeleton = heaptop_bpf__open();
	if (!kernel->skeleton)
		return explain(-errno, "open");
	kernel->object = kernel->skeleton->obj;
	kernel->skeleton->rodata->config = *config;
	choose_programs(kernel, config, follow_cgroups, abilities.exit_sees_memory);
	error = heaptop_bpf__load(kernel->skeleton);
	if (!error)
		error = map_tables(kernel);
	if (!error)
		error = bpf_prog_test_run_opts(
			bpf_program__fd(kernel->skeleton->progs.learn_namespace), &run);
	return explain(error, "load");
}

const char *kernel_attach(struct kernel *kernel)
{
	/* A tracepoint runs its programs in the order of attachment, and the last readings come
	 * first. */
	static const char *const tracepoints[] = {"sched_prepare_exec", "sched_process_exit"};
	const struct bpf_program *program = kernel->skeleton->progs.before_leaving;

	for (size_t i = 0; i < G_N_ELEMENTS(tracepoints) && bpf_program__autoload(program); i++) {
		kernel->leaving[i] = bpf_program__attach_raw_tracepoint(program, tracepoints[i]);
		if (!kernel->leaving[i])
			return explain(-errno, "attach");
	}
	return explain(heaptop_bpf__attach(kernel->skeleton), "attach");
}

void kernel_unload(struct kernel *kernel)
{
	if (kernel->processes)
		munmap(kernel->processes, process_table_size(kernel));
	programs_forget();
	for (size_t i = 0; i < G_N_ELEMENTS(kernel->leaving); i++)
		bpf_link__destroy(kernel->leaving[i]);
	heaptop_bpf__destroy(kernel->skeleton);
}

/* As allocate_slot() in bpf/lifecycle.bpf.c, with which it competes. */
static uint32_t allocate_slot(struct kernel *kernel)
{
	uint64_t fresh = __sync_add_and_fetch(&kernel->status->next_slot, 1);
	uint32_t slot = 0;

	if (fresh < kernel->slots)
		return fresh;
	bpf_map_lookup_and_delete_elem(bpf_map__fd(kernel->skeleton->maps.free_slots), NULL, &slot);
	return slot;
}

uint32_t kernel_slot_of(const struct kernel *kernel, pid_t pid)
{
	uint32_t slot = 0;

	bpf_map_lookup_elem(bpf_map__fd(kernel->skeleton->maps.slots_by_pid), &pid, &slot);
	return slot;
}

uint32_t kernel_adopt(struct kernel *kernel, pid_t pid)
{
	uint32_t slot = allocate_slot(kernel);

	if (!slot) {
		__sync_fetch_and_add(&kernel->status->lost_processes, 1);
		return 0;
	}
	kernel->processes[slot] = (struct ht_process){
		.pid = pid,
		.anchor = pid,
		.traced_since_ns = clock_ns(CLOCK_MONOTONIC),
	};
	if (!bpf_map_update_elem(bpf_map__fd(kernel->skeleton->maps.slots_by_pid), &pid, &slot,
				 BPF_NOEXIST))
		return slot;
	kernel_free_slot(kernel, slot);
	return kernel_slot_of(kernel, pid);
}

void kernel_mark_exited(struct kernel *kernel, uint32_t slot)
{
	struct ht_process *process = &kernel->processes[slot];

	if (kernel_slot_of(kernel, (pid_t)process->pid) == slot)
		bpf_map_delete_elem(bpf_map__fd(kernel->skeleton->maps.slots_by_pid),
				    &process->pid);
	process->exited_ns = clock_ns(CLOCK_MONOTONIC);
	process->exited = true;
}

void kernel_free_slot(struct kernel *kernel, uint32_t slot)
{
	for (uint32_t i = 0; i < HT_COUNTERS && kernel->processes[slot].has_counters; i++) {
		uint32_t key = HT_COUNTER_KEY(slot, i);

		bpf_map_delete_elem(kernel->counters, &key);
	}
	kernel->processes[slot] = (struct ht_process){0};
	bpf_map_update_elem(bpf_map__fd(kernel->skeleton->maps.free_slots), NULL, &slot, BPF_ANY);
}

static void read_iterator(int link, GArray *records)
{
	const size_t size = sizeof(struct ht_thread_record);
	const unsigned spare = 128;
	size_t filled = records->len * size;
	int iterator = bpf_iter_create(link);
	ssize_t got;

	if (iterator < 0)
		return;
	/* See precise_runtime_ns() in bpf/collect.bpf.c. */
	clock_ns(CLOCK_THREAD_CPUTIME_ID);
	do {
		g_array_set_size(records, filled / size + spare);
		got = read(iterator, records->data + filled, records->len * size - filled);
		filled += MAX(got, 0);
	} while (got > 0 || (got < 0 && errno == EAGAIN));
	close(iterator);
	g_array_set_size(records, filled / size);
}

static bool has_torn_reading(const GArray *records, unsigned from)
{
	for (unsigned i = from; i < records->len; i++) {
		for (unsigned counter = 0; counter < HT_COUNTERS; counter++) {
			if (g_array_index(records, struct ht_thread_record, i)
				    .counters[counter]
				    .incomplete)
				return true;
		}
	}
	return false;
}

GArray *kernel_collect_threads(const struct kernel *kernel)
{
	GArray *records = g_array_new(FALSE, FALSE, sizeof(struct ht_thread_record));

	for (unsigned attempt = 0; attempt < HT_COUNTER_ATTEMPTS; attempt++) {
		unsigned from = records->len;

		read_iterator(bpf_link__fd(kernel->skeleton->links.collect_threads), records);
		if (!has_torn_reading(records, from))
			break;
	}
	return records;
}

GArray *kernel_switch_watch(const struct kernel *kernel, uint32_t slot, pid_t pid, bool watched)
{
	union bpf_iter_link_info scope = {.task.pid = pid};
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &scope,
		    .iter_info_len = sizeof(scope));
	int link = bpf_link_create(bpf_program__fd(kernel->skeleton->progs.switch_watch), 0,
				   BPF_TRACE_ITER, &options);
	struct ht_process *process = &kernel->processes[slot];
	GArray *records = g_array_new(FALSE, FALSE, sizeof(struct ht_thread_record));

	process->watched = watched;
	read_iterator(link, records);
	process->head_start = HT_HEAD_START_UNSEEN;
	if (link >= 0)
		close(link);
	return records;
}

typedef int batch_fn(int map, void *from, void *next, void *keys, void *values, __u32 *count,
		     const struct bpf_map_batch_opts *options);

static void read_batches(batch_fn *read_batch, int map, GArray *keys, GArray *values)
{
	uint32_t position = 0;
	int error = 0;

	while (!error) {
		unsigned filled = keys->len;
		uint32_t count = BATCH;

		g_array_set_size(keys, filled + BATCH);
		g_array_set_size(values, filled + BATCH);
		error = read_batch(map, &position, &position,
				   keys->data + (size_t)filled * g_array_get_element_size(keys),
				   values->data + (size_t)filled * g_array_get_element_size(values),
				   &count, NULL);
		/* The end of the map is an error too, and may come with a last batch. */
		if (error && error != -ENOENT)
			count = 0;
		g_array_set_size(keys, filled + count);
		g_array_set_size(values, filled + count);
	}
}

void kernel_read_map(int map, GArray *keys, GArray *values)
{
	read_batches(bpf_map_lookup_batch, map, keys, values);
}

GArray *kernel_take_last_records(struct kernel *kernel)
{
	g_autoptr(GArray) serials = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	GArray *records = g_array_new(FALSE, FALSE, sizeof(struct ht_thread_record));
	uint64_t made = kernel->status->last_records;

	/* Even an empty map takes a millisecond to go through. */
	if (made != kernel->seen_last_records)
		read_batches(bpf_map_lookup_and_delete_batch, kernel->last_records, serials,
			     records);
	kernel->seen_last_records = made;
	return records;
}
