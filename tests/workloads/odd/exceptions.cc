// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// For each line of input, throws through operator new, which a return probe would break.
#include <cstdio>
#include <new>

static void *volatile block;
static volatile std::size_t too_much = std::size_t(1) << 62;

int main()
{
	char line[16];

	std::puts("ready");
	while (std::fflush(stdout) == 0 && std::fgets(line, sizeof(line), stdin)) {
		int caught = 0;

		for (int i = 0; i < 100; i++) {
			try {
				block = operator new(too_much);
			} catch (const std::bad_alloc &) {
				caught++;
			}
		}
		std::printf("caught %d\n", caught);
	}
}
