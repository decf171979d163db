// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finds separate debug files as gdb does, but only inside the process's root, and never online. */
#include "profile/native/module.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"
#define MAX_ID_BYTES 64
#define MAX_LINK_BYTES 4096
/* libdw reads and inflates every debug section at once. */
#define MAX_DWARF_BYTES (1ULL << 30)

/* What tells the right file: its build ID, or failing that its CRC. */
struct identity {
	uint8_t id[MAX_ID_BYTES];
	size_t id_size;
	uint32_t crc;
};

/* The first bytes of a section, followed by a 0. Returns how many. */
static size_t read_section(struct binary *binary, const char *name, char text[MAX_LINK_BYTES])
{
	GElf_Shdr header;
	ssize_t size = 0;

	if (binary_section(binary, name, &header) && header.sh_type != SHT_NOBITS)
		size = pread(binary_fd(binary), text, MIN(header.sh_size, MAX_LINK_BYTES - 1),
			     (off_t)header.sh_offset);
	size = MAX(size, 0);
	text[size] = '\0';
	return (size_t)size;
}

static struct identity identity_from(const char *id, size_t size)
{
	struct identity identity = {.id_size = MIN(size, MAX_ID_BYTES)};

	memcpy(identity.id, id, identity.id_size);
	return identity;
}

static struct identity identity_of(struct binary *binary)
{
	const size_t before_id = sizeof(GElf_Nhdr) + sizeof(ELF_NOTE_GNU);
	char note[MAX_LINK_BYTES];
	size_t size = read_section(binary, ".note.gnu.build-id", note);

	return identity_from(note + before_id, size > before_id ? size - before_id : 0);
}

static bool has_crc(const struct binary *binary, uint32_t wanted)
{
	uint8_t piece[1 << 16];
	uint32_t crc = 0;
	uint64_t offset = 0;
	ssize_t size;

	while (offset < MAX_DWARF_BYTES &&
	       (size = pread(binary_fd(binary), piece, sizeof(piece), (off_t)offset)) > 0) {
		crc = (uint32_t)crc32(crc, piece, (uInt)size);
		offset += (uint64_t)size;
	}
	return crc == wanted;
}

/* `root` is AT_FDCWD for heaptop's own, which only gets paths that no target has spelled. */
static struct binary *open_matching(int root, const char *path, const struct identity *wanted)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_NO_MAGICLINKS | (root == AT_FDCWD ? 0 : RESOLVE_IN_ROOT),
	};
	int fd = module_reopen((int)syscall(SYS_openat2, root, path, &how, sizeof(how)));
	struct binary *binary;
	struct identity found;

	if (fd < 0 || binary_open(fd, path, &binary))
		return NULL;
	found = identity_of(binary);
	if (wanted->id_size ? found.id_size == wanted->id_size &&
				      !memcmp(found.id, wanted->id, found.id_size)
			    : has_crc(binary, wanted->crc))
		return binary;
	binary_unref(binary);
	return NULL;
}

static struct binary *find_by_id(int root, const struct identity *wanted)
{
	g_autoptr(GString) path = g_string_new(DEBUG_FOLDER "/.build-id/");
	struct binary *binary;

	if (!wanted->id_size)
		return NULL;
	for (size_t i = 0; i < wanted->id_size; i++)
		g_string_append_printf(path, i ? "%02x" : "%02x/", wanted->id[i]);
	g_string_append(path, ".debug");
	binary = open_matching(root, path->str, wanted);
	return binary ? binary : open_matching(AT_FDCWD, path->str, wanted);
}

/* .gnu_debuglink holds a name, padding, and a CRC. */
static struct binary *find_by_link(const struct module *module, struct identity wanted)
{
	static const struct {
		const char *before, *after;
	} places[] = {{"/", "."}, {"/", ".debug"}, {DEBUG_FOLDER, "."}};
	g_autofree char *folder = g_path_get_dirname(binary_path(module->binary));
	char link[MAX_LINK_BYTES];
	size_t size = read_section(module->binary, ".gnu_debuglink", link);
	struct binary *binary = NULL;

