// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/registry.h"

#include <inttypes.h>
#include <math.h>

#define WINDOW_NS (60 * NS_PER_SEC)
/* An older series has been missed by an outage, and would jump from 0 by all that time's count. */
#define ANNOUNCE_NS (120 * NS_PER_SEC)
#define OVERFLOW_LABELS "overflow=\"true\""
#define HISTOGRAM_SERIES (PAUSE_EDGES + 3) /* with +Inf, the sum and the count */

struct registry {
	const struct family *families;
	GPtrArray *tables; /* for each family, labels to struct series */
	uint64_t max_series;
	uint64_t expire_ns;
	uint64_t now_ns;
	uint64_t size;
	uint64_t overflows;
};

static void series_free(void *pointer)
{
	struct series *series = pointer;

	g_free(series->buckets);
	g_free(series);
}

struct registry *registry_new(const struct family *families, unsigned count, uint64_t max_series,
			      uint64_t expire_ns)
{
	struct registry *registry = g_new0(struct registry, 1);

	registry->families = families;
	registry->max_series = max_series;
	registry->expire_ns = expire_ns;
	registry->tables = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
	while (count--)
		g_ptr_array_add(registry->tables,
				g_hash_table_new_full(g_str_hash, g_str_equal, NULL, series_free));
	return registry;
}

void registry_free(struct registry *registry)
{
	g_ptr_array_unref(registry->tables);
	g_free(registry);
}

static unsigned weight(const struct family *family, const char *labels)
{
	if (family->own || g_str_equal(labels, OVERFLOW_LABELS))
		return 0;
	return family->type == FAMILY_HISTOGRAM ? HISTOGRAM_SERIES : 1;
}

void registry_begin(struct registry *registry, uint64_t now_ns)
{
	for (unsigned i = 0; i < registry->tables->len; i++) {
		const struct family *family = &registry->families[i];
		struct series *series;
		GHashTableIter each;

		g_hash_table_iter_init(&each, registry->tables->pdata[i]);
		while (g_hash_table_iter_next(&each, NULL, (void **)&series)) {
			/* Measured to the last round, so that a long interval expires nothing. */
			if (family->type != FAMILY_GAUGE &&
			    registry->now_ns - series->touched_ns < registry->expire_ns)
				continue;
			registry->size -= weight(family, series->labels);
			g_hash_table_iter_remove(&each);
		}
	}
	registry->now_ns = now_ns;
}

static struct series *add_series(struct registry *registry, unsigned index, const char *labels)
{
	const struct family *family = &registry->families[index];
	size_t size = strlen(labels) + 1;
	struct series *series = g_malloc0(sizeof(*series) + size);

	g_strlcpy(series->labels, labels, size);
	series->born_ns = registry->now_ns;
	if (family->type == FAMILY_HISTOGRAM)
		series->buckets = g_new0(uint64_t, PAUSE_EDGES + 1);
	registry->size += weight(family, labels);
	g_hash_table_insert(registry->tables->pdata[index], series->labels, series);
	return series;
}

struct series *registry_touch(struct registry *registry, unsigned family, const char *labels)
{
	GHashTable *table = registry->tables->pdata[family];
	struct series *series = g_hash_table_lookup(table, labels);

	if (!series &&
	    registry->size + weight(&registry->families[family], labels) > registry->max_series) {
		registry->overflows++;
		labels = OVERFLOW_LABELS;
		series = g_hash_table_lookup(table, labels);
	}
	if (!series)
		series = add_series(registry, family, labels);
	if (series->touched_ns / WINDOW_NS != registry->now_ns / WINDOW_NS) {
		series->windows[1] = series->windows[0];
		series->windows[0] = (struct window){0};
	}
	series->touched_ns = registry->now_ns;
	return series;
}

uint64_t registry_size(const struct registry *registry)
{
	return registry->size;
}

uint64_t registry_overflows(const struct registry *registry)
{
	return registry->overflows;
}

/* Without trailing zeros, which also gives `le` the spelling that client libraries use. */
static void print_number(GString *out, uint64_t value, bool seconds)
{
	uint64_t fraction = seconds ? value % NS_PER_SEC : 0;
	char text[sizeof("18446744073709551615.000000000")];
	int length =
		g_snprintf(text, sizeof(text), fraction ? "%" PRIu64 ".%09" PRIu64 : "%" PRIu64,
			   seconds ? value / (uint64_t)NS_PER_SEC : value, fraction);

	while (fraction && text[length - 1] == '0')
		length--;
	g_string_append_len(out, text, length);
}

