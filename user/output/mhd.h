/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* libmicrohttpd, loaded on demand: linked in, it and GnuTLS would add 3 MB to every command. */
#pragma once

#include <microhttpd.h>

struct mhd {
	typeof(MHD_start_daemon) *start_daemon;
	typeof(MHD_stop_daemon) *stop_daemon;
	typeof(MHD_get_connection_info) *get_connection_info;
	typeof(MHD_lookup_connection_value) *lookup_connection_value;
	typeof(MHD_create_response_from_buffer_with_free_callback_cls) *create_response;
	typeof(MHD_add_response_header) *add_response_header;
	typeof(MHD_queue_response) *queue_response;
	typeof(MHD_destroy_response) *destroy_response;
};

extern struct mhd mhd;

/* Fills in `mhd`, or says why not. */
int mhd_load(void);
