// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "profile/hotspot/jvm.h"

#include "process/memory.h"

#include <string.h>

#define MAX_ENTRIES (1 << 17)
/* A system call costs as much as copying this, and the next field that is wanted lies close by. */
#define BLOCK_BYTES 4096
#define BLOCKS 64

/* From HotSpot's unsigned5.hpp: a byte below 192 is a number's last. */
#define UNSIGNED5_LOW_CODES 192
#define UNSIGNED5_DIGIT_BITS 6
#define UNSIGNED5_MAX_BYTES 5
#define FIRST_VERSION_WITHOUT_ZERO_BYTES 20

struct jvm_block {
	uint64_t address;
	uint64_t read_ns;
	uint8_t bytes[BLOCK_BYTES];
};

void jvm_init(struct jvm *jvm, pid_t pid, const struct jvm_layout *layout, struct profile *profile)
{
	*jvm = (struct jvm){.pid = pid, .layout = *layout, .profile = profile};
	jvm->blocks = g_new0(struct jvm_block, BLOCKS);
	for (int i = 0; i < JVM_CACHES; i++)
		jvm->caches[i] = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

void jvm_clear(struct jvm *jvm)
{
	for (int i = 0; i < JVM_CACHES; i++)
		g_hash_table_unref(jvm->caches[i]);
	g_free(jvm->blocks);
}

static const struct jvm_block *block_at(const struct jvm *jvm, uint64_t address)
{
	struct jvm_block *block = &jvm->blocks[address / BLOCK_BYTES % BLOCKS];

	if (block->address == address && block->read_ns > jvm->record_ns)
		return block;
	block->address = address;
	block->read_ns = clock_ns(CLOCK_MONOTONIC);
	if (memory_read(jvm->pid, address, block->bytes, BLOCK_BYTES))
		return block;
	block->read_ns = 0;
	return NULL;
}

size_t jvm_read(const struct jvm *jvm, uint64_t address, void *buffer, size_t size)
{
	size_t done = 0;

	while (done < size) {
		size_t offset = (address + done) % BLOCK_BYTES;
		size_t piece = MIN(size - done, BLOCK_BYTES - offset);
		const struct jvm_block *block = block_at(jvm, address + done - offset);

		if (!block)
			break;
		memcpy((uint8_t *)buffer + done, block->bytes + offset, piece);
		done += piece;
	}
	return done;
}

static uint64_t number_at(const struct jvm *jvm, uint64_t address, size_t size)
{
	uint64_t number = 0;

	return jvm_read(jvm, address, &number, size) == size ? number : 0;
}

uint64_t jvm_word(const struct jvm *jvm, uint64_t address)
{
	return number_at(jvm, address, sizeof(uint64_t));
}

uint64_t jvm_field(const struct jvm *jvm, uint64_t base, enum jvm_field field, size_t size)
{
	return number_at(jvm, base + jvm->layout.at[field], size);
}

uint64_t jvm_pointer(const struct jvm *jvm, uint64_t base, enum jvm_field field)
{
	return jvm_field(jvm, base, field, sizeof(void *));
}

void jvm_guard(const struct jvm *jvm, struct jvm_entry *entry, uint64_t address)
{
	g_assert(entry->guard_count < JVM_GUARDS);
	entry->guards[entry->guard_count].address = address;
	entry->guards[entry->guard_count++].value = jvm_word(jvm, address);
}

/* Once the process is gone, what was known of it still serves for its last records. */
static bool still_holds(const struct jvm *jvm, struct jvm_entry *entry)
{
	if (jvm->counts_all_frees && entry->checked_frees == jvm->record_frees.all)
		return true;
	entry->checked_frees = jvm->record_frees.all;
	for (unsigned i = 0; i < entry->guard_count; i++) {
		uint64_t value;

		if (jvm_read(jvm, entry->guards[i].address, &value, sizeof(value)) != sizeof(value))
			return errno == ESRCH;
		if (value != entry->guards[i].value)
			return false;
	}
	return true;
}

void *jvm_look_up(struct jvm *jvm, enum jvm_cache cache, uint64_t address, jvm_load_fn *load)
{
	GHashTable *entries = jvm->caches[cache];
	struct jvm_entry *entry = g_hash_table_lookup(entries, GSIZE_TO_POINTER(address));

	if (entry && still_holds(jvm, entry))
		return entry;
	g_hash_table_remove(entries, GSIZE_TO_POINTER(address));
	if (g_hash_table_size(entries) >= MAX_ENTRIES)
		g_hash_table_remove_all(entries);
	entry = load(jvm, address);
	/* What was read may then be another class, in the place of the one that the record saw. */
	if (entry && jvm->unloaded_since && jvm->unloaded_since(jvm))
		g_clear_pointer(&entry, g_free);
	if (entry) {
		entry->checked_frees = jvm->record_frees.all;
		g_hash_table_insert(entries, GSIZE_TO_POINTER(address), entry);
	}
	return entry;
}

uint8_t jvm_stream_byte(struct jvm_stream *stream)
{
	stream->failed |= stream->at >= stream->end;
	return stream->failed ? 0 : *stream->at++;
}

uint32_t jvm_stream_number(struct jvm_stream *stream, unsigned version)
{
	uint32_t excluded = version >= FIRST_VERSION_WITHOUT_ZERO_BYTES;
	uint32_t number = 0;

	for (unsigned i = 0; i < UNSIGNED5_MAX_BYTES; i++) {
		uint32_t byte = jvm_stream_byte(stream);

		number += (byte - excluded) << (i * UNSIGNED5_DIGIT_BITS);
		if (byte < UNSIGNED5_LOW_CODES)
			break;
	}
	return stream->failed ? 0 : number;
}
