// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The input is a place in a real Go program, and faults in what is read of its line tables. */
#include "fuzz.h"

#include "profile/go/go.h"

#define USUAL_READS 48

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct binary *binary;
	static GElf_Shdr text;
	struct profile *profile = profile_new(false);
	uint32_t place = fuzz_take_number(&data, &size);
	struct go_lines *lines;
	GPtrArray *frames;

	if (!binary) {
		binary = fuzz_open_binary();
		g_assert(binary && binary_section(binary, ".text", &text));
	}
	lines = go_lines_open(binary);
	g_assert(lines);
	faults_begin(data, size, USUAL_READS);
	frames = go_lines_at(lines, text.sh_addr + place % text.sh_size, profile);
	faults_end();
	if (frames) {
		g_assert(frames->len > 0);
		g_ptr_array_unref(frames);
	}
	go_lines_free(lines);
	profile_free(profile);
	return 0;
}
