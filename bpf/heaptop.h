/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Everything that crosses the boundary between the kernel and user space. */
#pragma once

#include <linux/types.h>

#include "registers.h"

#define HT_MAX_PROCESSES 32768
#define HT_MAX_LAST_RECORDS 65536
#define HT_MAX_SITES 16384
#define HT_MAX_OPEN_PAUSES 32768
#define HT_MAX_PAUSE_CELLS 131072
#define HT_COMM_LENGTH 16
#define HT_LANES 4    /* heaps that probes can count in one thread */
#define HT_COUNTERS 3 /* counters that can be read in one process; the first is the preload's */
#define HT_PARAMS 4
#define HT_REGIONS 6
#define HT_UNKNOWN (~0ULL)

/* No request can be met that is larger than the user half of a 4-level address space. */
#define HT_MAX_REQUEST (1ULL << 47)

/* ---- Operands: how BPF reaches a value in the traced thread ---- */

enum ht_base {
	HT_BASE_NONE,		 /* the operand is absent */
	HT_BASE_ZERO,		 /* constants and absolute addresses */
	HT_BASE_REGISTER,	 /* .index is an enum ht_register; sites only */
	HT_BASE_IMAGE,		 /* where the binary is loaded: offset[0] is an ELF address */
	HT_BASE_THREAD_POINTER,	 /* static thread-local storage */
	HT_BASE_TLS_MODULE,	 /* the thread's block of TLS module .index */
	HT_BASE_PARAM,		 /* the process's params[.index], as its adapter bound them */
	HT_BASE_MUSL_TLS_MODULE, /* as HT_BASE_TLS_MODULE, which is for glibc */
};

#define HT_MAX_LOADS 3

/*
 * value = base + offset[0]; then, `loads` times: value = *value + offset[i].
 * `size` (1, 2, 4, or 0 for 8) is the width of the last load, or else of the register.
 */
struct ht_operand {
	__u8 base;
	__u8 loads;
	__u8 size;
	__u8 is_signed;
	__u32 index;
	__s64 offset[HT_MAX_LOADS + 1];
};

/* ---- Sites: what a probe does ---- */

enum ht_role {
	/* Counts HT_ARG_SIZE bytes, times HT_ARG_COUNT if there is one. */
	HT_ROLE_ALLOCATION,
	/* A branch from one allocator entry point to another: the next hit is not the program's. */
	HT_ROLE_NESTED_CALL,
	/* The collector asks the program to stop. May give HT_ARG_KIND. */
	HT_ROLE_PAUSE_BEGIN,
	/* Every thread has stopped. May give HT_ARG_KIND. */
	HT_ROLE_PAUSE_STOPPED,
	/* Only gives HT_ARG_KIND to the pause that is going on. */
	HT_ROLE_PAUSE_KIND,
	/* May give HT_ARG_KIND, and the runtime's own clock readings in place of the probes' times.
	 */
	HT_ROLE_PAUSE_END,
	/* The thread's counter is about to go away, or, if HT_ARG_OBJECT is not 0, to start anew.
	 */
	HT_ROLE_COUNTER_SWITCH,
	/* Roles from here on mean something only to the site's own program. */
	HT_ROLE_PRIVATE,
};

enum ht_arg {
	HT_ARG_SIZE = 0,
	HT_ARG_COUNT = 1,
	HT_ARG_TEXT = 2, /* for a size: a string to copy, of at most HT_ARG_COUNT characters */

	HT_ARG_KIND = 0,
	HT_ARG_BEGIN_NS = 1,
	HT_ARG_STOPPED_NS = 2,
	HT_ARG_END_NS = 3,

	HT_ARG_OBJECT = 0,

	HT_ARG_PRIVATE = 4, /* from here on, for the site's own program */
	HT_ARGS = 10,
};

enum ht_pause_scope {
	HT_PAUSE_PROCESS,     /* stops the process; any thread may end it */
	HT_PAUSE_SAME_THREAD, /* stops the process; the thread that began it ends it */
	HT_PAUSE_THREAD,      /* stops only the thread that begins and ends it */
};

/* What a probe costs depends on its instruction. */
enum ht_trap {
	HT_TRAP_EMULATED,
	HT_TRAP_STEPPED, /* single-stepped, with a second trap */
	HT_TRAPS,
};

#define HT_ALWAYS 0xff

struct ht_site {
	__u64 address; /* in the ELF file's address space */
	__u8 role;
	/* The instruction is a nested call, if `condition` holds. An allocation site can be one
	 * too. */
	__u8 forwards;
	__u8 condition; /* of a conditional jump, or HT_ALWAYS */
	/* The tracer fills these from the plan. */
	__u8 trap;
	__u8 budgeted;
	__u8 heap;
	__u8 collector;
	__u8 scope;
	__u8 large_level;
	struct ht_operand args[HT_ARGS];
};

/* Site ids start at 1, and the first are for calibration. */
#define HT_CALIBRATION_SITE(trap) (1 + (trap))

