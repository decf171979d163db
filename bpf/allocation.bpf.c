// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Counts calls of an allocator's entry points. */
#include "bpf/site.h"
#include "bpf/sample.h"

static __always_inline bool read_argument(struct pt_regs *ctx, const struct hit *hit,
					  enum ht_arg arg, __u64 *value)
{
	const struct ht_operand *operand = &hit->site->args[arg];

	if (operand->base != HT_BASE_REGISTER || operand->loads)
		return hit_arg(hit, arg, value);
	*value = narrow(arch_argument_register(ctx, operand->index), operand) + operand->offset[0];
	return true;
}

#define TEXT_PIECE_BYTES 128
#define MAX_TEXT_PIECES (1 << 17)

struct text {
	__u64 address;
	__u64 length;
	__u64 limit;
	bool ended;
};

static long measure_piece(__u32 index __attribute__((unused)), struct text *text)
{
	char piece[TEXT_PIECE_BYTES];
	long size = bpf_probe_read_user_str(piece, sizeof(piece),
					    (void *)(text->address + text->length));

	if (size <= 0)
		return true;
	text->length += size - 1;
	text->ended = size < TEXT_PIECE_BYTES || text->length >= text->limit;
	return text->ended;
}

/* A string that is not resident, or runs to many megabytes, leaves the count a lower bound. */
static __always_inline __u64 copied_bytes(struct pt_regs *ctx, const struct hit *hit)
{
	struct text text = {.limit = HT_MAX_REQUEST};

	read_argument(ctx, hit, HT_ARG_TEXT, &text.address);
	if (hit->site->args[HT_ARG_COUNT].base)
		read_argument(ctx, hit, HT_ARG_COUNT, &text.limit);
	if (!text.address)
		return 0;
	bpf_loop(MAX_TEXT_PIECES, measure_piece, &text, 0);
	thread_count(hit->thread, hit->site->heap, 0, 0);
	for (int i = 0; i < HT_LANES; i++) {
		struct ht_count *lane = &hit->thread->record.lanes[i];

		lane->incomplete |= !text.ended & (lane->heap == hit->site->heap);
	}
	return (text.length < text.limit ? text.length : text.limit) + 1;
}

static __always_inline __u64 requested_bytes(struct pt_regs *ctx, const struct hit *hit)
{
	__u64 count = 0;
	__u64 size = 0;

	if (hit->site->args[HT_ARG_TEXT].base)
		return copied_bytes(ctx, hit);
	read_argument(ctx, hit, HT_ARG_SIZE, &size);
	if (hit->site->args[HT_ARG_COUNT].base) {
		read_argument(ctx, hit, HT_ARG_COUNT, &count);
		size = count && size <= HT_MAX_REQUEST / count ? size * count : 0;
	}
	return size < HT_MAX_REQUEST ? size : 0;
}

/*
 * A file can be reached as two, such as through an overlay and beneath it. If a process is armed
 * for both, as it is after an exec from one to the other, each trap runs this program twice.
 */
static __always_inline bool is_repeat(struct pt_regs *ctx, const struct hit *hit)
{
	struct thread *thread = hit->thread;
	__u64 address = arch_instruction_pointer(ctx);

	if (address == thread->last_address && hit->site->heap == thread->last_heap &&
	    hit->site_id != thread->last_site_id)
		return true;
	thread->last_address = address;
	thread->last_heap = hit->site->heap;
	thread->last_site_id = hit->site_id;
	return false;
}

SEC("uprobe")
int allocation(struct pt_regs *ctx)
{
	struct hit hit;
	bool nested;
	__u64 size;

	if (!hit_begin(ctx, &hit) || is_repeat(ctx, &hit))
		return 0;
	nested = hit.thread->nested;
	hit.thread->nested = hit.site->forwards && (hit.site->condition == HT_ALWAYS ||
						    arch_condition_holds(ctx, hit.site->condition));
	if (nested || hit.site->role == HT_ROLE_NESTED_CALL)
		return 0;
	size = requested_bytes(ctx, &hit);
	thread_count(hit.thread, hit.site->heap, size, 1);
	hit.thread->entry_bytes = size;
	if (config.sampling)
		hit_charge_sampling(&hit, sample_allocation(ctx, &hit, size, HT_FROM_PROBE));
	return 0;
}

/* No machine has the memory for more, so the request fails, and then may be tried again. */
#define MAX_LARGE_REQUEST (1ULL << 40)

#define SAME_CALL_NS 100000
#define ROUNDING_BYTES 4608ULL /* a page and a header, and well below any large request */

static __always_inline bool is_about(__u64 size, __u64 other)
{
	return size - other + ROUNDING_BYTES < 2 * ROUNDING_BYTES;
}

/*
 * realloc() may look at the size and then call what looks at it again. A new call that is taken for
 * such a one is only left to the windows.
 */
static __always_inline bool is_same_call(struct pt_regs *ctx, const struct hit *hit, __u64 size)
{
	struct large_hit last = hit->thread->large;
	struct large_hit now = {bpf_ktime_get_ns(), size, arch_register(ctx, HT_STACK_POINTER),
				hit->site_id};

	hit->thread->large = now;
	return now.site_id != last.site_id && now.stack_pointer <= last.stack_pointer &&
	       now.time_ns - last.time_ns < SAME_CALL_NS && is_about(now.size, last.size);
}

/* Inside the allocator. Windows estimate only what this does not count, and all calls. */
SEC("uprobe")
int large_allocation(struct pt_regs *ctx)
{
	struct ht_count *lane;
	struct hit hit;
	__u64 size = 0;
	bool counted;

	/* The link of another level may be slow to close. */
	if (!hit_begin(ctx, &hit) || hit.site->large_level != hit.process->large_level)
		return 0;
	budget_charge_large(hit.process, hit.thread->slot,
			    status.trap_ns[hit.site->trap % HT_TRAPS]);
	if (!hit_arg(&hit, HT_ARG_SIZE, &size) || size > MAX_LARGE_REQUEST ||
	    is_same_call(ctx, &hit, size))
		return 0;
	/* Entry points are armed a little before a window, and stay so a little after it. */
	counted = hit.thread->watched || is_about(size, hit.thread->entry_bytes);
	hit.thread->entry_bytes = 0;
	lane = thread_count(hit.thread, hit.site->heap, counted ? 0 : size, 0);
	if (lane && counted)
		lane->large_bytes += size;
	if (config.sampling && counted)
		sample_mark_large(&hit);
	else if (config.sampling)
		hit_charge_sampling(&hit, sample_allocation(ctx, &hit, size, HT_FROM_LARGE_SITE));
	return 0;
}
