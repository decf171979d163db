// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Source lines and inlined functions from DWARF. Each unit that holds a location is walked once. */
#include "profile/native/module.h"

#include <dwarf.h>

#define MAX_NESTING 200
#define MAX_INLINED 128
/* Of entries, ranges and locations visited in one file. Damaged tables can make them repeat. */
#define MAX_STEPS 200000000

struct walk {
	GPtrArray *locations;
	struct profile *profile;
	Dwarf_Files *files;
	uint8_t *inlined; /* per location: how many frames it has gained */
	int64_t steps_left;
};

typedef void visit_fn(struct walk *walk, Dwarf_Die *entry, unsigned index);

/* Visits the locations in the entry's code, and says whether there were any. */
static bool for_each_inside(struct walk *walk, Dwarf_Die *entry, visit_fn *visit)
{
	Dwarf_Addr base, start, end;
	bool any = false;

	for (ptrdiff_t next = 0; walk->steps_left-- > 0 &&
				 (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;) {
		/* The linker leaves code that it has discarded at 0. */
		unsigned first = start ? locations_find(walk->locations, start) : UINT_MAX;
		unsigned last = locations_find(walk->locations, end);

		for (unsigned i = first; i < last; i++, walk->steps_left--, any = true)
			visit(walk, entry, i);
	}
	return any;
}

static struct location *location_at(const struct walk *walk, unsigned index)
{
	return walk->locations->pdata[index];
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name, Dwarf_Word otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) ? otherwise : number;
}

static const char *name_of(const struct walk *walk, Dwarf_Die *entry)
{
	const char *symbol = text_of(entry, DW_AT_linkage_name);
	g_autofree char *demangled = NULL;
	const char *name;

	if (!symbol)
		symbol = text_of(entry, DW_AT_MIPS_linkage_name);
	demangled = symbol ? names_demangle(symbol) : NULL;
	name = demangled ? demangled : text_of(entry, DW_AT_name);
	return profile_text(walk->profile, name ? name : "[inlined]");
}

static void set_line(struct walk *walk, Dwarf_Die *unit, unsigned index)
{
	struct location *location = location_at(walk, index);
	Dwarf_Line *line = dwarf_getsrc_die(unit, location->address);
	int number;

	if (!line || dwarf_lineno(line, &number))
		return;
	location->frame.file = profile_text(walk->profile, dwarf_linesrc(line, NULL, NULL));
	location->frame.line = (unsigned)MAX(number, 0);
}

/* The frame so far becomes the caller, at the line of the call, and the leaf keeps its line. */
static void push_inlined(struct walk *walk, Dwarf_Die *call, unsigned index)
{
	struct frame *leaf = &location_at(walk, index)->frame;
	const char *file;
	struct frame *caller;

	if (walk->inlined[index] == MAX_INLINED)
		return;
	walk->inlined[index]++;
	file = dwarf_filesrc(walk->files, number_of(call, DW_AT_call_file, UINT_MAX), NULL, NULL);
	caller = g_memdup2(leaf, sizeof(*leaf));
	caller->file = profile_text(walk->profile, file);
	caller->line = (unsigned)number_of(call, DW_AT_call_line, 0);
	leaf->function = name_of(walk, call);
	leaf->inlined_into = caller;
}

static void walk_children(struct walk *walk, Dwarf_Die *unit)
{
	Dwarf_Die path[MAX_NESTING];
	int depth = dwarf_child(unit, &path[0]) ? -1 : 0;

	while (depth >= 0 && walk->steps_left-- > 0) {
		Dwarf_Die *entry = &path[depth];
		bool elsewhere = dwarf_tag(entry) == DW_TAG_inlined_subroutine &&
				 !for_each_inside(walk, entry, push_inlined);

		if (!elsewhere && depth + 1 < MAX_NESTING && !dwarf_child(entry, entry + 1)) {
			depth++;
			continue;
		}
		while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]))
			depth--;
	}
}

void lines_from_dwarf(Dwarf *dwarf, GPtrArray *locations, struct profile *profile)
{
	g_autofree uint8_t *inlined = g_malloc0(locations->len);
	struct walk walk = {locations, profile, NULL, inlined, MAX_STEPS};
	Dwarf_CU *unit = NULL;
	Dwarf_Die entry;

	/* Asking for the split half of a unit would make libdw open a .dwo file. */
	while (walk.steps_left > 0 &&
	       !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &entry, NULL)) {
		if (!entry.addr || !for_each_inside(&walk, &entry, set_line))
			continue;
		if (dwarf_getsrcfiles(&entry, &walk.files, NULL))
			walk.files = NULL;
		walk_children(&walk, &entry);
	}
}
