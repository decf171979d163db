// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Turns a ledger into reports. Unwatched time is estimated here, once, and never revised. */
#include "trace/ledger.h"

#include <math.h>

/* How long an estimate may wait for its first windows before the time is given up as a gap. */
#define MAX_DEFERRAL_NS (3 * NS_PER_SEC)
#define HISTORY_WINDOWS 16

enum outcome {
	OUTCOME_ESTIMATE,
	OUTCOME_DEFER,
	OUTCOME_GAP,
};

/* What one interval adds to a balance, besides the exact counts. */
struct guess {
	enum accuracy accuracy;
	double bytes;
	double calls;
	double estimated_cpu_ns;
	double missed_cpu_ns;
	double random_margin; /* independent from one interval to the next */
	double fixed_margin;
};

struct settlement {
	enum outcome outcome;
	struct rate pooled; /* for threads that were in too few windows */
	bool pooled_is_fresh;
	struct guess sum;
};

static struct amount post(struct balance *balance, const struct guess *guess, bool deferred)
{
	struct amount recent = {
		.accuracy = guess->accuracy,
		.bytes = balance->new_bytes + (uint64_t)llround(guess->bytes),
		.calls = balance->new_calls + (uint64_t)llround(guess->calls),
		.margin = guess->random_margin + guess->fixed_margin,
	};

	/* Windows that saw no call do not prove that there was none, and bound no error either. */
	if (recent.accuracy == ACCURACY_ESTIMATED && !recent.bytes)
		recent.accuracy = ACCURACY_LOWER_BOUND;
	balance->new_bytes = 0;
	balance->new_calls = 0;
	balance->has_gap |= guess->accuracy == ACCURACY_LOWER_BOUND && !deferred;
	balance->random_variance += guess->random_margin * guess->random_margin;
	balance->estimated_bytes += guess->bytes;
	balance->estimated_cpu_ns += guess->estimated_cpu_ns;
	balance->missed_cpu_ns += deferred ? 0 : guess->missed_cpu_ns;
	balance->fixed_margin += guess->fixed_margin;
	balance->total.bytes += recent.bytes;
	balance->total.calls += recent.calls;
	balance->total.margin = sqrt(balance->random_variance) + balance->fixed_margin;
	if (guess->estimated_cpu_ns > 0)
		balance->total.accuracy = ACCURACY_ESTIMATED;
	return recent;
}

static struct amount total_of(const struct balance *balance, const struct amount *recent)
{
	struct amount total = balance->total;

	/* An estimate may be too high, so a sum with one in it is no lower bound, gaps or not. */
	if (total.margin > 0)
		total.margin += balance->missed_cpu_ns * (balance->estimated_bytes + total.margin) /
				balance->estimated_cpu_ns;
	else if (balance->has_gap || total.accuracy == ACCURACY_ESTIMATED ||
		 recent->accuracy == ACCURACY_LOWER_BOUND)
		total.accuracy = ACCURACY_LOWER_BOUND;
	return total;
}

static struct guess guess_from(const struct rate *rate, bool fresh, uint64_t cpu_ns)
{
	double random_margin = rate->random_margin * (double)cpu_ns;

	return (struct guess){
		.accuracy = ACCURACY_ESTIMATED,
		.bytes = rate->bytes * (double)cpu_ns,
		.calls = rate->calls * (double)cpu_ns,
		.estimated_cpu_ns = (double)cpu_ns,
		/* Windows that are used again make the same error again. */
		.random_margin = fresh ? random_margin : 0,
		.fixed_margin =
			rate->systematic_margin * (double)cpu_ns + (fresh ? 0 : random_margin),
	};
}

static bool own_rate(const struct tally *tally, struct rate *rate, bool *fresh)
{
	struct evidence all = tally->history;

	evidence_merge(&all, &tally->fresh);
	*fresh = evidence_rate(&tally->fresh, rate);
	return *fresh || evidence_rate(&all, rate);
}

static void add_guess(struct guess *sum, const struct guess *part)
{
	sum->accuracy = MAX(sum->accuracy, part->accuracy);
	sum->bytes += part->bytes;
	sum->calls += part->calls;
	sum->estimated_cpu_ns += part->estimated_cpu_ns;
	sum->missed_cpu_ns += part->missed_cpu_ns;
	sum->random_margin += part->random_margin;
	sum->fixed_margin += part->fixed_margin;
}

