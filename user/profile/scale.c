// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Turns tallies into rows that add up to the totals of a snapshot. */
#include "profile/tally.h"

#include <math.h>
#include <string.h>

/* A shortfall of more standard deviations than this means that samples are missing. */
#define CHANCE_DEVIATIONS 4
/* Threads that are due fewer samples than this are scaled together, as most of them get none. */
#define FEW_SAMPLES 8

/* Tallies that are scaled by one factor, to the bytes of one thread or of several. */
struct group {
	GPtrArray *tallies;
	double bytes;
	double calls;
	unsigned threads;
	pid_t tid;
};

struct scaling {
	struct profile *profile;
	const struct process_report *process;
	const struct heap_report *heap; /* NULL for tallies that match none */
	GHashTable *thread_names;
};

/* Where a program calls operator new, that is the allocator and not the site. */
static const struct stack *without_allocator(struct profile *profile, const struct stack *stack)
{
	unsigned skip = 0;

	if (!stack) {
		const struct frame *none = profile_frame(profile, PROFILE_NO_STACK, NULL, 0);

		return profile_stack(profile, &none, 1, false);
	}
	for (; skip + 1 < stack->depth; skip++) {
		const struct frame *frame = stack->frames[skip];

		while (frame->inlined_into)
			frame = frame->inlined_into;
		if (!g_str_has_prefix(frame->function, "operator new"))
			break;
	}
	return profile_stack(profile, stack->frames + skip, stack->depth - skip, false);
}

static void add_row(const struct scaling *scaling, const struct sample *sample)
{
	struct profile *profile = scaling->profile;
	const char *thread =
		g_hash_table_lookup(scaling->thread_names, GINT_TO_POINTER(sample->tid));
	struct profile_row row = {
		.pid = scaling->process->pid,
		.comm = profile_text(profile, scaling->process->comm),
		.tid = sample->tid,
		.thread = profile_text(profile, thread),
		.heap = scaling->heap ? scaling->heap->name : sample->heap,
		.stack = without_allocator(profile, sample->stack),
		.type = sample->type,
		.weights = sample->weights,
	};

	if (row.weights.bytes <= 0 && row.weights.live_bytes <= 0)
		return;
	profile->report.bytes += row.weights.bytes;
	if (!sample->stack)
		profile->report.bytes_without_stack += row.weights.bytes;
	g_array_append_val(profile->report.rows, row);
}

static bool missed_frees(const struct heap_report *heap)
{
	return heap && !strcmp(heap->source, "probe") && heap->total.accuracy != ACCURACY_EXACT;
}

static void add_scaled(const struct scaling *scaling, const struct tally *tally, double factor)
{
	struct sample sample = tally->sample;

	sample.weights.objects *= factor;
	sample.weights.bytes *= factor;
	if (scaling->profile->report.live && missed_frees(scaling->heap)) {
		sample.weights.live_objects = sample.weights.live_bytes = 0;
		profile_note(scaling->profile,
			     "what %s still has allocated is unknown and left out, as its frees "
			     "were not all seen: add --exact, or start it with `-- COMMAND`",
			     scaling->process->comm);
	}
	add_row(scaling, &sample);
}

static void scale_group(const struct scaling *scaling, const struct group *group)
{
	enum accuracy accuracy = scaling->heap->total.accuracy;
	double sampled = 0, mix = 0, variance = 0, factor = 1, stretch = 0, rest;

	list_for_each(const struct tally, tally, group->tallies) {
		*(tally->sample.relative ? &mix : &sampled) += tally->sample.weights.bytes;
		variance += tally->sample.relative ? 0 : tally->variance;
	}
	rest = group->bytes - sampled;
	if (accuracy == ACCURACY_UNKNOWN || (accuracy == ACCURACY_LOWER_BOUND && rest < 0)) {
		stretch = sampled == 0;
		rest = 0;
	} else if (mix > 0 && rest > 0) {
		stretch = rest / mix;
		rest = 0;
	} else if (sampled > 0 && rest <= CHANCE_DEVIATIONS * sqrt(variance)) {
		factor = group->bytes / sampled;
		rest = 0;
	}
	list_for_each(const struct tally, tally, group->tallies)
		add_scaled(scaling, tally, tally->sample.relative ? stretch : factor);
	if (rest >= 1)
		add_row(scaling, &(struct sample){
					 .tid = group->threads == 1 ? group->tid : 0,
					 .weights = {.objects = group->calls * rest / group->bytes,
						     .bytes = rest},
				 });
}

static void group_free(void *data)
{
	struct group *group = data;

	g_ptr_array_unref(group->tallies);
	g_free(group);
}

static struct group *group_of(GHashTable *groups, pid_t tid)
{
	struct group *group = g_hash_table_lookup(groups, GINT_TO_POINTER(tid));

	if (!group) {
		group = g_new0(struct group, 1);
		group->tallies = g_ptr_array_new();
		g_hash_table_insert(groups, GINT_TO_POINTER(tid), group);
	}
	return group;
}