	if (size <= sizeof(wanted.crc))
		return NULL;
	memcpy(&wanted.crc, link + size - sizeof(wanted.crc), sizeof(wanted.crc));
	for (size_t i = 0; !binary && i < G_N_ELEMENTS(places); i++) {
		g_autofree char *path =
			g_build_filename(places[i].before, folder, places[i].after, link, NULL);

		binary = open_matching(module->root, path, &wanted);
	}
	return binary;
}

/* .gnu_debugaltlink holds a path and a build ID. */
static struct binary *find_shared(int root, struct binary *debug)
{
	char link[MAX_LINK_BYTES];
	size_t size = read_section(debug, ".gnu_debugaltlink", link);
	size_t before_id = strlen(link) + 1;
	g_autofree char *folder = NULL;
	g_autofree char *path = NULL;
	struct identity wanted;
	struct binary *binary;

	if (size <= before_id)
		return NULL;
	wanted = identity_from(link + before_id, size - before_id);
	binary = find_by_id(root, &wanted);
	folder = g_path_get_dirname(binary_path(debug));
	path = g_build_filename(*link == '/' ? "/" : folder, link, NULL);
	return binary ? binary : open_matching(root, path, &wanted);
}

void debug_files_find(struct module *module)
{
	struct identity wanted = identity_of(module->binary);
	GElf_Shdr header;

	if (!binary_section(module->binary, ".debug_info", &header)) {
		module->debug = find_by_id(module->root, &wanted);
		if (!module->debug)
			module->debug = find_by_link(module, wanted);
	}
	module->shared_debug =
		find_shared(module->root, module->debug ? module->debug : module->binary);
}

/* Sections in the obsolete .zdebug form do not tell their size in a header, and are refused. */
static bool is_of_bearable_size(int fd, Elf *elf)
{
	uint64_t left = MAX_DWARF_BYTES;
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf, &names) || !gelf_getshdr(elf_getscn(elf, names), &header) ||
	    header.sh_size > left || header.sh_flags & SHF_COMPRESSED)
		return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : NULL;
		GElf_Chdr packed = {0};

		if (!name || strstr(name, ".zdebug"))
			return false;
		if (!strstr(name, "debug") || header.sh_type == SHT_NOBITS)
			continue;
		if (header.sh_flags & SHF_COMPRESSED &&
		    pread(fd, &packed, sizeof(packed), (off_t)header.sh_offset) < 0)
			return false;
		if (MAX(header.sh_size, packed.ch_size) > left)
			return false;
		left -= MAX(header.sh_size, packed.ch_size);
	}
	return true;
}

static Dwarf *open_dwarf(const struct binary *binary)
{
	Elf *elf = elf_begin(binary_fd(binary), ELF_C_READ, NULL);
	Dwarf *dwarf = elf && is_of_bearable_size(binary_fd(binary), elf)
			       ? dwarf_begin_elf(elf, DWARF_C_READ, NULL)
			       : NULL;

	if (!dwarf)
		elf_end(elf);
	return dwarf;
}

static void close_dwarf(Dwarf *dwarf)
{
	Elf *elf = dwarf_getelf(dwarf);

	dwarf_end(dwarf);
	elf_end(elf);
}

static bool wants_shared(Dwarf *dwarf)
{
	const char *path;
	const void *id;

	return dwelf_dwarf_gnu_debugaltlink(dwarf, &path, &id) != 0;
}

struct debug_info debug_info_open(const struct module *module)
{
	struct debug_info info = {open_dwarf(module->debug ? module->debug : module->binary), NULL};

	if (!info.dwarf || !wants_shared(info.dwarf))
		return info;
	info.shared = module->shared_debug ? open_dwarf(module->shared_debug) : NULL;
	/* Left without the shared file, libdw would open the link itself, outside the root. */
	if (info.shared && !wants_shared(info.shared))
		dwarf_setalt(info.dwarf, info.shared);
	else
		debug_info_close(&info);
	return info;
}

void debug_info_close(struct debug_info *info)
{
	g_clear_pointer(&info->dwarf, close_dwarf);
	g_clear_pointer(&info->shared, close_dwarf);
}
