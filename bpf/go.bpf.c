// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Sites where Go holds the time since the pause began, by its own clock, in HT_ARG_PRIVATE. */
#include "bpf/pause.h"

SEC("uprobe")
int go_pause_timed(struct pt_regs *ctx)
{
	struct ht_pause_event pause;
	struct ht_open_pause *open;
	__u64 elapsed_ns = 0;
	struct hit hit;

	open = pause_hit(ctx, &hit);
	if (!open || !hit_arg(&hit, HT_ARG_PRIVATE, &elapsed_ns) || (__s64)elapsed_ns < 0)
		return 0;
	if (hit.site->role == HT_ROLE_PAUSE_STOPPED) {
		open->stopped_ns = open->begin_ns + elapsed_ns;
	} else if (pause_end(&hit, open, &pause)) {
		pause.pause_ns = elapsed_ns;
		pause_commit(&pause);
	}
	return 0;
}
