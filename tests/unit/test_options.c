// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/usage.h"

#undef fail /* cmocka has its own */
#include <cmocka.h>

static struct options options;
static char **words;

static int forget(void **state G_GNUC_UNUSED)
{
	options_clear(&options);
	g_clear_pointer(&words, g_strfreev);
	return 0;
}

/* Words are separated by "|". A refusal must print exactly one line, and success none. */
G_GNUC_PRINTF(1, 2) static bool parse(const char *format, ...)
{
	int messages = memfd_create("messages", 0), real_stderr = dup(STDERR_FILENO), error;
	g_autoptr(GString) line = g_string_new("heaptop|");
	char said[4096] = "";
	va_list arguments;

	va_start(arguments, format);
	g_string_append_vprintf(line, format, arguments);
	va_end(arguments);
	forget(NULL);
	words = g_strsplit(line->str, "|", 0);
	dup2(messages, STDERR_FILENO);
	error = options_parse((int)g_strv_length(words), words, &options);
	dup2(real_stderr, STDERR_FILENO);
	assert_int_equal(pread(messages, said, sizeof(said) - 1, 0) > 0, error != 0);
	if (error)
		assert_ptr_equal(strchr(said, '\n'), said + strlen(said) - 1);
	close(messages);
	close(real_stderr);
	return !error;
}

static void test_times_and_sizes_are_exact(void **state G_GNUC_UNUSED)
{
	static const struct {
		const char *suffix;
		uint64_t ns;
	} units[] = {{"", NS_PER_SEC},
		     {"s", NS_PER_SEC},
		     {"ms", NS_PER_MS},
		     {" MS ", NS_PER_MS},
		     {"m", 60 * NS_PER_SEC}};
	g_autoptr(GRand) random = g_rand_new_with_seed(6);

	for (unsigned round = 0; round < 2000; round++) {
		unsigned number = g_rand_int_range(random, 1, 1000000);
		unsigned unit = g_rand_int_range(random, 0, G_N_ELEMENTS(units));

		assert_true(parse("profile|-d|%u.%03u%s|--sample-bytes=%uk", number / 1000,
				  number % 1000, units[unit].suffix, number));
		assert_int_equal(options.duration_ns, units[unit].ns / 1000 * number);
		assert_int_equal(options.sample_bytes, number * 1024ULL);
	}
}

static void test_times_add_up(void **state G_GNUC_UNUSED)
{
	assert_true(parse("-d|1h 2m3.5s|-i|1s500ms"));
	assert_int_equal(options.duration_ns, 3723500 * NS_PER_MS);
	assert_int_equal(options.interval_ns, 1500 * NS_PER_MS);
	assert_false(parse("-d|1m30"));
	assert_false(parse("-d|1 30s"));
}

static void test_programs_can_be_named_by_path(void **state G_GNUC_UNUSED)
{
	assert_true(parse("--comm|/usr/bin/java|--comm|pool/1|--exclude|./shop"));
	assert_string_equal(options.selection.comms[0], "java");
	assert_string_equal(options.selection.comms[1], "pool/1");
	assert_string_equal(options.selection.excludes[0], "shop");
	assert_false(parse("--comm|/usr/bin/"));
}

static void test_bad_values_are_refused(void **state G_GNUC_UNUSED)
{
	static const char *const values[] = {"",
					     " ",
					     "-1",
					     ".",
					     "1..2",
					     "1e3",
					     "0x10",
					     "nan",
					     "inf",
					     "5x",
					     "99999999999999999999",
					     "\n\033"};
	static const char *const names[] = {"pid",    "duration", "interval", "count",
					    "budget", "rows",	  "sort",     "format"};

	for (unsigned name = 0; name < G_N_ELEMENTS(names); name++)
		for (unsigned value = 0; value < G_N_ELEMENTS(values); value++)
			if (parse("--%s=%s", names[name], values[value]))
				fail_msg("--%s took '%s'", names[name], values[value]);
	assert_false(parse("-d0"));
	assert_false(parse("-p4294967297"));
	assert_false(parse("--budget=101"));
	assert_true(parse("--budget=0%%"));
}

static void test_pids_come_as_people_paste_them(void **state G_GNUC_UNUSED)
{
	static const pid_t expected[] = {1, 22, 333, 4, 5};

	assert_true(parse("-p|1, 22\n333\r\n|stat|--pid=4,|-p5"));
	assert_int_equal(options.command, COMMAND_STAT);
	assert_int_equal(options.selection.pids->len, G_N_ELEMENTS(expected));
	assert_memory_equal(options.selection.pids->data, expected, sizeof(expected));
}

static void test_a_command_keeps_its_own_options(void **state G_GNUC_UNUSED)
{
	assert_true(parse("stat|-o|--|--|ls|--help|--|-p"));
	assert_string_equal(options.output, "--");
	assert_false(options.help);
	assert_ptr_equal(options.selection.command, words + 5);
	assert_int_equal(g_strv_length(options.selection.command), 4);
}

static void test_addresses(void **state G_GNUC_UNUSED)
{
	static const struct {
		const char *text;
		struct address address;
	} good[] = {
		{"80", {"127.0.0.1", 80}},	    {":80", {"", 80}},
		{"localhost", {"localhost", 9479}}, {"[::1]:0", {"::1", 0}},
		{"[::1]", {"::1", 9479}},	    {"127.0.0.2:65535", {"127.0.0.2", 65535}},
	};
	static const char *const bad[] = {"",	  ":",	  "a:",	    "a:65536",	 "::1",
					  "[::1", "[]:1", "[::1]x", "http://a:1"};

	for (unsigned i = 0; i < G_N_ELEMENTS(good); i++) {
		assert_true(parse("serve|--web.listen-address=%s", good[i].text));
		assert_string_equal(options.listen_address.host, good[i].address.host);
		assert_int_equal(options.listen_address.port, good[i].address.port);
	}
	for (unsigned i = 0; i < G_N_ELEMENTS(bad); i++)
		assert_false(parse("serve|--web.listen-address=%s", bad[i]));
}

static void test_random_lines_parse_or_get_one_message(void **state G_GNUC_UNUSED)
{
	static const char *const others[] = {"top", "stat", "serve", "check", "--",
					     "-",   "",	    "1",     "json",  "pid",
					     "-bH", "-x",   "--ex",  "f:1",   "\xff\n"};
	g_autoptr(GRand) random = g_rand_new_with_seed(6);
	unsigned count = 0, accepted = 0;

	while (option_usages[count].name)
		count++;
	for (unsigned round = 0; round < 10000; round++) {
		g_autoptr(GString) line = g_string_new(NULL);

		for (int length = g_rand_int_range(random, 1, 6); length; length--) {
			if (g_rand_boolean(random))
				g_string_append_printf(
					line, "|--%s",
					option_usages[g_rand_int_range(random, 0, count)].name);
			else
				g_string_append_printf(
					line, "|%s",
					others[g_rand_int_range(random, 0, G_N_ELEMENTS(others))]);
		}
		accepted += parse("%s", line->str + 1);
	}
	assert_in_range(accepted, 500, 5000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_times_and_sizes_are_exact),
		cmocka_unit_test(test_times_add_up),
		cmocka_unit_test(test_programs_can_be_named_by_path),
		cmocka_unit_test(test_bad_values_are_refused),
		cmocka_unit_test(test_pids_come_as_people_paste_them),
		cmocka_unit_test(test_a_command_keeps_its_own_options),
		cmocka_unit_test(test_addresses),
		cmocka_unit_test(test_random_lines_parse_or_get_one_message),
	};

	return cmocka_run_group_tests(tests, NULL, forget);
}
