// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A pause begins in stopTheWorldWithSema. It ends where the runtime puts its length into a
 * histogram, so the length is the runtime's own. All sites are on emulated instructions.
 */
#include "binary/code.h"
#include "process/memory.h"
#include "runtime/go/go.h"

#define STOP "runtime.stopTheWorldWithSema"
#define START "runtime.startTheWorldWithSema"
#define RECORD "runtime.(*timeHistogram).record"

/* From here on STOP and START time every stop. Before, the collector timed its own. */
#define CENTRAL_TIMING_RELEASE 22
#define HISTOGRAM_BYTES                                                                            \
	(160 * sizeof(uint64_t)) /* timeHistogram.counts in runtime/histogram.go                   \
				  */
#define FIRST_ARGUMENT HT_RAX
#define SECOND_ARGUMENT HT_RBX

/* stwReason in runtime/proc.go. */
enum reason {
	REASON_UNKNOWN,
	REASON_MARK_TERMINATION,
	REASON_SWEEP_TERMINATION,
};

static const char *const reason_names[] = {
	"other",      "mark termination",  "sweep termination",
	"heap dump",  "goroutine profile", "goroutine profile",
	"stack dump", "ReadMemStats",	   "AllThreadsSyscall",
	"GOMAXPROCS", "start trace",	   "stop trace",
};

/* A place where a length in nanoseconds is about to be recorded. */
struct timing {
	uint64_t site;
	uint64_t record; /* the address of what it is recorded in */
	enum ht_register length;
};

struct search {
	uint64_t callee;
	struct timing found[GO_MAX_ENDS];
	unsigned count;
	struct timing next; /* what is known so far */
};

static void add_timing(struct search *search, uint64_t site)
{
	search->next.site = site;
	if (search->count < GO_MAX_ENDS)
		search->found[search->count] = search->next;
	search->count++;
}

static bool match_call(void *context, const struct instruction *instruction)
{
	struct search *search = context;

	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_LEA &&
	    code_writes(instruction, FIRST_ARGUMENT))
		search->next.record = instruction->reference;
	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CALL &&
	    instruction->target == search->callee) {
		search->next.length = SECOND_ARGUMENT;
		add_timing(search, instruction->address);
	}
	return false;
}

/* Go 1.19 inlines RECORD, which first tests the length's sign. `work.pauseNS +=` comes before. */
static bool match_inlined(void *context, const struct instruction *instruction)
{
	const ZydisDecodedOperand *operands = instruction->operands;
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
	struct search *search = context;

	if (mnemonic == ZYDIS_MNEMONIC_ADD && operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY) {
		search->next =
			(struct timing){.record = instruction->reference, .length = HT_REGISTERS};
	} else if (mnemonic == ZYDIS_MNEMONIC_TEST &&
		   operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER) {
		search->next.length = code_register(operands[0].reg.value);
	} else if (instruction->decoded.meta.branch_type) {
		if (mnemonic == ZYDIS_MNEMONIC_JNL && search->next.record &&
		    search->next.length != HT_REGISTERS)
			add_timing(search, instruction->address);
		search->next.record = 0;
	}
	return false;
}

static struct search find_calls(const struct plan *plan, const struct go_function *caller,
				uint64_t callee)
{
	struct search search = {.callee = callee};

	code_walk(plan->binary, caller->start, caller->end, callee ? match_call : match_inlined,
		  &search);
	return search;
}

static struct plan_site *add_timed_site(struct plan *plan, enum ht_role role,
					const struct timing *timing, const char *label)
{
	struct plan_site *site = plan_add_site(plan, role, timing->site, label);

	site->program = "go_pause_timed";
	site->site.args[HT_ARG_PRIVATE] = operand_register(timing->length);
	return site;
}

/* STOP and START each record in one histogram for the collector, and in one for other stops. */
static bool plan_central_ends(struct plan *plan, const struct go_function *stop,
			      const struct go_function *start, uint64_t record)
{
	struct search stopped = find_calls(plan, stop, record);
	struct search ended = find_calls(plan, start, record);
	struct go_facts *facts = plan->facts;

	if (!record || stopped.count != 2 || ended.count != 2)
		return false;
	for (unsigned i = 0; i < ended.count; i++) {
		add_timed_site(plan, HT_ROLE_PAUSE_STOPPED, &stopped.found[i], STOP);
		add_timed_site(plan, HT_ROLE_PAUSE_END, &ended.found[i], START);
		facts->pause_records[i] = ended.found[i].record;
	}
	return true;
}

