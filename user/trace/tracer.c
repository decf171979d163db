// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/session.h"

#include "runtime/preload.h"
#include "trace/calibration.h"
#include "trace/command.h"
#include "trace/support.h"

#include <bpf/libbpf.h>
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

/* These tables are resident in full, so a run on a few processes takes smaller ones. */
#define SITES_FOR_NAMED 4096
#define SLOTS_FOR_NAMED 8192

static void on_command_held(void *context, pid_t pid, bool last_time)
{
	struct tracer *tracer = context;
	struct target *target;

	session_lock(tracer);
	if (!tracer->stopping) {
		loop_drain(tracer);
		target = target_of_pid(tracer, pid);
		if (target)
			scan_target(tracer, target);
		if (target && last_time) {
			target->held = false;
			target->ptraced &= tracer->options->request.exact;
			discovery_find_missing_probes(tracer, target);
		}
		loop_wake(tracer);
	}
	session_unlock(tracer);
}

static void on_command_exited(void *tracer)
{
	loop_wake(tracer);
}

static void start_command(struct tracer *tracer, char *path, const struct rlimit *open_files)
{
	const struct tracer_options *options = tracer->options;
	char **environment = g_get_environ();

	tracer->command = command_start(&(struct command_setup){
		.path = path,
		.arguments = options->selection.command,
		.environment =
			options->no_preload ? environment : preload_environment(environment, path),
		.open_files = *open_files,
		.ignored_signals = options->inherited_ignores,
		.blocked_signals = tracer->caller_signals,
		.hold_descendants = options->request.exact,
		.held = on_command_held,
		.exited = on_command_exited,
		.context = tracer,
	});
}

static int load(struct tracer *tracer)
{
	const struct tracer_options *options = tracer->options;
	bool follow_all = discovery_follows_all(&options->selection);
	struct ht_config config = {
		.slots = follow_all ? HT_MAX_PROCESSES : SLOTS_FOR_NAMED,
		.sites = follow_all ? HT_MAX_SITES : SITES_FOR_NAMED,
		.follow_all = follow_all,
		.pause_events = options->observer.pause != NULL,
		.sampling = options->request.samplers != NULL,
	};
	const char *problem = kernel_load(&tracer->kernel, &config, options->selection.cgroups);
	int error;

	if (problem)
		return fail(-EIO, "%s", problem);
	tracer->by_slot = g_new0(struct target *, config.slots);
	tracer->images = images_new(&tracer->kernel, &options->request);
	watch_configure(tracer);
	if (options->observer.loaded)
		options->observer.loaded(options->observer.context, tracer->kernel.object);
	error = loop_open(tracer);
	if (error)
		return error;
	problem = kernel_attach(&tracer->kernel);
	if (problem)
		return fail(-EIO, "%s", problem);
	/* heaptop follows itself, to calibrate and to catch the command's fork. */
	tracer->own_slot = kernel_adopt(&tracer->kernel, getpid());
	tracer->kernel.processes[tracer->own_slot].ignored = true;
	error = calibration_start(&tracer->kernel, tracer->own_slot, tracer->own_links);
	if (error)
		return fail(error, "cannot attach a uprobe: %s; run `heaptop check`",
			    g_strerror(-error));
	return 0;
}

static int attach_existing(struct tracer *tracer)
{
	discovery_adopt_existing(tracer);
	loop_drain(tracer);
	/* Only those that are here now: a storm of new ones must not hold up the start. */
	for (unsigned i = 0, count = tracer->targets->len; i < count; i++)
		scan_target(tracer, tracer->targets->pdata[i]);
	report_gather(tracer, true);
	loop_drain(tracer);
	return discovery_verify(tracer);
}

static const char *explain_none(const struct selection *selection)
{
	if (selection->cgroups)
		return " so far; --cgroup takes a whole path, as /proc/PID/cgroup has it";
	return selection->comms ? " so far; --comm takes a name as `ps -e` shows it" : "";
}

static void begin_counting(struct tracer *tracer)
{
	unsigned selected = 0;

	list_for_each(struct target, target, tracer->targets)
		selected += target->selected && !target->exited;
	tracer->start_ns = tracer->reported_ns = tracer->gathered_ns;
	tracer->start_unix_ns =
		clock_ns(CLOCK_REALTIME) - (clock_ns(CLOCK_MONOTONIC) - tracer->start_ns);
	tracer->start_cpu_ns = tracer->reported_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	list_for_each(struct target, target, tracer->targets)
		target->process->traced_since_ns = tracer->start_ns;
	tracer->counting = true;
	tracer->kernel.status->counting = true;
	if (tracer->options->selection.command)
		say("tracing %s", *tracer->options->selection.command);
	else
		say("tracing %u process%s%s", selected, selected == 1 ? "" : "es",
		    selected ? "" : explain_none(&tracer->options->selection));
}

static struct tracer *tracer_new(const struct tracer_options *options)
{
	struct tracer *tracer = g_new0(struct tracer, 1);

