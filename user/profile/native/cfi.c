// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/native/module.h"

#include <dwarf.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_TABLE_BYTES (128ULL << 20)

/* By DWARF number, from the x86-64 psABI. */
static const uint8_t registers[] = {HT_RAX, HT_RDX, HT_RCX, HT_RBX, HT_RSI,    HT_RDI,
				    HT_RBP, HT_RSP, HT_R8,  HT_R9,  HT_R10,    HT_R11,
				    HT_R12, HT_R13, HT_R14, HT_R15, CFI_RETURN};

struct cfi {
	const struct module *module;
	Elf *elf;
	Dwarf_CFI *eh_frame;
	/* For code that has no .eh_frame, such as musl's. It is dear, so it waits for a miss. */
	bool tried_debug_frame;
	struct debug_info debug;
};

/*
 * Without the section's bytes libdw reads the whole file, and libelf then leaks any section that
 * it has read before.
 */
static bool has_usable_table(struct binary *binary)
{
	GElf_Shdr header;

	if (binary_section(binary, ".eh_frame", &header))
		return header.sh_type != SHT_NOBITS;
	return !elf_nextscn(binary_elf(binary), NULL) &&
	       (uint64_t)lseek(binary_fd(binary), 0, SEEK_END) <= MAX_TABLE_BYTES;
}

struct cfi *cfi_new(const struct module *module)
{
	struct cfi *cfi = g_new0(struct cfi, 1);

	cfi->module = module;
	if (has_usable_table(module->binary))
		cfi->elf = elf_open_bounded(module->binary, "eh_frame", MAX_TABLE_BYTES);
	cfi->eh_frame = cfi->elf ? dwarf_getcfi_elf(cfi->elf) : NULL;
	return cfi;
}

void cfi_free(struct cfi *cfi)
{
	dwarf_cfi_end(cfi->eh_frame);
	elf_end(cfi->elf);
	debug_info_close(&cfi->debug);
	g_free(cfi);
}

static Dwarf_CFI *debug_frame(struct cfi *cfi)
{
	const struct module *module = cfi->module;
	GElf_Shdr header;

	if (!cfi->tried_debug_frame &&
	    binary_section(module->debug ? module->debug : module->binary, ".debug_frame", &header))
		cfi->debug = debug_info_open(module);
	cfi->tried_debug_frame = true;
	return dwarf_getcfi(cfi->debug.dwarf);
}

static uint8_t base_of(Dwarf_Word number)
{
	return number < HT_REGISTERS ? registers[number] : CFI_UNDEFINED;
}

/*
 * Compilers, signal frames and hand-written code all keep to one form: a register or the CFA, an
 * offset, perhaps a load, and another offset. A `location` has one more load at its end.
 */
static struct cfi_rule compile(const Dwarf_Op *operations, size_t count, bool location)
{
	struct cfi_rule rule = {.base = CFI_UNDEFINED};
	unsigned loads = 0;

	for (const Dwarf_Op *step = operations; step < operations + count; step++) {
		if (step->atom == DW_OP_call_frame_cfa) {
			rule = (struct cfi_rule){.base = CFI_CFA};
		} else if (step->atom >= DW_OP_breg0 && step->atom <= DW_OP_breg31) {
			rule.base = base_of(step->atom - DW_OP_breg0);
			rule.offset = (int32_t)step->number;
		} else if (step->atom == DW_OP_bregx || step->atom == DW_OP_regx) {
			rule.base = base_of(step->number);
			rule.offset = (int32_t)step->number2;
			location &= step->atom == DW_OP_bregx;
		} else if (step->atom == DW_OP_plus_uconst && loads) {
			rule.addend = (int16_t)step->number;
		} else if (step->atom == DW_OP_plus_uconst) {
			rule.offset = (int32_t)((Dwarf_Word)rule.offset + step->number);
		} else if (step->atom == DW_OP_deref) {
			loads++;
		} else if (step->atom == DW_OP_stack_value) {
			location = false;
		} else {
			return (struct cfi_rule){.base = CFI_UNDEFINED};
		}
	}
	loads += location;
	rule.load = loads;
	return loads > 1 ? (struct cfi_rule){.base = CFI_UNDEFINED} : rule;
}

static bool compile_frame(Dwarf_Frame *frame, struct cfi_rules *rules)
{
	Dwarf_Op room[3], *operations;
	size_t count;

	if (dwarf_frame_info(frame, NULL, NULL, &rules->signal) < 0 ||
	    dwarf_frame_cfa(frame, &operations, &count))
		return false;
	rules->values[CFI_CFA] = compile(operations, count, false);
	for (int number = 0; number < (int)G_N_ELEMENTS(registers); number++) {
		uint8_t reg = registers[number];

		if (dwarf_frame_register(frame, number, room, &operations, &count))
			return false;
		/* libdw 0.188 does not know that rbx is preserved, so all are unless said
		 * otherwise. */
		if (count || reg == CFI_RETURN)
			rules->values[reg] = compile(operations, count, true);
		else
			rules->values[reg] =
				(struct cfi_rule){.base = reg == HT_STACK_POINTER ? CFI_CFA : reg};
	}
	return rules->values[CFI_CFA].base < HT_REGISTERS;
}

bool cfi_rules_at(struct cfi *cfi, uint64_t address, struct cfi_rules *rules)
{
	Dwarf_Frame *frame;
	bool compiled;

	if (dwarf_cfi_addrframe(cfi->eh_frame, address, &frame) &&
	    dwarf_cfi_addrframe(debug_frame(cfi), address, &frame))
		return cfi_rules_from_code(cfi->module->binary, address, rules);
	compiled = compile_frame(frame, rules);
	free(frame);
	return compiled;
}
