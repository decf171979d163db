// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/options.h"

#include <getopt.h>

#include "cli/usage.h"
#include "runtime/custom/custom.h"

#define POSITIONAL 1	/* what getopt returns for a word that is no option */
#define LONG_OPTION 256 /* plus its row in option_usages */

static const struct options defaults = {
	.budget_percent = 2,
	.interval_ns = NS_PER_SEC,
	.listen_address = {"127.0.0.1", 9479},
	.metrics = {.max_series = 20000, .expire_ns = 300 * NS_PER_SEC},
};

struct parser {
	struct options *options;
	bool has_command;
	uint64_t given; /* a bit for each row of option_usages */
};

static const struct option_usage *find_option(int code)
{
	if (code >= LONG_OPTION)
		return &option_usages[code - LONG_OPTION];
	for (const struct option_usage *option = option_usages; option->name; option++)
		if (code && option->letter == code)
			return option;
	return NULL;
}

static bool was_given(const struct parser *parser, const char *name)
{
	for (unsigned i = 0; option_usages[i].name; i++)
		if (g_str_equal(option_usages[i].name, name))
			return parser->given >> i & 1;
	g_assert_not_reached();
}

/* The option as messages call it. It is interned, so it needs no freeing. */
static const char *spell(const struct option_usage *option)
{
	g_autofree char *text = option->letter
					? g_strdup_printf("-%c/--%s", option->letter, option->name)
					: g_strdup_printf("--%s", option->name);

	return g_intern_string(text);
}

static int take_word(struct parser *parser, const char *word)
{
	g_autofree char *commands = NULL;

	if (g_str_equal(word, "help")) {
		parser->options->help = true;
		return 0;
	}
	for (enum command command = 0; command < COMMANDS && !parser->has_command; command++) {
		if (g_str_equal(word, command_usages[command].name)) {
			parser->options->command = command;
			parser->has_command = true;
			return 0;
		}
	}
	if (g_ascii_isdigit(*word))
		return fail(-EINVAL, "unexpected '%s'; to trace a process, write -p %s", word,
			    word);
	if (parser->has_command)
		return fail(-EINVAL, "unexpected '%s'; to run a program, write -- %s", word, word);
	commands = usage_commands((1 << COMMANDS) - 1);
	return fail(-EINVAL, "no subcommand '%s'; there are %s; to run a program, write -- %s",
		    word, commands, word);
}

static int take_option(struct parser *parser, const struct option_usage *option, const char *text)
{
	const char *wanted = option->parse(text, (char *)parser->options + option->field);

	if (wanted)
		return fail(-EINVAL, "%s cannot be '%s'; give %s", spell(option), text, wanted);
	parser->given |= 1ULL << (option - option_usages);
	return 0;
}

static int refuse_option(int code, const char *word)
{
	const struct option_usage *option = find_option(optopt);

	if (code == ':')
		return fail(-EINVAL, "%s needs a value; give %s", spell(option), option->argument);
	if (option)
		return fail(-EINVAL, "%s takes no value; give it alone", spell(option));
	if (optopt)
		return fail(-EINVAL, "unknown option -%c; see heaptop --help", optopt);
	return fail(-EINVAL, "unknown or ambiguous option %s; see heaptop --help", word);
}

static int read_arguments(struct parser *parser, int argc, char **argv)
{
	g_autoptr(GArray) names = g_array_new(TRUE, TRUE, sizeof(struct option));
	g_autoptr(GString) letters = g_string_new("-:");
	int code, error = 0, parsed = 1;

	for (int i = 0; option_usages[i].name; i++) {
		const struct option_usage *usage = &option_usages[i];
		struct option name = {usage->name,
				      usage->argument ? required_argument : no_argument, NULL,
				      LONG_OPTION + i};

		g_array_append_val(names, name);
		if (usage->letter)
			g_string_append_printf(letters, "%c%s", usage->letter,
					       usage->argument ? ":" : "");
	}
	optind = 0;
	while (!error &&
	       (code = getopt_long(argc, argv, letters->str,
				   &g_array_index(names, struct option, 0), NULL)) != -1) {
		if (code == POSITIONAL)
			error = take_word(parser, optarg);
		else if (code == '?' || code == ':')
			error = refuse_option(code, argv[optind - 1]);
		else
			error = take_option(parser, find_option(code), optarg);
		parsed = optind;
	}
	if (error || parsed >= argc)
		return error;
	if (optind >= argc)
		return fail(-EINVAL,
			    "nothing follows --; name the program to run, or leave -- out");
	parser->options->selection.command = argv + optind;
	return 0;
}

