// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What a return address in compiled code stands for: a frame's size, and its inlined methods. */
#include "profile/hotspot/jvm.h"

#include <string.h>

/* From HotSpot's heap.cpp. */
#define FREE_SEGMENT 0xff

#define MAX_SEGMENT_HOPS 1024
#define MAX_FRAME_WORDS (HT_JVM_MAX_STACK / sizeof(void *))
#define MAX_BLOB_NAME 32
#define MAX_INLINED 128
/* A scope starts with three numbers of up to 5 bytes: its caller's scope, method and bytecode. */
#define SCOPE_HEAD_BYTES 15

/* The parts of an nmethod that describe its call sites. */
struct debug_info {
	uint64_t code;
	uint64_t pcs;
	uint64_t pcs_end;
	uint64_t scopes;
	uint64_t metadata;
};

/* A code heap has a byte for each segment: 0 at a block's start, or else how far to go back. */
static uint64_t find_blob(const struct jvm *jvm, uint64_t pc)
{
	const struct code_heap *heap = jvm->layout.code_heaps, *end = heap + JVM_MAX_CODE_HEAPS;
	uint64_t segment;

	while (heap < end && (pc < heap->low || pc >= heap->high))
		heap++;
	if (heap == end)
		return 0;
	segment = (pc - heap->low) >> heap->segment_log2;
	for (unsigned hops = 0; hops < MAX_SEGMENT_HOPS; hops++) {
		uint8_t back;

		if (!jvm_read(jvm, heap->segment_map + segment, &back, sizeof(back)) ||
		    back == FREE_SEGMENT || back > segment)
			break;
		if (!back)
			return heap->low + (segment << heap->segment_log2) +
			       jvm->layout.at[JVM_BLOCK_SIZE];
		segment -= back;
	}
	return 0;
}

static uint32_t int_field(const struct jvm *jvm, uint64_t base, enum jvm_field field)
{
	return jvm_field(jvm, base, field, sizeof(uint32_t));
}

/* JDK 23 moved the scopes out of the nmethod, and JDK 25 the metadata. */
static struct debug_info locate_debug_info(const struct jvm *jvm, uint64_t blob)
{
	const bool *has = jvm->layout.has;
	bool apart = has[JVM_NMETHOD_IMMUTABLE_DATA];
	uint64_t base = apart ? jvm_pointer(jvm, blob, JVM_NMETHOD_IMMUTABLE_DATA) : blob;
	struct debug_info info;

	info.code = has[JVM_BLOB_CODE] ? jvm_pointer(jvm, blob, JVM_BLOB_CODE)
				       : blob + int_field(jvm, blob, JVM_BLOB_CODE_OFFSET);
	info.scopes = has[JVM_NMETHOD_SCOPES]
			      ? jvm_pointer(jvm, blob, JVM_NMETHOD_SCOPES)
			      : base + int_field(jvm, blob, JVM_NMETHOD_SCOPES_OFFSET);
	info.pcs = base + int_field(jvm, blob, JVM_NMETHOD_PCS_OFFSET);
	info.pcs_end =
		apart ? info.scopes : base + int_field(jvm, blob, JVM_NMETHOD_DEPENDENCIES_OFFSET);
	if (has[JVM_BLOB_MUTABLE_DATA])
		info.metadata = jvm_pointer(jvm, blob, JVM_BLOB_MUTABLE_DATA) +
				int_field(jvm, blob, JVM_BLOB_RELOCATION_SIZE);
	else if (apart)
		info.metadata = blob + int_field(jvm, blob, JVM_BLOB_DATA_OFFSET) +
				jvm_field(jvm, blob, JVM_NMETHOD_METADATA_OFFSET, sizeof(uint16_t));
	else
		info.metadata = blob + int_field(jvm, blob, JVM_NMETHOD_METADATA_OFFSET);
	return info;
}

