// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/arming.h"

#include "trace/calibration.h"

#include <bpf/libbpf.h>
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

/* Closing is mostly waiting for the kernel, and the waits overlap. */
#define CLOSING_THREADS 48

struct job {
	struct link_scope scope;
	GArray *links;
	GPtrArray *window_sets; /* NULL for a job that only releases */
	uint64_t window_ns;
	bool large;
};

struct arming {
	struct kernel *kernel;
	int wake_fd;
	GMutex lock;
	GHashTable *held; /* as for arming_release() -> struct job */
	atomic_uint closing_large;
	GThreadPool *urgent;
	GThreadPool *closers;
	GAsyncQueue *results;
	struct ring_buffer *overruns;
	GThread *guard;
	int stop_fd;
};

void arming_raise_priority(void)
{
	setpriority(PRIO_PROCESS, gettid(), -15);
}

/* Niceness counts only within a cgroup, and the target is usually in another. */
static void run_in_real_time(void)
{
	arming_raise_priority();
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
}

static void post(struct arming *arming, struct arming_result result)
{
	g_async_queue_push(arming->results, g_memdup2(&result, sizeof(result)));
	eventfd_write(arming->wake_fd, 1);
}

static void close_links(struct arming *arming, GArray *links, uint32_t first_site_id)
{
	__sync_fetch_and_add(&arming->kernel->status->unarmings, 1);
	links_close(links, first_site_id);
	__sync_fetch_and_add(&arming->kernel->status->unarmings_done, 1);
}

static int open_sets(const GPtrArray *sets, const struct link_scope *scope, GArray *links,
		     typeof(links_open) *open_set)
{
	int error = 0;

	for (unsigned i = 0; i < sets->len && !error; i++)
		error = open_set(sets->pdata[i], scope, links);
	return error;
}

static GArray *switch_watch(struct arming *arming, const struct link_scope *scope, bool watched)
{
	return kernel_switch_watch(arming->kernel, scope->slot, scope->pid, watched);
}

static void measure_window(struct arming *arming, struct job *job)
{
	struct arming_result result = {.news = ARMING_MEASURED, .slot = job->scope.slot};
	uint64_t start_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	const struct ht_process *process = &arming->kernel->processes[job->scope.slot];
	uint64_t opening_cpu_ns;

	result.error = open_sets(job->window_sets, &job->scope, job->links, links_open);
	opening_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
	if (!result.error) {
		result.before = switch_watch(arming, &job->scope, true);
		g_usleep(job->window_ns / 1000);
		result.after = switch_watch(arming, &job->scope, false);
	}
	/* At once: threads move, and a CPU that has been idle traps more slowly. */
	if (process->busy_cpu)
		calibration_refresh(arming->kernel, (int)process->busy_cpu - 1, process->busy_trap);
	/* Closing is as much work as opening. */
	result.work_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns + opening_cpu_ns;
	g_async_queue_push(arming->results, g_memdup2(&result, sizeof(result)));
}

static void run_job(void *data, void *context)
{
	struct arming *arming = context;
	struct job *job = data;
	const struct ht_process *process = &arming->kernel->processes[job->scope.slot];

	if (!process->exited)
		run_in_real_time();
	if (job->large) {
		if (process->large_overrun)
			post(arming, (struct arming_result){.news = ARMING_LARGE_OVERRAN,
							    .slot = job->scope.slot});
		close_links(arming, job->links, 0);
		arming->closing_large--;
		g_free(job);
		return;
	}
	if (job->window_sets)
		measure_window(arming, job);
	else if (!process->exited && arming->kernel->status->counting)
		g_array_unref(switch_watch(arming, &job->scope, false));
	if (process->over_budget)
		post(arming,
		     (struct arming_result){.news = ARMING_OVERRAN, .slot = job->scope.slot});
	close_links(arming, job->links,
		    job->window_sets ? job->scope.hot_site_id : process->hottest_site);
	post(arming, (struct arming_result){
			     .news = ARMING_CLOSED,
			     .slot = job->scope.slot,
		     });
	g_clear_pointer(&job->window_sets, g_ptr_array_unref);
	g_free(job);
}

static void run_closer(void *data, void *arming)
{
	struct job *job = data;

	if (job->scope.slot) {
		run_job(job, arming);
		return;
	}
	close_links(arming, job->links, 0);
	g_free(job);
}

static struct job *new_job(const struct link_scope *scope, GArray *links)
{
	struct job *job = g_new0(struct job, 1);

	job->scope = *scope;
	job->links = links;
	return job;
}

void arming_discard(struct arming *arming, GArray *links)
{
	/* A perf link is slow to close, and each has to wait on its own. */
	array_for_each(struct link, link, links)
		g_thread_pool_push(
			arming->closers,
			new_job(&(struct link_scope){0}, g_array_append_vals(links_new(), link, 1)),
			NULL);
	g_array_unref(links);
}

void arming_window(struct arming *arming, const struct link_scope *scope, GPtrArray *sets,
		   uint64_t length_ns)
{
	struct job *job = new_job(scope, links_new());

	job->window_sets = sets;
	job->window_ns = length_ns;
	g_thread_pool_push(arming->urgent, job, NULL);
}

