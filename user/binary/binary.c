// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "binary/internal.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SEGMENTS 256
#define SCAN_PIECE (256UL << 10)
/* A sparse file can claim any size. No real segment comes near this. */
#define MAX_SCAN_BYTES (1ULL << 30)

static int check_header(int fd, Elf64_Ehdr *header)
{
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode) ||
	    pread(fd, header, sizeof(*header), 0) != sizeof(*header) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return -ENOEXEC;
	if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64)
		return -EOPNOTSUPP;
	/* libelf allocates for every section that a file claims, so extended counts are out. */
	if (header->e_phentsize != sizeof(GElf_Phdr) || header->e_phnum > MAX_SEGMENTS ||
	    (header->e_shoff && !header->e_shnum))
		return -ENOEXEC;
	return 0;
}

int binary_open(int fd, const char *path, struct binary **result)
{
	struct binary *binary = g_new0(struct binary, 1);
	Elf64_Ehdr header;
	ssize_t size;
	int error;

	binary->references = 1;
	binary->fd = fd;
	binary->path = g_strdup(path);
	binary->segments = g_array_new(FALSE, FALSE, sizeof(GElf_Phdr));
	error = check_header(fd, &header);
	if (error)
		goto failed;
	g_array_set_size(binary->segments, header.e_phnum);
	size = (ssize_t)(header.e_phnum * sizeof(GElf_Phdr));
	if (pread(fd, binary->segments->data, size, (off_t)header.e_phoff) != size) {
		error = -ENOEXEC;
		goto failed;
	}
	*result = binary;
	return 0;

failed:
	binary_unref(binary);
	return error;
}

struct binary *binary_ref(struct binary *binary)
{
	g_atomic_int_inc(&binary->references);
	return binary;
}

void binary_unref(struct binary *binary)
{
	if (!binary || !g_atomic_int_dec_and_test(&binary->references))
		return;
	binary_trim(binary);
	close(binary->fd);
	g_array_unref(binary->segments);
	g_free(binary->path);
	g_free(binary);
}

void binary_trim(struct binary *binary)
{
	g_clear_pointer(&binary->symbols, g_array_unref);
	g_clear_pointer(&binary->function_starts, g_array_unref);
	g_clear_pointer(&binary->relocations, g_array_unref);
	g_clear_pointer(&binary->elf, elf_end);
	binary->table_bytes = 0;
}

int binary_fd(const struct binary *binary)
{
	return binary->fd;
}

const char *binary_path(const struct binary *binary)
{
	return binary->path;
}

const GArray *binary_segments(const struct binary *binary)
{
	return binary->segments;
}

static const GElf_Phdr *segment_at(const struct binary *binary, uint64_t address)
{
	array_for_each(const GElf_Phdr, segment, binary->segments) {
		if (segment->p_type == PT_LOAD && address >= segment->p_vaddr &&
		    address - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

bool binary_file_offset(const struct binary *binary, uint64_t address, uint64_t *offset)
{
	const GElf_Phdr *segment = segment_at(binary, address);

	if (segment)
		*offset = address - segment->p_vaddr + segment->p_offset;
	return segment;
}

bool binary_is_code(const struct binary *binary, uint64_t address)
{
	const GElf_Phdr *segment = segment_at(binary, address);

	return segment && segment->p_flags & PF_X;
}

bool binary_bias(const struct binary *binary, uint64_t start, uint64_t offset, uint64_t *bias)
{
	uint64_t page_mask = (uint64_t)getpagesize() - 1;

	array_for_each(const GElf_Phdr, segment, binary->segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    offset >= (segment->p_offset & ~page_mask) &&
		    offset < segment->p_offset + segment->p_filesz) {
			*bias = start - offset + segment->p_offset - segment->p_vaddr;
			return true;
		}
	}
	return false;
}

static size_t read_segment(const struct binary *binary, const GElf_Phdr *segment, uint64_t skip,
			   void *buffer, size_t size)
{
	ssize_t got = pread(binary->fd, buffer, MIN(size, segment->p_filesz - skip),
			    (off_t)(segment->p_offset + skip));

	return MAX(got, 0);
}

size_t binary_read_some(const struct binary *binary, uint64_t address, void *buffer, size_t size)
{
	const GElf_Phdr *segment = segment_at(binary, address);

	return segment ? read_segment(binary, segment, address - segment->p_vaddr, buffer, size)
		       : 0;
}

bool binary_read(const struct binary *binary, uint64_t address, void *buffer, size_t size)
{
	return binary_read_some(binary, address, buffer, size) == size;
}

char *binary_read_string(const struct binary *binary, uint64_t address, size_t limit)
{
	g_autofree char *buffer = g_malloc(limit);
	size_t size = binary_read_some(binary, address, buffer, limit);

	return size && memchr(buffer, 0, size) ? g_strdup(buffer) : NULL;
}

void binary_scan(const struct binary *binary, unsigned flags, binary_scan_fn *visit, void *context)
{
	g_autofree uint8_t *piece = g_malloc(SCAN_PIECE);
	uint64_t scanned = 0;

	array_for_each(const GElf_Phdr, segment, binary->segments) {
		size_t size = SCAN_PIECE;

		if (segment->p_type != PT_LOAD || (segment->p_flags & flags) != flags)
			continue;
		for (uint64_t skip = 0; size == SCAN_PIECE; skip += size - BINARY_SCAN_OVERLAP) {
			size = read_segment(binary, segment, skip, piece, SCAN_PIECE);
			scanned += size;
			if (scanned > MAX_SCAN_BYTES ||
			    (size && visit(context, segment->p_vaddr + skip, piece, size)))
				return;
		}
	}
}

struct byte_search {
	const void *bytes;
	size_t size;
	uint64_t from;
	uint64_t found;
};

static bool search_piece(void *context, uint64_t address, const uint8_t *piece, size_t size)
{
	struct byte_search *search = context;
	uint64_t skip = search->from > address ? search->from - address : 0;
	const uint8_t *match;

	if (skip >= size)
		return false;
	match = memmem(piece + skip, size - skip, search->bytes, search->size);
	if (match)
		search->found = address + (match - piece);
	return match;
}

uint64_t binary_find_bytes(const struct binary *binary, const void *bytes, size_t size,
			   uint64_t from)
{
	struct byte_search search = {.bytes = bytes, .size = size, .from = from};

	binary_scan(binary, 0, search_piece, &search);
	return search.found;
}
