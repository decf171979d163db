// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/hotspot/layout.h"

#include "process/memory.h"

#include <string.h>

#define MAX_FLAGS 8192
#define MAX_FLAG_NAME 64
#define MAX_ALIGNMENT 256
#define MAX_SHIFT 16

/* A field that has moved has a row for each place. A row without a name asks for a type's size. */
static const struct {
	enum jvm_field field;
	const char *type;
	const char *name;
} rows[] = {
	{JVM_HEAP, "Universe", "_collectedHeap"},
	{JVM_COLLECTIONS, "CollectedHeap", "_total_collections"},
	{JVM_VERSION, "Abstract_VM_Version", "_vm_major_version"},
	{JVM_FLAGS, "JVMFlag", "flags"},
	{JVM_FLAGS, "Flag", "flags"},
	{JVM_FLAG_COUNT, "JVMFlag", "numFlags"},
	{JVM_FLAG_COUNT, "Flag", "numFlags"},
	{JVM_FLAG_NAME, "JVMFlag", "_name"},
	{JVM_FLAG_NAME, "Flag", "_name"},
	{JVM_FLAG_ADDRESS, "JVMFlag", "_addr"},
	{JVM_FLAG_ADDRESS, "Flag", "_addr"},
	{JVM_FLAG_SIZE, "JVMFlag", NULL},
	{JVM_FLAG_SIZE, "Flag", NULL},
	{JVM_ALLOCATED_BYTES, "Thread", "_allocated_bytes"},
	{JVM_TLAB, "Thread", "_tlab"},
	{JVM_TLAB_START, "ThreadLocalAllocBuffer", "_start"},
	{JVM_TLAB_TOP, "ThreadLocalAllocBuffer", "_top"},
	{JVM_TLAB_END, "ThreadLocalAllocBuffer", "_end"},
	{JVM_TLAB_WORDS, "ThreadLocalAllocBuffer", "_desired_size"},
	{JVM_TLAB_WASTE_WORDS, "ThreadLocalAllocBuffer", "_refill_waste_limit"},
	{JVM_COLLECTING, "CollectedHeap", "_is_gc_active"},
	{JVM_C1_STUBS, "Runtime1", "_blobs"},
	{JVM_PARALLEL_YOUNG, "ParallelScavengeHeap", "_young_gen"},
	{JVM_PARALLEL_EDEN, "PSYoungGen", "_eden_space"},
	{JVM_PARALLEL_TOP, "MutableSpace", "_top"},
	{JVM_GENERATIONS, "GenCollectedHeap", "_gens"},
	{JVM_SERIAL_EDEN, "DefNewGeneration", "_eden_space"},
	{JVM_SERIAL_TOP, "ContiguousSpace", "_top"},
	{JVM_STACK_BASE, "JavaThread", "_stack_base"},
	{JVM_THREAD_ANCHOR, "JavaThread", "_anchor"},
	{JVM_WRAPPER_ANCHOR, "JavaCallWrapper", "_anchor"},
	{JVM_ANCHOR_SP, "JavaFrameAnchor", "_last_Java_sp"},
	{JVM_ANCHOR_FP, "JavaFrameAnchor", "_last_Java_fp"},
	{JVM_ANCHOR_PC, "JavaFrameAnchor", "_last_Java_pc"},
	{JVM_KLASS_BASE, "CompressedKlassPointers", "_base"},
	{JVM_KLASS_BASE, "CompressedKlassPointers", "_narrow_klass._base"},
	{JVM_KLASS_BASE, "Universe", "_narrow_klass._base"},
	{JVM_KLASS_SHIFT, "CompressedKlassPointers", "_shift"},
	{JVM_KLASS_SHIFT, "CompressedKlassPointers", "_narrow_klass._shift"},
	{JVM_KLASS_SHIFT, "Universe", "_narrow_klass._shift"},
	{JVM_KLASS_NAME, "Klass", "_name"},
	{JVM_KLASS_LAYOUT, "Klass", "_layout_helper"},
	{JVM_MIRROR_SIZE_OFFSET, "java_lang_Class", "_oop_size_offset"},
	{JVM_SYMBOL_LENGTH, "Symbol", "_length"},
	{JVM_SYMBOL_BODY, "Symbol", "_body"},
	{JVM_CONST_METHOD, "Method", "_constMethod"},
	{JVM_CONST_METHOD_SIZE, "ConstMethod", NULL},
	{JVM_METHOD_POOL, "ConstMethod", "_constants"},
	{JVM_METHOD_FLAGS, "ConstMethod", "_flags._flags"},
	{JVM_METHOD_FLAGS, "ConstMethod", "_flags"},
	{JVM_METHOD_NAME_INDEX, "ConstMethod", "_name_index"},
	{JVM_METHOD_CODE_SIZE, "ConstMethod", "_code_size"},
	{JVM_POOL_HOLDER, "ConstantPool", "_pool_holder"},
	{JVM_POOL_SIZE, "ConstantPool", NULL},
	{JVM_POOL_FILE_INDEX, "ConstantPool", "_source_file_name_index"},
	{JVM_KLASS_FILE_INDEX, "InstanceKlass", "_source_file_name_index"},
	{JVM_CALL_STUB_RETURN, "StubRoutines", "_call_stub_return_address"},
	{JVM_INTERPRETER, "AbstractInterpreter", "_code"},
	{JVM_QUEUE_BUFFER, "StubQueue", "_stub_buffer"},
	{JVM_QUEUE_LIMIT, "StubQueue", "_buffer_limit"},
	{JVM_ONLY_CODE_HEAP, "CodeCache", "_heap"},
	{JVM_CODE_HEAPS, "CodeCache", "_heaps"},
	{JVM_ARRAY_LENGTH, "GrowableArrayBase", "_len"},
	{JVM_ARRAY_LENGTH, "GenericGrowableArray", "_len"},
	{JVM_ARRAY_DATA, "GrowableArray<int>", "_data"},
	{JVM_CODE_MEMORY, "CodeHeap", "_memory"},
	{JVM_CODE_SEGMENT_MAP, "CodeHeap", "_segmap"},
	{JVM_CODE_SEGMENT_LOG2, "CodeHeap", "_log2_segment_size"},
	{JVM_SPACE_LOW, "VirtualSpace", "_low_boundary"},
	{JVM_SPACE_HIGH, "VirtualSpace", "_high_boundary"},
	{JVM_BLOCK_SIZE, "HeapBlock", NULL},
	{JVM_BLOB_NAME, "CodeBlob", "_name"},
	{JVM_BLOB_FRAME_WORDS, "CodeBlob", "_frame_size"},
	{JVM_BLOB_CODE, "CodeBlob", "_code_begin"},
	{JVM_BLOB_CODE_OFFSET, "CodeBlob", "_code_offset"},
	{JVM_BLOB_DATA_OFFSET, "CodeBlob", "_data_offset"},
	{JVM_BLOB_MUTABLE_DATA, "CodeBlob", "_mutable_data"},
	{JVM_BLOB_RELOCATION_SIZE, "CodeBlob", "_relocation_size"},
	{JVM_NMETHOD_METHOD, "nmethod", "_method"},
	{JVM_NMETHOD_METHOD, "CompiledMethod", "_method"},
	{JVM_NMETHOD_ID, "nmethod", "_compile_id"},
	{JVM_NMETHOD_ORIGINAL_PC, "nmethod", "_orig_pc_offset"},
	{JVM_NMETHOD_PCS_OFFSET, "nmethod", "_scopes_pcs_offset"},
	{JVM_NMETHOD_IMMUTABLE_DATA, "nmethod", "_immutable_data"},
	{JVM_NMETHOD_SCOPES, "CompiledMethod", "_scopes_data_begin"},
	{JVM_NMETHOD_SCOPES_OFFSET, "nmethod", "_scopes_data_offset"},
	{JVM_NMETHOD_METADATA_OFFSET, "nmethod", "_metadata_offset"},
	{JVM_NMETHOD_DEPENDENCIES_OFFSET, "nmethod", "_dependencies_offset"},
	{JVM_PC_SIZE, "PcDesc", NULL},
	{JVM_PC_OFFSET, "PcDesc", "_pc_offset"},
	{JVM_PC_SCOPE, "PcDesc", "_scope_decode_offset"},
};

