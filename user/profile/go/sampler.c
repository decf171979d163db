// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Go's samples. Those taken in short windows see an unknown part of the time, and slow some code
 * more than other. So they only share out what the runtime has counted for their size class.
 * In a class that no window saw, the few samples of the steady site do that.
 */
#include "profile/go/go.h"

#include "profile/portion.h"

/* While nothing is missed, the counts are read again once a process is this much older. */
#define AGE_PARTS 16

struct size_class {
	struct portion held; /* samples outside windows, which stand for themselves */
	struct portion windows;
	struct portion steady;
};

struct go_process {
	const struct sampled_process *process;
	struct go_sampling facts;
	uint64_t bias;
	uint64_t attached_ns;
	uint64_t read_ns;
	bool has_baseline;
	bool was_held;
	bool had_gaps;
	bool used_spans;
	struct go_counts baseline;
	struct go_counts latest;
	struct size_class classes[GO_SIZE_CLASSES];
};

static void *go_attach(const struct sampled_process *process, const struct instance *instance)
{
	const struct go_sampling *facts = instance->plan->facts;
	struct go_process *go;

	/* The records of all plans go to the first. */
	if (facts->kind != GO_PLAN_MAIN)
		return NULL;
	go = g_new0(struct go_process, 1);
	go->process = process;
	go->facts = *facts;
	go->bias = instance->bias;
	go->attached_ns = clock_ns(CLOCK_MONOTONIC);
	go->has_baseline =
		!facts->unknown && go_counts_read(facts, process->pid, go->bias, &go->baseline);
	go->latest = go->baseline;
	return go;
}

static void read_counts(struct go_process *go)
{
	if (go->has_baseline)
		go_counts_read(&go->facts, go->process->pid, go->bias, &go->latest);
}

/* The process may exit at any time, and take its counts with it. */
static void go_poll(void *state)
{
	struct go_process *go = state;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!go->had_gaps && now_ns < go->read_ns + (now_ns - go->attached_ns) / AGE_PARTS)
		return;
	go->read_ns = now_ns;
	read_counts(go);
}

static struct size_class *class_of(struct go_process *go, uint64_t size)
{
	unsigned index = 0;

	while (index < GO_LARGE_CLASS && go->facts.sizes[index] < size)
		index++;
	return &go->classes[index];
}

static struct sample sample_of(const struct go_process *go, const struct stack *stack, double bytes,
			       uint64_t size)
{
	return (struct sample){
		.process_id = go->process->id,
		.heap = "go",
		.stack = stack,
		.weights = {.objects = bytes / (double)MAX(size, 1), .bytes = bytes}};
}

static void go_decode(void *state, const struct ht_sample *header, G_GNUC_UNUSED size_t size)
{
	const struct ht_chain_sample *record = (const void *)header;
	struct go_process *go = state;
	struct size_class *class = class_of(go, record->size);
	struct sample sample = sample_of(go, go_frames_stack(go->process, record),
					 (double)record->weight, record->size);

	go->used_spans |= record->role == HT_GO_ROLE_SPAN;
	if (record->role == HT_GO_ROLE_BLOCK) {
		portion_add(&class->steady, &sample, 1);
		go->had_gaps |= go->was_held;
	} else if (record->in_window && !go->process->sampling->exact) {
		portion_add(&class->windows, &sample, 1);
		go->had_gaps = true;
	} else {
		portion_add(&class->held, &sample, 0);
		profile_add(go->process->sampling->profile, &sample, 1);
		go->was_held = true;
	}
}

/* What the class has counted beyond its held samples. Chance can make it negative. */
static double rest_of(const struct go_process *go, unsigned index)
{
	return (double)go->latest.bytes[index] - (double)go->baseline.bytes[index] -
	       go->classes[index].held.bytes;
}

static void share_out_class(const struct go_process *go, unsigned index, double rest)
{
	const struct size_class *class = &go->classes[index];
	struct profile *profile = go->process->sampling->profile;
	struct sample unseen = sample_of(go, NULL, rest, go->facts.sizes[index]);

	/* As relative samples, these also take what came after the last reading of the counts. */
	if (class->windows.bytes > 0)
		portion_share_out(&class->windows, MAX(rest, class->windows.bytes), true, profile);
	else if (rest <= 0)
		return;
	else if (!go->had_gaps && class->held.bytes > 0) /* a collection took spans back unfilled */
		portion_share_out(&class->held, rest, false, profile);
	else if (class->steady.bytes > 0)
		portion_share_out(&class->steady, rest, false, profile);
	else if (go->had_gaps)
		profile_add(profile, &unseen, 0);
}

static void share_out(const struct go_process *go)
{
	double all = 0, positive = 0;

	for (unsigned i = 0; i < GO_SIZE_CLASSES; i++) {
		all += rest_of(go, i);
		positive += MAX(rest_of(go, i), 0);
	}
	for (unsigned i = 0; i < GO_SIZE_CLASSES; i++)
		share_out_class(go, i, all > 0 ? MAX(rest_of(go, i), 0) * all / positive : 0);
}

static void go_finish(void *state)
{
	struct go_process *go = state;
	const struct sampling *sampling = go->process->sampling;

	if (go->facts.unknown)
		profile_note(sampling->profile, "%s", go->facts.unknown);
	else if (sampling->live)
		profile_note(sampling->profile,
			     "what a Go heap still holds is unknown and left out");
	if (go->used_spans)
		profile_note(
			sampling->profile,
			"a Go program that does not sample its own heap is sampled by spans, so a "
			"strictly periodic loop can hide one site behind another of its size");
	read_counts(go);
	share_out(go);
	for (unsigned i = 0; i < GO_SIZE_CLASSES; i++) {
		portion_clear(&go->classes[i].held);
		portion_clear(&go->classes[i].windows);
		portion_clear(&go->classes[i].steady);
	}
	g_free(go);
}

const struct sampler go_sampler = {
	.adapter = &go_sampling_adapter,
	.kind = HT_SAMPLE_GO,
	.attach = go_attach,
	.poll = go_poll,
	.decode = go_decode,
	.finish = go_finish,
};
