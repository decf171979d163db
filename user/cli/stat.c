// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/commands.h"
#include "cli/report.h"

int command_stat(const struct options *options)
{
	return report_run(options, false);
}