uint64_t jvm_read_number(pid_t pid, uint64_t address, size_t size)
{
	uint64_t number = 0;

	return memory_read(pid, address, &number, size) ? number : 0;
}

/* The table of types reads like one of fields, each named after its type, with a size as value. */
bool jvm_find_tables(struct binary *binary, struct jvm_tables *tables)
{
	uint64_t name, size;

	if (!vmstructs_find(binary, &tables->fields))
		return false;
	name = binary_symbol_address(binary, "gHotSpotVMTypeEntryTypeNameOffset");
	size = binary_symbol_address(binary, "gHotSpotVMTypeEntrySizeOffset");
	tables->sizes = (struct vmstructs){
		.entries = binary_symbol_address(binary, "gHotSpotVMTypes"),
		.stride = binary_symbol_address(binary, "gHotSpotVMTypeEntryArrayStride"),
		.type_name = name,
		.field_name = name,
		.is_static = size,
		.offset = size,
		.address = size,
	};
	return true;
}

static void read_fields(const struct instance *instance, const struct jvm_tables *tables,
			struct jvm_layout *layout)
{
	struct vm_field fields[G_N_ELEMENTS(rows)];

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
		fields[i] = (struct vm_field){rows[i].type, rows[i].name ?: rows[i].type, 0, false};
	vmstructs_read(instance, &tables->fields, fields, G_N_ELEMENTS(fields));
	vmstructs_read(instance, &tables->sizes, fields, G_N_ELEMENTS(fields));
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		if (fields[i].found) {
			layout->at[rows[i].field] = fields[i].value;
			layout->has[rows[i].field] = true;
		}
	}
}

