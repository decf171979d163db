// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* .NET: puts the parts together, and says which of them did not recognise the build. */
#include "runtime/coreclr/coreclr.h"

#include "process/memory.h"

extern const struct adapter coreclr_adapter;

static bool is_native_aot(struct binary *binary)
{
	GElf_Shdr header;

	return binary_section(binary, "__managedcode", &header);
}

static void plan_native_aot(struct plan *plan, const struct coreclr *runtime)
{
	plan->heap.unknown = plan->collector.unknown = plan_sentence(
		"%s, compiled with NativeAOT, has none of the tables that lead to its allocated "
		"bytes and pauses",
		runtime->version);
}

/* The first pointers to code are constant: they list the constructors or destructors. */
static void choose_witness(struct binary *binary, struct coreclr *runtime)
{
	const GArray *relocations = binary_relocations(binary);

	array_for_each(const struct relocation, pointer, relocations) {
		if (!pointer->symbol && binary_is_code(binary, pointer->target)) {
			runtime->witness = pointer->address;
			runtime->witness_target = pointer->target;
			return;
		}
	}
}

/* Until the loader is done, the addresses of variables hold unrelated bytes of the file. */
static bool is_loaded(const struct instance *instance)
{
	const struct coreclr *runtime = instance->plan->facts;

	return !runtime->witness ||
	       memory_read_word(instance->pid, instance->bias + runtime->witness) ==
		       instance->bias + runtime->witness_target;
}

static int running_collector(const struct instance *instance)
{
	return is_loaded(instance) ? coreclr_running_collector(instance) : -EAGAIN;
}

static void plan_runtime(struct plan *plan, struct coreclr *runtime)
{
	const struct symbol *debugger_table = binary_symbol(plan->binary, "g_dacTable");

	if (debugger_table) {
		runtime->debugger_table = debugger_table->address;
		runtime->debugger_table_size = debugger_table->size;
	}
	choose_witness(plan->binary, runtime);
	coreclr_find_collectors(plan->binary, runtime);
	if (!coreclr_plan_pauses(plan))
		plan->collector.unknown = plan_sentence(
			"pauses of %s are unknown: its LTTng tracepoints are missing or damaged",
			runtime->version);
	if (!coreclr_find_context(plan->binary, &runtime->context) ||
	    !coreclr_plan_thread_exit(plan, &runtime->context))
		plan->heap.unknown = plan_sentence("allocated bytes of %s are unknown: its "
						   "per-thread counter was not recognised",
						   runtime->version);
}

static void plan_coreclr(struct binary *binary, const struct plan_request *request G_GNUC_UNUSED,
			 GPtrArray *plans)
{
	bool native_aot = is_native_aot(binary);
	struct coreclr *runtime;
	struct plan *plan;

	if (!native_aot && !coreclr_is_runtime(binary))
		return;
	plan = plan_new(&coreclr_adapter, binary, plans);
	plan->facts = runtime = g_new0(struct coreclr, 1);
	runtime->version = coreclr_version(binary);
	runtime->native_aot = native_aot;
	plan->heap = (struct heap_plan){
		.name = g_intern_static_string("coreclr"),
		.source = SOURCE_COUNTER,
		.managed = true,
	};
	plan->collector = (struct collector_plan){
		.runtime = plan->heap.name,
		.scope = HT_PAUSE_SAME_THREAD,
		.regions = {"gen0", "gen1", "gen2", "loh", "poh", "nongc"},
	};
	if (native_aot)
		plan_native_aot(plan, runtime);
	else
		plan_runtime(plan, runtime);
}

static int bind_coreclr(struct instance *instance)
{
	const struct coreclr *runtime = instance->plan->facts;
	int collector = running_collector(instance);

	if (collector == -EAGAIN || coreclr_bind_nongc(instance) == -EAGAIN)
		return -EAGAIN;
	if (collector < 0 && !runtime->native_aot)
		instance->note = plan_sentence(
			"generations, survivors and regions of %s are unknown: its collector is a "
			"standalone one, or was not recognised",
			runtime->version);
	return instance->plan->heap.unknown ? 0 : coreclr_bind_context(instance, &runtime->context);
}

static bool has_paused(const struct instance *instance)
{
	const struct coreclr *runtime = instance->plan->facts;
	int collector = running_collector(instance);

	if (collector < 0)
		return collector != -EAGAIN;
	return memory_read_word(instance->pid,
				instance->bias + runtime->layout.gcs[collector].settings);
}

const struct adapter coreclr_adapter = {
	.name = "coreclr",
	.plan = plan_coreclr,
	.bind = bind_coreclr,
	.name_pause = coreclr_name_pause,
	.has_paused = has_paused,
	.read_regions = coreclr_read_regions,
};
