// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/hotspot/follow.h"

#define MAX_THREADS 32
#define NEEDED_HITS 64
#define ROUTINE_HITS 8

/* The silent bytes of an event lack those that would have filled the end of the TLAB. */
#define TLAB_END_BYTES 4096
#define LEAST_WALKED_BYTES (16 << 10)
#define MAX_WALKED_BYTES (64 << 20)
#define WALKING_SHARE 0.05 /* of a core */
#define WALKING_SAVINGS_NS (2 * NS_PER_SEC)

struct followed {
	pid_t tid; /* 0 for a free place */
	uint64_t thread;
	uint64_t active_ns;
	uint64_t counter_limit; /* what the TLAB of its last event has room for, or its last poll's
				 */
	bool is_recent;		/* an event came after the last poll, so more may be on their way */
	bool was_silent;	/* by those events */
};

struct follower {
	struct jvm *jvm;
	struct mix *mix;
	struct watch *watch;
	struct followed threads[MAX_THREADS];
	struct allowance walking;
};

struct follower *follower_new(struct jvm *jvm, struct mix *mix, struct watch *watch)
{
	struct follower *follower = g_new(struct follower, 1);

	*follower = (struct follower){.jvm = jvm, .mix = mix, .watch = watch};
	return follower;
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
	*idlest = (struct followed){.tid = (pid_t)event->header.tid, .thread = event->thread};
	return idlest;
}

void follower_note_start(struct follower *follower, const struct ht_jvm_record *start)
{
	place_of(follower, start)->active_ns = start->header.time_ns;
}

/* Eden does not say whose its objects are, so no other thread may have had any meanwhile. */
static void walk_silence(struct follower *follower, struct ht_jvm_record *event)
{
	g_autoptr(GArray) parts = NULL;
	uint64_t begin_ns;

	if (event->silent_bytes < LEAST_WALKED_BYTES || event->silent_bytes > MAX_WALKED_BYTES ||
	    event->eden_bytes - event->silent_bytes > TLAB_END_BYTES ||
	    !allowance_open(&follower->walking, event->header.time_ns, WALKING_SAVINGS_NS))
		return;
	begin_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	parts = jvm_walk_eden(follower->jvm, event);
	if (parts)
		mix_take_silence(follower->mix, event, parts);
	allowance_spend(&follower->walking, event->header.time_ns,
			clock_ns(CLOCK_THREAD_CPUTIME_ID) - begin_ns, WALKING_SHARE);
}

void follower_note_event(struct follower *follower, struct ht_jvm_record *event)
{
	struct followed *followed = place_of(follower, event);

	followed->active_ns = event->header.time_ns;
	followed->counter_limit = event->counter + event->room;
	followed->is_recent = true;
	followed->was_silent |= event->silent_bytes > 0;
	walk_silence(follower, event);
}

/* Wild if the thread is gone, or was just changing its TLAB. */
static uint64_t read_counter(const struct jvm *jvm, uint64_t thread)
{
	uint64_t tlab = thread + jvm->layout.at[JVM_TLAB];

	return jvm_pointer(jvm, thread, JVM_ALLOCATED_BYTES) +
	       jvm_pointer(jvm, tlab, JVM_TLAB_TOP) - jvm_pointer(jvm, tlab, JVM_TLAB_START);
}

/* Whether the thread has had silent bytes since the last poll. */
static bool update(const struct jvm *jvm, struct followed *followed)
{
	uint64_t beyond = followed->is_recent
				  ? 0
				  : read_counter(jvm, followed->thread) - followed->counter_limit;
	bool was_silent = followed->was_silent;

	followed->is_recent = followed->was_silent = false;
	if (!beyond || beyond > HT_MAX_REQUEST)
		return was_silent;
	followed->counter_limit += beyond;
	followed->active_ns = jvm->record_ns;
	return true;
}

static void ask_for_glimpses(struct follower *follower, const struct followed *followed)
{
	uint64_t counter = followed->thread + follower->jvm->layout.for_bpf.allocated_bytes;
	bool needed = !mix_explains_silence(follower->mix, followed->tid);

	watch_ask(follower->watch, (struct burst){followed->tid, counter,
						  needed ? NEEDED_HITS : ROUTINE_HITS, needed});
}

void follower_poll(struct follower *follower)
{
	for (struct followed *each = follower->threads; each < follower->threads + MAX_THREADS;
	     each++) {
		/* Another thread may soon have its JavaThread. */
		if (each->tid && !watch_can_reach(follower->watch, each->tid))
			*each = (struct followed){0};
		if (each->tid && update(follower->jvm, each))
			ask_for_glimpses(follower, each);
	}
}