static void print_name(GString *out, const char *name, const char *suffix, const char *labels)
{
	g_string_append(g_string_append(out, name), suffix);
	if (*labels)
		g_string_append_c(g_string_append(g_string_append_c(out, '{'), labels), '}');
	g_string_append_c(out, ' ');
}

static void print_sample(GString *out, const char *name, const char *suffix, const char *labels,
			 uint64_t value, bool seconds)
{
	print_name(out, name, suffix, labels);
	print_number(out, value, seconds);
	g_string_append_c(out, '\n');
}

static void print_histogram(GString *out, const char *name, const struct series *series, bool zero)
{
	g_autoptr(GString) labels = g_string_new(series->labels);
	size_t shared = g_string_append(labels, labels->len ? ",le=\"" : "le=\"")->len;
	uint64_t count = 0;

	for (unsigned edge = 0; edge <= PAUSE_EDGES; edge++) {
		g_string_truncate(labels, shared);
		if (edge < PAUSE_EDGES)
			print_number(labels, pause_edges_ns[edge], true);
		g_string_append(labels, edge < PAUSE_EDGES ? "\"" : "+Inf\"");
		count += zero ? 0 : series->buckets[edge];
		print_sample(out, name, "_bucket", labels->str, count, false);
	}
	print_sample(out, name, "_sum", series->labels, zero ? 0 : series->value, true);
	print_sample(out, name, "_count", series->labels, count, false);
}

static void print_ratio(GString *out, const char *name, const struct series *series)
{
	double sum = series->windows[0].sum + series->windows[1].sum;
	double ratio = sum ? sum / (series->windows[0].weight + series->windows[1].weight) : 0;

	print_name(out, name, "", series->labels);
	if (isinf(ratio))
		g_string_append(out, "+Inf\n");
	else
		g_string_append_printf(out, "%.4g\n", ratio);
}

static int compare_series(const void *first, const void *second)
{
	const struct series *a = first, *b = second;

	return strcmp(a->labels, b->labels);
}

static bool print_family(struct registry *registry, unsigned index, GString *out, bool announce)
{
	static const char *const types[] = {"counter", "histogram", "gauge", "gauge"};
	const struct family *family = &registry->families[index];
	g_autoptr(GList) all = g_list_sort(g_hash_table_get_values(registry->tables->pdata[index]),
					   compare_series);
	bool any = false;

	announce &= !family->own && family->type <= FAMILY_HISTOGRAM;
	if (all)
		g_string_append_printf(out, "# HELP %s %s\n# TYPE %s %s\n", family->name,
				       family->help, family->name, types[family->type]);
	for (GList *each = all; each; each = each->next) {
		struct series *series = each->data;
		bool zero = announce && !series->announced &&
			    registry->now_ns - series->born_ns < ANNOUNCE_NS;

		series->announced |= announce;
		any |= zero;
		if (family->type == FAMILY_HISTOGRAM)
			print_histogram(out, family->name, series, zero);
		else if (family->type == FAMILY_RATIO)
			print_ratio(out, family->name, series);
		else
			print_sample(out, family->name, "", series->labels,
				     zero ? 0 : series->value, family->seconds);
	}
	return any;
}

bool registry_print(struct registry *registry, GString *out, bool announce)
{
	bool any = false;

	for (unsigned i = 0; i < registry->tables->len; i++)
		any |= print_family(registry, i, out, announce);
	return any;
}

void labels_add(GString *labels, const char *name, const char *raw_value)
{
	g_autofree char *value = NULL;

	if (!raw_value || !*raw_value)
		return;
	value = text_printable(raw_value);
	g_string_append(g_string_append(labels, labels->len ? "," : ""), name);
	g_string_append(labels, "=\"");
	for (const char *at = value; *at; at++) {
		if (*at == '"' || *at == '\\')
			g_string_append_c(labels, '\\');
		g_string_append_c(labels, *at);
	}
	g_string_append_c(labels, '"');
}
