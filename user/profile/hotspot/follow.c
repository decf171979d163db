// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/hotspot/follow.h"

#define MAX_THREADS 32
/* A poll walks so much of one thread's TLAB, once that thread has enough to explain. */
#define SAMPLE_BYTES (256 << 10)
#define LEAST_UNEXPLAINED_BYTES (2 << 20)
#define TELLING_PART 0.1 /* of the bytes between two polls */
/* A burst is needed while more than this share of a walk has had no glimpse. */
#define UNSEEN_SHARE 0.1
#define NEEDED_HITS 64
#define ROUTINE_HITS 8

/* A thread at one poll. */
struct reading {
	uint64_t counter;
	uint64_t start, top, end;
	uint32_t collections;
	/* Since the last of those: */
	double in_tlabs; /* bytes, without the objects of events */
	uint32_t bypasses;
};

struct measure {
	double bytes, past_tlabs;
};

struct range {
	uint64_t start, end;
};

struct followed {
	pid_t tid; /* 0 for a free place */
	uint64_t thread;
	uint64_t active_ns;
	/* Of its last event. */
	uint64_t counter;
	uint64_t room;
	bool is_recent; /* it came after the last poll, so more may be on their way */
	bool outran_tlab;
	uint64_t silent_by_events;
	uint64_t silent_by_polls;
	struct measure measure; /* between its last two polls */
	double past_tlabs;	/* bytes that are not known to be silent yet */
	double unexplained;	/* silent bytes in its TLABs, since the last walk */
	struct reading now;
	struct range sample; /* objects like those */
};

struct follower {
	struct jvm *jvm;
	struct mix *mix;
	struct watch *watch;
	struct followed threads[MAX_THREADS];
	/* The last poll's walk, if its thread had then outrun the TLAB of its last event. */
	GArray *last_walk;
	pid_t last_tid;
};

struct follower *follower_new(struct jvm *jvm, struct mix *mix, struct watch *watch)
{
	struct follower *follower = g_new(struct follower, 1);

	*follower = (struct follower){.jvm = jvm, .mix = mix, .watch = watch};
	return follower;
}

void follower_free(struct follower *follower)
{
	if (follower && follower->last_walk)
		g_array_unref(follower->last_walk);
	g_free(follower);
}

/* The thread's place, which is taken from the least active one if it has none. */
static struct followed *place_of(struct follower *follower, const struct ht_jvm_record *event)
{
	struct followed *idlest = follower->threads;

	for (struct followed *each = idlest; each < follower->threads + MAX_THREADS; each++) {
		if (each->tid == (pid_t)event->header.tid && each->thread == event->thread)
			return each;
		if (each->active_ns < idlest->active_ns)
			idlest = each;
	}
	*idlest = (struct followed){
		.tid = (pid_t)event->header.tid,
		.thread = event->thread,
		.now = {.counter = event->counter, .collections = UINT32_MAX},
	};
	return idlest;
}

void follower_note_start(struct follower *follower, const struct ht_jvm_record *start)
{
	place_of(follower, start)->active_ns = start->header.time_ns;
}

void follower_note_event(struct follower *follower, struct ht_jvm_record *event)
{
	struct followed *followed = place_of(follower, event);

	if (followed->outran_tlab && follower->jvm->layout.uses_compiler) {
		event->silent_bytes += event->span_bytes;
		event->span_bytes = 0;
	}
	/* What it allocated before it had this place is too long ago. */
	if (followed->active_ns)
		followed->silent_by_events += event->silent_bytes;
	followed->active_ns = event->header.time_ns;
	followed->counter = event->counter;
	followed->room = event->room;
	followed->is_recent = true;
	followed->outran_tlab = false;
}

/* False if the thread is gone, or was just changing its TLAB. */
static bool read_thread(const struct jvm *jvm, uint64_t thread, struct reading *reading)
{
	uint64_t tlab = thread + jvm->layout.at[JVM_TLAB];
	uint64_t used_words = jvm_field(jvm, tlab, JVM_TLAB_REFILLS, sizeof(uint32_t)) *
				      jvm_pointer(jvm, tlab, JVM_TLAB_WORDS) -
			      jvm_field(jvm, tlab, JVM_TLAB_WASTE, sizeof(uint32_t));

	*reading = (struct reading){
		.start = jvm_pointer(jvm, tlab, JVM_TLAB_START),
		.top = jvm_pointer(jvm, tlab, JVM_TLAB_TOP),
		.end = jvm_pointer(jvm, tlab, JVM_TLAB_END),
		.bypasses = jvm_field(jvm, tlab, JVM_TLAB_BYPASSES, sizeof(uint32_t)),
		.collections = jvm_word(jvm, jvm->layout.for_bpf.collections),
	};
	reading->counter =
		jvm_pointer(jvm, thread, JVM_ALLOCATED_BYTES) + reading->top - reading->start;
	reading->in_tlabs =
		(double)(int64_t)(used_words * sizeof(uint64_t) - (reading->end - reading->top));
	return reading->start <= reading->top && reading->top <= reading->end &&
	       reading->end - reading->start <= HT_MAX_REQUEST;
}

