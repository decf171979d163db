// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * CoreCLR fires allocation events only while a session asks for them. A probe takes those, with
 * their stacks. Where they come too fast, the session is on for only a part of the time.
 */
#include "profile/coreclr/coreclr.h"

#include "profile/coreclr/duty.h"

#include <math.h>

#define SWEEP_NS NS_PER_SEC

/* What an event costs beyond a calibrated trap, as measured in loops on an AMD Zen 3. */
#define EVENT_NS 2700	      /* the runtime writes it, and the probe finds the caches cold */
#define NAME_WORD_NS 90	      /* the type is spelled anew each time */
#define WALKED_FRAME_NS 150   /* .NET 8 walks the managed frames */
#define NATIVE_FRAMES 18      /* about as many of a sample's are the allocator's and the host's */
#define MAX_WALKED_FRAMES 100 /* EP_MAX_STACK_DEPTH in the runtime */

/* The time between two polls. */
struct step {
	uint64_t begin_ns;
	bool metered;
	double sampled_bytes;
};

struct coreclr_process {
	const struct sampled_process *process;
	struct coreclr_sampling facts;
	struct methods *methods;
	struct sessions *sessions;
	struct backlog *backlog;
	struct duty duty;
	struct meter meter;
	struct gaps gaps;
	struct step step;
	uint64_t attached_ns;
	uint64_t sweep_ns;
};

static void *coreclr_attach(const struct sampled_process *process, const struct instance *instance)
{
	struct coreclr_process *clr = g_new0(struct coreclr_process, 1);

	clr->process = process;
	clr->facts = *(const struct coreclr_sampling *)instance->plan->facts;
	clr->methods = methods_new();
	clr->sessions = sessions_new(process->pid, &clr->facts, clr->methods);
	clr->backlog = backlog_new(process, clr->methods, &clr->gaps);
	clr->attached_ns = clr->step.begin_ns = clock_ns(CLOCK_MONOTONIC);
	duty_init(&clr->duty, g_get_num_processors(), g_random_int());
	return clr;
}

/* Tells `gaps` of a step, and returns its level. */
static unsigned weigh_step(struct coreclr_process *clr, bool in_gap, uint64_t now_ns,
			   uint64_t cost_ns)
{
	pid_t pid = clr->process->pid;
	uint64_t bytes = meter_read_bytes(&clr->meter, pid);
	uint64_t ran_ns = meter_read_time(&clr->meter, pid, now_ns - clr->step.begin_ns);
	unsigned level = gaps_level(bytes, ran_ns, cost_ns);

	if (!in_gap && bytes)
		gaps_add_seen_step(&clr->gaps, level);
	else if (in_gap &&
		 gaps_add_unseen_step(&clr->gaps, level, (double)bytes - clr->step.sampled_bytes))
		clr->duty.resume_ns = now_ns;
	return level;
}

static void end_step(struct coreclr_process *clr, uint64_t now_ns)
{
	/* A sample stands for the gap before it. Those before the first serve if no others do. */
	double stretch = (double)clr->duty.last_gap_ns / NS_PER_MS + 1;
	bool in_gap = clr->duty.resting;
	uint64_t cost_ns = duty_pay(&clr->duty, now_ns);

	if (clr->step.metered)
		backlog_end_step(clr->backlog, weigh_step(clr, in_gap, now_ns, cost_ns), stretch);
	else
		backlog_end_step(clr->backlog, 0, 0);
	clr->step = (struct step){now_ns, duty_is_pressed(&clr->duty, now_ns), 0};
	if (!clr->step.metered)
		clr->meter = (struct meter){0};
}

static void coreclr_poll(void *state)
{
	struct coreclr_process *clr = state;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	end_step(clr, now_ns);
	if (clr->duty.resting && now_ns >= clr->duty.resume_ns &&
	    !sessions_have_allocations(clr->sessions))
		duty_resume(&clr->duty, now_ns);
	sessions_poll(clr->sessions, !clr->duty.resting);
	if (!sessions_in_rundown(clr->sessions) && now_ns >= clr->sweep_ns) {
		backlog_sweep(clr->backlog, now_ns - SWEEP_NS);
		clr->sweep_ns = now_ns + SWEEP_NS;
	}
}

/* The time that its thread lost to this sample, and to the events that were dropped for it. */
static uint64_t cost_of(const struct coreclr_process *clr, const struct ht_chain_sample *sample)
{
	unsigned walked = sessions_walk_stacks(clr->sessions)
				  ? CLAMP(sample->frames - NATIVE_FRAMES, 0, MAX_WALKED_FRAMES)
				  : 0;
	double events = (double)sample->weight / (double)sample->hit_weight;
	unsigned event_ns = sample->trap_ns + EVENT_NS + sample->name_words * NAME_WORD_NS +
			    walked * WALKED_FRAME_NS;

	return (uint64_t)(events * event_ns) + sample->copy_ns;
}

static void coreclr_decode(void *state, const struct ht_sample *record, G_GNUC_UNUSED size_t size)
{
	const struct ht_chain_sample *sample = (const void *)record;
	struct coreclr_process *clr = state;

	if (!clr->process->sampling->exact)
		duty_charge(&clr->duty, (pid_t)record->tid, cost_of(clr, sample));
	if (clr->step.metered)
		meter_follow(&clr->meter, clr->process->pid, sample->counts);
	clr->step.sampled_bytes += (double)sample->weight;
	backlog_add(clr->backlog, sample);
}

static void add_notes(const struct coreclr_process *clr, uint64_t now_ns)
{
	const struct sampling *sampling = clr->process->sampling;
	const char *hindrance = sessions_hindrance(clr->sessions);

	if (hindrance) {
		profile_note(sampling->profile,
			     "process %d, on %s, lacks managed stacks and types: %s",
			     clr->process->pid, clr->facts.version, hindrance);
		return;
	}
	if (clr->duty.all_gaps_ns)
		profile_note(sampling->profile,
			     "process %d allocates so fast that its events were off for %.0f%% of "
			     "the time: shares can be a few points off; --exact keeps them on",
			     clr->process->pid,
			     ceil(100 * (double)clr->duty.all_gaps_ns /
				  (double)(now_ns - clr->attached_ns)));
	if (clr->facts.ticks)
		profile_note(sampling->profile,
			     "%s samples at fixed steps of 100 KB, so a strictly periodic loop can "
			     "hide one site behind another; .NET 10 samples at random",
			     clr->facts.version);
	if (sampling->live)
		profile_note(sampling->profile,
			     "what a .NET heap still holds is unknown and left out");
}

static void coreclr_finish(void *state)
{
	struct coreclr_process *clr = state;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	end_step(clr, now_ns);
	if (clr->duty.resting)
		duty_resume(&clr->duty, now_ns);
	add_notes(clr, now_ns);
	sessions_free(clr->sessions);
	backlog_free(clr->backlog);
	gaps_finish(&clr->gaps, clr->process->sampling->profile);
	methods_free(clr->methods);
	duty_clear(&clr->duty);
	g_free(clr);
}

const struct sampler coreclr_sampler = {
	.adapter = &coreclr_sampling_adapter,
	.kind = HT_SAMPLE_CORECLR,
	.attach = coreclr_attach,
	.poll = coreclr_poll,
	.decode = coreclr_decode,
	.finish = coreclr_finish,
};