static void scale_heap(const struct scaling *scaling, GPtrArray *tallies)
{
	g_autoptr(GHashTable) groups = g_hash_table_new_full(NULL, NULL, NULL, group_free);
	const struct amount *total = &scaling->heap->total;
	struct group *pool = group_of(groups, 0);
	bool by_thread = true;
	double samples = 0;
	GHashTableIter each;
	void *member;

	list_for_each(const struct tally, tally, tallies) {
		samples += (double)tally->count;
		by_thread &= tally->sample.tid != 0;
	}
	pool->bytes = (double)total->bytes;
	pool->calls = (double)total->calls;
	array_for_each(const struct thread_report, thread, scaling->heap->threads) {
		double bytes = (double)thread->total.bytes, calls = (double)thread->total.calls;
		bool few = samples > 0 && bytes * samples < FEW_SAMPLES * (double)total->bytes;
		struct group *group =
			bytes > 0 && by_thread && !few ? group_of(groups, thread->tid) : pool;

		pool->bytes -= bytes;
		pool->calls -= calls;
		group->bytes += bytes;
		group->calls += calls;
		if (bytes > 0) {
			group->threads++;
			group->tid = thread->tid;
		}
	}
	list_for_each(struct tally, tally, tallies) {
		struct group *own = g_hash_table_lookup(groups, GINT_TO_POINTER(tally->sample.tid));

		g_ptr_array_add((own ? own : pool)->tallies, tally);
	}
	for (g_hash_table_iter_init(&each, groups); g_hash_table_iter_next(&each, NULL, &member);)
		scale_group(scaling, member);
}

static bool belongs(const struct sample *sample, const struct heap_report *heap)
{
	return (!sample->heap || !strcmp(sample->heap, heap->name)) &&
	       (!sample->source || !strcmp(sample->source, heap->source));
}

static GPtrArray *take_tallies(GPtrArray *tallies, const struct heap_report *heap)
{
	GPtrArray *taken = g_ptr_array_new();

	for (unsigned i = tallies->len; i--;) {
		if (belongs(&((struct tally *)tallies->pdata[i])->sample, heap))
			g_ptr_array_add(taken, g_ptr_array_steal_index_fast(tallies, i));
	}
	return taken;
}

static void note_heap(struct profile *profile, const struct process_report *process,
		      const struct heap_report *heap, bool sampled)
{
	if (heap->managed && !sampled && (heap->total.bytes || heap->total.accuracy))
		profile_note(profile,
			     "%s has no samples of its %s heap: only the native stacks under "
			     "that runtime are shown",
			     process->comm, heap->name);
	else if (heap->total.accuracy >= ACCURACY_LOWER_BOUND)
		profile_note(profile, "the %s bytes of %s are not all known, and may be too low",
			     heap->name, process->comm);
}

/*
 * At worst, each window shows one site alone. A share then has the spread of that many tosses of a
 * coin, and of fewer if some windows outweigh the rest. And the error of the total may all be one
 * site's, which moves a share of a half by error / (4 + 2 * error).
 */
static void note_windows(const struct scaling *scaling, const GPtrArray *tallies)
{
	const struct window_sums *sums = g_hash_table_lookup(
		scaling->profile->windows, GSIZE_TO_POINTER(scaling->process->id));
	const struct heap_report *heap = scaling->heap;
	double unseen = 1;
	double points;
	double error;

	if (!sums || heap->total.accuracy != ACCURACY_ESTIMATED)
		return;
	list_for_each(const struct tally, tally, tallies)
		unseen -= tally->sample.relative
				  ? 0
				  : tally->sample.weights.bytes / (double)heap->total.bytes;
	error = heap->total.margin / (double)heap->total.bytes;
	points = 100 * fmax(unseen * sqrt(sums->squares) / sums->bytes, error / (4 + 2 * error));
	if (points >= 1)
		profile_note(
			scaling->profile,
			"%s was over the budget, and was seen in %u short windows: shares of its "
			"%s "
			"bytes can be off by up to %.0f points, and rare bursts may be missing; "
			"run for longer, or add --exact",
			scaling->process->comm, sums->count, heap->name, ceil(points));
}

static void scale_process(struct profile *profile, const struct process_report *process,
			  GPtrArray *tallies)
{
	g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
	struct scaling scaling = {profile, process, NULL, names};
	bool self_sampled =
		g_hash_table_contains(profile->self_sampled, GSIZE_TO_POINTER(process->id));

	/* A runtime knows its threads by longer names than the kernel does. */
	array_for_each(const struct heap_report, heap, process->heaps) {
		array_for_each(const struct thread_report, thread, heap->threads) {
			if (heap->managed ||
			    !g_hash_table_contains(names, GINT_TO_POINTER(thread->tid)))
				g_hash_table_insert(names, GINT_TO_POINTER(thread->tid),
						    thread->name);
		}
	}
	array_for_each(const struct heap_report, heap, process->heaps) {
		g_autoptr(GPtrArray) own = take_tallies(tallies, heap);

		if (self_sampled && !heap->managed)
			continue;
		scaling.heap = heap;
		note_heap(profile, process, heap, own->len);
		note_windows(&scaling, own);
		scale_heap(&scaling, own);
	}
	scaling.heap = NULL;
	list_for_each(const struct tally, tally, tallies) {
		if (!tally->sample.source)
			add_scaled(&scaling, tally, 1);
	}
}

static GPtrArray *tallies_of(GHashTable *by_process, uint64_t id)
{
	GPtrArray *tallies = g_hash_table_lookup(by_process, GSIZE_TO_POINTER(id));

	if (!tallies) {
		tallies = g_ptr_array_new();
		g_hash_table_insert(by_process, GSIZE_TO_POINTER(id), tallies);
	}
	return tallies;
}

const struct profile_report *profile_finish(struct profile *profile,
					    const struct snapshot *snapshot)
{
	g_autoptr(GHashTable) by_process =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	GHashTableIter each;
	void *tally;

	for (g_hash_table_iter_init(&each, profile->tallies);
	     g_hash_table_iter_next(&each, &tally, NULL);)
		g_ptr_array_add(tallies_of(by_process, ((struct tally *)tally)->sample.process_id),
				tally);
	array_for_each(const struct process_report, process, snapshot->processes)
		scale_process(profile, process, tallies_of(by_process, process->id));
	profile->report.start_unix_ns = snapshot->start_unix_ns;
	profile->report.duration_ns = snapshot->duration_ns;
	profile->report.lost_samples = snapshot->lost.samples;
	return &profile->report;
}
