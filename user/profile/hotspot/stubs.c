// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/hotspot/stubs.h"

#include "process/proc.h"
#include "trace/programs.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* JDK 8's Runtime1::_blobs has 35. These are among the first. */
#define SEARCHED_BLOBS 24
#define MAX_BLOB_NAME 32
#define MAX_THREADS 4096

/* In a virtual machine: what a hit costs, and a switch to a thread that has breakpoints. */
#define HIT_NS 5000
#define SWITCH_NS 3000
#define COST_SHARE 0.015 /* of the time, or of the CPU time if that is more */
#define SAVINGS_NS (2 * NS_PER_SEC)
#define REVIEW_NS (50 * NS_PER_MS)
#define REVIEW_NS_PER_GROUP (NS_PER_MS / 4)

/*
 * That leaves one of the four debug registers for glimpses. A last such stub, for classes that
 * were not initialized when their use was compiled, stays silent.
 */
static const char *const names[] = {
	"fast_new_instance Runtime1 stub",
	"new_type_array Runtime1 stub",
	"new_object_array Runtime1 stub",
};

#define STUBS G_N_ELEMENTS(names)

/* The events of one thread, and of all that it starts. The first leads, and counts switches. */
struct group {
	int fds[1 + STUBS];
};

static bool find_stubs(const struct jvm *jvm, uint64_t addresses[STUBS])
{
	size_t found = 0;

	for (size_t i = 0; i < SEARCHED_BLOBS && found < STUBS; i++) {
		uint64_t blob = jvm_word(jvm, jvm->layout.at[JVM_C1_STUBS] + i * sizeof(void *));
		char name[MAX_BLOB_NAME + 1] = "";

		if (blob)
			jvm_read(jvm, jvm_pointer(jvm, blob, JVM_BLOB_NAME), name, MAX_BLOB_NAME);
		if (!strcmp(name, names[found]))
			addresses[found++] =
				blob + jvm_field(jvm, blob, JVM_BLOB_CODE_OFFSET, sizeof(uint32_t));
	}
	return found == STUBS;
}

static int open_event(struct perf_event_attr attributes, pid_t tid, int leader)
{
	attributes.size = sizeof(attributes);
	attributes.inherit = attributes.inherit_thread = attributes.remove_on_exec = true;
	return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, leader,
			    PERF_FLAG_FD_CLOEXEC);
}

static void close_group(void *data)
{
	const struct group *group = data;

	for (size_t i = G_N_ELEMENTS(group->fds); i--;) {
		if (group->fds[i] > 0)
			close(group->fds[i]);
	}
}

static int open_group(const struct stubs *stubs, pid_t tid, const uint64_t addresses[STUBS],
		      struct group *group)
{
	struct perf_event_attr switches = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CONTEXT_SWITCHES,
		.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = true,
	};
	struct perf_event_attr breakpoint = {
		.type = PERF_TYPE_BREAKPOINT,
		.bp_type = HW_BREAKPOINT_X,
		.bp_len = sizeof(long),
		.sample_period = 1,
		.exclude_kernel = true,
	};

	group->fds[0] = open_event(switches, tid, -1);
	if (group->fds[0] < 0)
		return -errno;
	for (size_t i = 0; i < STUBS; i++) {
		breakpoint.bp_addr = addresses[i];
		group->fds[1 + i] = open_event(breakpoint, tid, group->fds[0]);
		if (group->fds[1 + i] < 0 ||
		    ioctl(group->fds[1 + i], PERF_EVENT_IOC_SET_BPF, stubs->program))
			return -errno;
	}
	return ioctl(group->fds[0], PERF_EVENT_IOC_ENABLE, 0) ? -errno : 0;
}

