// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <unistd.h>

#define VERIFIER_LOG_BYTES (16 << 20)

/* A program as libbpf was about to load it, with every relocation done. */
struct deferred {
	struct bpf_insn *instructions;
	size_t instruction_count;
	struct bpf_prog_load_opts options;
	enum bpf_prog_type type;
	const char *name;
	int fd; /* 0 until it has been tried */
	GThread *loader;
};

/* libbpf's section handlers are global too. */
static GHashTable *deferred_by_name;

static void *load(void *data)
{
	struct deferred *deferred = data;
	struct bpf_prog_load_opts options = deferred->options;
	g_autofree char *log = g_getenv("HEAPTOP_DEBUG") ? g_malloc0(VERIFIER_LOG_BYTES) : NULL;

	/* With no level set, libbpf asks for the log only after a failure. */
	options.log_buf = log;
	options.log_size = log ? VERIFIER_LOG_BYTES : 0;
	deferred->fd = bpf_prog_load(deferred->type, deferred->name, "Dual BSD/GPL",
				     deferred->instructions, deferred->instruction_count, &options);
	if (deferred->fd < 0 && log)
		fprintf(stderr, "heaptop: the kernel refused %s:\n%s", deferred->name, log);
	return NULL;
}

static void free_deferred(void *data)
{
	struct deferred *deferred = data;

	g_clear_pointer(&deferred->loader, g_thread_join);
	if (deferred->fd > 0)
		close(deferred->fd);
	g_free(deferred->instructions);
	g_free((void *)deferred->options.func_info);
	g_free((void *)deferred->options.line_info);
	g_free(deferred);
}

static int set_aside(struct bpf_program *program, struct bpf_prog_load_opts *options,
		     G_GNUC_UNUSED long cookie)
{
	struct bpf_insn return_zero[] = {PROGRAMS_RETURN_ZERO};
	struct deferred *deferred = g_new0(struct deferred, 1);

	deferred->instruction_count = bpf_program__insn_cnt(program);
	deferred->instructions = g_memdup2(bpf_program__insns(program),
					   deferred->instruction_count * sizeof(struct bpf_insn));
	deferred->options = (struct bpf_prog_load_opts){
		.sz = sizeof(*options),
		.expected_attach_type = options->expected_attach_type,
		.prog_btf_fd = options->prog_btf_fd,
		.func_info = g_memdup2(options->func_info, (size_t)options->func_info_cnt *
								   options->func_info_rec_size),
		.func_info_cnt = options->func_info_cnt,
		.func_info_rec_size = options->func_info_rec_size,
		.line_info = g_memdup2(options->line_info, (size_t)options->line_info_cnt *
								   options->line_info_rec_size),
		.line_info_cnt = options->line_info_cnt,
		.line_info_rec_size = options->line_info_rec_size,
	};
	deferred->type = bpf_program__type(program);
	deferred->name = g_intern_string(bpf_program__name(program));
	g_hash_table_insert(deferred_by_name, (void *)deferred->name, deferred);
	/* Every run calibrates with this one, so it is verified while libbpf loads the rest. */
	if (g_str_equal(deferred->name, PROGRAMS_ALLOCATION))
		deferred->loader = g_thread_new("verifier", load, deferred);
	options->func_info_cnt = 0;
	options->line_info_cnt = 0;
	return bpf_program__set_insns(program, return_zero, G_N_ELEMENTS(return_zero));
}

void programs_defer(int attach_type)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, options, .prog_prepare_load_fn = set_aside);
	static bool is_registered;

	deferred_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_deferred);
	/* For good: once libbpf 1.1 has unregistered the last handler, the next one corrupts its
	 * heap. */
	if (is_registered)
		return;
	is_registered = true;
	libbpf_register_prog_handler("uprobe", BPF_PROG_TYPE_KPROBE, attach_type, &options);
	libbpf_register_prog_handler("perf_event", BPF_PROG_TYPE_PERF_EVENT, 0, &options);
}

int programs_get(const char *name)
{
	struct deferred *deferred = g_hash_table_lookup(deferred_by_name, name);

	if (!deferred)
		return -ENOENT;
	g_clear_pointer(&deferred->loader, g_thread_join);
	if (!deferred->fd)
		load(deferred);
	return deferred->fd;
}

int programs_load_all(void)
{
	GHashTableIter at;
	int error = 0;
	void *name;

	g_hash_table_iter_init(&at, deferred_by_name);
	while (!error && g_hash_table_iter_next(&at, &name, NULL)) {
		int fd = programs_get(name);

		error = MIN(fd, 0);
	}
	return error;
}

void programs_forget(void)
{
	g_clear_pointer(&deferred_by_name, g_hash_table_unref);
}
