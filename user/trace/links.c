// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/links.h"

#include "bpf/heaptop.h"
#include "trace/programs.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define UPROBE_PMU_TYPE "/sys/bus/event_source/devices/uprobe/type"
/* As in format/ref_ctr_offset beside it. */
#define PERF_SEMAPHORE_SHIFT 32

/* The link_create member of union bpf_attr, as Linux 6.6 extends it. */
struct multi_link_request {
	uint32_t program;
	uint32_t target;
	uint32_t attach_type;
	uint32_t link_flags;
	const char *path;
	const void *offsets;
	const void *semaphores;
	const void *cookies;
	uint32_t count;
	uint32_t flags;
	int32_t pid;
	uint32_t zero;
};

static int create_multi_link(struct multi_link_request *request)
{
	long fd;

	request->attach_type = LINKS_MULTI_ATTACH_TYPE;
	fd = syscall(SYS_bpf, BPF_LINK_CREATE, request, sizeof(*request));
	return fd < 0 ? -errno : (int)fd;
}

bool links_probe_multi(void)
{
	static const struct bpf_insn return_zero[] = {PROGRAMS_RETURN_ZERO};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = LINKS_MULTI_ATTACH_TYPE);
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual BSD/GPL", return_zero,
				    G_N_ELEMENTS(return_zero), &options);
	uint64_t offset = 0;
	struct multi_link_request request = {
		.program = program,
		.path = "/",
		.offsets = &offset,
		.count = 1,
	};
	bool usable;

	if (program < 0)
		return false;
	/* A kernel that knows the link gets as far as finding that "/" is no regular file. */
	usable = create_multi_link(&request) == -EBADF;
	/* The change that made the PID cover all threads also began to refuse negative ones. */
	request.pid = -1;
	usable = usable && create_multi_link(&request) == -EINVAL;
	close(program);
	return usable;
}

struct probe_set *probe_set_new(int file, int program)
{
	struct probe_set *set = g_new(struct probe_set, 1);

	*set = (struct probe_set){
		.file = file,
		.program = program,
		.offsets = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
		.semaphores = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
		.site_ids = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
	};
	return set;
}

void probe_set_add(struct probe_set *set, uint64_t offset, uint64_t semaphore, uint64_t site_id)
{
	g_array_append_val(set->offsets, offset);
	g_array_append_val(set->semaphores, semaphore);
	g_array_append_val(set->site_ids, site_id);
}

void probe_set_free(struct probe_set *set)
{
	g_array_unref(set->offsets);
	g_array_unref(set->semaphores);
	g_array_unref(set->site_ids);
	g_free(set);
}

GArray *links_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct link));
}

static int add_link(GArray *links, int fd, uint32_t site_id)
{
	struct link link = {fd, site_id};

	if (fd < 0)
		return fd;
	g_array_append_val(links, link);
	return 0;
}

/* The descriptor reaches the very file that is mapped, even if it is deleted or in a container. */
static char *path_of(const struct probe_set *set)
{
	return g_strdup_printf("/proc/self/fd/%d", set->file);
}

static int open_multi_part(const struct probe_set *set, const struct link_scope *scope, bool hot,
			   GArray *links)
{
	g_autofree uint64_t *offsets = g_new(uint64_t, set->offsets->len);
	g_autofree uint64_t *semaphores = g_new(uint64_t, set->offsets->len);
	g_autofree uint64_t *cookies = g_new(uint64_t, set->offsets->len);
	g_autofree char *path = path_of(set);
	struct multi_link_request request = {
		.program = set->program,
		.path = path,
		.offsets = offsets,
		.semaphores = semaphores,
		.cookies = cookies,
		.pid = scope->pid,
	};

	for (unsigned i = 0; i < set->offsets->len; i++) {
		uint64_t site_id = g_array_index(set->site_ids, uint64_t, i);

		if ((site_id == scope->hot_site_id) != hot)
			continue;
		offsets[request.count] = g_array_index(set->offsets, uint64_t, i);
		semaphores[request.count] = g_array_index(set->semaphores, uint64_t, i);
		cookies[request.count++] = HT_COOKIE(scope->slot, site_id);
	}
	return request.count
		       ? add_link(links, create_multi_link(&request), hot ? scope->hot_site_id : 0)
		       : 0;
}

