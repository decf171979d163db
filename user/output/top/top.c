// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/top/top.h"

struct top *top_new(const struct listing *listing, uint64_t row_limit)
{
	struct top *top = g_new0(struct top, 1);

	top->listing = *listing;
	top->row_limit = row_limit;
	top->filter = g_string_new(NULL);
	top->history = history_new();
	top->rows = g_array_new(FALSE, FALSE, sizeof(struct row));
	top->arranged = g_ptr_array_new();
	return top;
}

void top_free(struct top *top)
{
	g_clear_pointer(&top->snapshot, snapshot_free);
	g_array_unref(top->rows);
	g_ptr_array_unref(top->arranged);
	history_free(top->history);
	g_string_free(top->filter, TRUE);
	g_free(top);
}

void top_rearrange(struct top *top)
{
	if (!top->snapshot)
		return;
	g_array_unref(top->rows);
	g_ptr_array_unref(top->arranged);
	top->rows = (top->listing.threads ? rows_of_threads : rows_of_processes)(top->snapshot);
	top->arranged = listing_arrange(&top->listing, top->rows, top->filter->str);
	if (top->row_limit && top->arranged->len > top->row_limit)
		g_ptr_array_set_size(top->arranged, (int)top->row_limit);
	for (unsigned i = 0; top->following && i < top->arranged->len; i++)
		if (row_key(top->arranged->pdata[i]) == top->cursor_key)
			top->cursor = i;
	top->cursor = MIN(top->cursor, MAX(top->arranged->len, 1) - 1);
}

static bool has_process(const struct snapshot *snapshot, uint64_t id)
{
	array_for_each(struct process_report, process, snapshot->processes)
		if (process->id == id)
			return true;
	return false;
}

void top_update(struct top *top, struct snapshot *snapshot, const GArray *pauses)
{
	g_autoptr(GArray) processes = NULL;

	top->detail_gone = top->view == VIEW_DETAIL && !has_process(snapshot, top->detail_id);
	if (top->snapshot && (top->frozen || top->detail_gone)) {
		top->skipped = true;
		snapshot_free(snapshot);
		return;
	}
	if (top->skipped) /* so that no list of pauses has a hole */
		history_forget_pauses(top->history);
	top->skipped = false;
	g_clear_pointer(&top->snapshot, snapshot_free);
	top->snapshot = snapshot;
	top_rearrange(top);
	processes = top->listing.threads ? rows_of_processes(snapshot) : NULL;
	if (processes)
		history_add_rows(top->history, processes);
	history_add_rows(top->history, top->rows);
	history_add_pauses(top->history, pauses);
	history_end_refresh(top->history);
}