/* The offset of the innermost scope at `pc`, or 0. The PcDescs are in order of address. */
static uint32_t find_scope(const struct jvm *jvm, const struct debug_info *info, uint64_t pc)
{
	uint64_t stride = MAX(jvm->layout.at[JVM_PC_SIZE], 1);
	uint64_t low = 0, high = (uint32_t)(info->pcs_end - info->pcs) / stride;

	while (low < high) {
		uint64_t middle = (low + high) / 2, entry = info->pcs + middle * stride;
		uint64_t found = info->code + (int32_t)int_field(jvm, entry, JVM_PC_OFFSET);

		if (found == pc)
			return int_field(jvm, entry, JVM_PC_SCOPE);
		if (found < pc)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

/* Both the method's index and the bytecode's are stored plus one. */
static bool read_scopes(struct jvm *jvm, uint64_t pc, struct jvm_call_site *site)
{
	struct debug_info info = locate_debug_info(jvm, site->blob);
	uint32_t scope = find_scope(jvm, &info, pc);
	unsigned version = jvm->layout.version;

	site->has_scope = scope != 0;
	while (scope && site->depth < MAX_INLINED) {
		uint8_t head[SCOPE_HEAD_BYTES];
		size_t size = jvm_read(jvm, info.scopes + scope, head, sizeof(head));
		struct jvm_stream stream = {head, head + size, false};
		uint64_t method;
		int64_t index;

		scope = jvm_stream_number(&stream, version);
		method = jvm_word(jvm, info.metadata + (jvm_stream_number(&stream, version) - 1) *
							       sizeof(void *));
		index = (int64_t)jvm_stream_number(&stream, version) - 1;
		site->frames[site->depth] = jvm_method_frame(jvm, method, MAX(index, 0));
		if (stream.failed || !site->frames[site->depth++])
			return false;
	}
	return !scope;
}

static bool read_nmethod(struct jvm *jvm, uint64_t pc, struct jvm_call_site *site)
{
	site->original_pc_offset = int_field(jvm, site->blob, JVM_NMETHOD_ORIGINAL_PC);
	jvm_guard(jvm, &site->entry, site->blob + jvm->layout.at[JVM_NMETHOD_ID]);
	if (!read_scopes(jvm, pc, site))
		return false;
	if (!site->depth)
		site->frames[site->depth++] =
			jvm_method_frame(jvm, jvm_pointer(jvm, site->blob, JVM_NMETHOD_METHOD), -1);
	return site->frames[0];
}

static bool is_nmethod(const struct jvm *jvm, uint64_t blob)
{
	char name[MAX_BLOB_NAME + 1] = "";

	jvm_read(jvm, jvm_pointer(jvm, blob, JVM_BLOB_NAME), name, MAX_BLOB_NAME);
	return !strcmp(name, "nmethod") || !strcmp(name, "native nmethod");
}

static void *load_call_site(struct jvm *jvm, uint64_t pc)
{
	uint64_t blob = find_blob(jvm, pc);
	uint32_t frame_words = int_field(jvm, blob, JVM_BLOB_FRAME_WORDS);
	g_autofree struct jvm_call_site *site = NULL;

	if (!blob || !frame_words || frame_words > MAX_FRAME_WORDS)
		return NULL;
	site = g_malloc0(sizeof(*site) + MAX_INLINED * sizeof(void *));
	site->blob = blob;
	site->frame_bytes = frame_words * sizeof(void *);
	jvm_guard(jvm, &site->entry, blob + jvm->layout.at[JVM_BLOB_NAME]);
	/* A freed blob keeps its header until something overwrites it, but soon loses its code. */
	jvm_guard(jvm, &site->entry, pc);
	if (is_nmethod(jvm, blob) && !read_nmethod(jvm, pc, site))
		return NULL;
	return g_memdup2(site, sizeof(*site) + site->depth * sizeof(void *));
}

const struct jvm_call_site *jvm_call_site(struct jvm *jvm, uint64_t pc)
{
	return jvm_look_up(jvm, JVM_CALL_SITES, pc, load_call_site);
}
