// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The largest sites and types, for a terminal. */
#include "output/figure.h"
#include "output/profile/formats.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define TOP_ROWS 20
#define CALLERS 2
#define MAX_NAME_CHARACTERS 100

struct entry {
	char *name;
	struct weights weights;
};

static struct short_text short_number(enum unit unit, double value)
{
	return figure_text(figure_of(unit, ACCURACY_EXACT, round(value)));
}

char *profile_summary(const struct profile_report *report)
{
	return g_strdup_printf("%s allocated in %s; %" PRIu64 " samples, %" PRIu64 " lost, %" PRIu64
			       " with a cut stack; %.1f%% of the bytes have no sampled stack",
			       short_number(UNIT_BYTES, report->bytes).text,
			       short_number(UNIT_NS, (double)report->duration_ns).text,
			       report->samples, report->lost_samples, report->cut_stacks,
			       100 * report->bytes_without_stack / MAX(report->bytes, 1));
}

/* Template arguments can fill a screen. */
static void append_name(GString *out, const char *raw)
{
	g_autofree char *name = text_printable(raw);

	if (g_utf8_strlen(name, -1) > MAX_NAME_CHARACTERS)
		g_string_append_printf(
			out, "%.*s...",
			(int)(g_utf8_offset_to_pointer(name, MAX_NAME_CHARACTERS) - name), name);
	else
		g_string_append(out, name);
}

static void append_frame(GString *out, const struct frame *frame)
{
	const char *slash = frame->file ? strrchr(frame->file, '/') : NULL;

	append_name(out, frame->function);
	if (!frame->file)
		return;
	g_string_append(out, " (");
	append_name(out, slash ? slash + 1 : frame->file);
	g_string_append_printf(out, frame->line ? ":%u)" : ")", frame->line);
}

/* What is inlined into a site is mostly the standard library, so the real functions are named. */
static const struct frame *outermost(const struct frame *frame)
{
	while (frame->inlined_into)
		frame = frame->inlined_into;
	return frame;
}

/* With its nearest callers, as the site itself is often a wrapper such as xmalloc(). */
static char *site_of(const struct profile_row *row)
{
	GString *site = g_string_new(NULL);

	append_frame(site, outermost(row->stack->frames[0]));
	for (unsigned i = 1; i <= CALLERS && i < row->stack->depth; i++) {
		g_string_append(site, " < ");
		append_name(site, outermost(row->stack->frames[i])->function);
	}
	return g_string_free(site, FALSE);
}

static char *type_of(const struct profile_row *row)
{
	return row->type ? text_printable(row->type) : NULL;
}

static int entry_compare(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->weights.live_bytes != b->weights.live_bytes)
		return a->weights.live_bytes > b->weights.live_bytes ? -1 : 1;
	if (a->weights.bytes != b->weights.bytes)
		return a->weights.bytes > b->weights.bytes ? -1 : 1;
	return strcmp(a->name, b->name);
}

static void entry_free(void *data)
{
	g_free(((struct entry *)data)->name);
	g_free(data);
}

static void append_entry(GString *out, const struct profile_report *report,
			 const struct entry *entry)
{
	const struct weights *weights = &entry->weights;

	if (report->live)
		g_string_append_printf(out, "%7s %7s ",
				       short_number(UNIT_BYTES, weights->live_bytes).text,
				       short_number(UNIT_COUNT, weights->live_objects).text);
	g_string_append_printf(
		out, "%9s %5.1f%% %7s  %s\n", short_number(UNIT_BYTES, weights->bytes).text,
		100 * weights->bytes / MAX(report->bytes, 1),
		weights->objects > 0 ? short_number(UNIT_COUNT, weights->objects).text : "?",
		entry->name);
}

static void append_ranking(GString *out, const struct profile_report *report, const char *title,
			   char *(*name_of)(const struct profile_row *row))
{
	g_autoptr(GHashTable) entries =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_free);
	g_autoptr(GList) ranking = NULL;
	unsigned shown = 0;

	array_for_each(const struct profile_row, row, report->rows) {
		g_autofree char *name = name_of(row);
		struct entry *entry = name ? g_hash_table_lookup(entries, name) : NULL;

		if (name && !entry) {
			entry = g_new0(struct entry, 1);
			entry->name = g_steal_pointer(&name);
			g_hash_table_insert(entries, entry->name, entry);
		}
		if (entry)
			weights_add(&entry->weights, &row->weights);
	}
	ranking = g_list_sort(g_hash_table_get_values(entries), entry_compare);
	if (ranking)
		g_string_append_printf(out, "\n%sALLOCATED  SHARE OBJECTS  %s\n",
				       report->live ? "   LIVE OBJECTS " : "", title);
	for (const GList *at = ranking; at && shown < TOP_ROWS; at = at->next, shown++)
		append_entry(out, report, at->data);
}

void profile_write_table(GString *out, const struct profile_report *report)
{
	g_autofree char *summary = profile_summary(report);

	g_string_append_printf(out, "%s\n", summary);
	append_ranking(out, report, "SITE < CALLERS", site_of);
	append_ranking(out, report, "TYPE", type_of);
}
