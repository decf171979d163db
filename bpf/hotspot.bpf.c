// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Safepoints. An operation's name does not tell whether it ended in a full collection. */
#include "bpf/hotspot_types.h"
#include "bpf/pause.h"

enum {
	COLLECTIONS_AT_BEGIN
};

static __always_inline __u64 describe(const struct hit *hit, __u64 operation, __u64 before)
{
	__u64 after = HT_UNKNOWN;
	__u64 bias = 0;
	__u64 changed;

	if (operation)
		hit_arg(hit, HT_HOTSPOT_ARG_BIAS, &bias);
	operation = (operation - bias) & HT_HOTSPOT_OPERATION_MASK;
	if (before == HT_UNKNOWN || !hit_arg(hit, HT_HOTSPOT_ARG_COLLECTIONS, &after))
		return operation;
	changed = before ^ after;
	return operation | HT_HOTSPOT_COUNTED | (changed ? HT_HOTSPOT_COLLECTED : 0) |
	       (changed >> 32 ? HT_HOTSPOT_COLLECTED_FULLY : 0);
}

SEC("uprobe")
int hotspot_safepoint(struct pt_regs *ctx)
{
	struct ht_pause_event pause;
	struct ht_open_pause *open;
	struct hit hit;
	__u64 before;

	open = pause_hit(ctx, &hit);
	if (!open)
		return 0;
	/* The count is stored inverted, so that a new state holds HT_UNKNOWN. */
	before = ~open->scratch[COLLECTIONS_AT_BEGIN];
	if (hit.site->role == HT_ROLE_PAUSE_BEGIN) {
		pause_begin(&hit, open);
		before = HT_UNKNOWN;
		hit_arg(&hit, HT_HOTSPOT_ARG_COLLECTIONS, &before);
		open->scratch[COLLECTIONS_AT_BEGIN] = ~before;
	} else if (pause_end(&hit, open, &pause)) {
		pause.kind = describe(&hit, pause.kind, before);
		pause_commit(&pause);
	}
	return 0;
}