/*
 * The kernel takes the process's memory lock for each site. Threads that trap meanwhile take it
 * too, and may then wait milliseconds for a CPU. So the hot site is armed last, by a link of its
 * own.
 */
static int open_multi(const struct probe_set *set, const struct link_scope *scope, GArray *links)
{
	int error = open_multi_part(set, scope, false, links);

	return error ? error : open_multi_part(set, scope, true, links);
}

/* A link keeps its event alive, so one descriptor is enough for both. */
static int attach_to_event(int event, int program, uint64_t cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
	int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);

	close(event);
	return link;
}

/* Beside a multi link, which does the counting, the events only hold the breakpoints in place. */
int links_reanchor(const struct probe_set *set, const struct link_scope *scope, GArray *links)
{
	g_autofree char *path = path_of(set);
	g_autofree char *type = NULL;
	int error = 0;

	if (!g_file_get_contents(UPROBE_PMU_TYPE, &type, NULL, NULL))
		return -EOPNOTSUPP;
	for (unsigned i = 0; i < set->offsets->len && !error; i++) {
		uint64_t site_id = g_array_index(set->site_ids, uint64_t, i);
		struct perf_event_attr attributes = {
			.size = sizeof(attributes),
			.type = strtoul(type, NULL, 10),
			.config = g_array_index(set->semaphores, uint64_t, i)
				  << PERF_SEMAPHORE_SHIFT,
			.uprobe_path = (uintptr_t)path,
			.probe_offset = g_array_index(set->offsets, uint64_t, i),
		};
		int fd = (int)syscall(SYS_perf_event_open, &attributes, scope->anchor, -1, -1,
				      PERF_FLAG_FD_CLOEXEC);

		if (fd < 0)
			return -errno;
		if (!scope->multi)
			fd = attach_to_event(fd, set->program, HT_COOKIE(scope->slot, site_id));
		error = add_link(links, fd, site_id);
	}
	return error;
}

int links_open(const struct probe_set *set, const struct link_scope *scope, GArray *links)
{
	int error = scope->multi ? open_multi(set, scope, links) : 0;

	if (!error && (!scope->multi || scope->anchor != scope->pid))
		error = links_reanchor(set, scope, links);
	return error;
}

struct closer {
	GMutex *gate;
	GThread *thread;
	int fd;
};

static void *close_after_gate(void *data)
{
	const struct closer *closer = data;

	g_mutex_lock(closer->gate);
	g_mutex_unlock(closer->gate);
	close(closer->fd);
	return NULL;
}

/* One after the other, each link's traps would go on through the waits of those before it. */
void links_close(GArray *links, uint32_t first_site_id)
{
	g_autofree struct closer *closers = g_new0(struct closer, links->len);
	unsigned first = 0;
	GMutex gate = {0};

	for (unsigned i = 0; i < links->len; i++) {
		closers[i] = (struct closer){&gate, NULL, g_array_index(links, struct link, i).fd};
		if (first_site_id && g_array_index(links, struct link, i).site_id == first_site_id)
			first = i;
	}
	/* The kernel makes them take turns, so the order still matters. */
	g_mutex_lock(&gate);
	for (unsigned i = 0; i < links->len; i++) {
		if (i != first)
			closers[i].thread = g_thread_new("closer", close_after_gate, &closers[i]);
	}
	g_mutex_unlock(&gate);
	if (links->len)
		close(closers[first].fd);
	for (unsigned i = 0; i < links->len; i++)
		g_clear_pointer(&closers[i].thread, g_thread_join);
	g_array_unref(links);
}
