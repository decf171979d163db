// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* glibc, musl, jemalloc, tcmalloc and mimalloc, shared or inside an executable. */
#include "runtime/native/native.h"

#include "process/memory.h"
#include "runtime/native/allocators.h"
#include "runtime/preload.h"

#include <string.h>

struct native_facts {
	uint64_t
		malloc_slot; /* where a C library keeps the address of the malloc() that it calls */
	uint64_t malloc_entry;
	struct jemalloc_counter counter;
};

extern const struct adapter native_adapter;

/* Every mapped file comes by here, so one pass picks out the few symbols that can matter. */
static void index_symbols(struct binary *binary, GHashTable *defined, GHashTable *imported)
{
	static const char *const parts[] = {"alloc", "mall",  "align",	 "new",	  "_Zn",
					    "_dls",  "_heap", "dlmopen", "mi_str"};
	const GArray *symbols = binary_symbols(binary);

	array_for_each(const struct symbol, symbol, symbols) {
		bool relevant = false;

		if (symbol->defined && symbol->type != STT_FUNC && symbol->type != STT_NOTYPE)
			continue;
		if (g_str_has_prefix(symbol->name, "_Z") && symbol->name[2] != 'n')
			continue;
		for (size_t i = 0; i < G_N_ELEMENTS(parts) && !relevant; i++)
			relevant = strstr(symbol->name, parts[i]);
		/* A static function of the same name elsewhere in the program is not the
		 * allocator's. */
		if (relevant && !(symbol->local && g_hash_table_contains(defined, symbol->name)))
			g_hash_table_insert(symbol->defined ? defined : imported,
					    (void *)symbol->name,
					    GSIZE_TO_POINTER(symbol->address));
	}
}

static uint64_t look_up(GHashTable *symbols, const char *prefix, const char *name)
{
	g_autofree char *full = g_strconcat(prefix, name, NULL);

	return GPOINTER_TO_SIZE(g_hash_table_lookup(symbols, full));
}

static bool has_any(GHashTable *symbols, const char *const *names)
{
	for (; *names; names++) {
		if (g_hash_table_contains(symbols, *names))
			return true;
	}
	return false;
}

static void add_entries(struct plan *plan, GHashTable *defined, GHashTable *entries,
			const char *prefix, const struct entry_point *points)
{
	for (const struct entry_point *point = points; point && point->name; point++) {
		g_autofree char *name = g_strconcat(prefix, point->name, NULL);
		uint64_t address = look_up(defined, "", name);
		struct ht_operand args[] = {{0}, {0}, {0}};

		args[point->size ? HT_ARG_SIZE : HT_ARG_TEXT] = operand_argument(point->size ?: 1);
		if (point->count)
			args[HT_ARG_COUNT] = operand_argument(point->count);
		/* Many names share one function. */
		if (binary_is_code(plan->binary, address) &&
		    g_hash_table_add(entries, GSIZE_TO_POINTER(address)))
			plan_add_entry_site(plan, HT_ROLE_ALLOCATION, address, name, args,
					    G_N_ELEMENTS(args));
	}
}

static void add_sites(struct plan *plan, const struct allocator *allocator, GHashTable *defined,
		      bool owns_malloc)
{
	g_autoptr(GHashTable) entries = g_hash_table_new(NULL, NULL);

	if (owns_malloc)
		add_entries(plan, defined, entries, "", standard_entry_points);
	if (owns_malloc && !allocator->is_libc)
		add_entries(plan, defined, entries, "", replaceable_entry_points);
	for (const char *const *prefix = allocator->prefixes; *prefix; prefix++) {
		if (**prefix)
			add_entries(plan, defined, entries, *prefix, standard_entry_points);
		add_entries(plan, defined, entries, *prefix, allocator->extras);
	}
	nesting_add_sites(plan, entries, allocator->own_names);
}

static bool is_library(struct binary *binary)
{
	const GArray *segments = binary_segments(binary);

	array_for_each(const GElf_Phdr, segment, segments) {
		/* glibc is a library that can also be run. */
		if (segment->p_type == PT_INTERP)
			return binary_soname(binary);
	}
	return true;
}

static uint64_t find_malloc_slot(struct binary *binary)
{
	const GArray *relocations = binary_relocations(binary);

	array_for_each(const struct relocation, relocation, relocations) {
		if (!g_strcmp0(relocation->symbol, "malloc"))
			return relocation->address;
	}
	return 0;
}