static struct guess guess_for(const struct tally *tally, struct settlement *settlement)
{
	uint64_t cpu_ns = tally->thread->unsettled_cpu_ns;
	struct guess guess = {.accuracy = cpu_ns ? ACCURACY_LOWER_BOUND : ACCURACY_EXACT,
			      .missed_cpu_ns = (double)cpu_ns};
	struct rate rate;
	bool pooled = false;
	bool fresh;

	if (cpu_ns && settlement->outcome == OUTCOME_ESTIMATE) {
		pooled = !own_rate(tally, &rate, &fresh);
		guess = pooled ? guess_from(&settlement->pooled, settlement->pooled_is_fresh,
					    cpu_ns)
			       : guess_from(&rate, fresh, cpu_ns);
	}
	add_guess(&settlement->sum, &guess);
	/* What holds for the pool says little about one thread in it. */
	if (pooled)
		guess.fixed_margin += guess.bytes;
	return guess;
}

/* Returns whether the heap has windows enough for an estimate. */
static bool prepare(const struct heap_account *heap, struct settlement *settlement)
{
	struct evidence all = heap->history;
	struct evidence rest = {0};
	const struct tally *tally;
	GHashTableIter at;

	g_hash_table_iter_init(&at, heap->tallies);
	while (g_hash_table_iter_next(&at, NULL, (void **)&tally)) {
		struct rate rate;
		bool fresh;

		evidence_merge(&all, &tally->fresh);
		if (!own_rate(tally, &rate, &fresh))
			evidence_merge(&rest, &tally->fresh);
	}
	settlement->pooled_is_fresh = evidence_rate(&rest, &settlement->pooled);
	if (settlement->pooled_is_fresh)
		return true;
	if (!evidence_rate(&all, &settlement->pooled))
		return false;
	/* The rate is that of other threads. */
	settlement->pooled.systematic_margin += settlement->pooled.bytes;
	return true;
}

static void age_evidence(struct heap_account *heap, struct tally *tally)
{
	evidence_merge(&heap->history, &tally->fresh);
	evidence_merge(&tally->history, &tally->fresh);
	evidence_fade(&tally->history, HISTORY_WINDOWS);
	tally->fresh = (struct evidence){0};
}

static void report_tally(struct heap_account *heap, struct tally *tally,
			 struct settlement *settlement, GArray *threads)
{
	const struct thread_account *thread = tally->thread;
	struct thread_report report = {.tid = thread->tid, .exited = thread->exited};
	bool deferred = settlement->outcome == OUTCOME_DEFER;
	struct guess guess = {0};

	if (heap->plan->source == SOURCE_PROBE)
		guess = guess_for(tally, settlement);
	if (!deferred)
		age_evidence(heap, tally);
	if (tally->unreadable || heap->plan->source == SOURCE_COLLECTION) {
		/* The next reading of a live thread's counter makes up for this one. */
		deferred = !thread->exited;
		guess.accuracy = ACCURACY_LOWER_BOUND;
		settlement->sum.accuracy = ACCURACY_LOWER_BOUND;
		heap->balance.has_gap |= thread->exited;
	}
	heap->balance.new_bytes += tally->balance.new_bytes;
	heap->balance.new_calls += tally->balance.new_calls;
	report.recent = post(&tally->balance, &guess, deferred);
	report.total = total_of(&tally->balance, &report.recent);
	if (!report.total.bytes && !report.total.calls)
		return;
	report.name = g_strdup(thread->full_name ? thread->full_name : thread->comm);
	g_array_append_val(threads, report);
}

static int compare_threads(const void *a, const void *b)
{
	return ((const struct thread_report *)a)->tid - ((const struct thread_report *)b)->tid;
}

static void describe_accuracy(const struct heap_account *heap, struct heap_report *report)
{
	bool probed = heap->plan->source == SOURCE_PROBE;
	bool never_watched = probed && !heap->watched && report->total.accuracy != ACCURACY_EXACT;

	if (heap->plan->source == SOURCE_COLLECTION)
		report->total.accuracy = report->recent.accuracy = ACCURACY_LOWER_BOUND;
	if (heap->unknown || never_watched) {
		report->total.accuracy =
			report->total.bytes ? ACCURACY_LOWER_BOUND : ACCURACY_UNKNOWN;
		report->recent.accuracy =
			report->recent.bytes ? ACCURACY_LOWER_BOUND : ACCURACY_UNKNOWN;
		report->coverage = 0;
	}
	if (report->total.accuracy == ACCURACY_EXACT)
		return;
	report->reason = probed ? "budget" : "unreadable";
	if (heap->plan->source == SOURCE_COLLECTION)
		report->reason = "collection";
	if (heap->reason)
		report->reason = heap->reason;
}

