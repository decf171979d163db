// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Gzipped pprof. */
#include "output/profile/formats.h"

#include <math.h>
#include <pprof.pb-c.h>
#include <zlib.h>

#define MAPPING_ID 1
#define GZIP_WINDOW (MAX_WBITS + 16)
#define ZLIB_MEMORY_LEVEL 8

struct writer {
	GPtrArray *memory; /* every part of the message */
	GPtrArray *texts;
	GPtrArray *functions;
	GPtrArray *locations;
	GHashTable *text_ids;
	GHashTable *function_ids; /* by the texts of name and file */
	GHashTable *location_ids; /* by frame */
};

static void *own(struct writer *writer, void *memory)
{
	g_ptr_array_add(writer->memory, memory);
	return memory;
}

/* A copy of a message or an array that lasts as long as the writer. */
#define keep(writer, value) own(writer, g_memdup2(&(value), sizeof(value)))

/* Readers insist on UTF-8, and print names on terminals as they are. */
static int64_t text_id(struct writer *writer, const char *text)
{
	void *id;

	if (!text)
		return 0;
	if (!g_hash_table_lookup_extended(writer->text_ids, text, NULL, &id)) {
		id = GUINT_TO_POINTER(writer->texts->len);
		g_hash_table_insert(writer->text_ids, own(writer, g_strdup(text)), id);
		g_ptr_array_add(writer->texts, own(writer, text_printable(text)));
	}
	return GPOINTER_TO_UINT(id);
}

static uint64_t function_id(struct writer *writer, const struct frame *frame)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;
	void *key;

	function.name_text = text_id(writer, frame->function);
	function.file_text = text_id(writer, frame->file);
	key = GSIZE_TO_POINTER(function.file_text << 32 | function.name_text);
	function.id = GPOINTER_TO_SIZE(g_hash_table_lookup(writer->function_ids, key));
	if (!function.id) {
		function.id = writer->functions->len + 1;
		g_hash_table_insert(writer->function_ids, key, GSIZE_TO_POINTER(function.id));
		g_ptr_array_add(writer->functions, keep(writer, function));
	}
	return function.id;
}

static uint64_t location_id(struct writer *writer, const struct frame *frame)
{
	Pprof__Location location = PPROF__LOCATION__INIT;
	GPtrArray *lines;

	location.id = GPOINTER_TO_SIZE(g_hash_table_lookup(writer->location_ids, frame));
	if (location.id)
		return location.id;
	location.id = writer->locations->len + 1;
	location.mapping_id = MAPPING_ID;
	g_hash_table_insert(writer->location_ids, (void *)frame, GSIZE_TO_POINTER(location.id));
	for (lines = g_ptr_array_new(); frame; frame = frame->inlined_into) {
		Pprof__Line line = PPROF__LINE__INIT;

		line.function_id = function_id(writer, frame);
		line.number = frame->line;
		g_ptr_array_add(lines, keep(writer, line));
	}
	location.n_lines = lines->len;
	location.lines = own(writer, g_ptr_array_free(lines, FALSE));
	g_ptr_array_add(writer->locations, keep(writer, location));
	return location.id;
}

static void set_labels(struct writer *writer, Pprof__Sample *sample, const struct profile_row *row)
{
	g_autofree char *pid = g_strdup_printf("%d", row->pid);
	g_autofree char *tid = row->tid ? g_strdup_printf("%d", row->tid) : NULL;
	const struct {
		const char *key, *value;
	} labels[] = {
		{"allocation class", row->type},
		{"thread", row->thread},
		{"tid", tid},
		{"heap", row->heap},
		{"comm", row->comm},
		{"pid", pid},
	};

	sample->labels = own(writer, g_new(Pprof__Label *, G_N_ELEMENTS(labels)));
	for (size_t i = 0; i < G_N_ELEMENTS(labels); i++) {
		Pprof__Label label = PPROF__LABEL__INIT;

		label.key_text = text_id(writer, labels[i].key);
		label.value_text = text_id(writer, labels[i].value);
		if (label.value_text)
			sample->labels[sample->n_labels++] = keep(writer, label);
	}
}

/* Scaling can leave less than one of an object that was seen. */
static int64_t whole_objects(double objects)
{
	return objects > 0 ? MAX(llround(objects), 1) : 0;
}

