// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/mhd.h"

#include <dlfcn.h>

#include "base/base.h"

struct mhd mhd;

static const struct {
	const char *name;
	void *pointer;
} functions[] = {
	{"MHD_start_daemon", &mhd.start_daemon},
	{"MHD_stop_daemon", &mhd.stop_daemon},
	{"MHD_get_connection_info", &mhd.get_connection_info},
	{"MHD_lookup_connection_value", &mhd.lookup_connection_value},
	{"MHD_create_response_from_buffer_with_free_callback_cls", &mhd.create_response},
	{"MHD_add_response_header", &mhd.add_response_header},
	{"MHD_queue_response", &mhd.queue_response},
	{"MHD_destroy_response", &mhd.destroy_response},
};

int mhd_load(void)
{
	void *library = dlopen("libmicrohttpd.so.12", RTLD_NOW);

	for (unsigned i = 0; i < G_N_ELEMENTS(functions); i++) {
		void *function = library ? dlsym(library, functions[i].name) : NULL;

		if (!function)
			return fail(-ENOENT, "cannot serve: %s; install libmicrohttpd12",
				    dlerror());
		*(void **)functions[i].pointer = function;
	}
	return 0;
}