/* Of the `bytes` since the last poll. What is unknown counts as past them. */
static double bytes_past_tlabs(struct followed *followed, const struct reading *now, double bytes)
{
	struct measure before = followed->measure;

	if (now->collections == followed->now.collections) {
		double past = bytes - (now->in_tlabs - followed->now.in_tlabs);

		followed->measure = (struct measure){bytes, CLAMP(past, 0, bytes)};
		return followed->measure.past_tlabs;
	}
	/* A collection has wiped out the counts, so go by what came after it, or else before. */
	followed->measure = (struct measure){0};
	if (!now->bypasses && now->in_tlabs >= TELLING_PART * bytes)
		return 0;
	return before.bytes >= TELLING_PART * bytes ? bytes * before.past_tlabs / before.bytes
						    : bytes;
}

/* A walk of a TLAB says nothing of what went past it, which is mostly larger. */
static void add_unexplained(struct followed *followed, const struct reading *now, double silent)
{
	double bytes = (double)now->counter - (double)followed->now.counter;
	double undecided = followed->outran_tlab ? 0 : (double)(now->counter - followed->counter);

	silent -= followed->past_tlabs + (bytes > 0 ? bytes_past_tlabs(followed, now, bytes) : 0);
	followed->unexplained += MAX(silent, 0);
	followed->past_tlabs = CLAMP(-silent, 0, undecided);
}

/* What starts a small TLAB is unlike the rest, so it is best to take the whole of a full one. */
static struct range choose_sample(const struct reading *then, const struct reading *now)
{
	if (!then->start || now->collections != then->collections)
		return (struct range){now->start, now->top};
	if (now->start == then->start)
		return (struct range){MIN(then->top, now->top), now->top};
	if (then->end - then->start <= SAMPLE_BYTES)
		return (struct range){then->start, then->end};
	return (struct range){now->start, now->top};
}

/* Returns the silent bytes that are new since the last poll. */
static uint64_t update(struct jvm *jvm, struct followed *followed)
{
	uint64_t since_event, silent;
	struct reading now;

	if (!read_thread(jvm, followed->thread, &now))
		return 0;
	since_event = now.counter - followed->counter;
	if (since_event > HT_MAX_REQUEST)
		return 0;
	followed->outran_tlab = !followed->is_recent && since_event > followed->room;
	followed->is_recent = false;
	silent = followed->silent_by_events + (followed->outran_tlab ? since_event : 0);
	silent -= MIN(silent, followed->silent_by_polls);
	followed->silent_by_polls += silent;
	if (jvm->layout.uses_compiler && jvm->layout.has[JVM_TLAB_WASTE])
		add_unexplained(followed, &now, (double)silent);
	followed->sample = choose_sample(&followed->now, &now);
	followed->now = now;
	if (silent)
		followed->active_ns = jvm->record_ns;
	return silent;
}

static void ask(struct follower *follower, const struct followed *followed, uint32_t field,
		bool needed)
{
	watch_ask(follower->watch, (struct burst){followed->tid, followed->thread + field,
						  needed ? NEEDED_HITS : ROUTINE_HITS, needed});
}

/* Where events have set in again, the silent bytes came before them, and are like `last_walk`. */
static void explain(struct follower *follower, struct followed *followed, GArray *last_walk)
{
	bool ended = last_walk && followed->tid == follower->last_tid && !followed->outran_tlab;
	struct range sample = followed->sample;
	g_autoptr(GArray) parts =
		ended ? g_array_ref(last_walk)
		      : jvm_walk_tlab(follower->jvm, sample.start, sample.end - sample.start,
				      SAMPLE_BYTES, followed->now.collections);
	double unseen;

	if (!parts || !parts->len)
		return;
	unseen = mix_add_refills(follower->mix, followed->tid, parts, followed->unexplained);
	followed->unexplained = 0;
	ask(follower, followed, follower->jvm->layout.for_bpf.tlab_top, unseen > UNSEEN_SHARE);
	follower->last_tid = followed->tid;
	if (followed->outran_tlab)
		follower->last_walk = g_steal_pointer(&parts);
}

void follower_poll(struct follower *follower)
{
	struct jvm *jvm = follower->jvm;
	g_autoptr(GArray) last_walk = g_steal_pointer(&follower->last_walk);
	struct followed *most = NULL;

	for (struct followed *each = follower->threads; each < follower->threads + MAX_THREADS;
	     each++) {
		/* Another thread may soon have its JavaThread. */
		if (each->tid && !watch_can_reach(follower->watch, each->tid))
			*each = (struct followed){0};
		if (!each->tid)
			continue;
		if (update(jvm, each) && !jvm->layout.uses_compiler)
			ask(follower, each, jvm->layout.for_bpf.allocated_bytes,
			    !mix_explains_silence(follower->mix, each->tid));
		if (each->sample.end > each->sample.start &&
		    (!most || each->unexplained > most->unexplained))
			most = each;
	}
	if (most && most->unexplained >= LEAST_UNEXPLAINED_BYTES)
		explain(follower, most, last_walk);
}
