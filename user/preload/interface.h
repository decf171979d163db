/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What heaptop knows about its preload library, beside the block in bpf/heaptop.h. */
#pragma once

#include "bpf/heaptop.h"

#define PRELOAD_LIBRARY "libheaptop-preload.so"
/* How a command's LD_PRELOAD names it, below the folder that holds it; preload.mk says why. */
#define PRELOAD_COMMAND_PATH "preload/$PLATFORM/" PRELOAD_LIBRARY
#define PRELOAD_STATE_SYMBOL "heaptop_preload_state"

/* Sets the least mean gap between samples. */
#define PRELOAD_SAMPLE_VARIABLE "HEAPTOP_SAMPLE_BYTES"
#define PRELOAD_SAMPLE_BYTES (128 << 10)

/* AddressSanitizer otherwise ends a program in which another library comes before its own. */
#define PRELOAD_ASAN_OPTION "verify_asan_link_order=0"

/* Not just 1: until the dynamic linker has mapped the data, other bytes of the file lie there. */
#define PRELOAD_READY 0x79646572

struct preload_state {
	__u32 heap; /* enum ht_preload_heap */
	__u32 ready;
};
