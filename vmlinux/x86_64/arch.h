/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the BPF programs know about x86-64. */
#pragma once

#include "registers.h"
#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* Where the C library keeps a thread's vector of TLS modules, from the thread pointer. */
#define ARCH_DTV_OFFSET 8

static __always_inline __u64 arch_thread_pointer(struct task_struct *task)
{
	return task->thread.fsbase;
}

static __always_inline __u64 arch_instruction_pointer(const struct pt_regs *regs)
{
	return regs->ip;
}

/* The verifier refuses a load at a variable offset, so a helper makes it. */
static __always_inline __u64 arch_register(const struct pt_regs *regs, __u32 reg)
{
	/* A byte for each register. A table in memory would be one copy for each object file. */
#define AT(field, index) ((__u64) __builtin_offsetof(struct pt_regs, field) << (index)*8)
	const __u64 low = AT(ax, 0) | AT(cx, 1) | AT(dx, 2) | AT(bx, 3) | AT(sp, 4) | AT(bp, 5) |
			  AT(si, 6) | AT(di, 7);
	const __u64 high = AT(r8, 0) | AT(r9, 1) | AT(r10, 2) | AT(r11, 3) | AT(r12, 4) |
			   AT(r13, 5) | AT(r14, 6) | AT(r15, 7);
#undef AT
	__u8 offset = (reg & 8 ? high : low) >> (reg & 7) * 8;
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), (const char *)regs + offset);
	return value;
}

/* Spares the helper call for the registers that sizes are usually in. `ctx` is a program's own. */
static __always_inline __u64 arch_argument_register(const struct pt_regs *ctx, __u32 reg)
{
	__u64 first = ctx->di;
	__u64 second = ctx->si;

	/* Or the compiler would pick an address and then load, which the verifier refuses. */
	barrier_var(first);
	barrier_var(second);
	return reg == HT_RDI ? first : reg == HT_RSI ? second : arch_register(ctx, reg);
}

/* Condition codes come in pairs: an odd one is the opposite of the even one before it. */
static __always_inline bool arch_condition_holds(const struct pt_regs *regs, __u8 condition)
{
	__u64 carry = regs->flags & 1;
	__u64 parity = regs->flags >> 2 & 1;
	__u64 zero = regs->flags >> 6 & 1;
	__u64 sign = regs->flags >> 7 & 1;
	__u64 overflow = regs->flags >> 11 & 1;
	__u64 less = sign ^ overflow;
	__u64 pairs = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
		      parity << 5 | less << 6 | (less | zero) << 7;

	return (pairs >> (condition >> 1 & 7) ^ condition) & 1;
}
