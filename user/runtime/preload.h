/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Starts commands with the counting library. */
#pragma once

#include "binary/binary.h"

/*
 * Takes and returns an array as from g_get_environ(). It stays as it is where the library is not
 * installed, or cannot or should not load into the program at `program_path`.
 */
char **preload_environment(char **environment, const char *program_path);

bool preload_is_library(struct binary *binary);