/* The cookie of a probe. The slot keeps apart hits that were meant for another process. */
#define HT_COOKIE(slot, site_id) ((__u64)(slot) << 32 | (site_id))

/* ---- Counters: bytes that a runtime counts itself ---- */

#define HT_COUNTER_WORDS 32
/* User space runs the iterator this often while a reading is torn. */
#define HT_COUNTER_ATTEMPTS 3
#define HT_NO_WORD 0xff

/*
 * `object` gives the address of up to HT_COUNTER_WORDS 64-bit words; a null pointer on the way
 * means that the thread has counted nothing yet. The other fields index those words:
 *
 *   bytes = sum[0] + sum[1] + (position - mark)
 *
 * The last term is the thread's allocation buffer. A reading counts only if that term lies in
 * [buffer_min, buffer_max], and a second reading finds the same sums and mark.
 */
struct ht_counter {
	struct ht_operand object;
	__s64 buffer_min;
	__s64 buffer_max;
	/* If there is a span, a mark outside it means that the thread has no buffer. */
	__u64 mark_min;
	__u64 mark_span;
	__u8 words;
	__u8 sum[2];
	__u8 position;
	__u8 mark;
	__u8 calls;
	__u8 per_process; /* one counter for all threads */
	/* The tracer fills the rest. */
	__u8 heap;
	__u8 from_zero; /* the counter was created while the process was traced */
	__u32 exec_count;
	/* BPF keeps the state of a per-process counter here. */
	__u8 started;
	__u64 baseline;
	__u64 bytes;
};

/* ---- The preload library ---- */

/* Heap ids start at 1. The preload library's come first, so that it can name its own. */
enum ht_preload_heap {
	HT_PRELOAD_INACTIVE,
	HT_PRELOAD_GLIBC,
	HT_PRELOAD_MUSL,
	HT_PRELOAD_JEMALLOC,
	HT_PRELOAD_TCMALLOC,
	HT_PRELOAD_MIMALLOC,
	HT_PRELOAD_HEAPS,
};

#define HT_PRELOAD_MAGIC 0x31706f7470616568ULL /* "heaptop1" */
#define HT_PRELOAD_MODULES 8 /* the library must be among the first so many TLS modules */

/*
 * The first bytes of the library's TLS block, magic and heap_address included in its initial image.
 * BPF finds them unaided, so a process is counted even if it ends before user space sees it.
 */
struct ht_preload_block {
	__u64 magic;
	__u64 heap_address; /* of a __u32 that holds an enum ht_preload_heap */
	__u64 bytes;
	__u64 calls;
};

/* ---- Processes and threads ---- */

/* What is known of the time between a process's birth and the arming of its probes. */
enum ht_head_start {
	HT_HEAD_START_UNSEEN,
	HT_HEAD_START_TRAPPED, /* it inherited breakpoints: a thread that hit none missed nothing */
	HT_HEAD_START_NONE,    /* it was held */
};

/* An element of an array that user space maps. Its index is the process's slot; 0 is no slot. */
struct ht_process {
	__u32 pid; /* 0 while the slot is free */
	__u32 parent_slot;
	__u32 exec_count;
	__u32 threads;	     /* whose last record is still to come */
	__u32 ended_threads; /* since the last exec */
	__u32 lost_threads;
	__u32 revision;	    /* user space raises it to have idle threads read again */
	__u32 hottest_site; /* where a thread went over the budget, or a window saw many hits */
	__u32 unarmings;    /* status.unarmings at the fork */
	__u32 anchor;	/* the thread whose life keeps the breakpoints in place; 0 once it ends */
	__u32 busy_cpu; /* where the latest window saw many hits, plus 1 */
	__u8 busy_trap; /* the kind of those hits */
	__u8 forked;	/* born while traced */
	__u8 exited;
	__u8 ignored;	  /* not selected: its counters are not read */
	__u8 watched;	  /* allocation probes are armed */
	__u8 budgeted;	  /* and threads have to keep to the budget */
	__u8 over_budget; /* and one did not */
	__u8 costly;	  /* the sites of a plan that yields have overspent: see plan.h */
	__u8 in_window;
	__u8 large_level;   /* of the sites of large requests that are armed, from 1 */
	__u8 large_overrun; /* they were hit too often */
	__u8 head_start;
	__u8 has_preload;
	__u8 has_counters;
	__u64 budget_due_ns; /* shared by its young threads; see bpf/budget.h */
	__u64 large_due_ns;  /* the same for large requests, of all threads */
	__u64 start_boottime_ns;
	__u64 traced_since_ns;
	__u64 exited_ns;
	/* The address of an armed site. Another tracer can take inherited breakpoints away too. */
	__u64 witness;
	/* When the latest window really began and ended for a busy thread, or 0. */
	__u64 first_hit_ns;
	__u64 last_hit_ns;
	__u64 window_hits; /* of busy threads in that time, roughly */
	__u64 rss_pages;
	__u64 params[HT_PARAMS];
	char comm[HT_COMM_LENGTH];
};

