// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Java allocations by class and stack, for JDK 8 to 25. docs/profiles-java.md has the method. */
#include "profile/sampler.h"

#include "profile/hotspot/mix.h"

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

/* What binding found: a layout, or why there will be no samples. */
struct binding {
	struct jvm_layout layout;
	const char *refusal;
};

struct sampled_jvm {
	const struct sampled_process *process;
	const char *refusal;
	struct jvm jvm;
	struct mix *mix;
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
	instance->state = g_steal_pointer(&binding);
	return 0;
}

static void *attach(const struct sampled_process *process, const struct instance *instance)
{
	int map = bpf_object__find_map_fd_by_name(process->sampling->object, "sample_jvms");
	const struct binding *binding = instance->state;
	struct ht_jvm for_bpf = {.layout = binding->layout.for_bpf};
	struct sampled_jvm *sampled = g_new(struct sampled_jvm, 1);

	*sampled = (struct sampled_jvm){process, binding->refusal, .mix = mix_new()};
	jvm_init(&sampled->jvm, instance->pid, &binding->layout, process->sampling->profile);
	if (!sampled->refusal && bpf_map_update_elem(map, &process->slot, &for_bpf, BPF_ANY))
		sampled->refusal = g_strerror(errno);
	return sampled;
}

/*
 * With the Serial and Parallel collectors, JDK 8's interpreter puts instances straight into eden
 * when the TLAB is full, and C1's code refills TLABs by itself. Both give an event once eden is
 * full.
 */
static enum witness witness_of(const struct jvm *jvm, const struct ht_jvm_record *record,
			       bool is_instance, enum jvm_tier tier)
{
	if (jvm->layout.version > 8 || !record->collected)
		return WITNESS_NONE;
	if (tier == JVM_TIER_C1)
		return WITNESS_OF_UNKNOWN;
	return tier == JVM_TIER_INTERPRETER && is_instance ? WITNESS_OF_SITE : WITNESS_NONE;
}

static void decode(void *state, const struct ht_sample *header, size_t size)
{
	const struct ht_jvm_record *record = (const void *)header;
	struct sampled_jvm *sampled = state;
	struct jvm *jvm = &sampled->jvm;
	const struct jvm_class *class;
	const struct stack *stack;
	enum jvm_tier tier;
	const char *type;
	bool is_instance;

	if (sampled->refusal || size < sizeof(*record) || record->copied > size - sizeof(*record) ||
	    !record->size || MAX(record->size, record->span_bytes) > HT_MAX_REQUEST ||
	    record->silent_bytes > HT_MAX_REQUEST)
		return;
	jvm->record_ns = header->time_ns;
	class = jvm_class(jvm, record->klass);
	type = class ? class->name : NULL;
	is_instance = class && class->layout_helper > 0;
	if (record->type == HT_JVM_SPAN) {
		g_autoptr(GArray) parts = jvm_walk_span(jvm, record);

		if (parts)
			mix_add_span(sampled->mix, record, type, parts);
		else
			say_debug("discarded a span of %llu bytes", record->span_bytes);
		return;
	}
	mix_add_event(sampled->mix, record, type);
	if (!record->copied)
		return;
	stack = jvm_unwind(jvm, record, &tier);
	mix_add_stack(sampled->mix, record, type, stack,
		      witness_of(jvm, record, is_instance, tier));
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
	.decode = decode,
	.finish = finish,
};
