/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reports as JSON, one object on each line. docs/json.md describes them. */
#pragma once

#include "trace/snapshot.h"

/* With `recent`, also what happened since the previous snapshot. */
void report_json(GString *out, const struct snapshot *snapshot, bool recent);

void report_json_pause(GString *out, const struct pause_report *pause);
