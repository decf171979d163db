/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Runs a command that only writes snapshots: stat, and top without a screen. */
#pragma once

#include "cli/options.h"

/* One report at the end, or if `periodic` one at each refresh. Returns the exit status. */
int report_run(const struct options *options, bool periodic);