static int check_command(const struct parser *parser)
{
	const struct options *options = parser->options;
	const char *name = command_usages[options->command].name;

	for (unsigned i = 0; option_usages[i].name; i++) {
		const struct option_usage *option = &option_usages[i];
		g_autofree char *commands = NULL;

		if (!(parser->given >> i & 1) || option->commands >> options->command & 1)
			continue;
		commands = usage_commands(option->commands);
		return fail(-EINVAL, "%s does not take %s; it is for %s", name, spell(option),
			    commands);
	}
	if (options->command == COMMAND_CHECK && options->selection.command)
		return fail(-EINVAL, "check runs no program; start it first and give -p PID");
	if (options->format == FORMAT_PROMETHEUS && options->command != COMMAND_TOP &&
	    options->command != COMMAND_STAT)
		return fail(-EINVAL, "%s has no Prometheus format; give text or json", name);
	return 0;
}

static int check_combinations(const struct parser *parser)
{
	const struct options *options = parser->options;
	bool text = options->format == FORMAT_TEXT;
	bool metrics = options->format == FORMAT_PROMETHEUS || options->command == COMMAND_SERVE;
	const struct {
		const char *name;
		bool applies;
		const char *remedy;
	} rules[] = {
		{"budget", !options->request.exact, "with --exact; give one of them"},
		{"threads", text, "in this format; leave it out"},
		{"sort", text, "in this format; leave it out"},
		{"rows", text, "in this format; leave it out"},
		{"labels", metrics, "in this format; add --format prometheus"},
		{"max-series", metrics, "in this format; add --format prometheus"},
		{"expire", metrics, "in this format; add --format prometheus"},
	};

	for (unsigned i = 0; i < G_N_ELEMENTS(rules); i++)
		if (!rules[i].applies && was_given(parser, rules[i].name))
			return fail(-EINVAL, "--%s has no effect %s", rules[i].name,
				    rules[i].remedy);
	if (options->listing.sort && !listing_has(&options->listing, options->listing.sort))
		return fail(-EINVAL, "that --sort column is not in this list; %s -H",
			    options->listing.threads ? "leave out" : "add");
	return 0;
}

static int check_probes(const struct plan_request *request)
{
	int error = 0;

	for (char **spec = request->allocators; !error && spec && *spec; spec++)
		error = custom_check_allocator(*spec);
	for (char **spec = request->pause_probes; !error && spec && *spec; spec++)
		error = custom_check_pause_probes(*spec);
	return error;
}

int options_parse(int argc, char **argv, struct options *options)
{
	struct parser parser = {.options = options};
	int error;

	*options = defaults;
	error = read_arguments(&parser, argc, argv);
	if (error || options->help || options->version)
		return error;
	error = check_command(&parser);
	if (!error)
		error = check_combinations(&parser);
	return error ? error : check_probes(&options->request);
}

void options_clear(struct options *options)
{
	g_clear_pointer(&options->selection.pids, g_array_unref);
	g_clear_pointer(&options->selection.comms, g_strfreev);
	g_clear_pointer(&options->selection.cgroups, g_strfreev);
	g_clear_pointer(&options->selection.excludes, g_strfreev);
	g_clear_pointer(&options->request.allocators, g_strfreev);
	g_clear_pointer(&options->request.pause_probes, g_strfreev);
}

struct tracer_options options_for_tracer(const struct options *options)
{
	return (struct tracer_options){
		.selection = options->selection,
		.request = options->request,
		.budget_percent = options->budget_percent,
		.no_preload = options->no_preload,
	};
}
