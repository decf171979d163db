// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Brings pauses from the kernel's maps and ring into the ledgers and to the observer. */
#include "trace/session.h"

#include <bpf/bpf.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

struct seen_cell {
	struct ht_pause_key key;
	struct ht_pause_cell cell;
	struct pause_kind kind;
	const char *runtime;
	bool thread_ended;
};

static guint hash_key(const void *data)
{
	const struct ht_pause_key *key = data;

	return ((key->collector.slot * 31 + key->collector.tid) * 31 + g_int64_hash(&key->kind)) *
		       1021 +
	       key->bucket;
}

static gboolean equal_keys(const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct ht_pause_key));
}

GHashTable *pauses_new_cell_table(void)
{
	return g_hash_table_new_full(hash_key, equal_keys, NULL, g_free);
}

static const struct attachment *collector_attachment(const struct target *target,
						     uint32_t collector)
{
	for (unsigned i = target ? target->attachments->len : 0; i--;) {
		const struct attachment *attachment = target->attachments->pdata[i];

		if (attachment->loaded->collector == collector)
			return attachment;
	}
	return NULL;
}

static struct pause_kind name_pause(const struct attachment *attachment, uint64_t code)
{
	const struct adapter *adapter = attachment->instance.plan->adapter;
	struct pause_kind kind = {.name = "gc", .gc = true};

	if (adapter->name_pause)
		kind = adapter->name_pause(&attachment->instance, code);
	kind.name = g_intern_string(kind.name);
	kind.reason = g_intern_string(kind.reason);
	return kind;
}

static bool has_ended(const struct target *target, uint32_t tid)
{
	return tid && tgkill(target->pid, (pid_t)tid, 0) && errno == ESRCH;
}

static struct seen_cell *first_sight(struct tracer *tracer, const struct target *target,
				     const struct ht_pause_key *key)
{
	const struct attachment *attachment =
		collector_attachment(target, key->collector.collector);
	struct seen_cell *seen;

	if (!attachment)
		return NULL;
	seen = g_new0(struct seen_cell, 1);
	seen->key = *key;
	seen->kind = name_pause(attachment, key->kind);
	seen->runtime = g_intern_string(attachment->instance.plan->collector.runtime);
	g_hash_table_add(tracer->pause_cells, seen);
	return seen;
}

static void absorb_cell(struct tracer *tracer, const struct ht_pause_key *key,
			const struct ht_pause_cell *cell)
{
	struct target *target = tracer->by_slot[key->collector.slot];
	struct seen_cell *seen = g_hash_table_lookup(tracer->pause_cells, key);
	struct collector_account *account;

	if (!seen)
		seen = first_sight(tracer, target, key);
	if (!seen) {
		bpf_map_delete_elem(tracer->kernel.pause_cells, key);
		return;
	}
	account = pause_ledger_account(target->collectors, key->collector.collector, seen->runtime,
				       (pid_t)key->collector.tid);
	if (memcmp(&seen->cell, cell, sizeof(*cell)) != 0)
		collector_account_add(account, seen->kind, key->bucket, &seen->cell, cell);
	seen->cell = *cell;
	/* Only a reading from after the end is sure to be the last. */
	if (target->retiring || seen->thread_ended) {
		account->ended = seen->thread_ended;
		bpf_map_delete_elem(tracer->kernel.pause_cells, key);
		g_hash_table_remove(tracer->pause_cells, key);
	} else {
		seen->thread_ended = has_ended(target, key->collector.tid);
	}
}

/* During a collection, and after the exit, the last sizes that could be read stay. */
static void update_regions(struct collector_account *account, const struct collector_plan *plan,
			   const uint64_t bytes[HT_REGIONS])
{
	struct region_report regions[HT_REGIONS];
	unsigned count = regions_describe(plan, bytes, regions);

	if (count)
		g_array_append_vals(g_array_set_size(account->regions, 0), regions, count);
}

