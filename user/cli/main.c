// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/usage.h"

static int (*const commands[COMMANDS])(const struct options *) = {
	[COMMAND_TOP] = command_top,	   [COMMAND_STAT] = command_stat,
	[COMMAND_PAUSES] = command_pauses, [COMMAND_PROFILE] = command_profile,
	[COMMAND_SERVE] = command_serve,   [COMMAND_CHECK] = command_check,
};

static int print(const char *text)
{
	g_autoptr(destination) out = NULL;

	if (destination_open(NULL, DESTINATION_STREAM, &out) ||
	    destination_write(out, text, strlen(text)))
		return EXIT_FAILURE;
	return EXIT_SUCCESS;
}

static int dispatch(const struct options *options)
{
	if (options->help) {
		g_autofree char *help = usage_help(options->command);

		return print(help);
	}
	if (options->version)
		return print("heaptop " HEAPTOP_VERSION "\n");
	return commands[options->command](options);
}

/* Otherwise the next file to be opened would take a closed stream's number, and our messages. */
static void reserve_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/", O_PATH | O_CLOEXEC);
}

int main(int argc, char **argv)
{
	struct options options;
	int status;

	reserve_standard_streams();
	setlocale(LC_CTYPE, "");
	status = options_parse(argc, argv, &options) ? EXIT_USAGE : dispatch(&options);
	options_clear(&options);
	return status;
}
