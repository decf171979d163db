// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "runtime/preload.h"

char **preload_environment(char **environment, G_GNUC_UNUSED const char *program_path)
{
	return environment;
}
