// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "runtime/coreclr/internals.h"

#include "binary/lttng.h"

#include <string.h>

#define VERSION_MARK "@(#)Version "
#define MAX_VERSION_LINE 256
#define MAX_NAME_MATCHES 8
/* A test further into its function has been inlined into another one. */
#define MAX_BYTES_BEFORE_TEST 256
#define MAX_FUNCTION_BYTES 16384

struct first_variable {
	struct binary *binary;
	uint64_t address;
};

bool coreclr_is_runtime(struct binary *binary)
{
	return binary_symbol(binary, "coreclr_initialize") ||
	       binary_symbol(binary, "DotNetRuntimeInfo");
}

const char *coreclr_version(struct binary *binary)
{
	uint64_t mark = binary_find_bytes(binary, VERSION_MARK, strlen(VERSION_MARK), 0);
	g_autofree char *line =
		mark ? binary_read_string(binary, mark + strlen(VERSION_MARK), MAX_VERSION_LINE)
		     : NULL;
	int length = line ? (int)strspn(line, "0123456789.") : 0;
	g_autofree char *name = length ? g_strdup_printf(".NET %.*s", length, line) : NULL;

	return g_intern_string(name ? name : ".NET of unknown version");
}

/* The table in vm/ecalllist.h holds each function just before the pointer to its name. */
uint64_t coreclr_fcall(struct binary *binary, const char *name)
{
	const GArray *relocations = binary_relocations(binary);
	uint64_t string = 0;

	for (unsigned i = 0; i < MAX_NAME_MATCHES; i++) {
		string = binary_find_bytes(binary, name, strlen(name) + 1, string + 1);
		if (!string)
			break;
		array_for_each(const struct relocation, pointer, relocations) {
			uint64_t function;

			if (pointer->target == string &&
			    binary_read_pointer(binary, pointer->address - sizeof(function),
						&function) &&
			    binary_is_code(binary, function))
				return function;
		}
	}
	return 0;
}

/* Up to .NET 7 the function returns before the tracepoint's test unless a variable is set. */
bool coreclr_event_functions(struct binary *binary, const char *const *events, size_t count,
			     uint64_t *functions)
{
	g_autoptr(GArray) sites = lttng_find_sites(binary, events, count);
	size_t found = 0;

	for (size_t event = 0; event < count; event++) {
		unsigned tests = 0;
		uint64_t start = 0;
		uint64_t end;

		array_for_each(const struct lttng_site, site, sites) {
			if (site->tracepoint != event)
				continue;
			tests++;
			if (!binary_function_bounds(binary, site->test, &start, &end) ||
			    site->test - start > MAX_BYTES_BEFORE_TEST)
				start = 0;
		}
		functions[event] = tests == 1 ? start : 0;
		found += functions[event] != 0;
	}
	return found == count;
}

void coreclr_walk_function(struct binary *binary, uint64_t entry, code_visit_fn *visit,
			   void *context)
{
	uint64_t start;
	uint64_t end;

	if (entry && binary_function_bounds(binary, entry, &start, &end) && start == entry)
		code_walk(binary, start, MIN(end, start + MAX_FUNCTION_BYTES), visit, context);
}

uint64_t coreclr_variable(struct binary *binary, const struct instruction *instruction)
{
	const struct relocation *slot = binary_relocation_at(binary, instruction->reference);
	uint64_t address = slot ? slot->target : instruction->reference;

	array_for_each(const GElf_Phdr, segment, binary_segments(binary)) {
		uint64_t offset = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && offset >= segment->p_filesz &&
		    offset < segment->p_memsz)
			return address;
	}
	return 0;
}

static bool stop_at_variable(void *context, const struct instruction *instruction)
{
	struct first_variable *first = context;

	first->address = coreclr_variable(first->binary, instruction);
	return first->address;
}

uint64_t coreclr_first_variable(struct binary *binary, uint64_t entry)
{
	struct first_variable first = {.binary = binary};

	coreclr_walk_function(binary, entry, stop_at_variable, &first);
	return first.address;
}
