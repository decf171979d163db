// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The runtime listens on $TMPDIR/dotnet-diagnostic-PID-KEY-socket. The kernel's list of bound
 * sockets gives that path whatever the variable and the key were, and leaves out stale files.
 */
#include "profile/coreclr/eventpipe.h"

#include "process/proc.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define MAX_CANDIDATES 64

static FILE *open_proc_file(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);

	return fopen(path, "re");
}

/* The PID that the process knows itself by, which is the last of its NSpid line. 0 if unknown. */
static pid_t own_pid(pid_t pid)
{
	FILE *status = open_proc_file(pid, "status");
	g_autofree char *line = NULL;
	size_t capacity = 0;
	pid_t own = 0;

	if (!status)
		return 0;
	while (!own && getline(&line, &capacity, status) > 0) {
		if (g_str_has_prefix(line, "NSpid:\t"))
			own = (pid_t)g_ascii_strtoll(strrchr(line, '\t'), NULL, 10);
	}
	fclose(status);
	return own;
}

/* No link in the path can lead out of the process's own root. */
static int open_socket_file(pid_t thread, const char *path)
{
	bool absolute = g_path_is_absolute(path);
	g_autofree char *link = g_strdup_printf("/proc/%d/%s", thread, absolute ? "root" : "cwd");
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC | O_NOFOLLOW,
		.resolve = RESOLVE_NO_MAGICLINKS | (absolute ? RESOLVE_IN_ROOT : RESOLVE_BENEATH),
	};
	int start = open(link, O_PATH | O_CLOEXEC);
	struct stat status;
	int file;

	if (start < 0)
		return -1;
	file = (int)syscall(SYS_openat2, start, path, &how, sizeof(how));
	close(start);
	if (file >= 0 && (fstat(file, &status) || !S_ISSOCK(status.st_mode))) {
		close(file);
		return -1;
	}
	return file;
}

int eventpipe_connect(int endpoint, pid_t pid)
{
	int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct ucred peer;
	socklen_t size = sizeof(peer);
	int error = 0;

	if (connection < 0)
		return -errno;
	g_snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", endpoint);
	if (connect(connection, (struct sockaddr *)&address, sizeof(address)) ||
	    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		error = -errno;
	else if (peer.pid != pid)
		error = -EPERM;
	if (error)
		close(connection);
	return error ? error : connection;
}

/* The runtime takes a connection that closes in silence as a malformed request, and goes on. */
static int try_candidate(pid_t pid, pid_t thread, const char *path)
{
	int endpoint = open_socket_file(thread, path);
	int connection = endpoint < 0 ? -ENOENT : eventpipe_connect(endpoint, pid);

	if (connection >= 0) {
		close(connection);
		return endpoint;
	}
	if (endpoint >= 0)
		close(endpoint);
	return connection;
}

int eventpipe_find(pid_t pid)
{
	g_autofree char *name = g_strdup_printf("/dotnet-diagnostic-%d-", own_pid(pid));
	pid_t thread = proc_live_thread(pid);
	FILE *sockets = thread ? open_proc_file(thread, "net/unix") : NULL;
	g_autofree char *line = NULL;
	unsigned candidates = 0;
	int endpoint = -ENOENT;
	size_t capacity = 0;

	if (!sockets)
		return -ESRCH;
	while (endpoint < 0 && candidates < MAX_CANDIDATES &&
	       getline(&line, &capacity, sockets) > 0) {
		int path = 0;

		/* Num, RefCount, Protocol, Flags, Type, St and Inode come before the path. */
		if (!strstr(line, name) || !g_str_has_suffix(line, "-socket\n") ||
		    sscanf(line, "%*s %*s %*s %*s %*s %*s %*s %n", &path) || !path)
			continue;
		candidates++;
		endpoint = try_candidate(pid, thread, g_strchomp(line + path));
	}
	fclose(sockets);
	return endpoint;
}
