// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Java allocations by class and stack, for JDK 8 to 25. docs/profiles-java.md has the method. */
#include "profile/sampler.h"

#include "profile/hotspot/mix.h"
#include "profile/hotspot/watch.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

extern const struct sampler hotspot_sampler;

/* Functions of AllocTracer, which the JVM calls whether or not Flight Recorder is on. */
static const struct event {
	const char *label;
	const char *prefixes[2]; /* since JDK 11, and in JDK 8 since it has Flight Recorder */
	unsigned arguments[HT_JVM_ARGS];
} events[] = {
	{"AllocTracer::send_allocation_in_new_tlab",
	 {"_ZN11AllocTracer27send_allocation_in_new_tlabEP5KlassP",
	  "_ZN11AllocTracer33send_allocation_in_new_tlab_eventE11KlassHandleP"},
	 {[HT_JVM_ARG_KLASS] = 1,
	  [HT_JVM_ARG_OBJECT] = 2,
	  [HT_JVM_ARG_TLAB_SIZE] = 3,
	  [HT_JVM_ARG_SIZE] = 4,
	  [HT_JVM_ARG_THREAD] = 5}},
	{"AllocTracer::send_allocation_outside_tlab",
	 {"_ZN11AllocTracer28send_allocation_outside_tlabEP5KlassP",
	  "_ZN11AllocTracer34send_allocation_outside_tlab_eventE11KlassHandleP"},
	 {[HT_JVM_ARG_KLASS] = 1, [HT_JVM_ARG_SIZE] = 3, [HT_JVM_ARG_THREAD] = 4}},
};

/* Both run before a loader's classes are freed. A build may inline one: JDK 8 does the first. */
static const char *const unloaders[] = {"_ZN15ClassLoaderData6unloadEv",
					"_ZN15ClassLoaderDataD1Ev"};

/* What binding found: a layout, or why there will be no samples. */
struct binding {
	struct jvm_layout layout;
	const char *refusal;
};

struct sampled_jvm {
	const struct sampled_process *process;
	const char *refusal;
	int map;
	struct jvm jvm;
	struct mix *mix;
	struct watch watch;
	struct glimpse last_glimpse;
};

static void add_site(struct plan *plan, const struct event *event, uint64_t address)
{
	struct ht_operand arguments[HT_JVM_ARGS] = {0};

	for (unsigned i = 0; i < HT_JVM_ARGS; i++) {
		if (event->arguments[i])
			arguments[i] = operand_argument(event->arguments[i]);
	}
	plan_add_entry_site(plan, HT_ROLE_PRIVATE, address, event->label, arguments, HT_JVM_ARGS)
		->program = "sample_jvm_allocation";
}

static void plan_events(struct binary *binary, G_GNUC_UNUSED const struct plan_request *request,
			GPtrArray *plans)
{
	const struct symbol *symbols[G_N_ELEMENTS(events)];
	struct jvm_tables tables;
	struct plan *plan;

	if (!jvm_find_tables(binary, &tables))
		return;
	plan = plan_new(hotspot_sampler.adapter, binary, plans);
	plan->facts = g_memdup2(&tables, sizeof(tables));
	for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
		symbols[i] = binary_symbol_with_prefix(binary, events[i].prefixes[0])
				     ?: binary_symbol_with_prefix(binary, events[i].prefixes[1]);
		if (!symbols[i])
			return;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(unloaders); i++) {
		uint64_t address = binary_symbol_address(binary, unloaders[i]);

		if (address)
			plan_add_entry_site(plan, HT_ROLE_PRIVATE, address, "class unloading", NULL,
					    0)
				->program = "sample_jvm_unload";
	}
	for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
		add_site(plan, &events[i], symbols[i]->address);
}

