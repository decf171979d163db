/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A program without a C library or an allocator. It says "ready" and waits for a signal. */

/* The 32-bit system call numbers, which `int $0x80` takes in 64-bit programs too. */
enum {
	CALL_WRITE = 4,
	CALL_PAUSE = 29,
};

void start(void);

static void call(int number, int fd, const char *text, int length)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(fd), "c"(text), "d"(length) : "memory");
}

void start(void)
{
	static const char ready[] = "ready\n";

	call(CALL_WRITE, 1, ready, sizeof(ready) - 1);
	for (;;)
		call(CALL_PAUSE, 0, 0, 0);
}