static void absorb_open_pause(struct tracer *tracer, const struct ht_collector_key *key,
			      const struct ht_open_pause *open, uint64_t now_ns)
{
	struct target *target = tracer->by_slot[key->slot];
	const struct attachment *attachment = collector_attachment(target, key->collector);
	const struct collector_plan *plan;
	struct collector_account *account;

	if (attachment && open->has_regions) {
		plan = &attachment->instance.plan->collector;
		account = pause_ledger_account(target->collectors, key->collector,
					       g_intern_string(plan->runtime), (pid_t)key->tid);
		update_regions(account, plan, (const uint64_t *)open->region_bytes);
	}
	if (!attachment || !attachment->links || has_ended(target, key->tid)) {
		bpf_map_delete_elem(tracer->kernel.open_pauses, key);
		return;
	}
	if (!open->begin_ns || open->begin_ns >= now_ns)
		return;
	plan = &attachment->instance.plan->collector;
	account = pause_ledger_account(target->collectors, key->collector,
				       g_intern_string(plan->runtime),
				       plan->scope == HT_PAUSE_THREAD ? (pid_t)key->tid : 0);
	account->current_pause_ns = MAX(account->current_pause_ns, now_ns - open->begin_ns);
}

void pauses_absorb(struct tracer *tracer)
{
	g_autoptr(GArray) cell_keys = g_array_new(FALSE, FALSE, sizeof(struct ht_pause_key));
	g_autoptr(GArray) cells = g_array_new(FALSE, FALSE, sizeof(struct ht_pause_cell));
	g_autoptr(GArray) open_keys = g_array_new(FALSE, FALSE, sizeof(struct ht_collector_key));
	g_autoptr(GArray) opens = g_array_new(FALSE, FALSE, sizeof(struct ht_open_pause));
	bool any_collector = false;
	uint64_t now_ns;

	list_for_each(struct target, target, tracer->targets) {
		list_for_each(struct collector_account, account, target->collectors)
			account->current_pause_ns = 0;
		list_for_each(struct attachment, attachment, target->attachments)
			any_collector |= attachment->loaded->collector;
	}
	if (!any_collector && !g_hash_table_size(tracer->pause_cells))
		return;
	kernel_read_map(tracer->kernel.pause_cells, cell_keys, cells);
	now_ns = clock_ns(CLOCK_MONOTONIC);
	kernel_read_map(tracer->kernel.open_pauses, open_keys, opens);
	for (unsigned i = 0; i < cells->len; i++)
		absorb_cell(tracer, &g_array_index(cell_keys, struct ht_pause_key, i),
			    &g_array_index(cells, struct ht_pause_cell, i));
	for (unsigned i = 0; i < opens->len; i++)
		absorb_open_pause(tracer, &g_array_index(open_keys, struct ht_collector_key, i),
				  &g_array_index(opens, struct ht_open_pause, i), now_ns);
}

void pauses_read_regions(struct target *target)
{
	list_for_each(struct collector_account, account, target->collectors) {
		const struct attachment *attachment = collector_attachment(target, account->id);
		const struct plan *plan = attachment ? attachment->instance.plan : NULL;
		uint64_t bytes[HT_REGIONS];

		if (!plan || !plan->adapter->read_regions || !attachment->links ||
		    attachment->bind_error)
			continue;
		memset(bytes, 0xff, sizeof(bytes));
		plan->adapter->read_regions(&attachment->instance, bytes);
		update_regions(account, &plan->collector, bytes);
	}
}

int pauses_on_event(void *context, void *data, G_GNUC_UNUSED size_t size)
{
	struct tracer *tracer = context;
	const struct ht_pause_event *event = data;
	const struct target *target = tracer->by_slot[event->collector.slot];
	const struct attachment *attachment =
		collector_attachment(target, event->collector.collector);
	const struct tracer_observer *observer = &tracer->options->observer;
	struct pause_report report;
	struct pause_kind kind;

	if (!attachment) {
		__sync_fetch_and_add(&tracer->kernel.status->lost_pause_events, 1);
		return 0;
	}
	kind = name_pause(attachment, event->kind);
	report = (struct pause_report){
		.unix_ns = tracer->start_unix_ns +
			   (event->end_ns - event->pause_ns - tracer->start_ns),
		.process_id = target->id,
		.pid = target->pid,
		.tid = (pid_t)event->collector.tid,
		.runtime = g_intern_string(attachment->instance.plan->collector.runtime),
		.kind = kind.name,
		.reason = kind.reason,
		.gc = kind.gc,
		.pause_ns = event->pause_ns,
		.stopping_ns = event->stopping_ns,
		.survived_bytes = event->survived_bytes,
	};
	memcpy(report.comm, target->process->comm, sizeof(report.comm) - 1);
	report.region_count =
		regions_describe(&attachment->instance.plan->collector,
				 (const uint64_t *)event->region_bytes, report.regions);
	observer->pause(observer->context, &report);
	return 0;
}
