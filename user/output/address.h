/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where the exporter listens. */
#pragma once

#include <netdb.h>

#include "base/base.h"

struct address {
	char host[NI_MAXHOST]; /* empty for every interface */
	uint16_t port;	       /* 0 lets the kernel choose */
};

/* HOST:PORT, [IPV6]:PORT or :PORT. A part that is left out with its colon keeps its value. */
int address_parse(const char *text, struct address *address);

/* Returns a listening socket, or says why not. */
int address_listen(const struct address *address);

/* What a socket is bound to, as a URL has it. To g_free(). */
char *address_of_socket(int fd);
