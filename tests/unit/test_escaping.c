// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Whatever a target calls itself stays text, in every format. */
#include <jansson.h>
#include <locale.h>

#include "snapshots.h"

#include "output/json.h"
#include "output/metrics.h"
#include "output/overview.h"
#include "output/page.h"
#include "output/text.h"

#define SEED 6
#define ROUNDS 500

static char *random_name(GRand *random)
{
	static const char *const pieces[] = {
		"\"",
		"\\",
		"\n",
		"\r",
		"\t",
		"\033[2J",
		"\033]0;x\a",
		"\x9b",
		"\xc2\x9b",
		"%s%n",
		"}",
		",",
		"=",
		" ",
		"\xe2\x80\xae",
		"\xe2\x80\xa8",
		"\xed\xa0\x80",
		"\xf0\x9f",
		"日本",
		"é",
		"e\xcc\x81",
		STYLE_ALERT,
		"name",
	};
	GString *name = g_string_new(NULL);

	for (int count = g_rand_int_range(random, 1, 8); count; count--) {
		if (g_rand_boolean(random))
			g_string_append_c(name, (char)g_rand_int_range(random, 1, 256));
		else
			g_string_append(name,
					pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
	}
	return g_string_free(name, FALSE);
}

static struct snapshot *snapshot_named(const char *name)
{
	struct snapshot *snapshot = make_snapshot(1);
	struct process_report *process = add_process(snapshot, 7, name);
	g_autofree char *unit = g_strdelimit(g_strdup(name), "/", '-');

	process->cgroup = g_strdup_printf("/%s.service", unit);
	add_thread(add_heap(process, name, (struct amount){.bytes = 5}), 8, name, 5);
	add_pause(add_collector(process, name), name, name, true, 1000);
	g_ptr_array_add(process->notes, (void *)g_intern_string(name));
	return snapshot;
}

static unsigned count_harmless_lines(const char *text)
{
	unsigned lines = 0;

	assert_true(g_utf8_validate(text, -1, NULL));
	for (; *text; text = g_utf8_next_char(text)) {
		if (*text == '\n')
			lines++;
		else
			assert_true(g_unichar_isprint(g_utf8_get_char(text)) ||
				    !g_unichar_isdefined(g_utf8_get_char(text)));
	}
	return lines;
}

static unsigned lines_of_text(const char *name)
{
	struct pause_report pause = {.runtime = name, .kind = name, .reason = name};
	struct snapshot *snapshot = snapshot_named(name);
	g_autoptr(GString) page = g_string_new(NULL);

	g_strlcpy(pause.comm, name, sizeof(pause.comm));
	report_text(page, snapshot, 0, false);
	report_top(page, snapshot, &(struct listing){0}, 0);
	report_top(page, snapshot, &(struct listing){.threads = true}, 0);
	report_text_pause(page, &pause, true);
	snapshot_free(snapshot);
	assert_true(page_has_unicode() || g_str_is_ascii(page->str));
	return count_harmless_lines(page->str);
}

static void check_text(const char *name)
{
	assert_int_equal(lines_of_text(name), lines_of_text("plain"));
}

static void check_cells(const char *name)
{
	g_autofree char *safe = page_name(name);

	for (unsigned width = 0; width < 20; width++) {
		g_autoptr(GString) cell = g_string_new(NULL);

		page_append_cell(cell, safe, width, width % 2);
		assert_true(g_utf8_validate(cell->str, -1, NULL));
		assert_int_equal(page_width(cell->str), width);
	}
}

static void check_json(const char *name)
{
	struct snapshot *snapshot = snapshot_named(name);
	g_autoptr(GString) line = g_string_new(NULL);
	const char *comm;
	json_t *report;

	report_json(line, snapshot, true);
	snapshot_free(snapshot);
	assert_true(g_str_is_ascii(line->str));
	assert_ptr_equal(strpbrk(line->str, "\n\r\033\a"), line->str + line->len - 1);
	report = json_loads(line->str, 0, NULL);
	assert_int_equal(json_unpack(report, "{s[{ss}]}", "processes", "comm", &comm), 0);
	if (g_utf8_validate(name, -1, NULL))
		assert_string_equal(comm, name);
	else
		assert_contains(comm, "\xef\xbf\xbd");
	json_decref(report);
}

static void check_metrics(const char *name)
{
	static const char grammar[] =
		"^(# (HELP|TYPE) .*|[a-z_]+(\\{([a-z]+=\"([^\"\\\\]|\\\\[\"\\\\])+\""
		"(,(?!\\})|(?=\\})))+\\})? ([0-9.]+|\\+Inf))?$";
	struct metrics_options options = {true, true, 1000, NS_PER_SEC};
	struct registry *registry = metrics_new(&options);
	struct snapshot *snapshot = snapshot_named(name);
	g_autoptr(GRegex) valid = g_regex_new(grammar, 0, 0, NULL);
	g_autoptr(GString) text = g_string_new(NULL);
	g_auto(GStrv) lines = NULL;

	metrics_add(registry, &options, snapshot);
	registry_print(registry, text, false);
	count_harmless_lines(text->str);
	lines = g_strsplit(text->str, "\n", 0);
	for (char **line = lines; *line; line++)
		if (!g_regex_match(valid, *line, 0, NULL))
			fail_msg("not Prometheus text: %s", *line);
	registry_free(registry);
	snapshot_free(snapshot);
}

static void for_random_names(const char *locale, void (*check)(const char *name))
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	assert_non_null(setlocale(LC_CTYPE, locale));
	for (unsigned round = 0; round < ROUNDS; round++) {
		g_autofree char *name = random_name(random);

		check(name);
	}
}

static void test_names_add_no_line_or_control_to_text(void **state G_GNUC_UNUSED)
{
	for_random_names("C", check_text);
	for_random_names("C.UTF-8", check_text);
}

static void test_cells_have_their_width(void **state G_GNUC_UNUSED)
{
	for_random_names("C", check_cells);
	for_random_names("C.UTF-8", check_cells);
}

static void test_json_gives_names_back(void **state G_GNUC_UNUSED)
{
	for_random_names("C", check_json);
}

static void test_metrics_keep_their_grammar(void **state G_GNUC_UNUSED)
{
	for_random_names("C", check_metrics);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_names_add_no_line_or_control_to_text),
		cmocka_unit_test(test_cells_have_their_width),
		cmocka_unit_test(test_json_gives_names_back),
		cmocka_unit_test(test_metrics_keep_their_grammar),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
