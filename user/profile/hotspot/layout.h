/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where one running JVM keeps its classes, methods and code, by its own account. */
#pragma once

#include "bpf/sample_hotspot_types.h"
#include "runtime/hotspot/vmstructs.h"

#define JVM_MAX_CODE_HEAPS 8
#define JVM_MARK_BYTES 8 /* the first word of each object */

/* Offsets of fields, addresses of static ones, and sizes of types. layout.c has their names. */
enum jvm_field {
	JVM_HEAP,
	JVM_COLLECTIONS,
	JVM_VERSION,
	JVM_FLAGS,
	JVM_FLAG_COUNT,
	JVM_FLAG_NAME,
	JVM_FLAG_ADDRESS,
	JVM_FLAG_SIZE,

	JVM_ALLOCATED_BYTES,
	JVM_TLAB,
	JVM_TLAB_START,
	JVM_TLAB_TOP,
	JVM_TLAB_END,
	JVM_STACK_BASE,
	JVM_THREAD_ANCHOR,
	JVM_WRAPPER_ANCHOR,
	JVM_ANCHOR_SP,
	JVM_ANCHOR_FP,
	JVM_ANCHOR_PC,

	JVM_KLASS_BASE,
	JVM_KLASS_SHIFT,
	JVM_KLASS_NAME,
	JVM_KLASS_LAYOUT,
	JVM_MIRROR_SIZE_OFFSET,
	JVM_SYMBOL_LENGTH,
	JVM_SYMBOL_BODY,

	JVM_CONST_METHOD,
	JVM_CONST_METHOD_SIZE,
	JVM_METHOD_POOL,
	JVM_METHOD_FLAGS,
	JVM_METHOD_NAME_INDEX,
	JVM_METHOD_CODE_SIZE,
	JVM_POOL_HOLDER,
	JVM_POOL_SIZE,

	JVM_CALL_STUB_RETURN,
	JVM_INTERPRETER,
	JVM_QUEUE_BUFFER,
	JVM_QUEUE_LIMIT,
	JVM_CODE_MEMORY,
	JVM_CODE_SEGMENT_MAP,
	JVM_CODE_SEGMENT_LOG2,
	JVM_SPACE_LOW,
	JVM_SPACE_HIGH,
	JVM_BLOCK_SIZE,
	JVM_BLOB_NAME,
	JVM_BLOB_FRAME_WORDS,
	JVM_NMETHOD_METHOD,
	JVM_NMETHOD_ID,
	JVM_NMETHOD_ORIGINAL_PC,
	JVM_NMETHOD_PCS_OFFSET,
	JVM_PC_SIZE,
	JVM_PC_OFFSET,
	JVM_PC_SCOPE,

	/* From here on, versions have some and lack others. */
	JVM_OPTIONAL,
	JVM_ONLY_CODE_HEAP = JVM_OPTIONAL,
	JVM_TLAB_WORDS,
	JVM_TLAB_WASTE_WORDS,
	JVM_COLLECTING,
	JVM_C1_STUBS,
	JVM_PARALLEL_YOUNG,
	JVM_PARALLEL_EDEN,
	JVM_PARALLEL_TOP,
	JVM_GENERATIONS,
	JVM_SERIAL_EDEN,
	JVM_SERIAL_TOP,
	JVM_CODE_HEAPS,
	JVM_ARRAY_LENGTH,
	JVM_ARRAY_DATA,
	JVM_POOL_FILE_INDEX,
	JVM_KLASS_FILE_INDEX,
	JVM_BLOB_CODE,
	JVM_BLOB_CODE_OFFSET,
	JVM_BLOB_DATA_OFFSET,
	JVM_BLOB_MUTABLE_DATA,
	JVM_BLOB_RELOCATION_SIZE,
	JVM_NMETHOD_IMMUTABLE_DATA,
	JVM_NMETHOD_SCOPES,
	JVM_NMETHOD_SCOPES_OFFSET,
	JVM_NMETHOD_METADATA_OFFSET,
	JVM_NMETHOD_DEPENDENCIES_OFFSET,
	JVM_FIELDS,
};

struct code_heap {
	uint64_t low;
	uint64_t high;
	uint64_t segment_map;
	unsigned segment_log2;
};

struct jvm_layout {
	uint64_t at[JVM_FIELDS];
	bool has[JVM_FIELDS];
	unsigned version;
	struct ht_jvm_layout for_bpf;
	/* Objects. */
	bool uses_tlabs;
	bool uses_g1;
	bool uses_parallel_gc;
	bool stubs_refill_tlabs;
	bool compressed_classes;
	bool compact_headers;
	uint8_t header_bytes; /* an array's length comes next */
	uint32_t alignment;
	uint64_t klass_base;
	unsigned klass_shift;
	/* Code. */
	uint64_t call_stub_return;
	uint64_t interpreter;
	struct code_heap code_heaps[JVM_MAX_CODE_HEAPS];
};

/* Except with G1, JDK 8 has code that allocates in eden by itself, without calling the JVM. */
static inline bool jvm_has_silent_code(const struct jvm_layout *layout)
{
	return layout->version == 8 && !layout->uses_g1;
}

/* The tables by which a library describes itself. */
struct jvm_tables {
	struct vmstructs fields;
	struct vmstructs sizes;
};

/* False if the binary is not HotSpot. */
bool jvm_find_tables(struct binary *binary, struct jvm_tables *tables);

/* Returns 0, -EAGAIN while the JVM is starting, or -ENOTSUP and the name of what is `missing`. */
int jvm_read_layout(const struct instance *instance, const struct jvm_tables *tables,
		    struct jvm_layout *layout, const char **missing);

/* An unsigned number of `size` bytes, or 0 if it cannot be read. */
uint64_t jvm_read_number(pid_t pid, uint64_t address, size_t size);
