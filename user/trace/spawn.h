/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the command's program, and starts it as a shell would have. */
#pragma once

#include "trace/command.h"

#define STATUS_CANNOT_RUN 126

/* The PID, or a negative errno. `held` tells whether the calling thread is now its tracer. */
pid_t spawn_command(const struct command_setup *setup, bool *held);
