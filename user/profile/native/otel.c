// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The USDT probes otel_memory:alloc(ptr, size, weighted_bytes) and otel_memory:free(ptr). */
#include "profile/native/native.h"

#include "binary/usdt.h"
#include "preload/interface.h"
#include "runtime/preload.h"

struct otel_probe {
	const struct adapter *adapter;
	const char *name;
	const char *label;
	const char *program;
	unsigned arguments;
};

static void add_site(struct plan *plan, const struct otel_probe *kind,
		     const struct usdt_probe *probe)
{
	struct ht_operand arguments[HT_ARGS] = {0};
	struct plan_site *site;

	for (unsigned i = 0; i < kind->arguments; i++) {
		if (!usdt_argument(plan->binary, probe, i + 1, &arguments[HT_ARG_ADDRESS + i]))
			return;
	}
	if (preload_is_library(plan->binary)) {
		uint64_t state = binary_symbol_address(plan->binary, PRELOAD_STATE_SYMBOL);

		arguments[HT_ARG_PRELOAD_HEAP] = operand_load(
			operand_image(state), offsetof(struct preload_state, heap), sizeof(__u32));
	}
	site = plan_add_site(plan, HT_ROLE_PRIVATE, probe->address, kind->label);
	memcpy(site->site.args, arguments, sizeof(arguments));
	site->program = kind->program;
	site->semaphore = probe->semaphore;
}

static void plan_probes(const struct otel_probe *kind, struct binary *binary, GPtrArray *plans)
{
	g_autoptr(GArray) probes = usdt_find(binary, "otel_memory", kind->name);
	struct plan *plan = probes->len ? plan_new(kind->adapter, binary, plans) : NULL;

	array_for_each(const struct usdt_probe, probe, probes)
		add_site(plan, kind, probe);
}

static void plan_alloc(struct binary *binary, G_GNUC_UNUSED const struct plan_request *request,
		       GPtrArray *plans)
{
	static const struct otel_probe alloc = {&otel_alloc_adapter, "alloc", "otel_memory:alloc",
						"sample_otel_alloc", 3};

	plan_probes(&alloc, binary, plans);
}

static void plan_free(struct binary *binary, G_GNUC_UNUSED const struct plan_request *request,
		      GPtrArray *plans)
{
	static const struct otel_probe free = {&otel_free_adapter, "free", "otel_memory:free",
					       "sample_otel_free", 1};

	plan_probes(&free, binary, plans);
}

const struct adapter otel_alloc_adapter = {.name = "otel_memory", .plan = plan_alloc};
const struct adapter otel_free_adapter = {.name = "otel_memory", .plan = plan_free};
