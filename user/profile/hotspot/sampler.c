// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Java allocations by class and stack, for JDK 8 to 25. docs/profiles-java.md has the method. */
#include "profile/sampler.h"

#include "profile/hotspot/follow.h"
#include "profile/hotspot/sites.h"
#include "profile/hotspot/stubs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#define BURST_HITS 16

struct sampled_jvm {
	const struct sampled_process *process;
	const char *refusal;
	int map;
	struct jvm jvm;
	struct mix *mix;
	struct watch watch;
	struct follower *follower; /* NULL unless the JVM has silent code */
	struct stubs *stubs;	   /* likewise, in C1 */
	struct glimpse last_glimpse;
	bool has_yielded;
};

static bool read_frees(const struct sampled_jvm *sampled, struct ht_jvm_frees *frees)
{
	struct ht_jvm now;

	if (bpf_map_lookup_elem(sampled->map, &sampled->process->slot, &now))
		return false;
	*frees = now.frees;
	return true;
}

static bool unloaded_since(const struct jvm *jvm)
{
	const struct sampled_jvm *sampled =
		(const void *)((const char *)jvm - offsetof(struct sampled_jvm, jvm));
	struct ht_jvm_frees now;

	return !read_frees(sampled, &now) || now.unloads != jvm->record_frees.unloads;
}

static void *attach(const struct sampled_process *process, const struct instance *instance)
{
	int map = bpf_object__find_map_fd_by_name(process->sampling->object, "sample_jvms");
	const struct jvm_binding *binding = instance->state;
	bool has_silent_code = jvm_has_silent_code(&binding->layout);
	struct ht_jvm for_bpf = {
		.layout = binding->layout.for_bpf,
		.has_silent_code = has_silent_code,
		/* Bytes between windows could not be told from those of silent code. */
		.may_yield = !has_silent_code && !process->sampling->exact,
	};
	struct sampled_jvm *sampled;

	/* The records of both plans go to the other one. */
	if (instance->plan->yields)
		return NULL;
	sampled = g_new(struct sampled_jvm, 1);
	*sampled = (struct sampled_jvm){process, binding->refusal, map, .mix = mix_new()};
	jvm_init(&sampled->jvm, instance->pid, &binding->layout, process->sampling->profile);
	sampled->jvm.counts_all_frees = binding->counts_all_frees;
	sampled->jvm.unloaded_since = unloaded_since;
	watch_init(&sampled->watch, process);
	if (has_silent_code)
		sampled->follower = follower_new(&sampled->jvm, sampled->mix, &sampled->watch);
	if (!sampled->refusal && bpf_map_update_elem(map, &process->slot, &for_bpf, BPF_ANY))
		sampled->refusal = g_strerror(errno);
	if (!sampled->refusal)
		sampled->stubs = stubs_new(&sampled->jvm, !process->sampling->exact);
	return sampled;
}

/* An object gets its header only after the trap, so each glimpse waits for the next one. */
static void decode_glimpse(struct sampled_jvm *sampled, const struct ht_jvm_record *record)
{
	struct glimpse *last = &sampled->last_glimpse;

	if (last->stack && last->tid == record->header.tid) {
		last->type = jvm_previous_type(&sampled->jvm, record, last->size);
		if (last->type)
			mix_add_glimpse(sampled->mix, last);
	}
	*last = (struct glimpse){
		.tid = record->header.tid,
		.size = record->size,
		.stack = jvm_unwind(&sampled->jvm, record),
		.silent = record->in_eden && record->in_java,
	};
}

static void decode_span(struct sampled_jvm *sampled, const struct ht_jvm_record *record,
			const char *type)
{
	g_autoptr(GArray) parts = jvm_walk_span(&sampled->jvm, record);

	if (!parts)
		return;
	mix_add_span(sampled->mix, record, type, parts);
	if (mix_lacks_stack(sampled->mix, record, parts))
		watch_ask(&sampled->watch,
			  (struct burst){(pid_t)record->header.tid,
					 record->thread + sampled->jvm.layout.for_bpf.tlab_top,
					 BURST_HITS, true});
}

