// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The ledger's intake. settle.c makes its reports. */
#include "trace/ledger.h"

#include "trace/names.h"

#include <string.h>

/* PIDs fit in 22 bits, and the start time tells apart two threads that had the same one. */
#define THREAD_KEY(record) ((record)->start_ns << 22 | (record)->tid)

static void free_thread(void *data)
{
	g_free(((struct thread_account *)data)->full_name);
	g_free(data);
}

static void free_heap(void *data)
{
	g_hash_table_unref(((struct heap_account *)data)->tallies);
	g_free(data);
}

void ledger_init(struct ledger *ledger)
{
	*ledger = (struct ledger){
		.heaps = g_ptr_array_new_with_free_func(free_heap),
		.threads = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_thread),
		.records = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
		.bypassing = g_ptr_array_new(),
	};
}

void ledger_clear(struct ledger *ledger)
{
	g_ptr_array_unref(ledger->heaps);
	g_hash_table_unref(ledger->threads);
	g_hash_table_unref(ledger->records);
	g_ptr_array_unref(ledger->bypassing);
}

struct heap_account *ledger_heap(struct ledger *ledger, uint8_t id)
{
	struct heap_account *account;

	list_for_each(struct heap_account, heap, ledger->heaps) {
		if (heap->id == id)
			return heap;
	}
	if (!heap_by_id(id))
		return NULL;
	account = g_new0(struct heap_account, 1);
	account->id = id;
	account->plan = heap_by_id(id);
	account->tallies = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_ptr_array_add(ledger->heaps, account);
	return account;
}

struct tally *ledger_tally(struct heap_account *heap, struct thread_account *thread)
{
	struct tally *tally = g_hash_table_lookup(heap->tallies, thread);

	if (!tally) {
		tally = g_new0(struct tally, 1);
		tally->thread = thread;
		g_hash_table_insert(heap->tallies, thread, tally);
	}
	return tally;
}

void heap_account_mark_gap(struct heap_account *heap, const char *reason)
{
	heap->new_gap = true;
	heap->reason = reason;
}

void ledger_set_probed(struct ledger *ledger, uint32_t exec_count, bool probed)
{
	uint64_t bit = 1ULL << exec_count % 64;

	ledger->execs_without_probes &= ~bit;
	ledger->execs_without_probes |= probed ? 0 : bit;
}

void ledger_bypass_preload(struct ledger *ledger, const char *name, bool from_start)
{
	if (!g_ptr_array_find(ledger->bypassing, name, NULL))
		g_ptr_array_add(ledger->bypassing, (void *)name);
	list_for_each(struct heap_account, heap, ledger->heaps) {
		if (from_start && heap->plan->source == SOURCE_PRELOAD &&
		    heap->plan->name == name) {
			heap->hidden = true;
			heap->balance = (struct balance){0};
			g_hash_table_remove_all(heap->tallies);
		}
	}
}

static struct thread_account *thread_for(struct ledger *ledger,
					 const struct ht_thread_record *record)
{
	uint64_t key = THREAD_KEY(record);
	struct thread_account *thread = g_hash_table_lookup(ledger->threads, &key);

	if (!thread) {
		thread = g_new0(struct thread_account, 1);
		thread->key = key;
		thread->tid = (pid_t)record->tid;
		memcpy(thread->comm, record->comm, sizeof(thread->comm) - 1);
		g_hash_table_insert(ledger->threads, &thread->key, thread);
	}
	return thread;
}

/* Moves `*seen` up to `now`, and returns by how much. A torn or stale reading moves nothing. */
static uint64_t advance(__u64 *seen, uint64_t now)
{
	uint64_t step = now > *seen ? now - *seen : 0;

	*seen += step;
	return step;
}

/* The name of the heap that the preload library counts for this thread, or NULL. */
static const char *preloaded_heap(const struct ledger *ledger,
				  const struct ht_thread_record *record)
{
	const struct heap_plan *heap = heap_by_id(record->counters[0].heap);

	return heap && !g_ptr_array_find(ledger->bypassing, heap->name, NULL) ? heap->name : NULL;
}

static void absorb_count(struct ledger *ledger, struct thread_account *thread,
			 const char *preloaded, struct ht_count *seen, const struct ht_count *count)
{
	const struct heap_plan *plan = count->heap ? heap_by_id(count->heap) : NULL;
	uint64_t bytes = advance(&seen->bytes, count->bytes);
	uint64_t calls = advance(&seen->calls, count->calls);
	struct heap_account *heap;
	struct tally *tally;

	/* The preload library and the allocator behind it see the same calls: one of them counts.
	 */
	if (!thread || !plan || (plan->source == SOURCE_PRELOAD) != (plan->name == preloaded))
		return;
	heap = ledger_heap(ledger, count->heap);
	tally = g_hash_table_lookup(heap->tallies, thread);
	if (!tally && !bytes && !calls && !count->incomplete)
		return;
	/* A heap that was taken to be out of use shows up if it is used after all. */
	heap->hidden &= !calls && !bytes;
	heap->used |= calls || bytes;
	tally = ledger_tally(heap, thread);
	tally->balance.new_bytes += bytes;
	tally->balance.new_calls += calls;
	tally->unreadable = count->incomplete;
}

static void absorb_time(struct ledger *ledger, struct thread_account *thread, bool preloaded,
			struct ht_thread_record *seen, const struct ht_thread_record *record)
{
	uint64_t unwatched_ns = advance(&seen->unwatched_cpu_ns, record->unwatched_cpu_ns);
	uint64_t probe_ns = advance(&seen->probe_ns, record->probe_ns);
	uint64_t cpu_ns = advance(&seen->cpu_ns, record->cpu_ns);

