/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A sampler adds one runtime's samples to a profile: its adapter places the sites, its sample_
 * programs write records to the ring of bpf/sample_ring.h, and its hooks turn them into samples.
 */
#pragma once

#include "bpf/sample_types.h"
#include "profile/profile.h"
#include "runtime/plan.h"

struct bpf_object;
struct space;

/* What all samplers of a run share. */
struct sampling {
	struct profile *profile;
	struct bpf_object *object; /* for a sampler's own sample_ maps */
	bool live;		   /* --live */
	bool exact;		   /* --exact */
	uint64_t sample_bytes;	   /* --sample-bytes, or 0 for the sampler's own choice */
};

/* Valid until the sampler's finish(). */
struct sampled_process {
	const struct sampling *sampling;
	uint64_t id; /* for struct sample */
	uint32_t slot;
	pid_t pid;
	struct space *space; /* its mapped files: see profile/space.h */
};

/*
 * All hooks but attach() run on the profiler's one thread. The target may be gone, or its memory
 * garbage, in any of them. Only `adapter`, `attach` and `finish` are required.
 */
struct sampler {
	/* Its plans name no heap or collector: they hold sites, with `program` set, and facts. */
	const struct adapter *adapter;
	enum ht_sample_kind kind; /* of the records that decode() gets */
	/*
	 * One of the adapter's plans is bound in a process. Returns the state for the other hooks,
	 * or NULL to leave the process alone. This runs on a thread of the tracer, so it must not
	 * wait, nor use the profile or the space. `instance` and its plan may be freed before
	 * finish(): copy what is needed.
	 */
	void *(*attach)(const struct sampled_process *process, const struct instance *instance);
	/* Called soon after attach(), and then about every 10 ms. Keep any wait short. */
	void (*poll)(void *state);
	/* `size` is that of the whole record. It comes within about 10 ms of the allocation. */
	void (*decode)(void *state, const struct ht_sample *record, size_t size);
	/*
	 * The process has exited or called exec, or the run is over, and its records are decoded.
	 * Adds what is left, undoes what poll() did to the process, and frees `state`.
	 */
	void (*finish)(void *state);
};

/* NULL-terminated. */
const struct sampler *const *samplers_all(void);
