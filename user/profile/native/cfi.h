/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Call frame information, boiled down to rules that can be kept and applied without libdw. */
#pragma once

#include "binary/binary.h"
#include "registers.h"

#include <elfutils/libdw.h>

/* Beside the registers, a rule can give the return address, and can start from the CFA. */
enum {
	CFI_RETURN = HT_REGISTERS,
	CFI_CFA,
	CFI_VALUES,
	CFI_UNDEFINED,
};

/* The caller's value is base + offset, or the word stored there, plus `addend`. */
struct cfi_rule {
	uint8_t base; /* an enum ht_register, CFI_CFA or CFI_UNDEFINED */
	bool load;
	int16_t addend;
	int32_t offset;
};

struct cfi_rules {
	struct cfi_rule values[CFI_VALUES];
	bool guessed; /* from the code: then the return address has to prove them right */
	bool signal;  /* the caller was interrupted: its address is not that of a return */
};

static inline struct cfi_rule cfi_saved_at(int32_t offset)
{
	return (struct cfi_rule){.base = CFI_CFA, .load = true, .offset = offset};
}

struct cfi;
struct module;

struct cfi *cfi_new(const struct module *module);
void cfi_free(struct cfi *cfi);
bool cfi_rules_at(struct cfi *cfi, uint64_t address, struct cfi_rules *rules);

/* prologue.c */
struct cfi_rules cfi_rules_at_entry(void);
bool cfi_rules_from_code(struct binary *binary, uint64_t address, struct cfi_rules *rules);
/* For a function whose start is not known. `address` must be that of an instruction. */
bool cfi_rules_from_epilogue(struct binary *binary, uint64_t address, struct cfi_rules *rules);