	tracer->options = options;
	tracer->wake_fd = -1;
	tracer->own_links = links_new();
	tracer->targets = g_ptr_array_new();
	tracer->binding = g_ptr_array_new();
	tracer->pause_cells = pauses_new_cell_table();
	return tracer;
}

static int start(struct tracer *tracer)
{
	const struct selection *selection = &tracer->options->selection;
	g_autofree char *path = NULL;
	struct rlimit open_files;
	int error = support_require();

	if (!error)
		error = discovery_check(selection);
	if (error)
		return error;
	if (selection->command && !(path = command_find(*selection->command)))
		return -ENOENT;
	/* Every link is a descriptor. */
	getrlimit(RLIMIT_NOFILE, &open_files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_files.rlim_max, open_files.rlim_max});
	error = load(tracer);
	if (!error)
		error = attach_existing(tracer);
	if (error)
		return error;
	begin_counting(tracer);
	session_lock(tracer);
	if (path)
		start_command(tracer, g_steal_pointer(&path), &open_files);
	session_unlock(tracer);
	tracer->thread = g_thread_new("tracer", loop_run, tracer);
	/* Loading and symbol tables leave megabytes free. */
	malloc_trim(0);
	return 0;
}

int tracer_start(const struct tracer_options *options, struct tracer **result)
{
	static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
	struct tracer *tracer = tracer_new(options);
	sigset_t all;
	int error;

	sigfillset(&all);
	/* A fault that is blocked kills without running the caller's handler. */
	for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
		sigdelset(&all, faults[i]);
	pthread_sigmask(SIG_SETMASK, &all, &tracer->caller_signals);
	error = start(tracer);
	pthread_sigmask(SIG_SETMASK, &tracer->caller_signals, NULL);
	if (error)
		tracer_free(tracer);
	else
		*result = tracer;
	return error;
}

struct snapshot *tracer_collect(struct tracer *tracer)
{
	struct snapshot *snapshot;

	session_lock(tracer);
	loop_drain(tracer);
	report_gather(tracer, true);
	snapshot = report_snapshot(tracer, false);
	loop_wake(tracer);
	session_unlock(tracer);
	return snapshot;
}

static bool has_budgeted_links(const struct tracer *tracer)
{
	list_for_each(struct target, target, tracer->targets) {
		if (target->watch.state != WATCH_OFF && !target->exited)
			return true;
	}
	return arming_is_closing_large(tracer->arming);
}

void tracer_suspend(struct tracer *tracer)
{
	if (tracer->options->request.exact)
		return;
	session_lock(tracer);
	tracer->suspended = true;
	list_for_each(struct target, target, tracer->targets)
		watch_release(tracer, target);
	for (; has_budgeted_links(tracer); watch_take_results(tracer))
		g_usleep(1000);
	session_unlock(tracer);
}

void tracer_resume(struct tracer *tracer)
{
	session_lock(tracer);
	tracer->suspended = false;
	tracer->next_window_tick_ns = 0;
	loop_wake(tracer);
	session_unlock(tracer);
}

static void detach_all(struct tracer *tracer)
{
	tracer->stopping = true;
	list_for_each(struct target, target, tracer->targets) {
		if (target->slot)
			target_detach(tracer, target);
	}
	if (tracer->own_links)
		arming_discard(tracer->arming, g_steal_pointer(&tracer->own_links));
	loop_wake(tracer);
}

struct snapshot *tracer_stop(struct tracer *tracer)
{
	struct snapshot *snapshot;

	session_lock(tracer);
	tracer->kernel.status->counting = false;
	loop_drain(tracer);
	report_gather(tracer, true);
	list_for_each(struct target, target, tracer->targets)
		pauses_read_regions(target);
	for (unsigned i = 0; tracer->missing_probes && i < tracer->missing_probes->len; i++)
		say("%s", (const char *)tracer->missing_probes->pdata[i]);
	detach_all(tracer);
	snapshot = report_snapshot(tracer, true);
	session_unlock(tracer);
	return snapshot;
}

int tracer_command_status(struct tracer *tracer)
{
	return tracer->command ? command_status(tracer->command) : -1;
}

pid_t tracer_command_pid(struct tracer *tracer)
{
	return tracer->command ? command_pid(tracer->command) : 0;
}

void tracer_free(struct tracer *tracer)
{
	if (!tracer)
		return;
	session_lock(tracer);
	if (tracer->arming)
		detach_all(tracer);
	session_unlock(tracer);
	if (tracer->thread)
		g_thread_join(tracer->thread);
	g_clear_pointer(&tracer->command, command_free);
	loop_close(tracer);
	g_ptr_array_set_free_func(tracer->targets, target_free);
	g_ptr_array_unref(tracer->targets);
	g_ptr_array_unref(tracer->binding);
	g_clear_pointer(&tracer->missing_probes, g_ptr_array_unref);
	g_hash_table_unref(tracer->pause_cells);
	g_clear_pointer(&tracer->own_links, g_array_unref);
	g_clear_pointer(&tracer->images, images_free);
	kernel_unload(&tracer->kernel);
	g_free(tracer->by_slot);
	g_free(tracer);
}
