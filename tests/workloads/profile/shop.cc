// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Allocates through operator new, from a template in a namespace, once for each line of input. */
#include <cstdio>
#include <unistd.h>
#include <vector>

namespace shop
{
template <typename Item> struct Cart {
	std::vector<Item> items;

	__attribute__((noinline)) void fill(size_t count)
	{
		items.reserve(count);
	}
};
} // namespace shop

int main()
{
	printf("ready %d\n", getpid());
	while (fflush(stdout), getchar() != EOF) {
		shop::Cart<long> cart;

		cart.fill(8 << 20);
		printf("%zu\n", cart.items.capacity() * sizeof(long));
	}
}
