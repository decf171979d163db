/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

/* In the order of their encoding. */
enum ht_register {
	HT_RAX,
	HT_RCX,
	HT_RDX,
	HT_RBX,
	HT_RSP,
	HT_RBP,
	HT_RSI,
	HT_RDI,
	HT_R8,
	HT_R9,
	HT_R10,
	HT_R11,
	HT_R12,
	HT_R13,
	HT_R14,
	HT_R15,
	HT_REGISTERS,
};

#define HT_BREAKPOINT 0xcc
#define HT_STACK_POINTER HT_RSP
#define HT_ARGUMENT_REGISTERS HT_RDI, HT_RSI, HT_RDX, HT_RCX, HT_R8, HT_R9
#define HT_CALLEE_SAVED_REGISTERS HT_RBX, HT_RBP, HT_R12, HT_R13, HT_R14, HT_R15