	if (!thread)
		return;
	ledger->probe_ns += probe_ns;
	ledger->cpu_ns += cpu_ns;
	ledger->new_cpu_ns += cpu_ns;
	if (ledger->execs_without_probes >> record->exec_count % 64 & 1)
		return;
	/* A program that ended before it was looked at needed no probes if it had the library. */
	if (preloaded && record->exec_count != thread->exec_count)
		return;
	ledger->new_unwatched_ns += unwatched_ns;
	ledger->unwatched_ns += unwatched_ns;
	thread->unsettled_cpu_ns += unwatched_ns;
}

static void update_name(struct thread_account *thread, struct ht_thread_record *seen,
			const struct ht_thread_record *record, thread_namer *namer, void *context)
{
	bool renamed = strncmp(thread->comm, record->comm, sizeof(thread->comm) - 1) != 0;

	if (renamed) {
		memcpy(thread->comm, record->comm, sizeof(thread->comm) - 1);
		g_clear_pointer(&thread->full_name, g_free);
	}
	for (unsigned i = 1; i < HT_COUNTERS && !record->last; i++) {
		const struct ht_count *count = &record->counters[i];
		char *name = NULL;

		/* A runtime's own service threads have a counter too, but nothing to name them by.
		 */
		if (!count->bytes)
			continue;
		if (count->object && (renamed || count->object != seen->counters[i].object))
			name = namer(context, count->heap, count->object);
		seen->counters[i].object = count->object;
		if (name) {
			g_free(thread->full_name);
			thread->full_name = name;
		}
	}
}

void ledger_absorb(struct ledger *ledger, const struct ht_thread_record *record, bool counting,
		   bool last, thread_namer *namer, void *context)
{
	struct ht_thread_record *seen = g_hash_table_lookup(ledger->records, &record->serial);
	struct thread_account *thread = thread_for(ledger, record);
	struct thread_account *credited = counting ? thread : NULL;
	const char *preloaded = preloaded_heap(ledger, record);

	if (!seen) {
		seen = g_new0(struct ht_thread_record, 1);
		seen->serial = record->serial;
		g_hash_table_insert(ledger->records, seen, seen);
	}
	for (unsigned i = 0; i < HT_LANES; i++)
		absorb_count(ledger, credited, preloaded, &seen->lanes[i], &record->lanes[i]);
	for (unsigned i = 0; i < HT_COUNTERS; i++)
		absorb_count(ledger, credited, preloaded, &seen->counters[i], &record->counters[i]);
	/* The last record from before an exec can arrive after the first from behind it. */
	if (record->exec_count >= thread->exec_count) {
		thread->exec_count = record->exec_count;
		thread->exited = last && record->exited;
		update_name(thread, seen, record, namer, context);
	}
	/* The library may have been mapped, and the process have ended, since it was last scanned.
	 */
	list_for_each(struct heap_account, heap, ledger->heaps) {
		if (heap->plan->name == preloaded && heap->plan->source != SOURCE_PRELOAD &&
		    record->exec_count == thread->exec_count)
			heap->hidden |= !heap->used;
	}
	absorb_time(ledger, credited, preloaded, seen, record);
	if (last)
		g_hash_table_remove(ledger->records, &record->serial);
}

void ledger_add_shared(struct ledger *ledger, uint8_t id, uint64_t bytes)
{
	struct heap_account *heap = ledger_heap(ledger, id);

	heap->balance.new_bytes += bytes;
	heap->used = true;
}

static const struct ht_count *lane_of(const struct ht_thread_record *record, uint8_t heap)
{
	static const struct ht_count unused;

	for (unsigned i = 0; record && i < HT_LANES; i++) {
		if (record->lanes[i].heap == heap)
			return &record->lanes[i];
	}
	return &unused;
}

void ledger_add_window(struct ledger *ledger, const struct ht_thread_record *before,
		       const struct ht_thread_record *after, struct window_sample timing)
{
	list_for_each(struct heap_account, heap, ledger->heaps) {
		const struct ht_count *from = lane_of(before, heap->id);
		const struct ht_count *to = lane_of(after, heap->id);

		if (heap->plan->source != SOURCE_PROBE)
			continue;
		timing.bytes = (double)(to->bytes - from->bytes) -
			       (double)(to->large_bytes - from->large_bytes);
		timing.calls = (double)(to->calls - from->calls);
		evidence_add(&ledger_tally(heap, thread_for(ledger, after))->fresh, &timing);
	}
}

void ledger_forget_windows(struct ledger *ledger)
{
	list_for_each(struct heap_account, heap, ledger->heaps) {
		struct tally *tally;
		GHashTableIter at;

		heap->history = (struct evidence){0};
		g_hash_table_iter_init(&at, heap->tallies);
		while (g_hash_table_iter_next(&at, NULL, (void **)&tally))
			tally->history = (struct evidence){0};
	}
}

static gboolean drop_if_exited(G_GNUC_UNUSED void *key, void *value, void *context)
{
	const struct thread_account *thread = value;
	struct ledger *ledger = context;

	if (!thread->exited || thread->unsettled_cpu_ns)
		return FALSE;
	list_for_each(struct heap_account, heap, ledger->heaps)
		g_hash_table_remove(heap->tallies, thread);
	return TRUE;
}

void ledger_drop_exited(struct ledger *ledger)
{
	g_hash_table_foreach_remove(ledger->threads, drop_if_exited, ledger);
}
