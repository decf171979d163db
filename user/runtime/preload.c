// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The preload library: puts it into commands, and tells whether it counts in a process. */
#include "runtime/preload.h"

#include "preload/interface.h"
#include "process/memory.h"
#include "runtime/plan.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* The dynamic linker splits LD_PRELOAD at these, and nothing quotes them. */
#define SEPARATORS ": \t\n"

extern const struct adapter preload_adapter;

bool preload_is_library(struct binary *binary)
{
	return !g_strcmp0(binary_soname(binary), PRELOAD_LIBRARY);
}

static void plan_library(struct binary *binary, G_GNUC_UNUSED const struct plan_request *request,
			 GPtrArray *plans)
{
	uint64_t state_address;
	struct plan *plan;

	if (!preload_is_library(binary))
		return;
	state_address = binary_symbol_address(binary, PRELOAD_STATE_SYMBOL);
	if (!state_address)
		return;
	plan = plan_new(&preload_adapter, binary, plans);
	plan->heap = (struct heap_plan){
		.source = SOURCE_PRELOAD,
		.requested = true,
		.has_calls = true,
	};
	plan->facts = g_memdup2(&state_address, sizeof(state_address));
}

static int bind_library(struct instance *instance)
{
	const uint64_t *state_address = instance->plan->facts;
	struct preload_state state;

	if (!memory_read_unpinned(instance->pid, instance->bias + *state_address, &state,
				  sizeof(state)) ||
	    state.ready != PRELOAD_READY)
		return -EAGAIN;
	return state.heap == HT_PRELOAD_INACTIVE ? -EOPNOTSUPP : 0;
}

const struct adapter preload_adapter = {
	.name = "preload",
	.plan = plan_library,
	.bind = bind_library,
};

/* The folder that holds the library, and beside it the per-platform links of preload.mk. */
static char *find_folder(void)
{
	g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *beside = g_path_get_dirname(program ? program : "/");
	const char *folders[] = {beside, HEAPTOP_LIBDIR};

	for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
		g_autofree char *link =
			g_build_filename(folders[i], "preload", "x86_64", PRELOAD_LIBRARY, NULL);

		if (!access(link, R_OK) && !strpbrk(folders[i], SEPARATORS "$"))
			return g_strdup(folders[i]);
	}
	return NULL;
}

static bool has_interpreter(const struct binary *program)
{
	array_for_each(const GElf_Phdr, segment, binary_segments(program)) {
		if (segment->p_type == PT_INTERP)
			return true;
	}
	return false;
}

/* A static or 32-bit program cannot load it. A script is taken to have a dynamic interpreter. */
static bool can_load(const char *program_path)
{
	int fd = open(program_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct binary *program;
	bool dynamic;
	int error;

	if (fd < 0)
		return true;
	error = binary_open(fd, program_path, &program);
	if (error)
		return error == -ENOEXEC;
	dynamic = has_interpreter(program);
	binary_unref(program);
	return dynamic;
}

/* The user's own libraries follow ours. A second copy of ours would stop both from counting. */
static char *join_libraries(const char *folder, const char *others)
{
	GString *list = g_string_new(NULL);
	g_auto(GStrv) paths = g_strsplit_set(others ? others : "", ": ", -1);

	g_string_printf(list, "%s/" PRELOAD_COMMAND_PATH, folder);
	for (char **path = paths; *path; path++) {
		if (**path && !g_str_has_suffix(*path, PRELOAD_LIBRARY))
			g_string_append_printf(list, ":%s", *path);
	}
	return g_string_free(list, FALSE);
}

char **preload_environment(char **environment, const char *program_path)
{
	g_autofree char *folder = find_folder();
	g_autofree char *libraries = NULL;
	g_autofree char *asan_options = NULL;

	if (!folder)
		say_debug("found no " PRELOAD_LIBRARY " at a path that LD_PRELOAD can hold");
	if (!folder || !can_load(program_path))
		return environment;
	libraries = join_libraries(folder, g_environ_getenv(environment, "LD_PRELOAD"));
	/* The library says the same by a symbol, but a program's own would hide that. */
	asan_options = g_strjoin(":", PRELOAD_ASAN_OPTION,
				 g_environ_getenv(environment, "ASAN_OPTIONS"), NULL);
	environment = g_environ_setenv(environment, "ASAN_OPTIONS", asan_options, TRUE);
	return g_environ_setenv(environment, "LD_PRELOAD", libraries, TRUE);
}
