/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A profile by function names alone, as folded stacks and flame graphs show it. */
#pragma once

#include "profile/profile.h"

struct path {
	/* Printable, root first, and the type last. Equal names have one address. */
	GPtrArray *names;
	struct weights weights;
};

typedef struct {
	GArray *list; /* struct path, all different, in the order of their names */
	GStringChunk *texts;
} path_list;

/* Where processes of different names are in the profile, each path starts with that name. */
path_list paths_of(const struct profile_report *report);
void paths_clear(path_list *paths);

/* How many names the two have in common at the start. */
unsigned path_shared(const struct path *a, const struct path *b);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(path_list, paths_clear)
