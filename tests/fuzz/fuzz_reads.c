// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The input is faults in what the adapters read from a real runtime's file. */
#include "fuzz.h"

static size_t analyse(const uint8_t *data, size_t size, size_t usual_reads)
{
	struct binary *binary;

	faults_begin(data, size, usual_reads);
	binary = fuzz_open_binary();
	if (binary)
		g_ptr_array_unref(fuzz_plans(binary, true));
	binary_unref(binary);
	return faults_end();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static size_t usual_reads;

	if (!usual_reads) {
		usual_reads = analyse(NULL, 0, 0);
		g_assert(usual_reads > 0);
	}
	analyse(data, size, usual_reads);
	return 0;
}
