// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The generations as the last collection left them, and the NonGC heap as it is now. */
#include "runtime/coreclr/coreclr.h"

#include "process/memory.h"

#define MAX_DEBUGGER_ENTRIES 512
#define READ_ATTEMPTS 3

/* The start of GcDacVars, by which the collector describes itself: gc/gcinterface.dacvars.def. */
struct debugger_variables {
	uint64_t version;
	uint64_t generation_size;
	uint64_t generation_count;
	uint64_t unused_1[3];
	uint64_t generation_table; /* workstation */
	uint64_t unused_2[16];
	uint64_t heaps; /* server */
	uint64_t unused_3[6];
	uint64_t heap_field_offsets;
};

/* GENERATION_TABLE_FIELD_INDEX in gc/gcinterface.dac.h. */
#define GENERATION_TABLE_FIELD 18
/* In a generation, start_segment follows a gc_alloc_context. */
#define START_SEGMENT_OFFSET 56
#define MAX_GENERATION_SIZE 4096

/* g_dacTable lists the addresses of variables, in no fixed order. One of them points to these. */
static bool find_debugger_variables(const struct instance *instance,
				    struct debugger_variables *variables)
{
	const struct coreclr *runtime = instance->plan->facts;
	uint64_t entries[MAX_DEBUGGER_ENTRIES];
	size_t size = MIN(runtime->debugger_table_size, sizeof(entries));

	if (!memory_read(instance->pid, instance->bias + runtime->debugger_table, entries, size))
		return false;
	for (size_t i = 0; i < size / sizeof(*entries); i++) {
		if (memory_read(instance->pid, memory_read_word(instance->pid, entries[i]),
				variables, sizeof(*variables)) &&
		    variables->generation_count == HT_CORECLR_GENERATIONS &&
		    variables->generation_size > START_SEGMENT_OFFSET &&
		    variables->generation_size <= MAX_GENERATION_SIZE)
			return true;
	}
	return false;
}

int coreclr_bind_nongc(struct instance *instance)
{
	struct debugger_variables variables;
	uint64_t table;

	if (!find_debugger_variables(instance, &variables))
		return -ENOENT;
	table = variables.generation_table;
	/* The first of a server's heaps holds the NonGC segments. */
	if (variables.heaps) {
		int32_t offset;

		if (!memory_read(instance->pid,
				 variables.heap_field_offsets +
					 GENERATION_TABLE_FIELD * sizeof(offset),
				 &offset, sizeof(offset)))
			return -ENOENT;
		table = memory_read_word(instance->pid,
					 memory_read_word(instance->pid, variables.heaps));
		if (!table)
			return -EAGAIN;
		table += offset;
	}
	instance->params[HT_CORECLR_PARAM_SEGMENTS] =
		table + HT_CORECLR_OLDEST * variables.generation_size + START_SEGMENT_OFFSET;
	return 0;
}

static uint64_t read_nongc(pid_t pid, uint64_t list)
{
	struct coreclr_segment segment = {.next = memory_read_word(pid, list)};
	uint64_t bytes = 0;

	for (int i = 0; i < CORECLR_MAX_NONGC_SEGMENTS; i++) {
		if (!memory_read(pid, segment.next, &segment, sizeof(segment)))
			break;
		if (!(segment.flags & CORECLR_SEGMENT_READ_ONLY))
			return bytes < HT_MAX_REQUEST ? bytes : HT_UNKNOWN;
		bytes += segment.allocated - segment.memory;
	}
	return HT_UNKNOWN;
}

/* The record that GC.GetGCMemoryInfo() would choose. */
static uint64_t last_record(const struct instance *instance, const struct ht_coreclr_gc *gc,
			    const struct coreclr_gc_flags *flags)
{
	uint64_t first = instance->bias + gc->blocking_records[0];
	uint64_t second = instance->bias + gc->blocking_records[1];
	bool background[2];

	if (!(uint8_t)memory_read_word(instance->pid, instance->bias + flags->last_is_background))
		return memory_read_word(instance->pid, first) >
				       memory_read_word(instance->pid, second)
			       ? first
			       : second;
	for (int i = 0; i < 2; i++)
		background[i] = (uint32_t)memory_read_word(instance->pid,
							   instance->bias + flags->background[i]);
	/* While one is running, the finished one has the other record. */
	return instance->bias + gc->background_records +
	       (background[0] != background[1]) * sizeof(struct coreclr_record);
}

/* The collector clears the sizes before it adds up the new ones, and then stores their total. */
static bool is_complete(const struct coreclr_record *record)
{
	uint64_t total = 0;

	for (int i = 0; i < HT_CORECLR_GENERATIONS; i++)
		total += record->generations[i].size_after;
	return record->index && total == record->heap_size;
}

void coreclr_read_regions(const struct instance *instance, uint64_t bytes[HT_REGIONS])
{
	const struct coreclr *runtime = instance->plan->facts;
	int collector = coreclr_running_collector(instance);
	struct coreclr_record record = {0};
	uint64_t nongc = read_nongc(instance->pid, instance->params[HT_CORECLR_PARAM_SEGMENTS]);

	for (int attempt = 0; collector >= 0 && attempt < READ_ATTEMPTS; attempt++) {
		uint64_t address = last_record(instance, &runtime->layout.gcs[collector],
					       &runtime->flags[collector]);

		if (!memory_read(instance->pid, address, &record, sizeof(record)) ||
		    !is_complete(&record))
			continue;
		for (int i = 0; i < HT_CORECLR_GENERATIONS; i++)
			bytes[i] = record.generations[i].size_after;
		break;
	}
	/* Half an answer would replace a whole earlier one. */
	if (!record.index || bytes[0] != HT_UNKNOWN)
		bytes[HT_CORECLR_NONGC] = nongc;
}
