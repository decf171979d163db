/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Loads each uprobe or breakpoint program when it is first needed. The verifier takes milliseconds
 * for one, and most runs need few of them.
 */
#pragma once

#include "base/base.h"

#define PROGRAMS_ALLOCATION "allocation"

#define PROGRAMS_RETURN_ZERO                                                                       \
	{.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},                               \
	{                                                                                          \
		.code = BPF_JMP | BPF_EXIT                                                         \
	}

/* Call before the object is opened. Those programs are then loaded as empty stand-ins. */
void programs_defer(int attach_type);

/* A descriptor, or a negative errno. */
int programs_get(const char *name);
int programs_load_all(void);

void programs_forget(void);
