/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An adapter turns a binary into plans: plain data that says where to probe and what to read.
 * Plans are cached per file. An instance is a plan in one process.
 */
#pragma once

#include "base/base.h"
#include "binary/binary.h"
#include "bpf/heaptop.h"

enum heap_source {
	SOURCE_COUNTER,	   /* read by the iterator */
	SOURCE_COLLECTION, /* added by the collector's sites */
	SOURCE_PROBE,	   /* a trap for each call, within the budget */
	SOURCE_PRELOAD,
};

struct heap_plan {
	const char *name; /* interned; NULL if the plan counts no bytes */
	enum heap_source source;
	bool requested; /* the basis: sizes as asked for, without size classes and headers */
	bool has_calls;
	bool managed;
	const char *unknown; /* interned; if set, bytes cannot be had, and this sentence says why */
};

struct collector_plan {
	const char *runtime; /* interned; NULL if the plan times no pauses */
	enum ht_pause_scope scope;
	const char
		*regions[HT_REGIONS]; /* names for region_bytes in pause events and read_regions */
	const char *unknown;	      /* as in heap_plan */
	const char *partial; /* interned; if set, some pauses are missed, and this sentence says
				which */
};

struct plan_site {
	struct ht_site site;
	const char *label;   /* interned; for `check` */
	const char *program; /* the BPF program, if the role is not enough */
	uint64_t semaphore;  /* ELF address of a USDT semaphore, or 0 */
	bool budgeted;	     /* armed only within the budget; preset for allocation roles */
	bool emulated;	     /* by the kernel, and so 12 times cheaper; preset from the binary */
};

struct code_range {
	uint64_t start, end;
};

struct plan {
	const struct adapter *adapter;
	struct binary *binary;
	struct heap_plan heap;
	struct collector_plan collector;
	GArray *sites;	  /* struct plan_site */
	GArray *own_code; /* struct code_range: an allocator's functions, down from its entry points
			   */
	GPtrArray *notes; /* interned sentences for every process that maps the binary */
	/* The binary is a library whose calls arrive through symbols that the preload takes over.
	 */
	bool interposable;
	/* The binary calls this allocator through symbols that the preload does not take over. */
	const char *bypasses_preload_of;
	/*
	 * Its budgeted sites wait until a program sets the process's `costly` and notifies the
	 * slot. They then replace its steady sites for good.
	 */
	bool yields;
	void *facts; /* the adapter's own; freed with g_free() */
};

struct plan_request {
	bool exact;
	char **allocators;   /* SYMBOL:ARG; may be NULL */
	char **pause_probes; /* BEGIN,END; may be NULL */
	/* More adapters, NULL-terminated, whose sites take samples. Also loads the sample_
	 * programs. */
	const struct adapter *const *samplers;
};

struct instance {
	const struct plan *plan;
	pid_t pid;     /* of a live thread, for memory_read() */
	uint64_t bias; /* add to an ELF address of the binary for its address in the process */
	/* bind() fills what it needs of the rest. */
	struct ht_counter counter;  /* used if .words is not 0 */
	uint64_t params[HT_PARAMS]; /* for HT_BASE_PARAM; 0 leaves a param to other plans */
	const char *heap_unknown;   /* as in heap_plan, for this process only */
	const char *collector_unknown;
	const char *note;
	bool declined;		/* its sites are not wanted in this process after all */
	uint64_t paused_for_ns; /* the age of a pause that is going on, or 0 */
	uint64_t replaced_by;	/* the address of the malloc that the process uses instead, or 0 */
	void *state;		/* the adapter's own; freed with g_free() */
};

struct pause_kind {
	const char *name;   /* interned */
	const char *reason; /* interned, or NULL */
	bool gc;
};

/* Only `name` and `plan` are required. The target's memory may be gone or garbage in any hook. */
struct adapter {
	const char *name;
	/* Appends a plan for each thing that it recognises. Runs on every mapped file: be quick. */
	void (*plan)(struct binary *binary, const struct plan_request *request, GPtrArray *plans);
	/*
	 * Asked once a process is over the budget. Appends plans with only sites, inside the
	 * allocator, which each see large requests: the first the most.
	 */
	void (*plan_large)(const struct plan *plan, GPtrArray *levels);
	/*
	 * Looks at a live process whose sites are already attached. Returns 0, or -EAGAIN while the
	 * runtime is starting, to be called again. Any other error makes the heap unknown.
	 * A plan without a heap has its budgeted sites armed only once this has returned 0.
	 */
	int (*bind)(struct instance *instance);
	/* Names a code from HT_ARG_KIND. Without this hook every pause is a GC of kind "gc". */
	struct pause_kind (*name_pause)(const struct instance *instance, uint64_t code);
	/*
	 * Asked when sites were attached to a process that was already running while traced: could
	 * the collector have paused yet? Without this hook it could, and totals are a lower bound.
	 */
	bool (*has_paused)(const struct instance *instance);
	/* Fills in the sizes that it can read now. They arrive as HT_UNKNOWN. */
	void (*read_regions)(const struct instance *instance, uint64_t bytes[HT_REGIONS]);
	/* The full name of the thread whose counter is at `object`, to g_free(), or NULL. */
	char *(*name_thread)(const struct instance *instance, uint64_t object);
};

/* Runs every adapter. The result frees its plans, which keep a reference to the binary. */
GPtrArray *plans_for_binary(struct binary *binary, const struct plan_request *request);

/* An empty list that frees its plans. */
GPtrArray *plan_list_new(void);

/* Appends an empty plan to `plans`. */
struct plan *plan_new(const struct adapter *adapter, struct binary *binary, GPtrArray *plans);

/* The result is valid until the next site is added. */
struct plan_site *plan_add_site(struct plan *plan, enum ht_role role, uint64_t address,
				const char *label);

/*
 * Adds a site that runs once per call of the function at `entry`, on an emulated instruction where
 * that is safe. `args` are operands as they hold at the entry; registers are followed to the site.
 * The site comes before the function's first store, other than to its stack.
 */
struct plan_site *plan_add_entry_site(struct plan *plan, enum ht_role role, uint64_t entry,
				      const char *label, const struct ht_operand *args,
				      unsigned arg_count);

/* An interned sentence, for `unknown` and notes. */
const char *plan_sentence(const char *format, ...) G_GNUC_PRINTF(1, 2);

const char *heap_source_name(enum heap_source source);

struct ht_operand operand_constant(int64_t value);
struct ht_operand operand_register(enum ht_register reg);
/* A function's integer argument, from 1, as it is at the entry in the C calling convention. */
struct ht_operand operand_argument(unsigned number);
/* The address, in the process, of an ELF address. */
struct ht_operand operand_image(uint64_t address);
/* The `size` bytes at `address` + `offset`. */
struct ht_operand operand_load(struct ht_operand address, int64_t offset, unsigned size);

/* A counter of one 64-bit word at `object`, for the adapter to add to. */
struct ht_counter counter_at(struct ht_operand object);
