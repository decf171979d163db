// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/session.h"

/* A storm of short-lived processes may take this much of a core, after this much at once. */
#define SCAN_SHARE 0.05
#define SCAN_AHEAD_NS (10 * NS_PER_SEC)
/* The event loop gets its turn at least this often. */
#define SCAN_SLICE_NS (2 * NS_PER_MS)

static const struct mapped_file *find_file(const GArray *files, const struct mapping *mapping,
					   bool anywhere)
{
	array_for_each(const struct mapped_file, file, files) {
		if (file->inode == mapping->inode && file->device == mapping->device &&
		    (anywhere || file->start == mapping->start))
			return file;
	}
	return NULL;
}

static void release_files(GArray *files)
{
	array_for_each(struct mapped_file, file, files)
		image_release(file->image);
	g_array_set_size(files, 0);
}

void scan_forget(struct tracer *tracer, struct target *target)
{
	list_for_each(struct attachment, attachment, target->attachments)
		attachment_detach(tracer, target, attachment);
	release_files(target->files);
	g_ptr_array_remove_fast(tracer->binding, target);
	target->scanned = false;
}

static bool is_attached(const struct target *target, const struct loaded_plan *loaded)
{
	list_for_each(struct attachment, attachment, target->attachments) {
		if (attachment->links && attachment->loaded == loaded)
			return true;
	}
	return false;
}

static void note_blind(struct target *target, int error)
{
	/* A mapping that has gone, or is a device, is no loss. */
	if (error == ENOENT || error == ESRCH || error == EINVAL)
		return;
	target->blind_error = -error;
	target_note(target, plan_sentence("Some of its code could not be read (%s), so a heap or "
					  "collector may be missing.",
					  g_strerror(error)));
}

static void add_mapping(struct tracer *tracer, struct target *target, const GArray *old_files,
			const struct mapping *mapping)
{
	const struct mapped_file *known = find_file(old_files, mapping, false);
	struct mapped_file file = {mapping->start, mapping->end, mapping->device, mapping->inode,
				   NULL};
	const struct mapped_file *twin =
		target->files->len
			? &g_array_index(target->files, struct mapped_file, target->files->len - 1)
			: NULL;
	uint64_t bias;

	/* A JIT can map one file thousands of times. */
	if (twin && twin->image->error && twin->inode == file.inode && twin->device == file.device)
		return;
	file.image = known ? image_use(known->image)
			   : images_get(tracer->images, target->anchor, mapping);
	if (!file.image) {
		note_blind(target, errno);
		return;
	}
	g_array_append_val(target->files, file);
	array_for_each(struct loaded_plan, loaded, file.image->plans) {
		if (!is_attached(target, loaded) &&
		    binary_bias(file.image->binary, mapping->start, mapping->offset, &bias))
			attachment_add(tracer, target, loaded, bias);
	}
}

static bool maps_image(const struct target *target, const struct image *image)
{
	array_for_each(struct mapped_file, file, target->files) {
		if (file->image == image)
			return true;
	}
	return false;
}

static void check_architecture(struct target *target)
{
	bool native = false;
	bool foreign = false;

	array_for_each(struct mapped_file, file, target->files) {
		native |= !file->image->error;
		foreign |= file->image->error == -EOPNOTSUPP;
	}
	target->foreign = foreign && !native;
	if (target->foreign)
		target_note(
			target,
			plan_sentence(
				"It is a 32-bit program, and heaptop traces only x86-64 ones."));
}

/* Once the main thread has exited, only another thread shows the mappings. */
static GArray *read_mappings(struct target *target)
{
	GArray *mappings = proc_read_mappings(target->anchor);
	pid_t thread;

	if (!mappings)
		note_blind(target, errno);
	if (mappings && mappings->len)
		return mappings;
	g_clear_pointer(&mappings, g_array_unref);
	thread = target->scanned ? 0 : proc_live_thread(target->pid);
	if (!thread || thread == target->anchor)
		return NULL;
	target->anchor = thread;
	target->process->anchor = thread;
	return proc_read_mappings(thread);
}

void scan_target(struct tracer *tracer, struct target *target)
{
	const struct tracer_observer *observer = &tracer->options->observer;
	g_autoptr(GArray) mappings = NULL;
	g_autoptr(GArray) old_files = NULL;

	if (target->scan_link.data)
		g_queue_unlink(&tracer->scan_queue, &target->scan_link);
	target->scan_link.data = NULL;
	if (!target->selected || target->exited)
		return;
	mappings = read_mappings(target);
	if (!mappings)
		return;
	if (observer->process_changed)
		observer->process_changed(observer->context, target->slot, target->id,
					  target->anchor);
	old_files = target->files;
	target->files = g_array_new(FALSE, FALSE, sizeof(struct mapped_file));
	array_for_each(struct mapping, mapping, mappings)
		add_mapping(tracer, target, old_files, mapping);
	list_for_each(struct attachment, attachment, target->attachments) {
		if (!maps_image(target, attachment->loaded->image))
			attachment_detach(tracer, target, attachment);
	}
	release_files(old_files);
	target->process->revision += target->needs_baseline;
	attachments_update(tracer, target);
	if (!target->scanned) {
		char *cgroup = proc_read_cgroup(target->pid);

		if (cgroup) {
			g_free(target->cgroup);
			target->cgroup = cgroup;
		}
		check_architecture(target);
	}
	tracer->baselines_due |= target->needs_baseline;
	target->scanned = true;
	target->ever_scanned = true;
	target->scanned_exec_count = target->exec_count;
}

void scan_open_binaries(const struct target *target, GPtrArray *binaries)
{
	g_autoptr(GArray) mappings = proc_read_mappings(target->anchor);

	for (unsigned i = 0; mappings && i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
		int fd = proc_open_mapping(target->anchor, mapping);
		struct binary *binary;

		if (fd >= 0 && !binary_open(fd, mapping->path, &binary))
			g_ptr_array_add(binaries, binary);
	}
}

void scan_new_code(struct tracer *tracer, pid_t pid, const struct mapping *mapping)
{
	struct target *target = target_of_pid(tracer, pid);
	const struct mapped_file *file = target ? find_file(target->files, mapping, true) : NULL;

	if (target && (!file || (!file->image->error && file->start != mapping->start)))
		target_queue_scan(tracer, target);
}

static void abandon_children(struct tracer *tracer)
{
	for (GList *at = tracer->scan_queue.head; at; at = at->next) {
		struct target *target = at->data;

		if (!target->watch.exact_at_once && !target->scanned)
			return;
		if (!target->scanned)
			watch_abandon_child(tracer, target);
	}
}

uint64_t scan_queued(struct tracer *tracer)
{
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t now_ns = start_ns;

	while (tracer->scan_queue.head && now_ns - start_ns < SCAN_SLICE_NS) {
		struct target *target = tracer->scan_queue.head->data;
		uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		/* What was begun is finished first. */
		uint64_t ahead_ns = target->scanned ? 2 * SCAN_AHEAD_NS : SCAN_AHEAD_NS;

		if (!tracer->options->request.exact &&
		    !allowance_open(&tracer->scanning, now_ns, ahead_ns)) {
			abandon_children(tracer);
			return tracer->scanning.due_ns - ahead_ns + SCAN_SLICE_NS;
		}
		scan_target(tracer, target);
		now_ns = clock_ns(CLOCK_MONOTONIC);
		allowance_spend(&tracer->scanning, now_ns,
				clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns, SCAN_SHARE);
	}
	return tracer->scan_queue.head ? now_ns : UINT64_MAX;
}
