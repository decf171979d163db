// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Unwinds a copy of a Java thread's stack, by the rules of HotSpot's frame_x86.hpp. */
#include "profile/hotspot/jvm.h"

#include <string.h>

#define MAX_FRAMES 2048

/* Words from a frame pointer. */
enum {
	RETURN_ADDRESS = 1,
	SAVED_FP = 0,
	INTERPRETER_SENDER_SP = -1,
	INTERPRETER_METHOD = -3,
	ENTRY_CALL_WRAPPER = -6,
	INTERPRETER_BYTECODE_JDK8 = -7,
	INTERPRETER_BYTECODE = -8,
};

enum step {
	STEP_ON,
	STEP_DONE,
	STEP_LOST,
};

struct unwinding {
	struct jvm *jvm;
	const struct ht_jvm_record *record;
	uint64_t sp, fp, pc;
	unsigned depth;
	const struct frame *frames[MAX_FRAMES];
};

/* 0 outside the copy. */
static uint64_t word_at(const struct unwinding *state, uint64_t base, int64_t words)
{
	const struct ht_jvm_record *record = state->record;
	uint64_t offset = base + (words + 1) * sizeof(uint64_t) - record->sp;
	uint64_t word = 0;

	if (offset < record->copied && record->copied - offset >= sizeof(word))
		memcpy(&word, record->copy + offset, sizeof(word));
	return word;
}

static bool push(struct unwinding *state, const struct frame *frame)
{
	if (!frame || state->depth == MAX_FRAMES)
		return false;
	state->frames[state->depth++] = frame;
	return true;
}

/* To the caller of the frame whose frame pointer is, or would be, `fp`. */
static enum step leave(struct unwinding *state, uint64_t fp, uint64_t sp)
{
	state->pc = word_at(state, fp, RETURN_ADDRESS);
	state->fp = word_at(state, fp, SAVED_FP);
	state->sp = sp;
	return STEP_ON;
}

static enum step step_interpreted(struct unwinding *state)
{
	struct jvm *jvm = state->jvm;
	uint64_t method = word_at(state, state->fp, INTERPRETER_METHOD);
	uint64_t bytecode = word_at(state, state->fp,
				    jvm->layout.version == 8 ? INTERPRETER_BYTECODE_JDK8
							     : INTERPRETER_BYTECODE);

	/* The innermost frame has saved its place only if it has made a call. */
	if (!state->depth && state->record->in_java)
		bytecode = state->record->bytecode;
	if (!push(state, jvm_method_frame(jvm, method, jvm_bytecode_index(jvm, method, bytecode))))
		return STEP_LOST;
	return leave(state, state->fp, word_at(state, state->fp, INTERPRETER_SENDER_SP));
}

/* A frame that awaits deoptimization returns to a handler, and keeps its real address inside. */
static const struct jvm_call_site *find_call_site(const struct unwinding *state)
{
	const struct jvm_call_site *site = jvm_call_site(state->jvm, state->pc);
	uint64_t blob;

	if (!site || !site->depth || site->has_scope)
		return site;
	blob = site->blob;
	site = jvm_call_site(state->jvm, word_at(state, state->sp + site->original_pc_offset, 0));
	return site && site->blob == blob ? site : jvm_call_site(state->jvm, state->pc);
}

static enum step step_compiled(struct unwinding *state)
{
	const struct jvm_call_site *site = find_call_site(state);
	uint64_t sp;

	if (!site)
		return STEP_LOST;
	for (unsigned i = 0; i < site->depth; i++) {
		if (!push(state, site->frames[i]))
			return STEP_LOST;
	}
	sp = state->sp + site->frame_bytes;
	return leave(state, sp - (RETURN_ADDRESS + 1) * sizeof(uint64_t), sp);
}

static void start_at(struct unwinding *state, uint64_t sp, uint64_t fp, uint64_t pc)
{
	state->sp = sp;
	state->fp = fp;
	state->pc = pc ?: word_at(state, sp, -1);
}

/* Native code called Java here, and noted the Java frame that had called it, if there was one. */
static enum step step_entry(struct unwinding *state)
{
	const uint64_t *at = state->jvm->layout.at;
	uint64_t wrapper = word_at(state, state->fp, ENTRY_CALL_WRAPPER);
	uint64_t anchor = wrapper + at[JVM_WRAPPER_ANCHOR];

	if (anchor - state->record->sp >= state->record->copied - 2 * sizeof(uint64_t))
		return STEP_LOST;
	start_at(state, word_at(state, anchor + at[JVM_ANCHOR_SP], 0),
		 word_at(state, anchor + at[JVM_ANCHOR_FP], 0),
		 word_at(state, anchor + at[JVM_ANCHOR_PC], 0));
	return state->sp ? STEP_ON : STEP_DONE;
}

static bool is_interpreted(const struct unwinding *state)
{
	return state->pc - state->jvm->interpreter < state->jvm->interpreter_size;
}

/* Compiled code describes only its calls, so a glimpse goes by the one on its slow path. */
static bool move_to_call(struct unwinding *state)
{
	const struct jvm_call_site *site;

	state->pc = jvm_slow_path_return(state->jvm, state->pc);
	site = jvm_call_site(state->jvm, state->pc);
	return site && site->has_scope;
}

const struct stack *jvm_unwind(struct jvm *jvm, const struct ht_jvm_record *record)
{
	struct unwinding state = {.jvm = jvm, .record = record};
	enum step step = STEP_ON;

	/* The interpreter gives back the end of its buffer some time after the layout is known. */
	if (!jvm->interpreter_size) {
		jvm->interpreter = jvm_pointer(jvm, jvm->layout.interpreter, JVM_QUEUE_BUFFER);
		jvm->interpreter_size =
			jvm_field(jvm, jvm->layout.interpreter, JVM_QUEUE_LIMIT, sizeof(int));
	}
	start_at(&state, record->sp, record->fp, record->pc);
	if (record->in_java && !is_interpreted(&state) && !move_to_call(&state))
		return NULL;
	for (unsigned steps = 0; step == STEP_ON && steps < 2 * MAX_FRAMES; steps++) {
		if (state.pc == jvm->layout.call_stub_return)
			step = step_entry(&state);
		else if (is_interpreted(&state))
			step = step_interpreted(&state);
		else
			step = step_compiled(&state);
	}
	return profile_stack(jvm->profile, state.frames, state.depth, step != STEP_DONE);
}