static void read_flags(pid_t pid, struct jvm_layout *layout)
{
	const struct {
		const char *name;
		void *value;
		size_t size;
	} wanted[] = {
		{"UseTLAB", &layout->uses_tlabs, sizeof(bool)},
		{"FastTLABRefill", &layout->stubs_refill_tlabs, sizeof(bool)},
		{"UseParallelGC", &layout->uses_parallel_gc, sizeof(bool)},
		{"UseG1GC", &layout->uses_g1, sizeof(bool)},
		{"UseCompressedClassPointers", &layout->compressed_classes, sizeof(bool)},
		{"UseCompactObjectHeaders", &layout->compact_headers, sizeof(bool)},
		{"ObjectAlignmentInBytes", &layout->alignment, sizeof(layout->alignment)},
	};
	const uint64_t *at = layout->at;
	uint64_t flag = memory_read_word(pid, at[JVM_FLAGS]);
	uint64_t count = memory_read_word(pid, at[JVM_FLAG_COUNT]);

	for (count = MIN(count, MAX_FLAGS); count--; flag += at[JVM_FLAG_SIZE]) {
		g_autofree char *name = memory_read_string(
			pid, memory_read_word(pid, flag + at[JVM_FLAG_NAME]), MAX_FLAG_NAME);

		for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
			uint64_t value;

			if (g_strcmp0(name, wanted[i].name) != 0)
				continue;
			value = jvm_read_number(pid,
						memory_read_word(pid, flag + at[JVM_FLAG_ADDRESS]),
						wanted[i].size);
			value = wanted[i].size == sizeof(bool) ? value != 0 : value;
			memcpy(wanted[i].value, &value, wanted[i].size);
		}
	}
}

static void read_code_heaps(pid_t pid, struct jvm_layout *layout)
{
	const uint64_t *at = layout->at;
	uint64_t pointers = at[JVM_ONLY_CODE_HEAP], count = 1;

	if (layout->has[JVM_CODE_HEAPS]) {
		uint64_t array = memory_read_word(pid, at[JVM_CODE_HEAPS]);

		pointers = memory_read_word(pid, array + at[JVM_ARRAY_DATA]);
		count = jvm_read_number(pid, array + at[JVM_ARRAY_LENGTH], sizeof(int));
	}
	for (size_t i = 0; i < MIN(count, JVM_MAX_CODE_HEAPS); i++) {
		uint64_t heap = memory_read_word(pid, pointers + i * sizeof(void *));
		uint64_t memory = heap + at[JVM_CODE_MEMORY];

		layout->code_heaps[i] = (struct code_heap){
			memory_read_word(pid, memory + at[JVM_SPACE_LOW]),
			memory_read_word(pid, memory + at[JVM_SPACE_HIGH]),
			memory_read_word(pid, heap + at[JVM_CODE_SEGMENT_MAP] + at[JVM_SPACE_LOW]),
			jvm_read_number(pid, heap + at[JVM_CODE_SEGMENT_LOG2], 1) % MAX_SHIFT,
		};
	}
}

