/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The tables of commands and options, which the parser and --help share. */
#pragma once

#include "cli/options.h"

struct command_usage {
	const char *name;
	const char *help;
};

struct option_usage {
	const char *name;
	char letter;	      /* or 0 */
	const char *argument; /* its name in the help; NULL for a flag */
	unsigned commands;    /* a bit for each enum command that takes it */
	/* Stores `text` in `field`. Returns NULL, or what the text should have been. */
	const char *(*parse)(const char *text, void *field);
	size_t field; /* offset in struct options */
	const char *help;
};

extern const struct command_usage command_usages[COMMANDS];
extern const struct option_usage option_usages[]; /* ends with a NULL name */

/* For `top`, the default command, this describes all commands. To g_free(). */
char *usage_help(enum command command);

/* Such as "top, stat and serve". To g_free(). */
char *usage_commands(unsigned commands);
