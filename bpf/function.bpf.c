// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Times a function from its entry to its end, without a return probe. HT_ARG_PRIVATE is where the
 * return address lies, which tells the outermost call from recursive ones and from other callers
 * of shared code.
 */
#include "bpf/pause.h"

enum {
	FRAME,
	RETURN_ADDRESS,
};

static __always_inline __u64 return_address_at(__u64 frame)
{
	__u64 address = 0;

	bpf_probe_read_user(&address, sizeof(address), (void *)frame);
	return address;
}

/* longjmp() or an exception may have left the call, and the next one then overwrites its frame. */
static __always_inline bool call_goes_on(const struct ht_open_pause *open)
{
	return open->begin_ns &&
	       return_address_at(open->scratch[FRAME]) == open->scratch[RETURN_ADDRESS];
}

static __always_inline bool leaves(struct pt_regs *ctx, const struct ht_site *site)
{
	return site->condition == HT_ALWAYS || arch_condition_holds(ctx, site->condition);
}

SEC("uprobe")
int function_pause(struct pt_regs *ctx)
{
	struct ht_pause_event pause;
	struct ht_open_pause *open;
	__u64 frame = 0;
	struct hit hit;

	if (!hit_begin(ctx, &hit))
		return 0;
	open = pause_state(&hit);
	if (!open || !hit_arg(&hit, HT_ARG_PRIVATE, &frame))
		return 0;
	if (hit.site->role == HT_ROLE_PAUSE_END) {
		if (frame == open->scratch[FRAME] && call_goes_on(open) && leaves(ctx, hit.site) &&
		    pause_end(&hit, open, &pause))
			pause_commit(&pause);
	} else if (frame >= open->scratch[FRAME] || !call_goes_on(open)) {
		open->scratch[FRAME] = frame;
		open->scratch[RETURN_ADDRESS] = return_address_at(frame);
		pause_begin(&hit, open);
	}
	return 0;
}
