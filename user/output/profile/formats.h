/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The formats of a profile. Each appends a whole file to `out`. */
#pragma once

#include "profile/profile.h"

void profile_write_pprof(GString *out, const struct profile_report *report);
/* A line has one value: the bytes still allocated if the profile has them, else all bytes. */
void profile_write_folded(GString *out, const struct profile_report *report);
void profile_write_flame(GString *out, const struct profile_report *report);
void profile_write_table(GString *out, const struct profile_report *report);

/* One line on how many samples there are and what is missing, to g_free(). */
char *profile_summary(const struct profile_report *report);
