/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Probes that the user names, with --allocator and --pause-probes. */
#pragma once

#include "runtime/plan.h"

/* 0, or -EINVAL once they have said what is wrong with the option's value. */
int custom_check_allocator(const char *spec);
int custom_check_pause_probes(const char *spec);

/*
 * An interned sentence for each name in `request` that none of `binaries` has, with the nearest
 * names that they do have. This reads their symbols, unless the request names nothing.
 */
GPtrArray *custom_missing(const struct plan_request *request, const GPtrArray *binaries);
