// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Go's samples. Those taken in short windows see an unknown part of the time, and slow some code
 * more than other. So they only share out what the runtime has counted for their size class.
 * In a class that no window saw, the few samples of the steady site do that.
 */
#include "profile/go/go.h"

#include "process/memory.h"
#include "process/proc.h"

/* The largest class stands for large objects too, as some of those have its size. */
#define LARGE (GO_SIZE_CLASSES - 1)
#define GENERATIONS 3 /* of a consistentHeapStats in runtime/mstats.go */
/* In a heapStatsDelta, the bytes and number of large objects come before each array of counts. */
#define LARGE_WORDS 2
#define READ_ATTEMPTS 3
/* Threads add to the statistics and to the total at slightly different moments. */
#define TORN_BYTES (1 << 20)

struct counts {
	uint64_t bytes[GO_SIZE_CLASSES];
	uint64_t total;
};

struct share {
	struct weights weights;
	uint64_t count;
};

/* Samples that tell only the proportions among their stacks. */
struct mix {
	double bytes;
	GHashTable *shares; /* struct share by stack; NULL until there is one */
};

struct size_class {
	double weighed_bytes; /* of samples outside windows, which stand for themselves */
	struct mix windows;
	struct mix steady;
};

struct go_process {
	const struct sampled_process *process;
	struct go_sampling facts;
	uint64_t bias;
	struct go_frames *frames;
	bool has_baseline;
	bool was_watched; /* outside windows */
	bool had_gaps;
	struct counts baseline;
	struct counts latest;
	struct size_class classes[GO_SIZE_CLASSES];
};

/* Leaves `counts` alone unless they add up to the runtime's total, which they may not in a merge.
 */
static bool read_counts_once(const struct go_process *go, pid_t thread, struct counts *counts)
{
	const struct go_sampling *facts = &go->facts;
	size_t first = facts->counts_offset / sizeof(uint64_t);
	size_t stride = first + GO_SIZE_CLASSES + LARGE_WORDS + GO_SIZE_CLASSES;
	g_autofree uint64_t *words = g_new(uint64_t, GENERATIONS * stride);
	uint64_t least = memory_read_word(thread, go->bias + facts->total);
	struct counts read = {0};

	if (first < LARGE_WORDS || !memory_read(thread, go->bias + facts->statistics, words,
						GENERATIONS * stride * sizeof(*words)))
		return false;
	for (size_t at = first; at < GENERATIONS * stride; at += stride) {
		read.bytes[LARGE] += words[at - LARGE_WORDS];
		for (unsigned i = 0; i < GO_SIZE_CLASSES; i++)
			read.bytes[i] += words[at + i] * facts->sizes[i];
	}
	for (unsigned i = 0; i < GO_SIZE_CLASSES; i++)
		read.total += read.bytes[i];
	if (read.total < counts->total || read.total + TORN_BYTES < least ||
	    read.total > memory_read_word(thread, go->bias + facts->total) + TORN_BYTES)
		return false;
	*counts = read;
	return true;
}

static bool read_counts(const struct go_process *go, struct counts *counts)
{
	for (unsigned attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		pid_t thread = attempt ? proc_live_thread(go->process->pid) : go->process->pid;

		if (thread && read_counts_once(go, thread, counts))
			return true;
	}
	return false;
}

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
	go->frames = go_frames_new(process->sampling->profile, process->space);
	go->has_baseline = !facts->unknown && read_counts(go, &go->baseline);
	go->latest = go->baseline;
	return go;
}

/* The process may exit at any time, and take its counts with it. */
static void go_poll(void *state)
{
	struct go_process *go = state;

	if (go->had_gaps && go->has_baseline)
		read_counts(go, &go->latest);
}

static void add_sample(const struct go_process *go, struct sample sample, uint64_t count)
{
	sample.process_id = go->process->id;
	sample.heap = "go";
	profile_add(go->process->sampling->profile, &sample, count);
}

static struct size_class *class_of(struct go_process *go, uint64_t size)
{
	unsigned index = 0;

	while (index < LARGE && go->facts.sizes[index] < size)
		index++;
	return &go->classes[index];
}

static void mix_add(struct mix *mix, const struct stack *stack, const struct weights *weights)
{
	struct share *share;

	if (!mix->shares)
		mix->shares = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	share = g_hash_table_lookup(mix->shares, stack);
	if (!share) {
		share = g_new0(struct share, 1);
		g_hash_table_insert(mix->shares, (void *)stack, share);
	}
	weights_add(&share->weights, weights);
	share->count++;
	mix->bytes += weights->bytes;
}

static void go_decode(void *state, const struct ht_sample *header, G_GNUC_UNUSED size_t size)
{
	const struct ht_chain_sample *record = (const void *)header;
	struct go_process *go = state;
	struct size_class *class = class_of(go, record->size);
	const struct stack *stack = go_frames_stack(go->frames, record);
	struct weights weights = {.objects = (double)record->weight / (double)record->size,
				  .bytes = (double)record->weight};

	if (record->steady) {
		mix_add(&class->steady, stack, &weights);
		go->had_gaps |= go->was_watched;
	} else if (record->in_window && !go->process->sampling->exact) {
		mix_add(&class->windows, stack, &weights);
		go->had_gaps = true;
	} else {
		go->was_watched = true;
		class->weighed_bytes += weights.bytes;
		add_sample(go, (struct sample){.stack = stack, .weights = weights}, 1);
	}
}

static void add_mix(const struct go_process *go, const struct mix *mix, double factor,
		    bool relative)
{
	GHashTableIter each;
	void *stack, *value;

	for (g_hash_table_iter_init(&each, mix->shares);
	     g_hash_table_iter_next(&each, &stack, &value);) {
		const struct share *share = value;

		add_sample(go,
			   (struct sample){.stack = stack,
					   .weights = {.objects = share->weights.objects * factor,
						       .bytes = share->weights.bytes * factor},
					   .relative = relative},
			   share->count);
	}
}

static void finish_class(struct go_process *go, unsigned index)
{
	struct size_class *class = &go->classes[index];
	bool counted = go->latest.total > go->baseline.total;
	double rest = (double)go->latest.bytes[index] - (double)go->baseline.bytes[index] -
		      class->weighed_bytes;
	struct weights unseen = {.objects = rest / MAX(go->facts.sizes[index], 1), .bytes = rest};

	if (class->windows.shares)
		add_mix(go, &class->windows, counted ? MAX(rest / class->windows.bytes, 1) : 1,
			!counted);
	else if (counted && rest > 0 && class->steady.shares)
		add_mix(go, &class->steady, rest / class->steady.bytes, false);
	else if (counted && rest > 0)
		add_sample(go, (struct sample){.weights = unseen}, 0);
	g_clear_pointer(&class->windows.shares, g_hash_table_unref);
	g_clear_pointer(&class->steady.shares, g_hash_table_unref);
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
	go_poll(go);
	for (unsigned i = 0; i < GO_SIZE_CLASSES; i++)
		finish_class(go, i);
	go_frames_free(go->frames);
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
