// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finds the bytes that HotSpot counts for each thread, which getThreadAllocatedBytes() reports. */
#include "runtime/hotspot/hotspot.h"

#include "binary/code.h"
#include "process/memory.h"

#include <string.h>

/* A TLAB is no larger than the largest int[] that can fill it. */
#define MAX_TLAB_BYTES (17LL << 30)
#define THREADS_TO_TRY 4
#define MAX_ATTEMPTS 100
/* The C library's thread structure, and the 32 pthread keys that glibc keeps inside it. */
#define PTHREAD_WORDS 512
#define KEY_BLOCK_WORDS 64

enum {
	ALLOCATED,
	TLAB,
	TLAB_START,
	TLAB_TOP,
	PTHREAD_ID,
	HEAP,
	COLLECTIONS,
	/* From here on, versions have one or another. */
	OS_THREAD,
	JAVA_OS_THREAD,
	FIRST_THREAD,
	THREAD_LIST,
	LIST_THREADS,
	LIST_LENGTH,
	THREAD_OBJECT,
	HANDLE,
	RESERVED,
	REGION_START,
	REGION_WORDS,
	OOP_BASE,
	OOP_SHIFT,
	OLD_OOP_BASE,
	OLD_OOP_SHIFT,
	OLDEST_OOP_BASE,
	OLDEST_OOP_SHIFT,
	FIELDS,
};

static const struct vm_field wanted_fields[FIELDS] = {
	[ALLOCATED] = {.type = "Thread", .name = "_allocated_bytes"},
	[TLAB] = {.type = "Thread", .name = "_tlab"},
	[TLAB_START] = {.type = "ThreadLocalAllocBuffer", .name = "_start"},
	[TLAB_TOP] = {.type = "ThreadLocalAllocBuffer", .name = "_top"},
	[PTHREAD_ID] = {.type = "OSThread", .name = "_pthread_id"},
	[HEAP] = {.type = "Universe", .name = "_collectedHeap"},
	[COLLECTIONS] = {.type = "CollectedHeap", .name = "_total_collections"},
	[OS_THREAD] = {.type = "Thread", .name = "_osthread"},
	[JAVA_OS_THREAD] = {.type = "JavaThread", .name = "_osthread"},
	[FIRST_THREAD] = {.type = "Threads", .name = "_thread_list"},
	[THREAD_LIST] = {.type = "ThreadsSMRSupport", .name = "_java_thread_list"},
	[LIST_THREADS] = {.type = "ThreadsList", .name = "_threads"},
	[LIST_LENGTH] = {.type = "ThreadsList", .name = "_length"},
	[THREAD_OBJECT] = {.type = "JavaThread", .name = "_threadObj"},
	[HANDLE] = {.type = "OopHandle", .name = "_obj"},
	[RESERVED] = {.type = "CollectedHeap", .name = "_reserved"},
	[REGION_START] = {.type = "MemRegion", .name = "_start"},
	[REGION_WORDS] = {.type = "MemRegion", .name = "_word_size"},
	[OOP_BASE] = {.type = "CompressedOops", .name = "_base"},
	[OOP_SHIFT] = {.type = "CompressedOops", .name = "_shift"},
	[OLD_OOP_BASE] = {.type = "CompressedOops", .name = "_narrow_oop._base"},
	[OLD_OOP_SHIFT] = {.type = "CompressedOops", .name = "_narrow_oop._shift"},
	[OLDEST_OOP_BASE] = {.type = "Universe", .name = "_narrow_oop._base"},
	[OLDEST_OOP_SHIFT] = {.type = "Universe", .name = "_narrow_oop._shift"},
};

static bool add_key_site(void *plan, const struct instruction *instruction)
{
	if (instruction->decoded.meta.branch_type)
		plan_add_site(plan, HT_ROLE_COUNTER_SWITCH, instruction->address,
			      "pthread_setspecific")
			->site.args[HT_ARG_OBJECT] = operand_argument(2);
	return false;
}

