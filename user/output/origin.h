/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a cgroup path tells about where a process runs. */
#pragma once

#include "base/base.h"

/* Raw bytes from the path; NULL where it does not tell. A container has no unit. */
struct origin {
	char *unit;
	char *container; /* the short ID, or an LXC name */
	char *pod;	 /* the UID */
};

struct origin origin_from_cgroup(const char *path);
void origin_clear(struct origin *origin);

/* The container or else the unit, safe for a page; empty if there is neither. To g_free(). */
char *origin_name(const char *path);
