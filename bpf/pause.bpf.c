// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Runs the pause roles, and keeps the totals. */
#include "bpf/pause.h"

__noinline int pause_commit(struct ht_pause_event *pause)
{
	struct ht_pause_cell empty = {0};
	struct ht_pause_cell *cell;
	struct ht_pause_key key;

	if (!pause || !status.counting)
		return 0;
	key = (struct ht_pause_key){pause->collector, pause->kind, ht_bucket_of(pause->pause_ns),
				    0};
	cell = bpf_map_lookup_elem(&pause_cells, &key);
	if (!cell) {
		bpf_map_update_elem(&pause_cells, &key, &empty, BPF_NOEXIST);
		cell = bpf_map_lookup_elem(&pause_cells, &key);
	}
	if (!cell) {
		count_one(&status.lost_pauses);
		return 0;
	}
	if (pause->pause_ns > cell->max_ns)
		cell->max_ns = pause->pause_ns;
	if (pause->stopping_ns != HT_UNKNOWN) {
		__sync_fetch_and_add(&cell->stopping_ns, pause->stopping_ns);
		count_one(&cell->stopping_pauses);
	}
	if (pause->survived_bytes != HT_UNKNOWN) {
		__sync_fetch_and_add(&cell->survived_bytes, pause->survived_bytes);
		count_one(&cell->survived_pauses);
	}
	__sync_fetch_and_add(&cell->pause_ns, pause->pause_ns);
	count_one(&cell->pauses);
	/* User space polls this ring: waking it from here would lengthen the pause. */
	if (config.pause_events &&
	    bpf_ringbuf_output(&pause_events, pause, sizeof(*pause), BPF_RB_NO_WAKEUP))
		count_one(&status.lost_pause_events);
	return 0;
}

SEC("uprobe")
int pause_site(struct pt_regs *ctx)
{
	struct ht_pause_event event;
	struct ht_open_pause *open;
	struct hit hit;

	open = pause_hit(ctx, &hit);
	if (!open)
		return 0;
	switch (hit.site->role) {
	case HT_ROLE_PAUSE_BEGIN:
		pause_begin(&hit, open);
		break;
	case HT_ROLE_PAUSE_STOPPED:
		pause_stopped(&hit, open);
		break;
	case HT_ROLE_PAUSE_KIND:
		pause_take_kind(&hit, open);
		break;
	case HT_ROLE_PAUSE_END:
		if (pause_end(&hit, open, &event))
			pause_commit(&event);
		break;
	default:
		break;
	}
	return 0;
}