static struct heap_report report_heap(const struct ledger *ledger, struct heap_account *heap,
				      struct settlement *settlement)
{
	struct heap_report report = {
		.name = heap->plan->name,
		.source = heap_source_name(heap->plan->source),
		.basis = heap->plan->requested ? "requested" : "allocated",
		.has_calls = heap->plan->has_calls,
		.managed = heap->plan->managed,
		.coverage = 1,
		.threads = g_array_new(FALSE, FALSE, sizeof(struct thread_report)),
	};
	struct tally *tally;
	GHashTableIter at;

	g_hash_table_iter_init(&at, heap->tallies);
	while (g_hash_table_iter_next(&at, NULL, (void **)&tally))
		report_tally(heap, tally, settlement, report.threads);
	g_array_sort(report.threads, compare_threads);
	evidence_fade(&heap->history, HISTORY_WINDOWS);
	if (heap->new_gap)
		settlement->sum.accuracy = ACCURACY_LOWER_BOUND;
	heap->balance.has_gap |= heap->new_gap;
	heap->new_gap = false;
	report.recent = post(&heap->balance, &settlement->sum, settlement->outcome != OUTCOME_GAP);
	report.total = total_of(&heap->balance, &report.recent);
	if (heap->plan->source == SOURCE_PROBE && ledger->new_cpu_ns)
		report.coverage =
			fmax(1 - (double)ledger->new_unwatched_ns / (double)ledger->new_cpu_ns, 0);
	describe_accuracy(heap, &report);
	return report;
}

/* Every thread with unwatched time needs a tally in every probed heap. Returns whether there is
 * one. */
static bool open_tallies(struct ledger *ledger)
{
	struct thread_account *thread;
	bool unsettled = false;
	GHashTableIter at;

	g_hash_table_iter_init(&at, ledger->threads);
	while (g_hash_table_iter_next(&at, NULL, (void **)&thread)) {
		list_for_each(struct heap_account, heap, ledger->heaps) {
			if (thread->unsettled_cpu_ns && heap->plan->source == SOURCE_PROBE &&
			    !heap->hidden && !heap->unknown) {
				ledger_tally(heap, thread);
				unsettled = true;
			}
		}
	}
	return unsettled;
}

static void clear_unsettled(G_GNUC_UNUSED void *key, void *thread, G_GNUC_UNUSED void *context)
{
	((struct thread_account *)thread)->unsettled_cpu_ns = 0;
}

void ledger_report(struct ledger *ledger, bool final, GArray *heaps)
{
	g_autofree struct settlement *settlements = g_new0(struct settlement, ledger->heaps->len);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	bool has_unwatched = ledger->unwatched_ns != ledger->settled_ns;
	bool unsettled = has_unwatched && open_tallies(ledger);
	bool defer = false;

	if (!ledger->unsettled_since_ns)
		ledger->unsettled_since_ns = now_ns;
	for (unsigned i = 0; i < ledger->heaps->len && unsettled; i++) {
		const struct heap_account *heap = ledger->heaps->pdata[i];

		if (heap->plan->source != SOURCE_PROBE || heap->hidden || heap->unknown ||
		    prepare(heap, &settlements[i]))
			continue;
		settlements[i].outcome = OUTCOME_GAP;
		defer = !final && now_ns - ledger->unsettled_since_ns < MAX_DEFERRAL_NS;
	}
	for (unsigned i = 0; i < ledger->heaps->len; i++) {
		struct heap_account *heap = ledger->heaps->pdata[i];
		struct heap_report report;

		if (heap->hidden)
			continue;
		if (defer)
			settlements[i].outcome = OUTCOME_DEFER;
		report = report_heap(ledger, heap, &settlements[i]);
		g_array_append_val(heaps, report);
	}
	ledger->new_cpu_ns = 0;
	ledger->new_unwatched_ns = 0;
	if (defer)
		return;
	ledger->unsettled_since_ns = 0;
	ledger->settled_ns = ledger->unwatched_ns;
	if (has_unwatched)
		g_hash_table_foreach(ledger->threads, clear_unsettled, NULL);
}
