/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where output goes. Open it before the run, so that a bad path costs no measurement. */
#pragma once

#include "base/base.h"

typedef struct destination destination;

enum destination_mode {
	DESTINATION_REPORT, /* each write replaces a regular file, atomically */
	DESTINATION_STREAM, /* the first write empties a regular file; later ones append */
};

/* NULL and "-" are standard output. Pipes and devices are written in place. Failures are said. */
int destination_open(const char *path, enum destination_mode mode, destination **out);
int destination_write(destination *out, const void *data, size_t size);
void destination_close(destination *out);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(destination, destination_close)
