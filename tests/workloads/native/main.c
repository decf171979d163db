/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Prints "ready PID", then answers each line of its input with one line of JSON. A line is a
 * command and KEY=VALUE settings, which are those of struct job, and tid, n, name and path.
 *
 *   entries          the names of the entry points that this build has
 *   thread, fork     start a worker, which waits without allocating
 *   start, wait      give worker `tid` a job; wait for its tally
 *   stop             end its job early, and wait
 *   exit             end the worker
 *   threads, forks   run the job in each of `n` workers that start at once and exit after it
 *   leave            end the main thread; another takes the commands
 *   seccomp          from now on, die of any system call that only probes make
 *   dlopen, exec     load `path`; become `path`
 *
 * Workers allocate nothing but what they tally. The thread that takes the commands keeps no tally.
 */
#include "workload.h"

#include <dlfcn.h>
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_WORKERS 110000
#define STACK_BYTES ((size_t)256 * 1024)
#define AT_ONCE 8 /* short-lived workers */

/* In shared memory, so that a thread and a forked child are driven alike. */
struct worker {
	sem_t go;
	sem_t done;
	pthread_t thread;
	pid_t tid;
	bool forked;
	bool once;
	bool quit;
	char name[16];
	struct job job;
	struct tally tally;
};

struct request {
	struct job job;
	uint64_t tid;
	uint64_t n;
	char name[16];
	const char *path;
};

static struct worker *workers;
static size_t worker_count;

static void take(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		;
}

static void *worker_main(void *argument)
{
	struct worker *worker = argument;

	worker->tid = gettid();
	prctl(PR_SET_NAME, worker->name);
	if (worker->once) {
		worker->tally = job_run(&worker->job);
		return NULL;
	}
	for (sem_post(&worker->done), take(&worker->go); !worker->quit; take(&worker->go)) {
		worker->tally = job_run(&worker->job);
		sem_post(&worker->done);
	}
	return NULL;
}

static void worker_launch(struct worker *worker, const struct request *request, bool forked,
			  bool once)
{
	pthread_attr_t attributes;

	*worker = (struct worker){.forked = forked, .once = once, .job = request->job};
	memcpy(worker->name, request->name, sizeof(worker->name));
	sem_init(&worker->go, true, 0);
	sem_init(&worker->done, true, 0);
	if (forked) {
		pid_t child = fork();

		if (child < 0)
			err(1, "fork");
		if (child == 0) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			worker_main(worker);
			_exit(0);
		}
		worker->tid = child;
		return;
	}
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	if (pthread_create(&worker->thread, &attributes, worker_main, worker))
		errx(1, "cannot start a thread");
}

static void worker_join(struct worker *worker)
{
	int status = 0;

	if (!worker->forked)
		pthread_join(worker->thread, NULL);
	else if (waitpid(worker->tid, &status, 0) < 0 || status)
		errx(1, "a child ended with status %#x", status);
}

static struct worker *worker_find(const struct request *request)
{
	for (size_t i = worker_count; i--;)
		if (workers[i].tid == (pid_t)request->tid)
			return &workers[i];
	errx(2, "no worker %" PRIu64, request->tid);
}

static void print_tally(const struct worker *worker)
{
	const struct tally *tally = &worker->tally;

	printf("{\"tid\": %d, \"bytes\": %" PRIu64 ", \"calls\": %" PRIu64 ", \"ns\": %" PRIu64
	       ", \"cpu_ns\": %" PRIu64 "}",
	       worker->tid, tally->bytes, tally->calls, tally->ns, tally->cpu_ns);
}

static void add_worker(const struct request *request, bool forked)
{
	struct worker *worker = &workers[worker_count];

	if (++worker_count > MAX_WORKERS - AT_ONCE)
		errx(2, "too many workers");
	worker_launch(worker, request, forked, false);
	take(&worker->done);
	printf("%d", worker->tid);
}

static void run_short_lived(const struct request *request, bool forked)
{
	struct worker *batch = &workers[worker_count];
	struct request own = *request;

	printf("[");
	for (size_t i = 0; i < request->n + AT_ONCE; i++, own.job.seed++) {
		if (i >= AT_ONCE) {
			worker_join(&batch[i % AT_ONCE]);
			printf(i > AT_ONCE ? ", " : "");
			print_tally(&batch[i % AT_ONCE]);
		}
		if (i < request->n)
			worker_launch(&batch[i % AT_ONCE], &own, forked, true);
	}
	printf("]");
}