static int bind_layout(struct instance *instance)
{
	g_autofree struct binding *binding = g_new0(struct binding, 1);
	const char *missing = NULL;
	int error = jvm_read_layout(instance, instance->plan->facts, &binding->layout, &missing);

	if (error == -EAGAIN)
		return error;
	if (!instance->plan->sites->len)
		binding->refusal =
			"its libjvm.so has no symbol table, or is older than 8u262 or 11";
	else if (error)
		binding->refusal = plan_sentence("this build of HotSpot has no %s", missing);
	else if (!binding->layout.uses_tlabs)
		binding->refusal = "with -XX:-UseTLAB, each allocation would cost it a trap";
	instance->declined = binding->refusal != NULL;
	instance->state = g_steal_pointer(&binding);
	return 0;
}

static bool unloaded_since(const struct jvm *jvm)
{
	const struct sampled_jvm *sampled =
		(const void *)((const char *)jvm - offsetof(struct sampled_jvm, jvm));
	struct ht_jvm now;

	return bpf_map_lookup_elem(sampled->map, &sampled->process->slot, &now) ||
	       now.unloads != jvm->record_unloads;
}

static void *attach(const struct sampled_process *process, const struct instance *instance)
{
	int map = bpf_object__find_map_fd_by_name(process->sampling->object, "sample_jvms");
	const struct binding *binding = instance->state;
	struct ht_jvm for_bpf = {.layout = binding->layout.for_bpf};
	struct sampled_jvm *sampled = g_new(struct sampled_jvm, 1);

	*sampled = (struct sampled_jvm){process, binding->refusal, map, .mix = mix_new()};
	jvm_init(&sampled->jvm, instance->pid, &binding->layout, process->sampling->profile);
	sampled->jvm.unloaded_since = unloaded_since;
	watch_init(&sampled->watch, process, &binding->layout.for_bpf);
	if (!sampled->refusal && bpf_map_update_elem(map, &process->slot, &for_bpf, BPF_ANY))
		sampled->refusal = g_strerror(errno);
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
		watch_tlab(&sampled->watch, record);
}

/* JDK 8's interpreter then puts instances straight into eden once a TLAB is full, with no event. */
static bool interprets_into_eden(const struct jvm_layout *layout)
{
	return layout->version == 8 && !layout->uses_compiler && !layout->uses_g1;
}

static void decode_event(struct sampled_jvm *sampled, const struct ht_jvm_record *record,
			 const char *type)
{
	mix_add_event(sampled->mix, record, type);
	if (record->copied)
		mix_add_stack(sampled->mix, record, type, jvm_unwind(&sampled->jvm, record));
	if (interprets_into_eden(&sampled->jvm.layout))
		watch_eden(&sampled->watch, record);
}

static void decode(void *state, const struct ht_sample *header, size_t size)
{
	const struct ht_jvm_record *record = (const void *)header;
	struct sampled_jvm *sampled = state;
	const struct jvm_class *class;

	if (sampled->refusal || size < sizeof(*record) || record->copied > size - sizeof(*record) ||
	    !record->size || record->size > HT_MAX_REQUEST ||
	    (record->span_bytes | record->silent_bytes) > HT_MAX_REQUEST)
		return;
	sampled->jvm.record_ns = header->time_ns;
	sampled->jvm.record_unloads = record->unloads;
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

static void poll_watch(void *state)
{
	struct sampled_jvm *sampled = state;

	watch_poll(&sampled->watch);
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
	if (unexplained >= 1 && sampled->jvm.layout.version == 8)
		profile_note(profile,
			     "some bytes of process %d have no stack: with the Serial and Parallel "
			     "collectors, JDK 8 reports little of what it allocates before its "
			     "optimizing compiler has run",
			     process->pid);
	if (sampled->watch.error)
		profile_note(profile,
			     "some Java types may lack a stack, as no watchpoint could be "
			     "set: %s",
			     g_strerror(-sampled->watch.error));
	watch_clear(&sampled->watch);
	jvm_clear(&sampled->jvm);
	g_free(sampled);
}

static const struct adapter adapter = {
	.name = "hotspot samples",
	.plan = plan_events,
	.bind = bind_layout,
};

const struct sampler hotspot_sampler = {
	.adapter = &adapter,
	.kind = HT_SAMPLE_HOTSPOT,
	.attach = attach,
	.poll = poll_watch,
	.decode = decode,
	.finish = finish,
};
