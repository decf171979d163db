// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Has the marks of a NativeAOT program. The real compiler is only to be had from NuGet. */
#include <stdio.h>
#include <unistd.h>

__attribute__((used)) static const char version[] = "@(#)Version 9.0.1 @Commit: 0";

__attribute__((section("__managedcode"))) int main(void)
{
	printf("ready %d\n", getpid());
	fflush(stdout);
	return getchar() != EOF;
}