static void decode_event(struct sampled_jvm *sampled, const struct ht_jvm_record *record,
			 const char *type)
{
	struct ht_jvm_record event = *record;

	if (sampled->follower)
		follower_note_event(sampled->follower, &event);
	else
		sampled->has_yielded |= event.may_miss_events;
	if (sampled->stubs) {
		stubs_note_event(sampled->stubs, record);
		mix_set_stubs_probed(sampled->mix, sampled->stubs->probed_ns);
	}
	mix_add_event(sampled->mix, &event, type);
	if (record->copied)
		mix_add_stack(sampled->mix, record, type, jvm_unwind(&sampled->jvm, record));
}

static void decode(void *state, const struct ht_sample *header, size_t size)
{
	const struct ht_jvm_record *record = (const void *)header;
	struct sampled_jvm *sampled = state;
	const struct jvm_class *class;

	if (sampled->refusal || size < sizeof(*record))
		return;
	if (record->type == HT_JVM_START && sampled->follower)
		follower_note_start(sampled->follower, record);
	if (record->copied > size - sizeof(*record) || !record->size ||
	    (record->size | record->span_bytes | record->silent_bytes | record->recounted_bytes) >
		    HT_MAX_REQUEST)
		return;
	sampled->jvm.record_ns = header->time_ns;
	sampled->jvm.record_frees = record->frees;
	if (record->type == HT_JVM_GLIMPSE) {
		decode_glimpse(sampled, record);
		return;
	}
	class = jvm_class(&sampled->jvm, record->klass);
	if (record->type == HT_JVM_SPAN)
		decode_span(sampled, record, class ? class->name : NULL);
	else
		decode_event(sampled, record, class ? class->name : NULL);
}

static void poll_threads(void *state)
{
	struct sampled_jvm *sampled = state;

	if (sampled->follower && read_frees(sampled, &sampled->jvm.record_frees)) {
		sampled->jvm.record_ns = clock_ns(CLOCK_MONOTONIC);
		if (sampled->stubs)
			stubs_poll(sampled->stubs, &sampled->jvm);
		/* Glimpses in a stub show no stack. */
		if (!sampled->stubs || sampled->stubs->probed_ns != UINT64_MAX)
			follower_poll(sampled->follower);
	}
	watch_poll(&sampled->watch);
}

static void note_stubs(const struct stubs *stubs, struct profile *profile, pid_t pid)
{
	if (stubs->error)
		profile_note(profile,
			     "what process %d allocates in C1's code may have no stack, as no "
			     "hardware breakpoint could be set: %s",
			     pid, g_strerror(-stubs->error));
	if (stubs->have_rested)
		profile_note(profile,
			     "to spare process %d, its C1 code was sampled only part of the time: "
			     "--exact samples it all the time",
			     pid);
}

static void finish(void *state)
{
	struct sampled_jvm *sampled = state;
	const struct sampled_process *process = sampled->process;
	struct profile *profile = process->sampling->profile;
	double unexplained = mix_finish(sampled->mix, profile, process->id);

	if (sampled->refusal)
		profile_note(profile, "process %d has no Java stacks or types: %s", process->pid,
			     sampled->refusal);
	else if (process->sampling->live)
		profile_note(profile, "which Java objects are still allocated is unknown: --live "
				      "covers native memory only");
	if (unexplained >= 1 && sampled->follower)
		profile_note(profile,
			     "some bytes of process %d have no stack: except with G1, JDK 8 does "
			     "not report all that it allocates outside optimized code",
			     process->pid);
	if (sampled->has_yielded)
		profile_note(
			profile,
			"process %d allocated so many objects outside its TLABs that they were "
			"then sampled within the budget: --exact sees each one",
			process->pid);
	if (sampled->watch.error)
		profile_note(profile,
			     "some Java types may lack a stack, as no watchpoint could be "
			     "set: %s",
			     g_strerror(-sampled->watch.error));
	if (sampled->stubs)
		note_stubs(sampled->stubs, profile, process->pid);
	stubs_free(sampled->stubs);
	g_free(sampled->follower);
	watch_clear(&sampled->watch);
	jvm_clear(&sampled->jvm);
	g_free(sampled);
}

const struct sampler hotspot_sampler = {
	.adapter = &jvm_sites_adapter,
	.kind = HT_SAMPLE_HOTSPOT,
	.attach = attach,
	.poll = poll_threads,
	.decode = decode,
	.finish = finish,
};