static Pprof__Sample *make_sample(struct writer *writer, const struct profile_row *row,
				  size_t measures)
{
	const struct weights *weights = &row->weights;
	int64_t values[] = {whole_objects(weights->objects), llround(weights->bytes),
			    whole_objects(weights->live_objects), llround(weights->live_bytes)};
	Pprof__Sample sample = PPROF__SAMPLE__INIT;

	sample.n_values = measures;
	sample.values = keep(writer, values);
	sample.n_location_ids = row->stack->depth;
	sample.location_ids = own(writer, g_new(uint64_t, row->stack->depth));
	for (unsigned i = 0; i < row->stack->depth; i++)
		sample.location_ids[i] = location_id(writer, row->stack->frames[i]);
	set_labels(writer, &sample, row);
	return keep(writer, sample);
}

static Pprof__Measure *make_measure(struct writer *writer, const char *name, const char *unit)
{
	Pprof__Measure measure = PPROF__MEASURE__INIT;

	measure.name_text = text_id(writer, name);
	measure.unit_text = text_id(writer, unit);
	return keep(writer, measure);
}

static void set_header(struct writer *writer, Pprof__Profile *profile,
		       const struct profile_report *report)
{
	g_autofree char *summary = profile_summary(report);
	Pprof__Measure *measures[] = {
		make_measure(writer, "alloc_objects", "count"),
		make_measure(writer, "alloc_space", "bytes"),
		make_measure(writer, "inuse_objects", "count"),
		make_measure(writer, "inuse_space", "bytes"),
	};
	Pprof__Mapping mapping = PPROF__MAPPING__INIT, *kept;

	profile->n_measures = G_N_ELEMENTS(measures) / (report->live ? 1 : 2);
	profile->measures = keep(writer, measures);
	profile->default_measure_text = measures[profile->n_measures - 1]->name_text;
	profile->period_measure = make_measure(writer, "space", "bytes");
	profile->start_unix_ns = (int64_t)report->start_unix_ns;
	profile->duration_ns = (int64_t)report->duration_ns;
	mapping.id = MAPPING_ID;
	mapping.has_functions = mapping.has_files = true;
	mapping.has_lines = mapping.has_inlined_frames = true;
	kept = keep(writer, mapping);
	profile->n_mappings = 1;
	profile->mappings = keep(writer, kept);
	profile->comment_texts = own(writer, g_new(int64_t, report->notes->len + 1));
	profile->comment_texts[profile->n_comment_texts++] = text_id(writer, summary);
	list_for_each(const char, note, report->notes)
		profile->comment_texts[profile->n_comment_texts++] = text_id(writer, note);
}

static void append_gzipped(GString *out, uint8_t *data, size_t size)
{
	z_stream stream = {.next_in = data, .avail_in = (uInt)size};
	size_t start = out->len;

	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, ZLIB_MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		g_error("out of memory");
	stream.avail_out = (uInt)deflateBound(&stream, size);
	g_string_set_size(out, start + stream.avail_out);
	stream.next_out = (Bytef *)out->str + start;
	deflate(&stream, Z_FINISH);
	g_string_set_size(out, start + stream.total_out);
	deflateEnd(&stream);
}

void profile_write_pprof(GString *out, const struct profile_report *report)
{
	g_autoptr(GPtrArray) memory = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) texts = g_ptr_array_new();
	g_autoptr(GPtrArray) functions = g_ptr_array_new();
	g_autoptr(GPtrArray) locations = g_ptr_array_new();
	g_autoptr(GHashTable) text_ids = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) function_ids = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) location_ids = g_hash_table_new(NULL, NULL);
	struct writer writer = {memory,	  texts,	functions,   locations,
				text_ids, function_ids, location_ids};
	Pprof__Profile profile = PPROF__PROFILE__INIT;
	uint8_t *packed;

	text_id(&writer, "");
	set_header(&writer, &profile, report);
	profile.samples = own(&writer, g_new(Pprof__Sample *, report->rows->len));
	array_for_each(const struct profile_row, row, report->rows)
		profile.samples[profile.n_samples++] =
			make_sample(&writer, row, profile.n_measures);
	profile.n_texts = texts->len;
	profile.texts = (char **)texts->pdata;
	profile.n_functions = functions->len;
	profile.functions = (Pprof__Function **)functions->pdata;
	profile.n_locations = locations->len;
	profile.locations = (Pprof__Location **)locations->pdata;
	packed = own(&writer, g_malloc(pprof__profile__get_packed_size(&profile)));
	append_gzipped(out, packed, pprof__profile__pack(&profile, packed));
}
