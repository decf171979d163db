// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finds separate debug files as gdb does, but only inside the process's root, and never online. */
#include "profile/native/module.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"
#define MAX_ID_BYTES 64
#define MAX_LINK_BYTES 4096
#define MAX_CRC_BYTES (1ULL << 30)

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

	while (offset < MAX_CRC_BYTES &&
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
