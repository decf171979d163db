/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads a running JVM's classes, methods and code. All that it reads is untrusted. */
#pragma once

#include "profile/hotspot/layout.h"
#include "profile/profile.h"

#define JVM_GUARDS 6

enum jvm_cache {
	JVM_CLASSES,
	JVM_METHODS,
	JVM_CALL_SITES,
	JVM_CACHES,
};

struct jvm {
	pid_t pid;
	struct jvm_layout layout;
	struct profile *profile; /* owns names and frames */
	/* When the record that is being decoded was made, and what the JVM had freed by then. */
	uint64_t record_ns;
	struct ht_jvm_frees record_frees;
	bool counts_all_frees;
	/* Whether classes have been unloaded since then. NULL if none can have been. */
	bool (*unloaded_since)(const struct jvm *jvm);
	uint64_t interpreter;
	uint64_t interpreter_size;
	GHashTable *caches[JVM_CACHES];
	struct jvm_block *blocks;
};

/*
 * The start of each cache entry. The JVM reuses the addresses of unloaded classes and discarded
 * code, so an entry names some words that would then change, to be checked after each such free.
 */
struct jvm_entry {
	uint32_t checked_frees;
	unsigned guard_count;
	struct {
		uint64_t address;
		uint64_t value;
	} guards[JVM_GUARDS];
};

/* ---- jvm.c ---- */

void jvm_init(struct jvm *jvm, pid_t pid, const struct jvm_layout *layout, struct profile *profile);
void jvm_clear(struct jvm *jvm);

/* As memory_read_some(). It gives the memory as it was at some time since the record was made. */
size_t jvm_read(const struct jvm *jvm, uint64_t address, void *buffer, size_t size);
/* 0 if it cannot be read. */
uint64_t jvm_word(const struct jvm *jvm, uint64_t address);
/* A field of `size` bytes in the structure at `base`, or 0 if it cannot be read. */
uint64_t jvm_field(const struct jvm *jvm, uint64_t base, enum jvm_field field, size_t size);
uint64_t jvm_pointer(const struct jvm *jvm, uint64_t base, enum jvm_field field);

/* Returns a new entry, in one block from g_malloc(), or NULL. */
typedef void *jvm_load_fn(struct jvm *jvm, uint64_t address);
/* The entry, which is valid until the next look-up in the same cache, or NULL. */
void *jvm_look_up(struct jvm *jvm, enum jvm_cache cache, uint64_t address, jvm_load_fn *load);
void jvm_guard(const struct jvm *jvm, struct jvm_entry *entry, uint64_t address);

/* Numbers in HotSpot's UNSIGNED5 coding. Past the end they are 0, and `failed` is set. */
struct jvm_stream {
	const uint8_t *at;
	const uint8_t *end;
	bool failed;
};

uint8_t jvm_stream_byte(struct jvm_stream *stream);
uint32_t jvm_stream_number(struct jvm_stream *stream, unsigned version);

/* ---- classes.c ---- */

struct jvm_class {
	struct jvm_entry entry;
	const char *name;
	struct ht_jvm_shape shape;
};

/* The text of a Symbol as UTF-8, to g_free(), or NULL. */
char *jvm_symbol(const struct jvm *jvm, uint64_t symbol);
/* "[[Ljava/lang/String;" as "java.lang.String[][]", to g_free(). */
char *jvm_spell_type(const char *internal);
const struct jvm_class *jvm_class(struct jvm *jvm, uint64_t klass);

/* ---- spans.c ---- */

/* Objects of one type and size class. Without a type: bytes that did not go into the span. */
struct span_part {
	const char *type;
	unsigned size_class;
	uint64_t objects;
	uint64_t bytes;
};

/* What a span, or its start, holds, as struct span_part, or NULL if it is not a row of objects. */
GArray *jvm_walk_span(struct jvm *jvm, const struct ht_jvm_record *record);

/* The same for what was taken from eden before an event. */
GArray *jvm_walk_eden(struct jvm *jvm, const struct ht_jvm_record *event);

/* The class of the object that a glimpse shows the start of, if it has this `size`, or NULL. */
const char *jvm_previous_type(struct jvm *jvm, const struct ht_jvm_record *glimpse, uint64_t size);

/* ---- methods.c ---- */

/* The frame of a Method at a bytecode index, which is negative if unknown, or NULL. */
const struct frame *jvm_method_frame(struct jvm *jvm, uint64_t method, int64_t index);
/* The index of the bytecode at `address`, or -1 if that is not in the method. */
int64_t jvm_bytecode_index(struct jvm *jvm, uint64_t method, uint64_t address);

/* ---- call_sites.c ---- */

/* A return address in generated code other than the interpreter. */
struct jvm_call_site {
	struct jvm_entry entry;
	uint64_t blob;
	uint32_t frame_bytes;
	uint32_t original_pc_offset; /* where deoptimization saves the return address */
	bool has_scope; /* otherwise a compiled method has only its own frame, without a line */
	unsigned depth; /* 0 in a stub */
	const struct frame *frames[]; /* innermost first */
};

const struct jvm_call_site *jvm_call_site(struct jvm *jvm, uint64_t pc);

/* ---- slow_path.c ---- */

/*
 * `pc` is in compiled code, just after an allocation has moved the TLAB's top. Returns the address
 * to which that allocation's call of the JVM would return, had the TLAB been full, or 0.
 */
uint64_t jvm_slow_path_return(const struct jvm *jvm, uint64_t pc);

/* ---- stacks.c ---- */

/* The stack in the copy of an event or glimpse, or NULL. */
const struct stack *jvm_unwind(struct jvm *jvm, const struct ht_jvm_record *record);
