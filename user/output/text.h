/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* stat and pauses for people. */
#pragma once

#include "trace/snapshot.h"

/* Lists at most `limit` processes, unless that is 0, and only the busiest threads unless asked. */
void report_text(GString *page, const struct snapshot *snapshot, uint64_t limit, bool all_threads);

/* With `process`, lines start with the PID and name. */
void report_text_pause_titles(GString *page, bool process);
void report_text_pause(GString *page, const struct pause_report *pause, bool process);
