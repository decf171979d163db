// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/pause_ledger.h"

/* Kind codes come from the target, which could make up any number of them. */
#define MAX_KINDS 256

static void clear_kind(void *data)
{
	struct pause_kind_report *kind = data;

	pause_stats_clear(&kind->total);
	pause_stats_clear(&kind->recent);
}

static void free_account(void *data)
{
	struct collector_account *account = data;

	g_array_unref(account->kinds);
	g_array_unref(account->regions);
	g_free(account);
}

GPtrArray *pause_ledger_new(void)
{
	return g_ptr_array_new_with_free_func(free_account);
}

struct collector_account *pause_ledger_account(GPtrArray *ledger, uint8_t id, const char *runtime,
					       pid_t tid)
{
	struct collector_account fresh = {.id = id, .tid = tid, .runtime = runtime};

	list_for_each(struct collector_account, account, ledger) {
		if (account->id != id)
			continue;
		if (account->tid == tid)
			return account;
		if (account->accuracy == ACCURACY_UNKNOWN) {
			fresh.accuracy = account->accuracy;
			fresh.reason = account->reason;
		}
	}
	fresh.kinds = g_array_new(FALSE, FALSE, sizeof(struct pause_kind_report));
	fresh.regions = g_array_new(FALSE, FALSE, sizeof(struct region_report));
	g_array_set_clear_func(fresh.kinds, clear_kind);
	g_ptr_array_add(ledger, g_memdup2(&fresh, sizeof(fresh)));
	return ledger->pdata[ledger->len - 1];
}

static struct pause_kind_report *kind_for(struct collector_account *account, struct pause_kind kind)
{
	struct pause_kind_report fresh = {.name = kind.name, .reason = kind.reason, .gc = kind.gc};

	if (account->kinds->len >= MAX_KINDS) {
		fresh.name = g_intern_static_string("other");
		fresh.reason = NULL;
	}
	for (int pass = 0; pass < 2; pass++) {
		array_for_each(struct pause_kind_report, known, account->kinds) {
			if (known->name == (pass ? fresh.name : kind.name) &&
			    known->reason == (pass ? fresh.reason : kind.reason) &&
			    known->gc == kind.gc)
				return known;
		}
	}
	pause_stats_init(&fresh.total);
	pause_stats_init(&fresh.recent);
	g_array_append_val(account->kinds, fresh);
	return &g_array_index(account->kinds, struct pause_kind_report, account->kinds->len - 1);
}

void collector_account_add(struct collector_account *account, struct pause_kind kind,
			   uint32_t bucket, const struct ht_pause_cell *before,
			   const struct ht_pause_cell *after)
{
	struct pause_bucket growth = {
		.upper_ns = pause_bucket_upper_ns(bucket),
		.pauses = after->pauses - before->pauses,
		.pause_ns = after->pause_ns - before->pause_ns,
	};
	struct pause_stats stats;

	pause_stats_init(&stats);
	stats.pauses = growth.pauses;
	stats.pause_ns = growth.pause_ns;
	if (growth.pauses) {
		stats.max_ns = after->max_ns;
		g_array_append_val(stats.buckets, growth);
	}
	if (after->stopping_pauses)
		stats.stopping_ns = after->stopping_ns - before->stopping_ns;
	if (after->survived_pauses)
		stats.survived_bytes = after->survived_bytes - before->survived_bytes;
	pause_stats_add(&kind_for(account, kind)->recent, &stats);
	pause_stats_clear(&stats);
}

unsigned regions_describe(const struct collector_plan *plan, const uint64_t bytes[HT_REGIONS],
			  struct region_report regions[HT_REGIONS])
{
	unsigned count = 0;

	for (unsigned i = 0; i < HT_REGIONS; i++) {
		if (plan->regions[i] && bytes[i] != HT_UNKNOWN)
			regions[count++] =
				(struct region_report){g_intern_string(plan->regions[i]), bytes[i]};
	}
	return count;
}

static int compare_kinds(const void *a, const void *b)
{
	const struct pause_kind_report *left = a;
	const struct pause_kind_report *right = b;
	int by_name = g_strcmp0(left->name, right->name);

	return by_name ? by_name : g_strcmp0(left->reason, right->reason);
}

static struct collector_report report_account(struct collector_account *account)
{
	struct collector_report report = {
		.runtime = account->runtime,
		.reason = account->reason,
		.tid = account->tid,
		.accuracy = account->accuracy,
		.current_pause_ns = account->current_pause_ns,
		.kinds = g_array_new(FALSE, FALSE, sizeof(struct pause_kind_report)),
		.regions = g_array_copy(account->regions),
	};

	pause_stats_init(&report.total);
	pause_stats_init(&report.recent);
	pause_stats_init(&report.other);
	array_for_each(struct pause_kind_report, kind, account->kinds) {
		struct pause_kind_report copy = *kind;

		pause_stats_add(&kind->total, &kind->recent);
		pause_stats_init(&kind->recent);
		pause_stats_init(&copy.total);
		pause_stats_add(&copy.total, &kind->total);
		pause_stats_add(kind->gc ? &report.total : &report.other, &copy.total);
		if (kind->gc)
			pause_stats_add(&report.recent, &copy.recent);
		g_array_append_val(report.kinds, copy);
	}
	g_array_sort(report.kinds, compare_kinds);
	if (report.accuracy == ACCURACY_UNKNOWN && report.total.pauses)
		report.accuracy = ACCURACY_LOWER_BOUND;
	return report;
}

void pause_ledger_report(GPtrArray *ledger, GArray *collectors)
{
	list_for_each(struct collector_account, account, ledger) {
		struct collector_report report = report_account(account);

		g_array_append_val(collectors, report);
	}
}

void pause_ledger_drop_ended(GPtrArray *ledger)
{
	for (unsigned i = ledger->len; i--;) {
		if (((struct collector_account *)ledger->pdata[i])->ended)
			g_ptr_array_remove_index(ledger, i);
	}
}
