// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* root;...;leaf BYTES */
#include "output/profile/formats.h"
#include "output/profile/paths.h"

void profile_write_folded(GString *out, const struct profile_report *report)
{
	g_auto(path_list) paths = paths_of(report);

	array_for_each(const struct path, path, paths.list) {
		double bytes = report->live ? path->weights.live_bytes : path->weights.bytes;

		if (bytes < 1)
			continue;
		for (unsigned i = 0; i < path->names->len; i++) {
			size_t start = out->len;

			/* The format has no way to quote the one in Rust's [u8; 4]. */
			g_string_append(out, path->names->pdata[i]);
			g_strdelimit(out->str + start, ";", ':');
			g_string_append_c(out, i + 1 < path->names->len ? ';' : ' ');
		}
		g_string_append_printf(out, "%.0f\n", bytes);
	}
}
