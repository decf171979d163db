// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Times a call of a function, without a return probe. The depth of the stack tells the outermost
 * call from recursive ones, and from other callers of shared code.
 */
#include "bpf/pause.h"
#include "bpf/runtime_types.h"

enum {
	FRAME,
	RETURN_ADDRESS,
};

/* longjmp() or an exception may have left the call, and the next one then overwrites its frame. */
static __always_inline bool call_goes_on(const struct ht_open_pause *open)
{
	__u64 found = 0;

	if (open->scratch[RETURN_ADDRESS])
		bpf_probe_read_user(&found, sizeof(found), (void *)open->scratch[FRAME]);
	return open->begin_ns && found == open->scratch[RETURN_ADDRESS];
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

	open = pause_hit(ctx, &hit);
	if (!open || !hit_arg(&hit, HT_FUNCTION_ARG_FRAME, &frame))
		return 0;
	if (hit.site->role == HT_ROLE_PAUSE_END) {
		if (frame == open->scratch[FRAME] && call_goes_on(open) && leaves(ctx, hit.site) &&
		    pause_end(&hit, open, &pause))
			pause_commit(&pause);
	} else if (frame >= open->scratch[FRAME] || !call_goes_on(open)) {
		open->scratch[FRAME] = frame;
		open->scratch[RETURN_ADDRESS] = 0;
		hit_arg(&hit, HT_FUNCTION_ARG_RETURN_ADDRESS, &open->scratch[RETURN_ADDRESS]);
		pause_begin(&hit, open);
	}
	return 0;
}
