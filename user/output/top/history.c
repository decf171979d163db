// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/top/history.h"

#include <math.h>

#include "output/page.h"

#define RATES 32
#define PAUSES 10
#define LEVELS 7 /* short of a full block, so that rows stay apart */

struct track {
	uint64_t key;
	uint64_t refresh; /* the last that had the row */
	uint64_t count;
	float rates[RATES]; /* a ring; NAN where unknown */
	GArray *pauses;
};

struct history {
	GHashTable *tracks;
	uint64_t refresh;
};

static void forget_pauses(void *key G_GNUC_UNUSED, void *track, void *context G_GNUC_UNUSED)
{
	g_clear_pointer(&((struct track *)track)->pauses, g_array_unref);
}

static void track_free(void *track)
{
	forget_pauses(NULL, track, NULL);
	g_free(track);
}

/* g_int64_hash() of older GLib looks at the low half only. */
static unsigned hash_key(const void *key)
{
	return (unsigned)(*(const uint64_t *)key % G_MAXINT32);
}

struct history *history_new(void)
{
	struct history *history = g_new0(struct history, 1);

	history->tracks = g_hash_table_new_full(hash_key, g_int64_equal, NULL, track_free);
	return history;
}

void history_free(struct history *history)
{
	g_hash_table_unref(history->tracks);
	g_free(history);
}

static struct track *find_track(const struct history *history, uint64_t key)
{
	return g_hash_table_lookup(history->tracks, &key);
}

void history_add_rows(struct history *history, const GArray *rows)
{
	array_for_each(struct row, row, rows) {
		struct track *track = find_track(history, row_key(row));
		bool unknown = row->figures[ROW_RATE].accuracy == ACCURACY_UNKNOWN;

		if (!track) {
			track = g_new0(struct track, 1);
			track->key = row_key(row);
			g_hash_table_insert(history->tracks, &track->key, track);
		} else if (track->refresh == history->refresh) {
			continue; /* the row for all threads shares its process's track */
		}
		track->refresh = history->refresh;
		track->rates[track->count++ % RATES] = unknown ? NAN : (float)row_rate(row);
	}
}

void history_add_pauses(struct history *history, const GArray *pauses)
{
	array_for_each(struct pause_report, pause, pauses) {
		struct track *track = find_track(history, row_key_of(pause->process_id, 0));

		if (!track)
			continue;
		if (!track->pauses)
			track->pauses = g_array_new(FALSE, FALSE, sizeof(*pause));
		if (track->pauses->len == PAUSES)
			g_array_remove_index(track->pauses, 0);
		g_array_append_vals(track->pauses, pause, 1);
	}
}

static gboolean is_stale(void *key G_GNUC_UNUSED, void *track, void *history)
{
	return ((struct track *)track)->refresh != ((struct history *)history)->refresh;
}

void history_end_refresh(struct history *history)
{
	g_hash_table_foreach_remove(history->tracks, is_stale, history);
	history->refresh++;
}

void history_forget_pauses(struct history *history)
{
	g_hash_table_foreach(history->tracks, forget_pauses, NULL);
}

static float rate_before(const struct track *track, unsigned refreshes)
{
	if (!track || refreshes >= MIN(track->count, RATES))
		return NAN;
	return track->rates[(track->count - 1 - refreshes) % RATES];
}

char *history_sparkline(const struct history *history, const struct row *row, unsigned width)
{
	static const char *const blocks[LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇"};
	static const char *const letters[LEVELS] = {"_", ".", ":", "-", "=", "*", "#"};
	const char *const *levels = page_has_unicode() ? blocks : letters;
	const struct track *track = find_track(history, row_key(row));
	GString *line = g_string_new(STYLE_ACCENT);
	float most = 0;

	for (unsigned age = 0; age < width; age++)
		most = fmaxf(most, rate_before(track, age));
	for (unsigned age = width; age--;) {
		float rate = rate_before(track, age);

		if (isnan(rate))
			g_string_append_c(line, ' ');
		else if (rate == 0)
			g_string_append_printf(line, STYLE_FAINT "%s", levels[0]);
		else
			g_string_append_printf(line, STYLE_ACCENT "%s",
					       levels[lroundf(rate / most * (LEVELS - 1))]);
	}
	return g_string_free(line, FALSE);
}

const GArray *history_pauses(const struct history *history, uint64_t process_id)
{
	const struct track *track = find_track(history, row_key_of(process_id, 0));

	return track ? track->pauses : NULL;
}
