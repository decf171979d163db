/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The exporter's HTTP server. It answers on a thread of its own, from the last snapshot. */
#pragma once

#include "output/metrics.h"

struct server;

/* Call mhd_load() first. Takes over the listening socket. On failure it has said why. */
int server_start(int socket_fd, const struct metrics_options *options, uint64_t interval_ns,
		 const struct snapshot *first, struct server **server);

void server_update(struct server *server, const struct snapshot *snapshot);
void server_stop(struct server *server);
