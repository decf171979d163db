/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The `if (flags & BIT)` around a piece of code. Its branch is passed whether or not the flag is
 * set, and the kernel emulates it, so a runtime's dormant debug output marks a cheap probe site.
 */
#pragma once

#include "binary/binary.h"

#define GUARD_ANY_MASK 0

/*
 * uint64_t: the conditional jumps on a test of `mask`, one of which is passed shortly before each
 * time that the instruction at `address` runs. Empty if decoding does not show that.
 */
GArray *guards_find(struct binary *binary, uint64_t address, uint64_t mask);
