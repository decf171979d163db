// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/code_events.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define PAGES_PER_CPU 8

/* The start of PERF_RECORD_MMAP2. */
struct mmap_record {
	struct perf_event_header header;
	uint32_t pid;
	uint32_t tid;
	uint64_t start;
	uint64_t length;
	uint64_t offset;
	uint32_t major;
	uint32_t minor;
	uint64_t inode;
};

struct code_events {
	struct perf_buffer *buffer;
	int map;
	code_event_fn *handle;
	void *context;
};

static enum bpf_perf_event_ret on_record(void *context, G_GNUC_UNUSED int cpu,
					 struct perf_event_header *header)
{
	const struct code_events *events = context;
	const struct mmap_record *record = (void *)header;

	if (header->type == PERF_RECORD_LOST)
		events->handle(events->context, 0, NULL);
	/* A process outside our PID namespace has the number 0. */
	if (header->type == PERF_RECORD_MMAP2 && record->pid && record->inode)
		events->handle(events->context, (pid_t)record->pid,
			       &(struct mapping){
				       .start = record->start,
				       .end = record->start + record->length,
				       .offset = record->offset,
				       .device = makedev(record->major, record->minor),
				       .inode = record->inode,
			       });
	return LIBBPF_PERF_EVENT_CONT;
}

struct code_events *code_events_open(code_event_fn *handle, void *context)
{
	struct code_events *events = g_new0(struct code_events, 1);
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.mmap = 1,
		.mmap2 = 1,
		.watermark = 1,
		.wakeup_watermark = 1,
	};
	int error;

	events->handle = handle;
	events->context = context;
	/* libbpf opens one event for each CPU, but wants a map to put them in. */
	events->map = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "code_events", sizeof(int),
				     sizeof(int), libbpf_num_possible_cpus(), NULL);
	if (events->map >= 0)
		events->buffer = perf_buffer__new_raw(events->map, PAGES_PER_CPU, &attributes,
						      on_record, events, NULL);
	if (events->buffer)
		return events;
	error = errno;
	code_events_close(events);
	errno = error;
	return NULL;
}

void code_events_close(struct code_events *events)
{
	perf_buffer__free(events->buffer);
	if (events->map >= 0)
		close(events->map);
	g_free(events);
}

int code_events_fd(const struct code_events *events)
{
	return perf_buffer__epoll_fd(events->buffer);
}

void code_events_consume(struct code_events *events)
{
	perf_buffer__consume(events->buffer);
}
