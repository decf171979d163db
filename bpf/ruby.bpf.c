// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Ruby's pauses. One that starts a cycle moves the count of minor or of major collections. */
#include "bpf/pause.h"
#include "bpf/runtime_types.h"

enum {
	MINOR_AT_BEGIN,
	MAJOR_AT_BEGIN,
};

/* Part of objspace->profile, in gc.c up to Ruby 3.3 and in gc/default/default.c since. */
struct counts {
	__u64 minor;
	__u64 major;
	__u64 others[5];
	__u64 all;
};

static __always_inline bool read_counts(const struct hit *hit, struct counts *counts)
{
	__u64 address = 0;

	return hit_arg(hit, HT_RUBY_ARG_COUNT, &address) &&
	       !bpf_probe_read_user(counts, sizeof(*counts),
				    (void *)(address - __builtin_offsetof(struct counts, all)));
}

static __always_inline enum ht_ruby_kind kind_of(const struct ht_open_pause *open,
						 const struct counts *counts)
{
	/* Holds at the end of every pause, unless the layout is another. */
	if (!counts->all || counts->minor + counts->major != counts->all)
		return HT_RUBY_UNKNOWN;
	if (counts->major != open->scratch[MAJOR_AT_BEGIN])
		return HT_RUBY_MAJOR;
	return counts->minor != open->scratch[MINOR_AT_BEGIN] ? HT_RUBY_MINOR : HT_RUBY_STEP;
}

SEC("uprobe")
int ruby_pause(struct pt_regs *ctx)
{
	struct counts counts = {0};
	struct ht_pause_event pause;
	struct ht_open_pause *open;
	struct hit hit;

	open = pause_hit(ctx, &hit);
	if (!open)
		return 0;
	read_counts(&hit, &counts);
	if (hit.site->role == HT_ROLE_PAUSE_BEGIN) {
		open->scratch[MINOR_AT_BEGIN] = counts.minor;
		open->scratch[MAJOR_AT_BEGIN] = counts.major;
		pause_begin(&hit, open);
	} else if (pause_end(&hit, open, &pause)) {
		pause.kind = kind_of(open, &counts);
		pause_commit(&pause);
	}
	return 0;
}