static void plan_allocator(struct plan *plan, const struct allocator *allocator,
			   GHashTable *defined, bool owns_malloc,
			   const struct plan_request *request)
{
	struct native_facts *facts = g_new0(struct native_facts, 1);

	plan->facts = facts;
	plan->heap.name = g_intern_static_string(allocator->name);
	plan->interposable = owns_malloc && is_library(plan->binary);
	facts->malloc_entry = owns_malloc ? look_up(defined, "", "malloc") : 0;
	for (const char *const *prefix = allocator->prefixes; *prefix && **prefix; prefix++) {
		if (look_up(defined, *prefix, "malloc"))
			facts->malloc_entry = look_up(defined, *prefix, "malloc");
	}
	if (allocator->is_libc)
		facts->malloc_slot = find_malloc_slot(plan->binary);
	if (allocator->has_counter && !request->exact && !request->samplers &&
	    jemalloc_find_counter(plan->binary, facts->malloc_entry, &facts->counter)) {
		plan->heap.source = SOURCE_COUNTER;
		return;
	}
	plan->heap.source = SOURCE_PROBE;
	plan->heap.requested = true;
	plan->heap.has_calls = true;
	add_sites(plan, allocator, defined, owns_malloc);
	if (!plan->sites->len)
		plan->heap.unknown = plan_sentence(
			"Its %s has no symbols for its allocation functions.", allocator->name);
}

static bool imports_any(GHashTable *imported, const char *prefix, const struct entry_point *points)
{
	for (const struct entry_point *point = points; point && point->name; point++) {
		g_autofree char *name = g_strconcat(prefix, point->name, NULL);

		if (g_hash_table_contains(imported, name))
			return true;
	}
	return false;
}

static bool calls_directly(const struct allocator *allocator, GHashTable *imported)
{
	for (const char *const *prefix = allocator->prefixes; *prefix; prefix++) {
		if (imports_any(imported, *prefix, allocator->extras) ||
		    (**prefix && imports_any(imported, *prefix, standard_entry_points)))
			return true;
	}
	return has_any(imported, allocator->detours);
}

/* A static program holds parts of its C library even when another allocator supplies malloc(). */
static const struct allocator *owner_of_malloc(GHashTable *defined)
{
	uint64_t address = look_up(defined, "", "malloc");
	const struct allocator *libc = NULL;
	const struct allocator *other = NULL;

	for (const struct allocator *allocator = allocators; address && allocator->name;
	     allocator++) {
		if (has_any(defined, allocator->markers))
			*(allocator->is_libc ? &libc : &other) = allocator;
	}
	if (!other || !libc)
		return other ? other : libc;
	return g_hash_table_contains(defined, "_int_malloc") ||
			       g_hash_table_contains(defined, "__libc_malloc_impl") ||
			       g_hash_table_contains(defined, "__expand_heap")
		       ? libc
		       : other;
}

static void native_plan(struct binary *binary, const struct plan_request *request, GPtrArray *plans)
{
	g_autoptr(GHashTable) defined = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) imported = g_hash_table_new(g_str_hash, g_str_equal);
	const struct allocator *owner;

	index_symbols(binary, defined, imported);
	owner = owner_of_malloc(defined);
	/* Old dynamic loaders have a malloc() for their own start. */
	if (!owner && g_hash_table_contains(defined, "malloc") &&
	    !g_hash_table_contains(defined, "_dl_allocate_tls") && !preload_is_library(binary))
		g_ptr_array_add(plan_new(&native_adapter, binary, plans)->notes,
				(void *)plan_sentence(
					"It has a malloc that heaptop does not know, of which only "
					"the calls that reach a known allocator are counted; "
					"--allocator malloc:1 counts them all."));
	for (const struct allocator *allocator = allocators; allocator->name; allocator++) {
		if (allocator == owner ||
		    (!allocator->is_libc && has_any(defined, allocator->markers)))
			plan_allocator(plan_new(&native_adapter, binary, plans), allocator, defined,
				       allocator == owner, request);
		else if (calls_directly(allocator, imported))
			plan_new(&native_adapter, binary, plans)->bypasses_preload_of =
				allocator->name;
	}
}

static int native_bind(struct instance *instance)
{
	const struct native_facts *facts = instance->plan->facts;
	uint64_t slot = !facts ? 0 : facts->malloc_slot ? facts->malloc_slot : facts->counter.slot;
	uint64_t value = slot ? memory_read_word(instance->pid, instance->bias + slot) : 0;

	/* The dynamic loader has yet to fill it in. */
	if (slot && !value)
		return -EAGAIN;
	if (facts && facts->malloc_slot &&
	    !binary_is_code(instance->plan->binary, value - instance->bias) &&
	    !binary_is_code(instance->plan->binary, value))
		instance->replaced_by = value;
	if (facts && instance->plan->heap.source == SOURCE_COUNTER)
		instance->counter = counter_at((struct ht_operand){
			.base = HT_BASE_THREAD_POINTER,
			.offset = {(int64_t)(value + facts->counter.offset)},
		});
	return 0;
}

const struct adapter native_adapter = {
	.name = "native",
	.plan = native_plan,
	.plan_large = large_plan_levels,
	.bind = native_bind,
};