/* A thread stores its Thread under a pthread key when it attaches, and clears that as it leaves. */
void threads_plan(struct plan *plan)
{
	uint64_t setter =
		binary_symbol_address(plan->binary, "_ZN18ThreadLocalStorage10set_threadEP6Thread");
	struct ht_operand thread = operand_argument(1);
	unsigned sites = plan->sites->len;
	const GArray *relocations;

	if (setter) {
		plan_add_entry_site(plan, HT_ROLE_COUNTER_SWITCH, setter,
				    "ThreadLocalStorage::set_thread", &thread, 1);
		return;
	}
	relocations = binary_relocations(plan->binary);
	array_for_each(const struct relocation, relocation, relocations) {
		if (!g_strcmp0(relocation->symbol, "pthread_setspecific"))
			code_find_references(plan->binary, &relocation->address, 1, add_key_site,
					     plan);
	}
	if (plan->sites->len == sites)
		plan->heap.unknown = plan_sentence("This build of HotSpot is not recognised: its "
						   "threads' exits cannot be seen.");
}

static uint64_t java_thread(pid_t pid, const struct vm_field *fields, unsigned index)
{
	uint32_t length = 0;
	uint64_t list;

	if (!fields[THREAD_LIST].found)
		return index ? 0 : memory_read_word(pid, fields[FIRST_THREAD].value);
	list = memory_read_word(pid, fields[THREAD_LIST].value);
	memory_read(pid, list + fields[LIST_LENGTH].value, &length, sizeof(length));
	if (index >= length)
		return 0;
	return memory_read_word(pid, memory_read_word(pid, list + fields[LIST_THREADS].value) +
					     index * sizeof(void *));
}

/*
 * Learns from one thread how any thread gets from its thread pointer, which is its pthread_t, to
 * its Thread. Both glibc and musl point from their thread structure to the key values, which lie
 * nearby.
 */
static bool find_key(pid_t pid, uint64_t pthread, uint64_t thread, struct ht_operand *key)
{
	uint64_t words[PTHREAD_WORDS];
	size_t count = memory_read_some(pid, pthread, words, sizeof(words)) / sizeof(*words);
	size_t nearest = KEY_BLOCK_WORDS;
	size_t value = 0;

	while (value < count && words[value] != thread)
		value++;
	for (size_t pointer = 0; pointer < count && value < count; pointer++) {
		size_t distance =
			(pthread + value * sizeof(*words) - words[pointer]) / sizeof(*words);
		struct ht_operand start = {.base = HT_BASE_THREAD_POINTER};

		if (distance >= nearest || words[pointer] == pthread)
			continue;
		nearest = distance;
		*key = operand_load(
			operand_load(start, (int64_t)(pointer * sizeof(*words)), sizeof(*words)),
			(int64_t)(distance * sizeof(*words)), sizeof(*words));
	}
	return nearest < KEY_BLOCK_WORDS;
}

/* Returns 0, or -EAGAIN if no thread has got far enough to tell. */
static int find_thread_operand(pid_t pid, const struct vm_field *fields, struct ht_operand *operand,
			       bool *any_thread)
{
	uint64_t os_thread_offset =
		fields[fields[OS_THREAD].found ? OS_THREAD : JAVA_OS_THREAD].value;

	for (unsigned i = 0; i < THREADS_TO_TRY; i++) {
		uint64_t thread = java_thread(pid, fields, i);
		uint64_t os_thread = thread ? memory_read_word(pid, thread + os_thread_offset) : 0;
		uint64_t pthread =
			os_thread ? memory_read_word(pid, os_thread + fields[PTHREAD_ID].value) : 0;

		*any_thread |= pthread != 0;
		if (pthread && find_key(pid, pthread, thread, operand))
			return 0;
	}
	return -EAGAIN;
}

