/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What tracing a process would measure. It only reads: nothing is attached. */
#pragma once

#include "runtime/plan.h"

#include <jansson.h>

/* An element of "processes" in `check --format json`. Its "problems" would stop a trace. */
json_t *check_process(pid_t pid, const struct plan_request *request);

/* Printable text, or null for NULL. */
json_t *check_string(const char *text);
