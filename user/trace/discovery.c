// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/session.h"

#include "runtime/custom/custom.h"

#include <string.h>
#include <unistd.h>

#define CGROUP_MOUNT "/sys/fs/cgroup"

static bool has_any(char **list)
{
	return list && *list;
}

static bool names_processes(const struct selection *selection)
{
	return (selection->pids && selection->pids->len) || selection->command;
}

static bool has_patterns(const struct selection *selection)
{
	return has_any(selection->comms) || has_any(selection->cgroups);
}

bool discovery_follows_all(const struct selection *selection)
{
	return has_patterns(selection) || !names_processes(selection);
}

/* The kernel keeps only the start of a long name. */
static bool comm_matches(char **names, const char *comm)
{
	for (char **name = names; name && *name; name++) {
		if (!strncmp(*name, comm, HT_COMM_LENGTH - 1))
			return true;
	}
	return false;
}

static bool is_within(const char *path, const char *ancestor)
{
	size_t length = strlen(ancestor);

	return !strcmp(ancestor, "/") ||
	       (!strncmp(path, ancestor, length) && (!path[length] || path[length] == '/'));
}

/* `line` is from /proc/PID/cgroup. `wanted` is as it says it, or a directory of the cgroup mount.
 */
static bool cgroup_line_matches(const char *line, const char *wanted)
{
	g_auto(GStrv) fields = g_strsplit(line, ":", 3);
	g_autofree char *mounted = NULL;
	const char *hierarchy;

	if (g_strv_length(fields) < 3)
		return false;
	if (!is_within(wanted, CGROUP_MOUNT))
		return is_within(fields[2], wanted);
	hierarchy = g_str_has_prefix(fields[1], "name=") ? fields[1] + strlen("name=") : fields[1];
	if (!*hierarchy && is_within(wanted, CGROUP_MOUNT "/unified"))
		hierarchy = "unified";
	mounted = g_build_filename(CGROUP_MOUNT, hierarchy, fields[2], NULL);
	return is_within(mounted, wanted);
}

static bool cgroup_matches(char **cgroups, pid_t pid)
{
	g_auto(GStrv) lines = has_any(cgroups) ? proc_read_cgroups(pid) : NULL;

	for (char **cgroup = cgroups; lines && *cgroup; cgroup++) {
		g_autofree char *wanted = g_canonicalize_filename(*cgroup, "/");

		for (char **line = lines; *line; line++) {
			if (cgroup_line_matches(*line, wanted))
				return true;
		}
	}
	return false;
}

void discovery_select(struct tracer *tracer, struct target *target, const struct target *parent)
{
	const struct selection *selection = &tracer->options->selection;
	struct ht_process *process = target->process;
	bool is_command = process->parent_slot == tracer->own_slot;
	bool was_selected = target->selected;

	target->in_lineage = target->in_lineage || is_command || !has_patterns(selection) ||
			     (parent && parent->in_lineage) ||
			     comm_matches(selection->comms, process->comm) ||
			     cgroup_matches(selection->cgroups, target->pid);
	/* Until its exec, the command is a copy of heaptop. */
	target->selected = target->in_lineage &&
			   !comm_matches(selection->excludes, process->comm) &&
			   !(is_command && !target->exec_count);
	if (is_command && !target->ever_scanned) {
		target->watch.exact_at_once = true;
		ledger_set_probed(&target->ledger, 0, false);
	}
	/* BPF clears this at an exec, and may just have done so. */
	process->ignored = !target->selected;
	if (process->exec_count != target->exec_count)
		process->ignored = false;
	if (was_selected && !target->selected)
		target_detach(tracer, target);
	/* It has been renamed or moved into the selection, and counts from here. */
	if (!was_selected && target->selected && target->judged && tracer->counting) {
		process->traced_since_ns = clock_ns(CLOCK_MONOTONIC);
		target->needs_baseline = true;
	}
	target->judged = true;
}

static int check_pid(pid_t pid)
{
	struct proc_status status;

	if (proc_read_status(pid, &status))
		return fail(-ESRCH,
			    "no process has PID %d; find the right one with `pgrep -a NAME`", pid);
	if (status.kernel_thread)
		return fail(
			-EINVAL,
			"PID %d (%s) is a kernel thread, which has no heap; name a user process",
			pid, status.comm);
	if (status.gone)
		return fail(-ESRCH,
			    "PID %d (%s) has exited; name a running process, or start one with `-- "
			    "COMMAND`",
			    pid, status.comm);
	if (status.process == getpid())
		return fail(-EINVAL, "PID %d is heaptop itself; name another process", pid);
	return 0;
}

int discovery_check(const struct selection *selection)
{
	int error = 0;

	for (unsigned i = 0; selection->pids && i < selection->pids->len && !error; i++)
		error = check_pid(g_array_index(selection->pids, pid_t, i));
	return error;
}

static struct target *adopt(struct tracer *tracer, const struct proc_status *status,
			    bool in_lineage)
{
	uint32_t slot = kernel_adopt(&tracer->kernel, status->process);
	struct ht_process *process = &tracer->kernel.processes[slot];
	struct target *target;

	if (!slot)
		return NULL;
	if (!*process->comm)
		g_strlcpy(process->comm, status->comm, sizeof(process->comm));
	target = target_reconcile(tracer, slot);
	if (target && in_lineage) {
		target->in_lineage = true;
		target->watch.exact_at_once = true;
		target_reconcile(tracer, slot);
	}
	return target;
}

