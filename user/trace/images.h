/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Mapped files, each analysed once, with their plans made ready to attach. */
#pragma once

#include "process/proc.h"
#include "runtime/plan.h"
#include "trace/allowance.h"
#include "trace/kernel.h"
#include "trace/links.h"

struct images;

struct loaded_plan {
	struct plan *plan;
	struct image *image;
	uint8_t heap; /* ids, or 0 */
	uint8_t collector;
	int error;	     /* why its sites cannot be attached, or 0 */
	GPtrArray *steady;   /* struct probe_set: attached for as long as the process is traced */
	GPtrArray *budgeted; /* struct probe_set: armed within the budget */
	GPtrArray *large;    /* see images_large_sets() */
	bool ever_attached;
	/* Every link on an instruction slows each hit on it, in all processes. */
	unsigned armed;
	unsigned armed_large;
	struct allowance rounds;
};

struct image {
	int error;	       /* from binary_open() */
	struct binary *binary; /* NULL if there are no plans */
	GArray *plans;	       /* struct loaded_plan */
	unsigned users;
	uint64_t unused_since_ns;
};

struct images *images_new(struct kernel *kernel, const struct plan_request *request);
void images_free(struct images *images);

/* The caller becomes a user. NULL, with errno set, if the file cannot be opened. */
struct image *images_get(struct images *images, pid_t thread, const struct mapping *mapping);
struct image *image_use(struct image *image);
void image_release(struct image *image);

/* A struct probe_set for each level of large requests. They are found when first asked for. */
const GPtrArray *images_large_sets(struct images *images, struct loaded_plan *loaded);

/* Forgets files that no process has mapped for a while. */
void images_prune(struct images *images);
