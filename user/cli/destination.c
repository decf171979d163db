// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/destination.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/run.h"

#define NEW_FILE_MODE 0666

struct destination {
	const char *name;
	char *replaced; /* the file to replace, or NULL to write to fd */
	mode_t mode;
	int fd;
	bool truncate; /* before the next write */
};

static int refuse(const destination *out, int error)
{
	const char *remedy = error == EPIPE			  ? "its reader has gone"
			     : error == ENOSPC || error == EDQUOT ? "free some space"
								  : "give another file with -o";

	return fail(-error, "cannot write to %s: %s; %s", out->name, g_strerror(error), remedy);
}

/* Sharing the descriptor keeps the order of our output and a command's, even in a file. */
static int standard_stream(const struct stat *file)
{
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
		struct stat stream;

		if (fstat(fd, &stream) == 0 && stream.st_dev == file->st_dev &&
		    stream.st_ino == file->st_ino)
			return fd;
	}
	return -1;
}

static int share(destination *out, int fd)
{
	if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return refuse(out, EBADF);
	out->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return out->fd < 0 ? refuse(out, errno) : 0;
}

/* A file that is bind-mounted, as into a container, cannot be renamed over. */
static bool is_mount_point(const char *path)
{
	struct statx file;

	return statx(AT_FDCWD, path, 0, 0, &file) == 0 &&
	       file.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

static int prepare_replacement(destination *out, const char *path, const struct stat *existing)
{
	g_autofree char *trial = NULL;
	int fd;

	out->replaced = existing ? realpath(path, NULL) : strdup(path);
	if (!out->replaced)
		return refuse(out, errno);
	out->mode = existing ? existing->st_mode & ACCESSPERMS : NEW_FILE_MODE;
	trial = g_strconcat(out->replaced, ".XXXXXX", NULL);
	fd = g_mkstemp(trial);
	if (fd < 0)
		return refuse(out, errno);
	unlink(trial);
	close(fd);
	return 0;
}

int destination_open(const char *path, enum destination_mode mode, destination **result)
{
	destination *out = *result = g_new0(destination, 1);
	struct stat file;
	bool exists, regular;

	out->fd = -1;
	if (!path || g_str_equal(path, "-")) {
		out->name = "standard output";
		return share(out, STDOUT_FILENO);
	}
	out->name = path;
	exists = stat(path, &file) == 0;
	if (!exists && errno != ENOENT)
		return refuse(out, errno);
	if (exists && standard_stream(&file) >= 0)
		return share(out, standard_stream(&file));
	regular = !exists || S_ISREG(file.st_mode);
	if (mode == DESTINATION_REPORT && regular && !is_mount_point(path) &&
	    !g_str_has_prefix(path, "/dev/fd/"))
		return prepare_replacement(out, path, exists ? &file : NULL);
	out->truncate = regular;
	out->fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, NEW_FILE_MODE);
	return out->fd < 0 ? refuse(out, errno) : 0;
}

static int replace(const destination *out, const char *data, size_t size)
{
	g_autoptr(GError) error = NULL;

	if (g_file_set_contents_full(out->replaced, data, (gssize)size,
				     G_FILE_SET_CONTENTS_CONSISTENT, (int)out->mode, &error))
		return 0;
	return fail(-EIO, "cannot write to %s, which is left as it was: %s", out->name,
		    error->message);
}

int destination_write(destination *out, const void *data, size_t size)
{
	const char *rest = data;

	if (out->replaced)
		return replace(out, data, size);
	if (out->truncate && ftruncate(out->fd, 0))
		return refuse(out, errno);
	out->truncate = false;
	while (size) {
		ssize_t written = write(out->fd, rest, size);

		if (written >= 0) {
			rest += written;
			size -= written;
		} else if (errno == EAGAIN) {
			/* A command that shares the stream has made it non-blocking. */
			poll(&(struct pollfd){out->fd, POLLOUT, 0}, 1, -1);
		} else if (errno != EINTR) {
			return refuse(out, errno);
		}
		run_suspend_if_asked();
	}
	return 0;
}

void destination_close(destination *out)
{
	if (out->fd >= 0)
		close(out->fd);
	free(out->replaced);
	g_free(out);
}