/* The function or one of its closures must record a pause in exactly one place. */
static bool plan_collector_end(struct plan *plan, struct gotable *table, const char *name,
			       enum reason reason, uint64_t record)
{
	struct go_facts *facts = plan->facts;
	struct go_function function;
	uint64_t index = 0;

	while (gotable_next(table, name, &index, &function)) {
		struct search search = find_calls(plan, &function, record);

		if (search.count == 1) {
			add_timed_site(plan, HT_ROLE_PAUSE_END, search.found, name)
				->site.args[HT_ARG_KIND] = operand_constant(reason);
			facts->pause_records[0] = search.found[0].record;
			return true;
		}
	}
	return false;
}

/* The linker drops both closures from a program that only the collector stops. */
static bool plan_other_end(struct plan *plan, struct gotable *table,
			   const struct go_function *start)
{
	struct go_function closure;
	struct search calls;

	if (!gotable_find(table, "runtime.startTheWorld.func1", &closure))
		return !gotable_find(table, "runtime.stopTheWorld.func1", &closure);
	calls = find_calls(plan, &closure, start->start);
	if (calls.count != 1)
		return false;
	plan_add_site(plan, HT_ROLE_PAUSE_END, calls.found[0].site, "runtime.startTheWorld")
		->site.args[HT_ARG_KIND] = operand_constant(REASON_UNKNOWN);
	return true;
}

static bool plan_collector_ends(struct plan *plan, struct gotable *table, uint64_t record)
{
	/* gcMarkDone ends a mark termination that found more work, and has to be repeated. */
	return plan_collector_end(plan, table, "runtime.gcStart", REASON_SWEEP_TERMINATION,
				  record) &&
	       plan_collector_end(plan, table, "runtime.gcMarkDone", REASON_MARK_TERMINATION,
				  record) &&
	       plan_collector_end(plan, table, "runtime.gcMarkTermination", REASON_MARK_TERMINATION,
				  record);
}

/* The branch of the stack check. STOP runs on a stack that never grows, so it is passed once. */
static bool match_stack_check(void *context, const struct instruction *instruction)
{
	uint64_t *site = context;

	if (code_is_emulated(instruction))
		*site = instruction->address;
	return *site || code_writes(instruction, FIRST_ARGUMENT);
}

static void plan_begin(struct plan *plan, const struct go_function *stop, bool has_reason)
{
	uint64_t address = 0;
	struct plan_site *site;

	code_walk(plan->binary, stop->start, stop->end, match_stack_check, &address);
	site = plan_add_site(plan, HT_ROLE_PAUSE_BEGIN, address ?: stop->start, STOP);
	if (has_reason) {
		site->site.args[HT_ARG_KIND] = operand_register(FIRST_ARGUMENT);
		site->site.args[HT_ARG_KIND].size = 1;
	}
}

bool go_plan_pauses(struct plan *plan, struct gotable *table, unsigned release)
{
	bool central = release >= CENTRAL_TIMING_RELEASE;
	struct go_function stop, start, record;
	struct go_facts *facts = plan->facts;
	unsigned first_site = plan->sites->len;

	if (!gotable_find(table, STOP, &stop) || !gotable_find(table, START, &start))
		return false;
	if (!gotable_find(table, RECORD, &record))
		record.start = 0;
	/* Without a histogram, work.pauseNS and the work.pauseStart after it. */
	facts->pause_record_bytes = record.start ? HISTOGRAM_BYTES : 2 * sizeof(int64_t);
	plan_begin(plan, &stop, central);
	if (central ? plan_central_ends(plan, &stop, &start, record.start)
		    : plan_other_end(plan, table, &start) &&
			      plan_collector_ends(plan, table, record.start))
		return true;
	g_array_set_size(plan->sites, first_site);
	return false;
}

struct pause_kind go_name_pause(G_GNUC_UNUSED const struct instance *instance, uint64_t code)
{
	return (struct pause_kind){
		.name = g_intern_static_string(
			reason_names[code < G_N_ELEMENTS(reason_names) ? code : REASON_UNKNOWN]),
		.gc = code == REASON_MARK_TERMINATION || code == REASON_SWEEP_TERMINATION,
	};
}

bool go_has_paused(const struct instance *instance)
{
	static const uint8_t untouched[HISTOGRAM_BYTES];
	const struct go_facts *facts = instance->plan->facts;
	uint8_t bytes[HISTOGRAM_BYTES];

	for (unsigned i = 0; i < GO_MAX_ENDS && facts->pause_records[i]; i++) {
		if (!memory_read(instance->pid, instance->bias + facts->pause_records[i], bytes,
				 facts->pause_record_bytes) ||
		    memcmp(bytes, untouched, facts->pause_record_bytes) != 0)
			return true;
	}
	return !facts->pause_records[0];
}
