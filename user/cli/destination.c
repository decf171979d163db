// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/destination.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/run.h"

#define NEW_FILE_MODE 0666

struct destination {
	const char *name;
	char *replaced; /* the file to replace, or NULL to write to fd */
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

/* A new file beside the one to replace. Returns its descriptor, or -1. */
static int open_draft(const destination *out, char **name)
{
	*name = g_strconcat(out->replaced, ".XXXXXX", NULL);
	return g_mkstemp_full(*name, O_WRONLY | O_CLOEXEC, NEW_FILE_MODE);
}

static int prepare_replacement(destination *out, const char *path, bool exists)
{
	g_autofree char *trial = NULL;
	int fd;

	/* A link to a file that is still to come. The kernel decides whether we may follow it. */
	if (!exists && g_file_test(path, G_FILE_TEST_IS_SYMLINK)) {
		fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, NEW_FILE_MODE);
		if (fd < 0)
			return refuse(out, errno);
		close(fd);
		exists = true;
	}
	out->replaced = exists ? realpath(path, NULL) : strdup(path);
	if (!out->replaced)
		return refuse(out, errno);
	fd = open_draft(out, &trial);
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
		return prepare_replacement(out, path, exists);
	out->truncate = regular;
	out->fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, NEW_FILE_MODE);
	return out->fd < 0 ? refuse(out, errno) : 0;
}

/* Returns 0, or an errno. */
static int write_all(int fd, const char *rest, size_t size)
{
	while (size) {
		ssize_t written = write(fd, rest, size);

		if (written >= 0) {
			rest += written;
			size -= written;
		} else if (errno == EAGAIN) {
			/* A command that shares the stream has made it non-blocking. */
			poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
		} else if (errno != EINTR) {
			return errno;
		}
		run_suspend_if_asked();
	}
	return 0;
}

/* heaptop is root, and whoever could read the old file must be able to read the new one. */
static void keep_access(int fd, const char *old_path)
{
	struct stat old;

	if (lstat(old_path, &old) || !S_ISREG(old.st_mode))
		return;
	/* Not every file system has these, and the report matters more. */
	fchmod(fd, old.st_mode & ACCESSPERMS);
	(void)!fchown(fd, old.st_uid, old.st_gid);
}

static int replace(const destination *out, const char *data, size_t size)
{
	g_autofree char *draft = NULL;
	int fd = open_draft(out, &draft);
	int error = fd < 0 ? errno : 0;

	if (fd >= 0) {
		keep_access(fd, out->replaced);
		error = write_all(fd, data, size);
		if (!error && (fsync(fd) || rename(draft, out->replaced)))
			error = errno;
		if (error)
			unlink(draft);
		close(fd);
	}
	if (!error)
		return 0;
	return fail(-error, "cannot write to %s, which is left as it was: %s", out->name,
		    g_strerror(error));
}

int destination_write(destination *out, const void *data, size_t size)
{
	int error;

	if (out->replaced)
		return replace(out, data, size);
	if (out->truncate && ftruncate(out->fd, 0))
		return refuse(out, errno);
	out->truncate = false;
	error = write_all(out->fd, data, size);
	return error ? refuse(out, error) : 0;
}

void destination_close(destination *out)
{
	if (out->fd >= 0)
		close(out->fd);
	free(out->replaced);
	g_free(out);
}
