/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The parts of the HotSpot adapter. */
#pragma once

#include "runtime/hotspot/vmstructs.h"

/* The param that holds the address of the heap's collection counts. */
#define HOTSPOT_PARAM_COLLECTIONS 0
#define HOTSPOT_MAX_OPERATIONS 256

/* ELF addresses, 0 where the build lacks them or does not tell. */
struct safepoint_places {
	/* Functions of RuntimeService that each safepoint calls. */
	uint64_t begin;
	uint64_t synchronized;
	uint64_t end;
	/* Since JDK 13. */
	uint64_t operation_type;
	uint64_t operation_names;
	uint64_t begin_ns;
	uint64_t synchronized_ns;
	uint64_t end_ns;
	/* With symbols only. */
	uint64_t operation;
	uint64_t counter; /* odd during a safepoint */
};

/* Variables that tell how to get from a java.lang.Thread to its name. With symbols only. */
struct name_places {
	uint64_t name_offset;
	uint64_t value_offset;
	uint64_t coder_offset; /* since JDK 9 */
	uint64_t compressed_oops;
	uint64_t compressed_classes;
	uint64_t compact_headers; /* since JDK 24 */
	uint64_t z_collector;
	uint64_t z_colors_low; /* exists where ZGC keeps its colours in the low bits of a pointer */
	uint64_t z_generational;
};

struct hotspot_facts {
	struct vmstructs structs;
	struct safepoint_places safepoints;
	struct name_places names;
	bool operation_is_string; /* a pause's code is the address of its name, and not in this
				     table */
	unsigned operation_count;
	struct {
		uint64_t code;
		const char *name; /* interned */
	} operations[HOTSPOT_MAX_OPERATIONS];
};

/* What binding found in one process. */
struct hotspot_state {
	unsigned attempts;
	uint64_t counter_offset; /* from the start of a Thread */
	uint64_t object_offset;	 /* of its java.lang.Thread */
	bool object_is_handle;
	uint64_t oop_base; /* addresses */
	uint64_t oop_shift;
};

/* safepoints.c */
void safepoints_plan(struct plan *plan);
void safepoints_bind(struct instance *instance);
bool safepoints_have_happened(const struct instance *instance);

/* stripped.c: fills in what can be found without symbols. */
void stripped_find_safepoints(struct binary *binary, struct safepoint_places *places);

/* operations.c */
void operations_read_names(struct binary *binary, struct hotspot_facts *facts);
void operations_read_classes(struct binary *binary, struct hotspot_facts *facts);
struct pause_kind operations_name(const struct instance *instance, uint64_t code);

/* threads.c */
void threads_plan(struct plan *plan);
int threads_bind(struct instance *instance);

/* thread_names.c */
void thread_names_plan(struct binary *binary, struct name_places *places);
char *thread_names_read(const struct instance *instance, uint64_t counter);
