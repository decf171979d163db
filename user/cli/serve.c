// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <malloc.h>
#include <stdlib.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include "cli/commands.h"
#include "cli/run.h"
#include "output/mhd.h"
#include "output/server.h"

/* docs/prometheus.md says what each is for. */
static const cap_value_t needed[] = {CAP_SYS_ADMIN, CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH,
				     CAP_SYS_NICE};

static bool is_needed(cap_value_t capability)
{
	for (unsigned i = 0; i < G_N_ELEMENTS(needed); i++)
		if (needed[i] == capability)
			return true;
	return false;
}

/* Capabilities belong to a thread, so this must come before any other is started. */
static int drop_capabilities(void)
{
	cap_t held = cap_get_proc();
	int error = 0;

	for (cap_value_t capability = 0; capability < cap_max_bits(); capability++) {
		if (is_needed(capability))
			continue;
		/* Without CAP_SETPCAP this fails, and no_new_privs alone keeps the rest away. */
		cap_drop_bound(capability);
		cap_set_flag(held, CAP_EFFECTIVE, 1, &capability, CAP_CLEAR);
		cap_set_flag(held, CAP_PERMITTED, 1, &capability, CAP_CLEAR);
	}
	cap_clear_flag(held, CAP_INHERITABLE);
	if (cap_set_proc(held) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		error = fail(-EPERM, "cannot give up capabilities: %s; allow capset and prctl",
			     g_strerror(errno));
	cap_free(held);
	return error;
}

static void refresh(struct server *server, struct tracer *tracer)
{
	static unsigned most_processes;
	struct snapshot *snapshot = tracer_collect(tracer);
	unsigned processes = snapshot->processes->len;

	server_update(server, snapshot);
	snapshot_free(snapshot);
	most_processes = MAX(most_processes, processes);
	/* Otherwise a daemon would keep the memory of its worst fork storm. */
	if (processes < most_processes / 2) {
		malloc_trim(0);
		most_processes = processes;
	}
}

static int serve(const struct options *options, struct tracer *tracer, int socket_fd)
{
	g_autofree char *address = address_of_socket(socket_fd);
	struct snapshot *snapshot = tracer_collect(tracer);
	struct server *server;
	enum run_event event;
	int error =
		server_start(socket_fd, &options->metrics, options->interval_ns, snapshot, &server);

	snapshot_free(snapshot);
	if (error)
		return error;
	say("serving http://%s/metrics", address);
	while ((event = run_wait(-1)) != RUN_END)
		if (event == RUN_REFRESH)
			refresh(server, tracer);
	server_stop(server);
	return 0;
}

int command_serve(const struct options *options)
{
	struct tracer_options tracing = options_for_tracer(options);
	int socket_fd = address_listen(&options->listen_address), error;
	struct tracer *tracer;

	/* A command must run with all that it would have had without heaptop. */
	if (socket_fd < 0 || mhd_load() || (!options->selection.command && drop_capabilities()) ||
	    run_start(options, &tracing, &tracer))
		return EXIT_FAILURE;
	error = serve(options, tracer, socket_fd);
	snapshot_free(tracer_stop(tracer));
	return run_finish(error);
}
