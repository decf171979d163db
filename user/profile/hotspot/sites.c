// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/hotspot/sites.h"

struct function {
	const char *label;
	const char *program;
	const char *prefixes[2]; /* since JDK 11, and in JDK 8 if that differs */
	unsigned arguments[HT_JVM_ARGS];
};

/* The JVM calls these two whether or not Flight Recorder is on. */
static const struct function new_tlab = {
	"AllocTracer::send_allocation_in_new_tlab",
	"sample_jvm_allocation",
	{"_ZN11AllocTracer27send_allocation_in_new_tlabEP5KlassP",
	 "_ZN11AllocTracer33send_allocation_in_new_tlab_eventE11KlassHandleP"},
	{[HT_JVM_ARG_KLASS] = 1,
	 [HT_JVM_ARG_OBJECT] = 2,
	 [HT_JVM_ARG_TLAB_SIZE] = 3,
	 [HT_JVM_ARG_SIZE] = 4,
	 [HT_JVM_ARG_THREAD] = 5},
};

static const struct function outside_tlab = {
	"AllocTracer::send_allocation_outside_tlab",
	"sample_jvm_allocation",
	{"_ZN11AllocTracer28send_allocation_outside_tlabEP5KlassP",
	 "_ZN11AllocTracer34send_allocation_outside_tlab_eventE11KlassHandleP"},
	{[HT_JVM_ARG_KLASS] = 1,
	 [HT_JVM_ARG_OBJECT] = 2,
	 [HT_JVM_ARG_SIZE] = 3,
	 [HT_JVM_ARG_THREAD] = 4},
};

/* Both run before a loader's classes are freed. A build may inline one: JDK 8 does the first. */
static const struct function unload = {
	"ClassLoaderData::unload", "sample_jvm_free", {"_ZN15ClassLoaderData6unloadEv"}, {0}};
static const struct function destroy = {
	"ClassLoaderData's destructor", "sample_jvm_free", {"_ZN15ClassLoaderDataD1Ev"}, {0}};

/* A method goes by itself when its class has been redefined. */
static const struct function free_method = {"Method::deallocate_contents",
					    "sample_jvm_free",
					    {"_ZN6Method19deallocate_contentsEP15ClassLoaderData"},
					    {[HT_JVM_ARG_METHOD] = 1}};
static const struct function free_code = {"CodeCache::free",
					  "sample_jvm_free",
					  {"_ZN9CodeCache4freeEP8CodeBlob"},
					  {[HT_JVM_ARG_BLOB] = 1}};

static const struct function run_thread = {"JavaThread::run",
					   "sample_jvm_thread",
					   {"_ZN10JavaThread3runEv"},
					   {[HT_JVM_ARG_THREAD] = 1}};

struct facts {
	struct jvm_tables tables;
	bool counts_all_frees;
};

static const struct symbol *find(struct binary *binary, const struct function *function)
{
	const struct symbol *symbol = NULL;

	for (size_t i = 0; !symbol && i < G_N_ELEMENTS(function->prefixes); i++) {
		if (function->prefixes[i])
			symbol = binary_symbol_with_prefix(binary, function->prefixes[i]);
	}
	return symbol;
}

/* NULL if the binary has no such function. */
static struct plan_site *add_site(struct plan *plan, const struct function *function)
{
	const struct symbol *symbol = find(plan->binary, function);
	struct ht_operand arguments[HT_JVM_ARGS] = {0};
	struct plan_site *site;

	if (!symbol)
		return NULL;
	for (unsigned i = 0; i < HT_JVM_ARGS; i++) {
		if (function->arguments[i])
			arguments[i] = operand_argument(function->arguments[i]);
	}
	site = plan_add_entry_site(plan, HT_ROLE_PRIVATE, symbol->address, function->label,
				   arguments, HT_JVM_ARGS);
	site->program = function->program;
	return site;
}

/* Returns whether it found them all. */
static bool add_frees(struct plan *plan)
{
	bool unloads = add_site(plan, &unload), destroys = add_site(plan, &destroy);

	return (unloads || destroys) && add_site(plan, &free_method) && add_site(plan, &free_code);
}

static void plan_sites(struct binary *binary, G_GNUC_UNUSED const struct plan_request *request,
		       GPtrArray *plans)
{
	struct facts facts = {0};
	struct plan *plan;

	if (!jvm_find_tables(binary, &facts.tables))
		return;
	plan = plan_new(&jvm_sites_adapter, binary, plans);
	if (find(binary, &outside_tlab) && add_site(plan, &new_tlab))
		facts.counts_all_frees = add_frees(plan);
	plan->facts = g_memdup2(&facts, sizeof(facts));
	if (!plan->sites->len)
		return;
	/* Only JDK 8 has threads that allocate without events. */
	if (binary_symbol_with_prefix(binary, new_tlab.prefixes[1]))
		add_site(plan, &run_thread);
	plan = plan_new(&jvm_sites_adapter, binary, plans);
	plan->facts = g_memdup2(&facts, sizeof(facts));
	plan->yields = true;
	add_site(plan, &outside_tlab);
	add_site(plan, &outside_tlab)->budgeted = true;
}

static int bind_layout(struct instance *instance)
{
	g_autofree struct jvm_binding *binding = g_new0(struct jvm_binding, 1);
	const struct facts *facts = instance->plan->facts;
	const char *missing = NULL;
	int error = jvm_read_layout(instance, &facts->tables, &binding->layout, &missing);

	if (error == -EAGAIN)
		return error;
	if (!instance->plan->sites->len)
		binding->refusal =
			"its libjvm.so has no symbol table, or is older than 8u262 or 11";
	else if (error)
		binding->refusal = plan_sentence("this build of HotSpot has no %s", missing);
	else if (!binding->layout.uses_tlabs)
		binding->refusal = "with -XX:-UseTLAB, each allocation would cost it a trap";
	binding->counts_all_frees = facts->counts_all_frees;
	instance->declined = binding->refusal != NULL;
	instance->state = g_steal_pointer(&binding);
	return 0;
}

const struct adapter jvm_sites_adapter = {
	.name = "hotspot samples",
	.plan = plan_sites,
	.bind = bind_layout,
};