static GArray *list_user_processes(void)
{
	GArray *processes = g_array_new(FALSE, FALSE, sizeof(struct proc_status));
	g_autoptr(GArray) pids = proc_list_processes();

	array_for_each(pid_t, pid, pids) {
		struct proc_status status;

		if (*pid != getpid() && !proc_read_stat(*pid, &status) && !status.kernel_thread &&
		    !status.gone)
			g_array_append_val(processes, status);
	}
	return processes;
}

static void adopt_named(struct tracer *tracer, pid_t pid)
{
	struct proc_status status;
	struct target *target =
		proc_read_status(pid, &status) || proc_read_stat(status.process, &status)
			? NULL
			: adopt(tracer, &status, true);

	if (target && !target->named && !target->exited) {
		target->named = true;
		tracer->live_named++;
	}
}

void discovery_adopt_existing(struct tracer *tracer)
{
	const struct selection *selection = &tracer->options->selection;
	g_autoptr(GArray) processes = NULL;
	bool grown = true;

	for (unsigned i = 0; selection->pids && i < selection->pids->len; i++)
		adopt_named(tracer, g_array_index(selection->pids, pid_t, i));
	if (!discovery_follows_all(selection) && !tracer->live_named)
		return;
	processes = list_user_processes();
	if (discovery_follows_all(selection)) {
		array_for_each(struct proc_status, status, processes)
			adopt(tracer, status, false);
	}
	/* A child's PID is usually above its parent's, so one round finds most descendants. */
	while (grown && (has_patterns(selection) || names_processes(selection))) {
		grown = false;
		array_for_each(struct proc_status, status, processes) {
			const struct target *parent =
				status->parent ? target_of_pid(tracer, status->parent) : NULL;
			const struct target *child;

			if (!parent || !parent->in_lineage)
				continue;
			child = target_of_pid(tracer, status->process);
			grown |= (!child || !child->in_lineage) && adopt(tracer, status, true);
			status->parent = 0;
		}
	}
}

static bool measures_anything(const struct tracer *tracer)
{
	list_for_each(struct target, target, tracer->targets) {
		list_for_each(struct attachment, attachment, target->attachments) {
			if (attachment->loaded->heap || attachment->loaded->collector)
				return true;
		}
	}
	return false;
}

static bool selects_any(const struct tracer *tracer)
{
	list_for_each(struct target, target, tracer->targets) {
		if (target->selected)
			return true;
	}
	return false;
}

static int verify_named(struct tracer *tracer, pid_t pid)
{
	struct proc_status status;
	const struct target *target =
		proc_read_status(pid, &status) ? NULL : target_of_pid(tracer, status.process);

	if (!target || target->exited)
		return fail(-ESRCH,
			    "PID %d exited while heaptop was attaching; trace it from its start "
			    "with `-- COMMAND`",
			    pid);
	if (!target->selected)
		return 0;
	if (target->foreign)
		return fail(-EOPNOTSUPP,
			    "PID %d (%s) is a 32-bit program; heaptop traces only x86-64 ones, so "
			    "use a 64-bit build",
			    pid, status.comm);
	if (target->blind_error)
		return fail(target->blind_error,
			    "cannot look into PID %d (%s): %s; run `heaptop check -p %d`", pid,
			    status.comm, g_strerror(-target->blind_error), pid);
	return 0;
}

/* Looks in `only`, or else in every named target. */
static GPtrArray *missing_probes(const struct tracer *tracer, const struct target *only)
{
	const struct plan_request *request = &tracer->options->request;
	g_autoptr(GPtrArray) binaries =
		g_ptr_array_new_with_free_func((GDestroyNotify)binary_unref);

	list_for_each(struct target, target, tracer->targets) {
		if ((only ? target == only : target->named) &&
		    (has_any(request->allocators) || has_any(request->pause_probes)))
			scan_open_binaries(target, binaries);
	}
	return custom_missing(request, binaries);
}

void discovery_find_missing_probes(struct tracer *tracer, const struct target *command)
{
	if (!tracer->missing_probes)
		tracer->missing_probes = missing_probes(tracer, command);
}

static int verify_user_probes(struct tracer *tracer)
{
	g_autoptr(GPtrArray) missing = missing_probes(tracer, NULL);

	list_for_each(const char, sentence, missing)
		say("%s", sentence);
	return missing->len ? -ENOENT : 0;
}

int discovery_verify(struct tracer *tracer)
{
	const struct selection *selection = &tracer->options->selection;
	int error = 0;

	/* The baseline pass enrolled every live thread, so a process without one is gone. */
	for (unsigned i = 0; i < tracer->targets->len; i++) {
		struct target *target = tracer->targets->pdata[i];

		if (target->slot && !target->exited && !target->process->threads) {
			kernel_mark_exited(&tracer->kernel, target->slot);
			target_reconcile(tracer, target->slot);
		}
	}
	for (unsigned i = 0; selection->pids && i < selection->pids->len && !error; i++)
		error = verify_named(tracer, g_array_index(selection->pids, pid_t, i));
	if (error || selection->command || discovery_follows_all(selection))
		return error;
	if (!selects_any(tracer))
		return fail(-ENOENT, "--exclude leaves none of the processes given with -p");
	error = verify_user_probes(tracer);
	if (!error && !measures_anything(tracer))
		return fail(-ENOENT,
			    "PID %d has no known allocator or runtime; name its allocation "
			    "function with --allocator SYMBOL:ARG, or see `heaptop check -p`",
			    g_array_index(selection->pids, pid_t, 0));
	return error;
}