static void list_entries(void)
{
	for (size_t i = 0; entry_at(i); i++)
		printf("%s\"%s\"", i ? ", " : "[", entry_name(entry_at(i)));
	printf("]");
}

static void parse_setting(struct request *request, const char *key, const char *value)
{
	struct job *job = &request->job;
	const struct {
		const char *key;
		uint64_t *number;
	} numbers[] = {{"tid", &request->tid}, {"n", &request->n},
		       {"count", &job->count}, {"ms", &job->ms},
		       {"min", &job->min},     {"max", &job->max},
		       {"seed", &job->seed},   {"period_ms", &job->period_ms},
		       {"rate", &job->rate}};

	for (size_t i = 0; i < LENGTH(numbers); i++)
		if (strcmp(key, numbers[i].key) == 0) {
			*numbers[i].number = strtoull(value, NULL, 10);
			return;
		}
	if (strcmp(key, "entry") == 0)
		snprintf(job->entry, sizeof(job->entry), "%s", value);
	else if (strcmp(key, "shape") == 0)
		snprintf(job->shape, sizeof(job->shape), "%s", value);
	else if (strcmp(key, "name") == 0)
		snprintf(request->name, sizeof(request->name), "%s", value);
	else if (strcmp(key, "path") == 0)
		request->path = value;
	else
		errx(2, "no setting %s", key);
}

static void *serve(void *unused);

static void drive_worker(const char *command, const struct request *request)
{
	struct worker *worker = worker_find(request);

	if (strcmp(command, "start") == 0) {
		worker->job = request->job;
		sem_post(&worker->go);
		printf("true");
	} else if (strcmp(command, "exit") == 0) {
		worker->quit = true;
		sem_post(&worker->go);
		worker_join(worker);
		printf("true");
	} else {
		worker->job.stop = strcmp(command, "stop") == 0;
		take(&worker->done);
		print_tally(worker);
	}
}

static void execute(const char *command, const struct request *request)
{
	pthread_t heir;

	if (request->tid) {
		drive_worker(command, request);
	} else if (strcmp(command, "entries") == 0) {
		list_entries();
	} else if (strcmp(command, "thread") == 0 || strcmp(command, "fork") == 0) {
		add_worker(request, command[0] == 'f');
	} else if (strcmp(command, "threads") == 0 || strcmp(command, "forks") == 0) {
		run_short_lived(request, command[0] == 'f');
	} else if (strcmp(command, "leave") == 0) {
		puts("true");
		fflush(stdout);
		pthread_create(&heir, NULL, serve, NULL);
		pthread_exit(NULL);
	} else if (strcmp(command, "seccomp") == 0) {
		seccomp_forbid_probe_calls();
		printf("true");
#ifndef STATIC
	} else if (strcmp(command, "dlopen") == 0) {
		printf(dlopen(request->path, RTLD_NOW) ? "true" : "false");
#endif
	} else if (strcmp(command, "exec") == 0) {
		execl(request->path, request->path, NULL);
		err(1, "%s", request->path);
	} else {
		errx(2, "no command %s", command);
	}
}

static void *serve(void *unused)
{
	char line[8192];

	(void)unused;
	while (fgets(line, sizeof(line), stdin)) {
		struct request request = {
			.job = {.entry = "loop", .shape = "steady", .min = 64, .period_ms = 20},
			.name = "worker",
			.path = ""};
		char *rest = line, *command = strsep(&rest, " \n"), *value;

		while ((value = strsep(&rest, " \n")) && *value) {
			const char *key = strsep(&value, "=");

			parse_setting(&request, key, value ? value : "");
		}
		execute(command, &request);
		puts("");
		fflush(stdout);
	}
	exit(0);
}

int main(void)
{
	workers = mmap(NULL, MAX_WORKERS * sizeof(*workers), PROT_READ | PROT_WRITE,
		       MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (workers == MAP_FAILED)
		err(1, "mmap");
	job_calibrate();
	printf("ready %d\n", getpid());
	fflush(stdout);
	serve(NULL);
}
