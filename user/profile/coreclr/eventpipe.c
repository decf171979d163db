// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* One EventPipe session. The messages are those of ipc-protocol.md in dotnet/diagnostics. */
#include "profile/coreclr/eventpipe.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAGIC "DOTNET_IPC_V1"
#define COMMAND_SET_EVENTPIPE 0x02
#define COMMAND_STOP_TRACING 0x01
#define COMMAND_COLLECT_TRACING_2 0x03
#define COMMAND_COLLECT_TRACING_3 0x04 /* adds whether to walk stacks */
#define REPLY_OK 0x00
#define FORMAT_NETTRACE 1
#define LEVEL_VERBOSE 5

#define PIECE_BYTES 65536
#define MAX_PIECES_PER_READ 64
/* After a full piece the runtime is likely blocked in a write, and has more. */
#define MORE_WAIT_MS 1

struct header {
	char magic[sizeof(MAGIC)];
	uint16_t size;
	uint8_t command_set;
	uint8_t command;
	uint16_t reserved;
};

struct id_message {
	struct header header;
	uint64_t session_id;
} __attribute__((packed));

struct eventpipe_session {
	int endpoint;
	pid_t pid;
	int connection;
	struct guard guard;
	struct nettrace *stream;
	struct id_message reply;
	size_t reply_size;
	bool stop_sent;
};

static void put_number(GByteArray *payload, uint64_t number, size_t size)
{
	g_byte_array_append(payload, (const uint8_t *)&number, size);
}

static void put_text(GByteArray *payload, const char *ascii)
{
	put_number(payload, strlen(ascii) + 1, sizeof(uint32_t));
	for (size_t i = 0; i <= strlen(ascii); i++)
		put_number(payload, ascii[i], sizeof(uint16_t));
}

static struct header header_of(uint8_t command, size_t payload_size)
{
	return (struct header){MAGIC, sizeof(struct header) + payload_size, COMMAND_SET_EVENTPIPE,
			       command, 0};
}

/* Each command takes a connection of its own. Returns that, or a negative errno. */
static int send_command(const struct eventpipe_session *session, const void *message, size_t size)
{
	int connection = eventpipe_connect(session->endpoint, session->pid);

	if (connection < 0 || send(connection, message, size, MSG_NOSIGNAL) == (ssize_t)size)
		return connection;
	close(connection);
	return -EPIPE;
}

/* Its answer tells nothing that the end of the stream does not. */
static bool send_stop(const void *session, uint64_t session_id)
{
	struct id_message stop = {header_of(COMMAND_STOP_TRACING, sizeof(session_id)), session_id};
	int connection = send_command(session, &stop, sizeof(stop));

	if (connection >= 0)
		close(connection);
	return connection >= 0;
}

static GByteArray *request_message(const struct eventpipe_request *request)
{
	GByteArray *message = g_byte_array_new();
	const unsigned providers = 1;
	struct header header;

	put_number(message, request->buffer_megabytes, sizeof(uint32_t));
	put_number(message, FORMAT_NETTRACE, sizeof(uint32_t));
	put_number(message, request->rundown, sizeof(uint8_t));
	if (request->without_stacks)
		put_number(message, false, sizeof(uint8_t));
	put_number(message, providers, sizeof(uint32_t));
	put_number(message, request->keywords, sizeof(uint64_t));
	put_number(message, LEVEL_VERBOSE, sizeof(uint32_t));
	put_text(message, request->provider);
	put_text(message, ""); /* its arguments */
	header = header_of(request->without_stacks ? COMMAND_COLLECT_TRACING_3
						   : COMMAND_COLLECT_TRACING_2,
			   message->len);
	g_byte_array_prepend(message, (const uint8_t *)&header, sizeof(header));
	return message;
}

void eventpipe_refresh_keywords(int endpoint, pid_t pid, const char *provider)
{
	g_autoptr(GByteArray) message = request_message(
		&(struct eventpipe_request){.provider = provider, .buffer_megabytes = 1});
	int connection = eventpipe_connect(endpoint, pid);

	if (connection < 0)
		return;
	/* First, so that the runtime's very first write fails and ends the session. */
	shutdown(connection, SHUT_RD);
	send(connection, message->data, message->len, MSG_NOSIGNAL);
	close(connection);
}

int eventpipe_open(int endpoint, pid_t pid, const struct eventpipe_request *request,
		   struct nettrace *stream, struct eventpipe_session **session)
{
	struct eventpipe_session opened = {.endpoint = endpoint, .pid = pid, .stream = stream};
	g_autoptr(GByteArray) message = request_message(request);
	int error;

	opened.connection = send_command(&opened, message->data, message->len);
	error = opened.connection < 0 ? opened.connection
				      : guard_start(&opened.guard, opened.connection, endpoint,
						    send_stop, &opened);
	if (!error) {
		*session = g_memdup2(&opened, sizeof(opened));
		return 0;
	}
	if (opened.connection >= 0)
		close(opened.connection);
	nettrace_free(stream);
	return error;
}

static bool take(struct eventpipe_session *session, const uint8_t *bytes, size_t size)
{
	size_t part = MIN(size, sizeof(session->reply) - session->reply_size);

	memcpy((uint8_t *)&session->reply + session->reply_size, bytes, part);
	session->reply_size += part;
	return session->reply.header.command == REPLY_OK &&
	       (!session->stream || nettrace_feed(session->stream, bytes + part, size - part));
}

int eventpipe_read(struct eventpipe_session *session, bool stop)
{
	struct pollfd more = {.fd = session->connection, .events = POLLIN};
	uint8_t bytes[PIECE_BYTES];
	bool flowing = false, running;

	for (unsigned piece = 0; piece < MAX_PIECES_PER_READ; piece++) {
		ssize_t size;

		if (poll(&more, 1, flowing ? MORE_WAIT_MS : 0) <= 0)
			break;
		size = read(session->connection, bytes, sizeof(bytes));
		if (size <= 0)
			return -EPIPE;
		if (!take(session, bytes, size))
			return -EPROTO;
		flowing |= size == sizeof(bytes);
	}
	running = session->reply_size == sizeof(session->reply) && !session->stop_sent;
	if (running && stop)
		session->stop_sent = send_stop(session, session->reply.session_id);
	guard_pulse(&session->guard,
		    running && !session->stop_sent ? session->reply.session_id : 0);
	return 0;
}

void eventpipe_close(struct eventpipe_session *session)
{
	guard_end(&session->guard);
	close(session->connection);
	nettrace_free(session->stream);
	g_free(session);
}
