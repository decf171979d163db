// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The sites of suspensions, which are LTTng tracepoints, and the names of what they report. */
#include "runtime/coreclr/coreclr.h"

#include "binary/lttng.h"

#include <string.h>

#define MAX_BACKGROUND_SITES 16

/* A pause ends where the restart begins, as it does for the runtime's own total. */
static const char *const events[] = {
	"DotNETRuntime:GCSuspendEEBegin_V1",
	"DotNETRuntime:GCSuspendEEEnd_V1",
	"DotNETRuntime:GCRestartEEBegin_V1",
};
static const enum ht_role roles[] = {HT_ROLE_PAUSE_BEGIN, HT_ROLE_PAUSE_STOPPED, HT_ROLE_PAUSE_END};

static const char *const pause_names[] = {
	[HT_CORECLR_SUSPENSION] = "suspension",
	[HT_CORECLR_SOME_GC] = "gc",
	[HT_CORECLR_GEN0] = "gen0",
	[HT_CORECLR_GEN1] = "gen1",
	[HT_CORECLR_GEN2] = "gen2",
	[HT_CORECLR_BACKGROUND_START] = "gen2_background_start",
	[HT_CORECLR_BACKGROUND_FINAL] = "gen2_background_final",
};

/* SUSPEND_REASON in vm/threadsuspend.h. */
static const char *const suspension_reasons[] = {
	"other",    "gc_setup", "appdomain_shutdown", "rejit",	  "shutdown",
	"debugger", "gc_setup", "debugger_sweep",     "profiler",
};

/* gc_reason in gc/gc.h. */
static const char *const gc_reasons[] = {
	"small_allocation",
	"induced",
	"low_memory",
	"empty",
	"large_allocation",
	"out_of_small_space",
	"out_of_large_space",
	"induced_not_forced",
	"stress",
	"low_memory_blocking",
	"induced_compacting",
	"low_memory_host",
	"provisional_mode",
	"low_memory_host_blocking",
	"background_tuning_small",
	"background_tuning_large",
	"background_stepping",
	"induced_aggressive",
};

static struct plan_site *add_site(struct plan *plan, enum ht_role role, uint64_t address,
				  const char *label)
{
	const struct coreclr *runtime = plan->facts;
	struct plan_site *site = plan_add_site(plan, role, address, label);

	site->program = "coreclr_suspension";
	memcpy(&site->site.args[HT_ARG_PRIVATE], &runtime->layout, sizeof(runtime->layout));
	return site;
}

static bool stop_at_lost_argument(void *lost, const struct instruction *instruction)
{
	*(bool *)lost = code_writes(instruction, operand_argument(1).index) ||
			instruction->decoded.meta.branch_type;
	return *(bool *)lost;
}

/* Each event has a function of its own, which gets the event's fields as arguments. */
static bool has_first_field(struct binary *binary, const struct lttng_site *site)
{
	bool lost = true;
	uint64_t start;
	uint64_t end;

	if (binary_function_bounds(binary, site->address, &start, &end))
		code_walk(binary, start, site->address, stop_at_lost_argument, &lost);
	return !lost;
}

/* The flag is cleared when the record is complete. That happens outside any pause. */
static bool add_site_if_cleared(void *context, const struct instruction *instruction)
{
	const ZydisDecodedOperand *source = &instruction->operands[1];
	struct plan *plan = context;

	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_MOV &&
	    source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !source->imm.value.u)
		add_site(plan, HT_CORECLR_ROLE_BACKGROUND_DONE, instruction->address,
			 "end of background collection");
	return plan->sites->len >= MAX_BACKGROUND_SITES;
}

static void plan_background_end(struct plan *plan)
{
	const struct coreclr *runtime = plan->facts;
	uint64_t flags[HT_CORECLR_GCS][G_N_ELEMENTS(runtime->flags->background)];

	for (int i = 0; i < HT_CORECLR_GCS; i++)
		memcpy(flags[i], runtime->flags[i].background, sizeof(flags[i]));
	code_find_references(plan->binary, (const uint64_t *)flags, sizeof(flags) / sizeof(uint64_t),
			     add_site_if_cleared, plan);
}

bool coreclr_plan_pauses(struct plan *plan)
{
	g_autoptr(GArray) sites = lttng_find_sites(plan->binary, events, G_N_ELEMENTS(events));
	struct ht_operand reason = operand_argument(1);
	unsigned seen = 0;

	array_for_each(const struct lttng_site, site, sites) {
		if (roles[site->tracepoint] != HT_ROLE_PAUSE_BEGIN ||
		    has_first_field(plan->binary, site))
			seen |= 1U << site->tracepoint;
	}
	if (sites->len != G_N_ELEMENTS(events) || seen != (1U << G_N_ELEMENTS(events)) - 1)
		return false;
	reason.size = sizeof(uint32_t);
	array_for_each(const struct lttng_site, site, sites) {
		enum ht_role role = roles[site->tracepoint];
		struct plan_site *added =
			add_site(plan, role, site->address, events[site->tracepoint]);

		if (role == HT_ROLE_PAUSE_BEGIN)
			added->site.args[HT_ARG_KIND] = reason;
	}
	plan_background_end(plan);
	return true;
}

static const char *name_in(const char *const *names, size_t count, uint64_t index)
{
	return g_intern_static_string(index < count ? names[index] : "unknown");
}

struct pause_kind coreclr_name_pause(const struct instance *instance G_GNUC_UNUSED, uint64_t code)
{
	uint64_t pause = HT_CORECLR_PAUSE_OF(code);
	uint64_t reason = HT_CORECLR_REASON_OF(code);
	struct pause_kind kind = {
		.name = name_in(pause_names, G_N_ELEMENTS(pause_names), pause),
		.gc = pause != HT_CORECLR_SUSPENSION,
	};

	if (!kind.gc)
		kind.reason = name_in(suspension_reasons, G_N_ELEMENTS(suspension_reasons), reason);
	else if (pause != HT_CORECLR_SOME_GC)
		kind.reason = name_in(gc_reasons, G_N_ELEMENTS(gc_reasons), reason);
	return kind;
}