/* Serial and CMS have theirs in the first generation. */
static uint64_t find_eden_top(pid_t pid, const struct jvm_layout *layout, uint64_t heap)
{
	const uint64_t *at = layout->at;
	uint64_t young;

	if (!jvm_has_silent_code(layout))
		return 0;
	if (layout->uses_parallel_gc) {
		young = memory_read_word(pid, at[JVM_PARALLEL_YOUNG]);
		return memory_read_word(pid, young + at[JVM_PARALLEL_EDEN]) + at[JVM_PARALLEL_TOP];
	}
	young = memory_read_word(pid, heap + at[JVM_GENERATIONS]);
	return memory_read_word(pid, young + at[JVM_SERIAL_EDEN]) + at[JVM_SERIAL_TOP];
}

static struct ht_jvm_layout describe_for_bpf(const struct instance *instance,
					     const struct jvm_layout *layout)
{
	const uint64_t *at = layout->at;
	uint64_t heap = memory_read_word(instance->pid, at[JVM_HEAP]);

	return (struct ht_jvm_layout){
		.bias = instance->bias,
		.collections = heap + at[JVM_COLLECTIONS],
		.eden_top = find_eden_top(instance->pid, layout, heap),
		.klass_base = layout->compressed_classes ? layout->klass_base : 0,
		.klass_shift = layout->compressed_classes ? layout->klass_shift : 0,
		.allocated_bytes = at[JVM_ALLOCATED_BYTES],
		.tlab_start = at[JVM_TLAB] + at[JVM_TLAB_START],
		.tlab_top = at[JVM_TLAB] + at[JVM_TLAB_TOP],
		.tlab_end = at[JVM_TLAB] + at[JVM_TLAB_END],
		.tlab_words = at[JVM_TLAB] + at[JVM_TLAB_WORDS],
		.tlab_waste_words = at[JVM_TLAB] + at[JVM_TLAB_WASTE_WORDS],
		.last_sp = at[JVM_THREAD_ANCHOR] + at[JVM_ANCHOR_SP],
		.last_fp = at[JVM_THREAD_ANCHOR] + at[JVM_ANCHOR_FP],
		.last_pc = at[JVM_THREAD_ANCHOR] + at[JVM_ANCHOR_PC],
		.stack_base = at[JVM_STACK_BASE],
		.blob_frame_words = at[JVM_BLOB_FRAME_WORDS],
		.layout_helper = at[JVM_KLASS_LAYOUT],
		.alignment = layout->alignment,
	};
}

int jvm_read_layout(const struct instance *instance, const struct jvm_tables *tables,
		    struct jvm_layout *layout, const char **missing)
{
	const uint64_t *at = layout->at;
	pid_t pid = instance->pid;

	*layout = (struct jvm_layout){.compressed_classes = true};
	read_fields(instance, tables, layout);
	/* The interpreter is made after the heap, the class space and the code heaps. */
	layout->interpreter = memory_read_word(pid, at[JVM_INTERPRETER]);
	if (!layout->interpreter)
		return -EAGAIN;
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		*missing = rows[i].name ?: rows[i].type;
		if (rows[i].field < JVM_OPTIONAL && !layout->has[rows[i].field])
			return -ENOTSUP;
	}
	read_flags(pid, layout);
	*missing = "ObjectAlignmentInBytes";
	if (layout->alignment < sizeof(uint64_t) || layout->alignment > MAX_ALIGNMENT ||
	    layout->alignment & (layout->alignment - 1))
		return -ENOTSUP;
	layout->header_bytes = JVM_MARK_BYTES;
	if (!layout->compact_headers)
		layout->header_bytes +=
			layout->compressed_classes ? sizeof(uint32_t) : sizeof(uint64_t);
	read_code_heaps(pid, layout);
	/* JDK 8, the last with a single code heap, gives HotSpot's own version here: 25. */
	layout->version = layout->has[JVM_ONLY_CODE_HEAP]
				  ? 8
				  : jvm_read_number(pid, at[JVM_VERSION], sizeof(int));
	layout->klass_base = memory_read_word(pid, at[JVM_KLASS_BASE]);
	layout->klass_shift = jvm_read_number(pid, at[JVM_KLASS_SHIFT], 1) % MAX_SHIFT;
	layout->call_stub_return = memory_read_word(pid, at[JVM_CALL_STUB_RETURN]);
	layout->for_bpf = describe_for_bpf(instance, layout);
	return 0;
}
