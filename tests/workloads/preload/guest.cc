// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A C++ program or plug-in. With OWN_NEW it has an operator new of its own, over a static pool.
 * It prints what it sees, and its thread named "guest" allocates 1,000 blocks of 1,024 bytes.
 */
#include <cstdio>
#include <cstdlib>
#include <new>
#include <pthread.h>
#include <sys/prctl.h>

static int own_calls;

#ifdef OWN_NEW
void *operator new(size_t size)
{
	alignas(16) static char pool[2048];

	own_calls++;
	return size <= sizeof(pool) ? pool : throw std::bad_alloc();
}

void operator delete(void *) noexcept
{
}

void operator delete(void *, size_t) noexcept
{
}
#endif

static void *allocate(void *)
{
	prctl(PR_SET_NAME, "guest");
	for (int i = 0; i < 1000; i++)
		operator delete(operator new(1024));
	return nullptr;
}

extern "C" int run()
{
	pthread_t thread;

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
	for (int i = 0; i < 2; i++) {
		try {
			static volatile size_t impossible = 1ULL << 60;

			operator delete(operator new(impossible));
		} catch (const std::bad_alloc &) {
			puts("caught");
		}
	}
#endif
	pthread_create(&thread, nullptr, allocate, nullptr);
	pthread_join(thread, nullptr);
	printf("own calls %d\n", own_calls);
	return 0;
}

int main()
{
	return run();
}
