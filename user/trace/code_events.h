/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Tells when a process maps a file as code, as dlopen() and the dynamic loader do. */
#pragma once

#include "process/proc.h"

struct code_events;

/* `mapping` has no path. It is NULL if events were lost, and any process may have new code. */
typedef void code_event_fn(void *context, pid_t pid, const struct mapping *mapping);

/* NULL, with errno set, on failure. */
struct code_events *code_events_open(code_event_fn *handle, void *context);
void code_events_close(struct code_events *events);

int code_events_fd(const struct code_events *events);
void code_events_consume(struct code_events *events);
