/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The arguments and kind codes of the programs for functions, V8 and Ruby. */
#pragma once

#include "bpf/heaptop.h"

/* The stack pointer, and, if the site is an entry, the return address that it points to. */
#define HT_FUNCTION_ARG_FRAME (HT_ARG_PRIVATE + 0)
#define HT_FUNCTION_ARG_RETURN_ADDRESS (HT_ARG_PRIVATE + 1)

#define HT_V8_ARG_TRACER (HT_ARG_PRIVATE + 0) /* tells one isolate from another */
#define HT_V8_ARG_SIZE_BEFORE (HT_ARG_PRIVATE + 1)
#define HT_V8_ARG_SIZE_AFTER (HT_ARG_PRIVATE + 2)

#define HT_RUBY_ARG_COUNT (HT_ARG_PRIVATE + 0) /* the address of GC.count */

enum ht_ruby_kind {
	HT_RUBY_UNKNOWN,
	HT_RUBY_MINOR,
	HT_RUBY_MAJOR,
	HT_RUBY_STEP,
};
