/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Ways into a stripped CoreCLR: a shared runtime's libcoreclr.so, or a single-file app. */
#pragma once

#include "binary/code.h"

bool coreclr_is_runtime(struct binary *binary);

/* Such as ".NET 8.0.1525.16413", for notes. Interned. */
const char *coreclr_version(struct binary *binary);

/* The native function behind a managed method that is an FCall, or 0. */
uint64_t coreclr_fcall(struct binary *binary, const char *name);

/*
 * Finds the function that writes each of the LTTng `events`, such as "DotNETRuntime:GCStart_V2",
 * or 0. It gets the event's fields as arguments. Returns whether all were found.
 */
bool coreclr_event_functions(struct binary *binary, const char *const *events, size_t count,
			     uint64_t *functions);

/* Visits the function that starts at `entry`, in order of address. Nothing if `entry` is 0. */
void coreclr_walk_function(struct binary *binary, uint64_t entry, code_visit_fn *visit,
			   void *context);

/* The zero-initialised variable that an instruction names, directly or through the GOT, or 0. */
uint64_t coreclr_variable(struct binary *binary, const struct instruction *instruction);

/* The first such variable in a function, or 0. */
uint64_t coreclr_first_variable(struct binary *binary, uint64_t entry);
