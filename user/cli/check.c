// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* `heaptop check`. Its findings are one JSON object, and the text is made from that. */
#include "cli/check_process.h"
#include "cli/commands.h"
#include "cli/destination.h"
#include "trace/support.h"

#include <stdlib.h>
#include <sys/utsname.h>

static json_t *describe_features(bool *ready)
{
	g_autoptr(GArray) features = support_probe();
	json_t *list = json_array();

	array_for_each(const struct feature, feature, features) {
		*ready &= feature->available || !feature->required;
		json_array_append_new(list, json_pack("{s:s, s:b, s:b, s:o}", "name", feature->name,
						      "available", feature->available, "required",
						      feature->required, "detail",
						      check_string(feature->detail)));
	}
	return list;
}

static json_t *examine(const struct options *options)
{
	json_t *processes = json_array(), *features;
	struct utsname system = {0};
	bool ready = true;

	uname(&system);
	features = describe_features(&ready);
	for (unsigned i = 0; options->selection.pids && i < options->selection.pids->len; i++) {
		json_t *process = check_process(g_array_index(options->selection.pids, pid_t, i),
						&options->request);

		ready &= !json_array_size(json_object_get(process, "problems"));
		json_array_append_new(processes, process);
	}
	return json_pack("{s:i, s:b, s:o, s:o, s:o}", "schema", 1, "ready", ready, "kernel",
			 check_string(system.release), "features", features, "processes",
			 processes);
}

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static bool flag_of(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

static void print_each(GString *out, const json_t *object, const char *key,
		       void (*print)(GString *out, const json_t *element))
{
	const json_t *list = json_object_get(object, key);

	for (size_t i = 0; i < json_array_size(list); i++)
		print(out, json_array_get(list, i));
}

static void print_feature(GString *out, const json_t *feature)
{
	const char *absent = flag_of(feature, "required") ? "MISSING" : "no";
	const char *detail = text_of(feature, "detail");

	g_string_append_printf(out, "  %-8s %s%s%s\n",
			       flag_of(feature, "available") ? "yes" : absent,
			       text_of(feature, "name"), detail ? ": " : "", detail ?: "");
}

static void print_site(GString *out, const json_t *site)
{
	g_string_append_printf(out, "      %-14s %#10llx  %-14s  %s\n", text_of(site, "role"),
			       json_integer_value(json_object_get(site, "address")),
			       flag_of(site, "emulated") ? "emulated" : "single-stepped",
			       text_of(site, "label") ?: "");
}

static void print_note(GString *out, const json_t *note)
{
	g_string_append_printf(out, "    note: %s\n", json_string_value(note));
}

static void print_plan(GString *out, const json_t *plan)
{
	const json_t *collector = json_object_get(plan, "collector");
	const json_t *heap = json_object_get(plan, "heap");

	if (text_of(heap, "unknown"))
		g_string_append_printf(out, "    %s bytes: unknown. %s\n", text_of(heap, "name"),
				       text_of(heap, "unknown"));
	else if (json_is_object(heap))
		g_string_append_printf(out, "    %s bytes: as %s, by %s\n", text_of(heap, "name"),
				       text_of(heap, "basis"), text_of(heap, "source"));
	if (text_of(collector, "unknown"))
		g_string_append_printf(out, "    %s pauses: unknown. %s\n",
				       text_of(collector, "runtime"),
				       text_of(collector, "unknown"));
	else if (json_is_object(collector))
		g_string_append_printf(out, "    %s pauses: per %s\n",
				       text_of(collector, "runtime"),
				       flag_of(collector, "per_thread") ? "thread" : "process");
	print_each(out, plan, "sites", print_site);
	print_each(out, plan, "notes", print_note);
}

static bool is_recognised(const json_t *binary)
{
	return json_array_size(json_object_get(binary, "recognised"));
}

static void print_if_foreign(GString *out, const json_t *binary)
{
	if (!is_recognised(binary))
		g_string_append_printf(out, "  %s: %s\n", text_of(binary, "path"),
				       text_of(binary, "skipped") ?: "nothing to measure");
}

static void print_if_recognised(GString *out, const json_t *binary)
{
	if (is_recognised(binary))
		g_string_append_printf(out, "\n  %s\n", text_of(binary, "path"));
	print_each(out, binary, "recognised", print_plan);
}

static void print_problem(GString *out, const json_t *problem)
{
	g_string_append_printf(out, "  PROBLEM: %s\n", json_string_value(problem));
}

static void print_process(GString *out, const json_t *process)
{
	g_string_append_printf(out, "\nProcess %lld",
			       json_integer_value(json_object_get(process, "pid")));
	if (text_of(process, "comm"))
		g_string_append_printf(out, " (%s)", text_of(process, "comm"));
	g_string_append_c(out, '\n');
	print_each(out, process, "binaries", print_if_foreign);
	print_each(out, process, "binaries", print_if_recognised);
	print_each(out, process, "problems", print_problem);
}

static void print_text(GString *out, const json_t *findings)
{
	g_string_append_printf(out, "Linux %s\n", text_of(findings, "kernel"));
	print_each(out, findings, "features", print_feature);
	print_each(out, findings, "processes", print_process);
	g_string_append(out, flag_of(findings, "ready")
				     ? "\nReady to trace.\n"
				     : "\nNot ready: see MISSING or PROBLEM above.\n");
}

int command_check(const struct options *options)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(destination) out = NULL;
	json_auto_t *findings = NULL;

	if (destination_open(options->output, DESTINATION_REPORT, &out))
		return EXIT_FAILURE;
	findings = examine(options);
	if (options->format == FORMAT_JSON) {
		g_autofree char *line = json_dumps(findings, JSON_COMPACT);

		g_string_printf(text, "%s\n", line);
	} else {
		print_text(text, findings);
	}
	if (destination_write(out, text->str, text->len) || !flag_of(findings, "ready"))
		return EXIT_FAILURE;
	return EXIT_SUCCESS;
}
