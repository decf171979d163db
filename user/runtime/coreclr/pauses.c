// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The sites of suspensions, which are LTTng tracepoints, and the names of what they report. */
#include "runtime/coreclr/coreclr.h"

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

static void use_own_program(const struct plan *plan, struct plan_site *site)
{
	const struct coreclr *runtime = plan->facts;

	site->program = "coreclr_suspension";
	memcpy(&site->site.args[HT_ARG_PRIVATE], &runtime->layout, sizeof(runtime->layout));
}

/* The flag is cleared when the record is complete. That happens outside any pause. */
static bool add_site_if_cleared(void *context, const struct instruction *instruction)
{
	const ZydisDecodedOperand *source = &instruction->operands[1];
	struct plan *plan = context;

	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_MOV &&
	    source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !source->imm.value.u)
		use_own_program(plan, plan_add_site(plan, HT_CORECLR_ROLE_BACKGROUND_DONE,
						    instruction->address,
						    "end of background collection"));
	return plan->sites->len >= MAX_BACKGROUND_SITES;
}

static void plan_background_end(struct plan *plan)
{
	const struct coreclr *runtime = plan->facts;
	uint64_t flags[HT_CORECLR_GCS][G_N_ELEMENTS(runtime->flags->background)];

	for (int i = 0; i < HT_CORECLR_GCS; i++)
		memcpy(flags[i], runtime->flags[i].background, sizeof(flags[i]));
	code_find_references(plan->binary, (const uint64_t *)flags,
			     sizeof(flags) / sizeof(uint64_t), add_site_if_cleared, plan);
}

bool coreclr_plan_pauses(struct plan *plan)
{
	uint64_t functions[G_N_ELEMENTS(events)];
	struct ht_operand reason = operand_argument(1);

	if (!coreclr_event_functions(plan->binary, events, G_N_ELEMENTS(events), functions))
		return false;
	reason.size = sizeof(uint32_t);
	for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
		use_own_program(plan,
				plan_add_entry_site(plan, roles[i], functions[i], events[i],
						    &reason, roles[i] == HT_ROLE_PAUSE_BEGIN));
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
