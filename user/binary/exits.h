/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where a call of a function ends, for timing it without a return probe. */
#pragma once

#include "binary/binary.h"

/* A return, or a jump out of the binary. Other callers may pass it too, at another stack depth. */
struct exit {
	uint64_t address;
	uint8_t condition; /* of a conditional jump, or HT_ALWAYS */
};

/*
 * Adds to `exits` those of the function at `entry`, and of the functions that it ends by jumping
 * to. False if there is none, or too many to probe.
 */
bool exits_find(struct binary *binary, uint64_t entry, GArray *exits);
