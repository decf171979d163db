/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The commands. Each returns heaptop's exit status. */
#pragma once

#include "cli/options.h"

int command_top(const struct options *options);
int command_stat(const struct options *options);
int command_pauses(const struct options *options);
int command_profile(const struct options *options);
int command_serve(const struct options *options);
int command_check(const struct options *options);
