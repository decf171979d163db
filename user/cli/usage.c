// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/usage.h"

#include "cli/values.h"

#define FIELD(name) offsetof(struct options, name)

enum {
	TOP = 1 << COMMAND_TOP,
	STAT = 1 << COMMAND_STAT,
	PAUSES = 1 << COMMAND_PAUSES,
	PROFILE = 1 << COMMAND_PROFILE,
	SERVE = 1 << COMMAND_SERVE,
	CHECK = 1 << COMMAND_CHECK,
	TRACING = TOP | STAT | PAUSES | PROFILE | SERVE,
	ALL = TRACING | CHECK,
};

const struct command_usage command_usages[COMMANDS] = {
	[COMMAND_TOP] = {"top", "live display; the default"},
	[COMMAND_STAT] = {"stat", "one report for the whole run"},
	[COMMAND_PAUSES] = {"pauses", "one line for each pause, as it ends"},
	[COMMAND_PROFILE] = {"profile", "allocations by stack and type"},
	[COMMAND_SERVE] = {"serve", "Prometheus exporter"},
	[COMMAND_CHECK] = {"check", "what this kernel supports; with -p, what would be measured"},
};

const struct option_usage option_usages[] = {
	{"pid", 'p', "PID[,PID]", ALL, value_pids, FIELD(selection.pids),
	 "these processes and their children"},
	{"comm", 0, "NAME", TRACING, value_program, FIELD(selection.comms),
	 "processes of this name"},
	{"cgroup", 0, "PATH", TRACING, value_name, FIELD(selection.cgroups),
	 "processes in or below this cgroup"},
	{"exclude", 0, "NAME", TRACING, value_program, FIELD(selection.excludes),
	 "leave processes of this name alone"},
	{"duration", 'd', "TIME", TRACING, value_time, FIELD(duration_ns),
	 "end after this long: 10, 1.5, 500ms, 2m"},
	{"interval", 'i', "TIME", TOP | SERVE, value_time, FIELD(interval_ns),
	 "time between refreshes (1s)"},
	{"count", 'n', "COUNT", TOP, value_count, FIELD(count), "end after this many refreshes"},
	{"format", 0, "FORMAT", TOP | STAT | PAUSES | CHECK, value_format, FIELD(format),
	 "text, json or (top, stat) prometheus"},
	{"output", 'o', "FILE", ALL & ~SERVE, value_text, FIELD(output),
	 "write here, not to standard output"},
	{"budget", 0, "PERCENT", TRACING, value_percent, FIELD(budget_percent),
	 "most of a thread's time for allocation probes (2)"},
	{"exact", 0, NULL, ALL, value_flag, FIELD(request.exact),
	 "count every call, whatever it costs"},
	{"no-preload", 0, NULL, TRACING, value_flag, FIELD(no_preload),
	 "start the command without the counting library"},
	{"allocator", 0, "SYMBOL:ARG", ALL, value_name, FIELD(request.allocators),
	 "also count this function; argument ARG is the size"},
	{"pause-probes", 0, "BEGIN,END", ALL, value_name, FIELD(request.pause_probes),
	 "also time this pair of probes; each one is\n"
	 "usdt:PROVIDER:NAME, lttng:PROVIDER:EVENT or\nfunc:SYMBOL"},
	{"batch", 'b', NULL, TOP, value_flag, FIELD(batch),
	 "plain periodic text, even on a terminal"},
	{"threads", 'H', NULL, TOP | STAT, value_flag, FIELD(listing.threads), "list every thread"},
	{"sort", 's', "COLUMN", TOP, value_column, FIELD(listing.sort),
	 "order rows by this column (alloc)"},
	{"rows", 0, "COUNT", TOP | STAT, value_count, FIELD(rows),
	 "list at most this many processes or threads"},
	{"web.listen-address", 0, "ADDR", SERVE, value_address, FIELD(listen_address),
	 "where to listen (127.0.0.1:9479)"},
	{"labels", 0, "pid,thread", TOP | STAT | SERVE, value_labels, FIELD(metrics),
	 "extra Prometheus labels"},
	{"max-series", 0, "COUNT", TOP | STAT | SERVE, value_count, FIELD(metrics.max_series),
	 "sum Prometheus series past this many (20000)"},
	{"expire", 0, "TIME", TOP | SERVE, value_time, FIELD(metrics.expire_ns),
	 "keep series of exited processes this long (5m)"},
	{"live", 0, NULL, PROFILE, value_flag, FIELD(live), "also profile what is still allocated"},
	{"sample-bytes", 0, "SIZE", PROFILE, value_size, FIELD(sample_bytes),
	 "mean bytes between samples, such as 512k"},
	{"help", 'h', NULL, ALL, value_flag, FIELD(help), "show this help"},
	{"version", 'V', NULL, ALL, value_flag, FIELD(version), "show the version"},
	{0},
};

char *usage_commands(unsigned commands)
{
	GString *list = g_string_new(NULL);

	for (unsigned command = 0; command < COMMANDS; command++) {
		if (!(commands >> command & 1))
			continue;
		if (list->len)
			g_string_append(list, commands >> command == 1 ? " and " : ", ");
		g_string_append(list, command_usages[command].name);
	}
	return g_string_free(list, FALSE);
}

static void describe_option(GString *help, const struct option_usage *option)
{
	g_autofree char *letter = g_strdup_printf(option->letter ? "-%c," : "   ", option->letter);
	g_autofree char *form = g_strdup_printf("%s --%s %s", letter, option->name,
						option->argument ? option->argument : "");
	g_auto(GStrv) lines = g_strsplit(option->help, "\n", 0);

	for (char **line = lines; *line; line++)
		g_string_append_printf(help, "%-30s%s\n", line == lines ? form : "", *line);
}

char *usage_help(enum command command)
{
	GString *help = g_string_new(NULL);
	bool general = command == COMMAND_TOP;
	const char *program = command == COMMAND_CHECK ? "" : " [-- COMMAND [ARG...]]";

	if (general) {
		g_string_append_printf(help,
				       "Usage: heaptop [SUBCOMMAND] [OPTION...]%s\n\n"
				       "Shows which thread allocates how much, and how long the "
				       "garbage collector\nstops it, in any running process.\n\n",
				       program);
		for (unsigned i = 0; i < COMMANDS; i++)
			g_string_append_printf(help, "  %-9s%s\n", command_usages[i].name,
					       command_usages[i].help);
	} else {
		g_string_append_printf(help, "Usage: heaptop %s [OPTION...]%s\n\n%c%s.\n",
				       command_usages[command].name, program,
				       g_ascii_toupper(command_usages[command].help[0]),
				       command_usages[command].help + 1);
	}
	g_string_append_c(help, '\n');
	for (const struct option_usage *option = option_usages; option->name; option++)
		if (general || option->commands >> command & 1)
			describe_option(help, option);
	if (command != COMMAND_CHECK)
		g_string_append(help, "\nWith no -p, --comm, --cgroup or COMMAND, every process is "
				      "traced.");
	if (general)
		g_string_append(help,
				"\n`heaptop SUBCOMMAND --help` lists the options that it takes.");
	g_string_append(help, "\nThe manual is heaptop(1).\n");
	return g_string_free(help, FALSE);
}
