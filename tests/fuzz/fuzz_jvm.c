// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * FUZZ_PID is a real JVM at rest, and FUZZ_HEAP the start of its heap. The input picks a call in
 * its compiled code, and is then faults in what is read of scopes, methods, classes and objects.
 */
#include "fuzz.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "process/memory.h"
#include "process/proc.h"
#include "profile/hotspot/jvm.h"

#define CALL_OPCODE 0xe8
#define CALL_BYTES 5
#define CODE_BYTES (2 << 20)
#define MAX_CALLS 512
#define WALKED_BYTES 1024
#define SEARCHED_BYTES (1 << 20)
#define USUAL_READS 32

static struct instance instance;
static struct jvm_layout layout;
static uint64_t heap, calls[MAX_CALLS];
static unsigned call_count;

/* Takes the C library's place. Callers read into one buffer. */
ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
			 const struct iovec *remote, unsigned long remote_count,
			 unsigned long flags)
{
	g_assert(local_count == 1);
	return faults_apply(local->iov_base, syscall(SYS_process_vm_readv, pid, local, local_count,
						     remote, remote_count, flags));
}

static uint64_t number_in(const char *variable)
{
	if (!g_getenv(variable))
		g_error("%s must be set, as test_fuzz.py does", variable);
	return g_ascii_strtoull(g_getenv(variable), NULL, 0);
}

static void read_layout(void)
{
	g_autoptr(GArray) mappings = proc_read_mappings(instance.pid);
	struct binary *binary = fuzz_open_binary();
	const char *missing = NULL;
	struct jvm_tables tables;

	g_assert(mappings && binary && jvm_find_tables(binary, &tables));
	array_for_each(const struct mapping, mapping, mappings) {
		if (g_str_has_suffix(mapping->path, "/libjvm.so"))
			binary_bias(binary, mapping->start, mapping->offset, &instance.bias);
	}
	g_assert(jvm_read_layout(&instance, &tables, &layout, &missing) == 0);
	binary_unref(binary);
}

/* In a code cache of one segment, compiled methods follow the interpreter. */
static void find_calls(struct jvm *jvm)
{
	uint64_t start = jvm_pointer(jvm, layout.interpreter, JVM_QUEUE_BUFFER);
	g_autofree uint8_t *code = g_malloc(CODE_BYTES);
	size_t size = memory_read_some(instance.pid, start, code, CODE_BYTES);

	for (size_t at = 0; at < size && call_count < MAX_CALLS; at++) {
		const struct jvm_call_site *site =
			code[at] == CALL_OPCODE ? jvm_call_site(jvm, start + at + CALL_BYTES)
						: NULL;

		if (site && site->has_scope)
			calls[call_count++] = start + at + CALL_BYTES;
	}
	g_assert(call_count > 0);
}

static bool walk_objects(struct jvm *jvm)
{
	g_autoptr(GArray) parts =
		jvm_walk_span(jvm, &(struct ht_jvm_record){.span_start = heap,
							   .span_bytes = WALKED_BYTES,
							   .may_miss_events = true});

	return parts && parts->len && g_array_index(parts, struct span_part, 0).type;
}

/* The heap may start with objects that cannot be walked, such as those of java.lang.Class. */
static void find_objects(struct jvm *jvm)
{
	for (uint64_t end = heap + SEARCHED_BYTES; !walk_objects(jvm); heap += sizeof(uint64_t))
		g_assert(heap < end);
}

/* The input is the copy of the stack as well. */
static void unwind_from(struct jvm *jvm, uint64_t pc, bool in_java, const uint8_t *data,
			size_t size)
{
	g_autofree struct ht_jvm_record *record = g_malloc(sizeof(*record) + size);

	*record = (struct ht_jvm_record){
		.pc = pc, .fp = size / 2, .copied = size, .in_java = in_java};
	memcpy(record->copy, data, size);
	jvm_unwind(jvm, record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct profile *profile = profile_new(false);
	uint32_t choice = fuzz_take_number(&data, &size);
	uint8_t before_call = choice >> 16;
	struct jvm jvm;

	if (!instance.pid) {
		instance.pid = (pid_t)number_in("FUZZ_PID");
		heap = number_in("FUZZ_HEAP");
		read_layout();
		jvm_init(&jvm, instance.pid, &layout, profile);
		find_calls(&jvm);
		find_objects(&jvm);
		jvm_clear(&jvm);
	}
	jvm_init(&jvm, instance.pid, &layout, profile);
	faults_begin(data, size, USUAL_READS);
	if (choice >> 30 == 3)
		walk_objects(&jvm);
	else if (choice >> 31)
		unwind_from(&jvm, calls[(uint16_t)choice % call_count] - 4 * before_call, true,
			    data, size);
	else
		unwind_from(&jvm, calls[(uint16_t)choice % call_count], false, data, size);
	faults_end();
	jvm_clear(&jvm);
	profile_free(profile);
	return 0;
}
