// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/server.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "output/mhd.h"

/* Past this many connections, the one that has gone longest without a request is dropped. */
#define KEPT_CONNECTIONS 64
#define IDLE_SECONDS 120
#define REQUEST_BYTES 16384
#define STALE_INTERVALS 3
#define STALE_GRACE_NS (10 * NS_PER_SEC)

#define TEXT "text/plain; charset=utf-8"
#define METRICS_TEXT "text/plain; version=0.0.4; charset=utf-8"
#define SCRAPER_HEADER "X-Prometheus-Scrape-Timeout-Seconds"

struct server {
	struct MHD_Daemon *daemon;
	const struct metrics_options *options;
	uint64_t stale_ns;
	_Atomic uint64_t updated_ns;
	GQueue connections; /* for the server's thread only */

	GMutex lock; /* never held while waiting for a client */
	struct registry *registry;
	GBytes *page;	/* the registry's text, shared by requests until the next update */
	bool announced; /* a scraper has been shown every series */
};

static const char landing_page[] =
	"<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>heaptop</title>\n"
	"<h1>heaptop " HEAPTOP_VERSION "</h1>\n"
	"<p>Allocation and garbage collection pauses of the processes on this machine.</p>\n"
	"<ul><li><a href=\"metrics\">Metrics</a><li><a href=\"healthz\">Health</a></ul></html>\n";

static GBytes *take_page(struct server *server, bool scraper)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&server->lock);
	bool announce = scraper && !server->announced, zeros;
	GString *text;

	if (server->page && !announce)
		return g_bytes_ref(server->page);
	text = g_string_new(NULL);
	zeros = registry_print(server->registry, text, announce);
	server->announced |= announce;
	if (zeros)
		return g_string_free_to_bytes(text);
	g_bytes_unref(server->page);
	server->page = g_string_free_to_bytes(text);
	return g_bytes_ref(server->page);
}

static enum MHD_Result send_bytes(struct MHD_Connection *connection, unsigned status,
				  const char *type, GBytes *body)
{
	struct MHD_Response *response =
		mhd.create_response(g_bytes_get_size(body), (void *)g_bytes_get_data(body, NULL),
				    (MHD_ContentReaderFreeCallback)g_bytes_unref, body);
	enum MHD_Result result;

	if (!response) {
		g_bytes_unref(body);
		return MHD_NO;
	}
	mhd.add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	mhd.add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = mhd.queue_response(connection, status, response);
	mhd.destroy_response(response);
	return result;
}

static enum MHD_Result send_text(struct MHD_Connection *connection, unsigned status,
				 const char *type, const char *text)
{
	return send_bytes(connection, status, type, g_bytes_new_static(text, strlen(text)));
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
	return mhd.lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static enum MHD_Result route(struct server *server, struct MHD_Connection *connection,
			     const char *path, bool get)
{
	uint64_t updated_ns = server->updated_ns;

	if (g_str_equal(path, "/metrics"))
		return send_bytes(connection, MHD_HTTP_OK, METRICS_TEXT,
				  take_page(server, get && header(connection, SCRAPER_HEADER)));
	if (g_str_equal(path, "/"))
		return send_text(connection, MHD_HTTP_OK, "text/html; charset=utf-8", landing_page);
	if (!g_str_equal(path, "/healthz"))
		return send_text(connection, MHD_HTTP_NOT_FOUND, TEXT, "Not found; try /metrics\n");
	if (clock_ns(CLOCK_MONOTONIC) - updated_ns > server->stale_ns)
		return send_text(connection, MHD_HTTP_SERVICE_UNAVAILABLE, TEXT,
				 "Collection has stalled\n");
	return send_text(connection, MHD_HTTP_OK, TEXT, "OK\n");
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method,
				  const char *version G_GNUC_UNUSED, const char *body G_GNUC_UNUSED,
				  size_t *body_size, /* NOLINT(readability-non-const-parameter) */
				  void **started)
{
	struct server *server = context;
	bool get = g_str_equal(method, MHD_HTTP_METHOD_GET);

	if (!get && !g_str_equal(method, MHD_HTTP_METHOD_HEAD))
		return send_text(connection, MHD_HTTP_METHOD_NOT_ALLOWED, TEXT, "Use GET\n");
	if (*body_size)
		return MHD_NO;
	/* An answer to the first call, which only has the headers, would end keep-alive. */
	if (!*started) {
		*started = server;
		return MHD_YES;
	}
	if (g_queue_remove(&server->connections, connection))
		g_queue_push_tail(&server->connections, connection);
	return route(server, connection, path, get);
}

/* With a plain limit, idle clients could keep every scraper out. */
static void on_connection(void *context, struct MHD_Connection *connection,
			  void **state G_GNUC_UNUSED, enum MHD_ConnectionNotificationCode code)
{
	GQueue *connections = &((struct server *)context)->connections;

	if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
		g_queue_remove(connections, connection);
		return;
	}
	g_queue_push_tail(connections, connection);
	if (connections->length > KEPT_CONNECTIONS)
		shutdown(mhd.get_connection_info(g_queue_pop_head(connections),
						 MHD_CONNECTION_INFO_CONNECTION_FD)
				 ->connect_fd,
			 SHUT_RDWR);
}

void server_update(struct server *server, const struct snapshot *snapshot)
{
	g_mutex_lock(&server->lock);
	metrics_add(server->registry, server->options, snapshot);
	g_clear_pointer(&server->page, g_bytes_unref);
	server->announced = false;
	g_mutex_unlock(&server->lock);
	server->updated_ns = clock_ns(CLOCK_MONOTONIC);
}

int server_start(int socket_fd, const struct metrics_options *options, uint64_t interval_ns,
		 const struct snapshot *first, struct server **result)
{
	struct server *server = g_new0(struct server, 1);
	sigset_t all, previous;

	server->options = options;
	server->stale_ns = STALE_INTERVALS * interval_ns + STALE_GRACE_NS;
	server->registry = metrics_new(options);
	g_mutex_init(&server->lock);
	server_update(server, first);

	/* Signals are for the main thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	server->daemon = mhd.start_daemon(
		MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request, server,
		MHD_OPTION_LISTEN_SOCKET, socket_fd, MHD_OPTION_CONNECTION_LIMIT,
		2 * KEPT_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)REQUEST_BYTES,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, server, MHD_OPTION_END);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	if (!server->daemon) {
		server_stop(server);
		return fail(
			-EIO,
			"cannot start the HTTP server; raise the limits on open files and tasks");
	}
	*result = server;
	return 0;
}

void server_stop(struct server *server)
{
	if (server->daemon)
		mhd.stop_daemon(server->daemon);
	g_queue_clear(&server->connections);
	g_bytes_unref(server->page);
	registry_free(server->registry);
	g_mutex_clear(&server->lock);
	g_free(server);
}