/* Skips the threads that have been `seen`. Returns an error of any other, or 0. */
static int open_groups(struct stubs *stubs, pid_t pid, const uint64_t addresses[STUBS],
		       GHashTable *seen)
{
	g_autoptr(GArray) threads = proc_list_threads(pid);
	int failure = 0;

	array_for_each(const pid_t, tid, threads) {
		struct group group = {0};
		int error;

		if (!g_hash_table_add(seen, GINT_TO_POINTER(*tid)))
			continue;
		error = stubs->groups->len < MAX_THREADS
				? open_group(stubs, *tid, addresses, &group)
				: -EMFILE;
		if (error)
			close_group(&group);
		else
			g_array_append_val(stubs->groups, group);
		failure = error && error != -ESRCH ? error : failure;
	}
	return failure;
}

static void arm(struct stubs *stubs, const struct jvm *jvm)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	uint64_t begin_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t addresses[STUBS];

	if (!find_stubs(jvm, addresses))
		return;
	stubs->groups = g_array_new(FALSE, FALSE, sizeof(struct group));
	g_array_set_clear_func(stubs->groups, close_group);
	stubs->error = open_groups(stubs, jvm->pid, addresses, seen);
	/* For threads that began meanwhile. One that has inherited these has no room for more. */
	open_groups(stubs, jvm->pid, addresses, seen);
	stubs->reviewed_ns = stubs->probed_ns = clock_ns(CLOCK_MONOTONIC);
	stubs->switches = stubs->cpu_ns = 0;
	/* With many threads this takes a while, and so does closing them. */
	stubs->unpaid_ns =
		stubs->have_rested ? 2 * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - begin_ns) : 0;
}

struct stubs *stubs_new(const struct jvm *jvm, bool budgeted)
{
	struct stubs *stubs;

	if (!jvm_has_silent_code(&jvm->layout) || !jvm->layout.stubs_refill_tlabs ||
	    !jvm->layout.has[JVM_C1_STUBS])
		return NULL;
	stubs = g_new(struct stubs, 1);
	*stubs = (struct stubs){.program = programs_get("sample_jvm_stub"), .budgeted = budgeted};
	arm(stubs, jvm);
	return stubs;
}

void stubs_free(struct stubs *stubs)
{
	if (stubs && stubs->groups)
		g_array_unref(stubs->groups);
	g_free(stubs);
}

void stubs_note_event(struct stubs *stubs, const struct ht_jvm_record *event)
{
	stubs->unpaid_ns += event->overdrawn ? HIT_NS : 0;
}

static void pay(struct stubs *stubs, uint64_t now_ns)
{
	uint64_t switches = 0, cpu_ns = 0;
	double cpus;

	array_for_each(const struct group, group, stubs->groups) {
		struct {
			uint64_t switches, cpu_ns;
		} counts;

		if (read(group->fds[0], &counts, sizeof(counts)) != sizeof(counts))
			continue;
		switches += counts.switches;
		cpu_ns += counts.cpu_ns;
	}
	switches = MAX(switches, stubs->switches);
	cpus = ((double)cpu_ns - (double)stubs->cpu_ns) / (double)(now_ns - stubs->reviewed_ns);
	allowance_spend(&stubs->cost, now_ns,
			stubs->unpaid_ns + (switches - stubs->switches) * SWITCH_NS,
			COST_SHARE * MAX(cpus, 1));
	stubs->unpaid_ns = 0;
	stubs->switches = switches;
	stubs->cpu_ns = cpu_ns;
	stubs->reviewed_ns = now_ns;
}

void stubs_poll(struct stubs *stubs, const struct jvm *jvm)
{
	uint64_t now_ns = jvm->record_ns;

	if (!stubs->groups) {
		if (allowance_open(&stubs->cost, now_ns, SAVINGS_NS))
			arm(stubs, jvm);
		return;
	}
	if (!stubs->budgeted ||
	    now_ns < stubs->reviewed_ns + REVIEW_NS + stubs->groups->len * REVIEW_NS_PER_GROUP)
		return;
	pay(stubs, now_ns);
	if (allowance_open(&stubs->cost, now_ns, SAVINGS_NS))
		return;
	/* To disable them is not enough: a thread that has any event at all is slow to switch. */
	g_clear_pointer(&stubs->groups, g_array_unref);
	stubs->probed_ns = UINT64_MAX;
	stubs->have_rested = true;
}