void arming_release(struct arming *arming, ht_event what)
{
	bool exited = arming->kernel->processes[what & ~HT_LARGE_SITES].exited;
	void *job = NULL;

	g_mutex_lock(&arming->lock);
	g_hash_table_steal_extended(arming->held, GUINT_TO_POINTER(what), NULL, &job);
	arming->closing_large += job && what & HT_LARGE_SITES;
	g_mutex_unlock(&arming->lock);
	if (job)
		g_thread_pool_push(exited ? arming->closers : arming->urgent, job, NULL);
}

static int hold_links(struct arming *arming, const struct link_scope *scope, const GPtrArray *sets,
		      bool adding, typeof(links_open) *open_set)
{
	GArray *links = links_new();
	int error = open_sets(sets, scope, links, open_set);
	struct job *job;

	if (!error && !adding)
		g_array_unref(switch_watch(arming, scope, true));
	g_mutex_lock(&arming->lock);
	if (!error && !adding)
		g_hash_table_insert(arming->held, GUINT_TO_POINTER(scope->slot),
				    new_job(scope, links_new()));
	job = g_hash_table_lookup(arming->held, GUINT_TO_POINTER(scope->slot));
	if (!error && job) {
		g_array_append_vals(job->links, links->data, links->len);
		g_array_set_size(links, 0);
	}
	g_mutex_unlock(&arming->lock);
	arming_discard(arming, links);
	/* The guard may have heard of an overrun before there was anything for it to release. */
	if (arming->kernel->processes[scope->slot].over_budget)
		arming_release(arming, scope->slot);
	return error || job ? error : -ECANCELED;
}

int arming_hold(struct arming *arming, const struct link_scope *scope, const GPtrArray *sets,
		bool adding)
{
	return hold_links(arming, scope, sets, adding, links_open);
}

int arming_reanchor(struct arming *arming, const struct link_scope *scope, const GPtrArray *sets)
{
	return hold_links(arming, scope, sets, true, links_reanchor);
}

int arming_hold_large(struct arming *arming, const struct link_scope *scope, const GPtrArray *sets)
{
	struct job *job = new_job(scope, links_new());
	ht_event key = scope->slot | HT_LARGE_SITES;
	int error = open_sets(sets, scope, job->links, links_open);

	job->large = true;
	g_mutex_lock(&arming->lock);
	g_hash_table_insert(arming->held, GUINT_TO_POINTER(key), job);
	g_mutex_unlock(&arming->lock);
	/* As in hold_links(), the guard may have come too early. */
	if (!arming->kernel->processes[scope->slot].large_level)
		arming_release(arming, key);
	return error;
}

bool arming_is_closing_large(struct arming *arming)
{
	return arming->closing_large;
}

static int on_overrun(void *arming, void *what, G_GNUC_UNUSED size_t size)
{
	arming_release(arming, *(ht_event *)what);
	return 0;
}

static void *guard_budget(void *context)
{
	struct arming *arming = context;
	struct pollfd watched[] = {
		{.fd = arming->stop_fd, .events = POLLIN},
		{.fd = ring_buffer__epoll_fd(arming->overruns), .events = POLLIN},
	};

	run_in_real_time();
	while (!watched[0].revents) {
		poll(watched, G_N_ELEMENTS(watched), -1);
		ring_buffer__consume(arming->overruns);
	}
	return NULL;
}

struct arming *arming_new(struct kernel *kernel, int wake_fd)
{
	struct arming *arming = g_new0(struct arming, 1);

	arming->overruns = ring_buffer__new(kernel->overruns, on_overrun, arming, NULL);
	arming->stop_fd = arming->overruns ? eventfd(0, EFD_CLOEXEC) : -1;
	if (arming->stop_fd < 0) {
		ring_buffer__free(arming->overruns);
		g_free(arming);
		return NULL;
	}
	arming->kernel = kernel;
	arming->wake_fd = wake_fd;
	arming->held = g_hash_table_new(NULL, NULL);
	arming->results = g_async_queue_new_full((GDestroyNotify)arming_result_free);
	arming->urgent = g_thread_pool_new(run_job, arming, -1, FALSE, NULL);
	arming->closers = g_thread_pool_new(run_closer, arming, CLOSING_THREADS, FALSE, NULL);
	arming->guard = g_thread_new("guard", guard_budget, arming);
	return arming;
}

void arming_free(struct arming *arming)
{
	eventfd_write(arming->stop_fd, 1);
	g_thread_join(arming->guard);
	g_thread_pool_free(arming->urgent, FALSE, TRUE);
	g_thread_pool_free(arming->closers, FALSE, TRUE);
	g_async_queue_unref(arming->results);
	g_hash_table_unref(arming->held);
	ring_buffer__free(arming->overruns);
	close(arming->stop_fd);
	g_free(arming);
}

struct arming_result *arming_take_result(struct arming *arming)
{
	return g_async_queue_try_pop(arming->results);
}

void arming_result_free(struct arming_result *result)
{
	g_clear_pointer(&result->before, g_array_unref);
	g_clear_pointer(&result->after, g_array_unref);
	g_free(result);
}