static bool describe_counter(const struct vm_field *fields, struct ht_operand thread,
			     struct ht_counter *counter, uint64_t *first)
{
	uint64_t start = fields[TLAB].value + fields[TLAB_START].value;
	uint64_t top = fields[TLAB].value + fields[TLAB_TOP].value;
	uint64_t allocated = fields[ALLOCATED].value;
	uint64_t last = MAX(allocated, MAX(start, top));

	*first = MIN(allocated, MIN(start, top));
	if ((last - *first) / sizeof(uint64_t) >= HT_COUNTER_WORDS)
		return false;
	thread.offset[thread.loads] = (int64_t)*first;
	*counter = counter_at(thread);
	counter->words = (last - *first) / sizeof(uint64_t) + 1;
	counter->sum[0] = (allocated - *first) / sizeof(uint64_t);
	counter->position = (top - *first) / sizeof(uint64_t);
	counter->mark = (start - *first) / sizeof(uint64_t);
	counter->buffer_max = MAX_TLAB_BYTES;
	return true;
}

static void remember(struct hotspot_state *state, const struct vm_field *fields)
{
	state->object_offset = fields[THREAD_OBJECT].value;
	/* The handle came to this field in JDK 16; the type is older, but not this class of oops.
	 */
	state->object_is_handle = fields[HANDLE].found && !fields[OLDEST_OOP_BASE].found;
	for (unsigned base = OOP_BASE; base < FIELDS; base += 2) {
		if (fields[base].found) {
			state->oop_base = fields[base].value;
			state->oop_shift = fields[base + 1].value;
		}
	}
}

/* Before JDK 12 the TLAB fields hold garbage until a thread runs Java code, which some never do. */
static void bound_tlabs(pid_t pid, const struct vm_field *fields, uint64_t heap,
			struct ht_counter *counter)
{
	uint64_t region = heap + fields[RESERVED].value;

	if (!fields[OLDEST_OOP_BASE].found || !fields[RESERVED].found)
		return;
	counter->mark_min = memory_read_word(pid, region + fields[REGION_START].value);
	counter->mark_span =
		memory_read_word(pid, region + fields[REGION_WORDS].value) * sizeof(void *);
}

static int refuse(struct instance *instance, const char *what)
{
	instance->heap_unknown =
		plan_sentence("This build of HotSpot is not recognised: %s was not found.", what);
	return -ENOTSUP;
}

int threads_bind(struct instance *instance)
{
	const struct hotspot_facts *facts = instance->plan->facts;
	struct hotspot_state *state;
	struct vm_field fields[FIELDS];
	struct ht_operand thread;
	bool any_thread = false;
	uint64_t heap;

	memcpy(fields, wanted_fields, sizeof(fields));
	vmstructs_read(instance, &facts->structs, fields, FIELDS);
	heap = fields[HEAP].found ? memory_read_word(instance->pid, fields[HEAP].value) : 0;
	if (!heap)
		return -EAGAIN;
	for (unsigned i = 0; i < OS_THREAD; i++) {
		if (!fields[i].found)
			return refuse(instance, fields[i].name);
	}
	instance->params[HOTSPOT_PARAM_COLLECTIONS] = heap + fields[COLLECTIONS].value;
	if (!instance->state)
		instance->state = g_new0(struct hotspot_state, 1);
	state = instance->state;
	/* The newest thread, the only one that JDK 8 shows here, may not have stored its key yet.
	 */
	if (find_thread_operand(instance->pid, fields, &thread, &any_thread))
		return any_thread && ++state->attempts > MAX_ATTEMPTS
			       ? refuse(instance, "its pthread key")
			       : -EAGAIN;
	remember(state, fields);
	if (!describe_counter(fields, thread, &instance->counter, &state->counter_offset))
		return refuse(instance, "a TLAB beside the byte count");
	bound_tlabs(instance->pid, fields, heap, &instance->counter);
	return 0;
}