#define HT_COUNTER_KEY(slot, index) ((slot)*HT_COUNTERS + (index))

struct ht_count {
	__u64 bytes;
	__u64 calls;
	union {
		__u64 object; /* where a counter was last read */
		/* Of a lane: what large sites saw of calls that were counted already. */
		__u64 large_bytes;
	};
	__u8 heap; /* 0 if unused */
	__u8 incomplete;
};

/* One thread's totals since its start or its last exec. They only grow. */
struct ht_thread_record {
	__u64 serial;
	__u64 start_ns;
	__u64 cpu_ns;		/* since it was first traced */
	__u64 unwatched_cpu_ns; /* the part of that without allocation probes */
	__u64 now_ns;
	__u64 probe_ns; /* what all probes cost it */
	/* Of budgeted sites only. */
	__u64 hits[HT_TRAPS];
	__u64 sampling_ns;
	__u64 timed_hits; /* in windows: runs of hits during which the thread kept its CPU */
	__u64 timed_ns;
	__u32 slot;
	__u32 tid;
	__u32 exec_count;
	__u32 sleeps;
	__u8 asleep;
	__u8 last;
	__u8 exited;
	char comm[HT_COMM_LENGTH];
	struct ht_count lanes[HT_LANES];
	struct ht_count counters[HT_COUNTERS];
};

/* An event is the slot of a process that has changed, or 0 if many last records are waiting. */
typedef __u32 ht_event;
/* With a slot in an overrun: only its sites of large requests are to be disarmed. */
#define HT_LARGE_SITES (1U << 31)

/* ---- Pauses ---- */

/*
 * Buckets have two significant decimal digits and include their upper bound, so that they nest in
 * Prometheus's. Bucket b, with d = b / 90, ends at (11 + b % 90) * 10^d * HT_BUCKET_UNIT_NS.
 */
#define HT_BUCKET_UNIT_NS 10
#define HT_BUCKETS_PER_DECADE 90
#define HT_BUCKET_DECADES 11

static inline __u32 ht_bucket_of(__u64 ns)
{
	__u64 digits = ns ? (ns - 1) / HT_BUCKET_UNIT_NS : 0;
	__u32 decade = 0;

	for (; decade < HT_BUCKET_DECADES - 1 && digits >= 100; decade++)
		digits /= 10;
	digits = digits < 10 ? 10 : digits > 99 ? 99 : digits;
	return decade * HT_BUCKETS_PER_DECADE + (__u32)digits - 10;
}

struct ht_collector_key {
	__u32 slot;
	__u32 collector;
	__u32 tid; /* 0 unless the scope is per thread */
	__u32 zero;
};

struct ht_open_pause {
	__u64 begin_ns; /* 0 between pauses */
	__u64 stopped_ns;
	__u64 kind;
	__u64 scratch[4]; /* for a runtime's own program; kept from one pause to the next */
	/* As the last collection left them, for when the process has gone. */
	__u64 has_regions;
	__u64 region_bytes[HT_REGIONS];
};

struct ht_pause_key {
	struct ht_collector_key collector;
	__u64 kind; /* a code that the adapter can name */
	__u32 bucket;
	__u32 zero;
};

struct ht_pause_cell {
	__u64 pauses;
	__u64 pause_ns;
	__u64 max_ns;
	__u64 stopping_ns;
	__u64 stopping_pauses; /* how many knew their stopping_ns */
	__u64 survived_bytes;
	__u64 survived_pauses;
};

struct ht_pause_event {
	struct ht_collector_key collector;
	__u64 kind;
	__u64 end_ns;
	__u64 pause_ns;
	/* HT_UNKNOWN where the runtime does not tell. */
	__u64 stopping_ns;
	__u64 survived_bytes;
	__u64 region_bytes[HT_REGIONS];
};

/* ---- Global state ---- */

/* Fixed when the programs are loaded. */
struct ht_config {
	__u32 slots;
	__u32 sites;
	__u8 follow_all; /* every new process, and not only children of traced ones */
	__u8 pause_events;
	__u8 sampling;
};

/* Shared with user space while they run. */
struct ht_status {
	__u64 pid_namespace;
	__u64 pid_level;
	__u64 counting;
	__u64 next_slot;
	__u64 next_serial;
	__u64 last_records;
	__u64 trap_ns[HT_TRAPS];
	__u64 budget_ppm;	 /* of wall time */
	__u64 budget_horizon_ns; /* for how long a thread can save it up */
	__u64 large_ppm;	 /* the same two for the sites of large requests */
	__u64 large_horizon_ns;
	/* Closing a link takes inherited breakpoints out of processes that have no link yet. */
	__u32 unarmings;
	__u32 unarmings_done;
	__u64 lost_events;
	__u64 lost_processes;
	__u64 lost_threads;
	__u64 lost_pause_events;
	__u64 lost_pauses;
};
