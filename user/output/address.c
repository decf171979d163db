// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/address.h"

#include <sys/socket.h>
#include <unistd.h>

#define DIGITS "0123456789"

int address_parse(const char *text, struct address *address)
{
	bool bracketed = *text == '[';
	const char *host = text + bracketed;
	const char *host_end = strchrnul(host, bracketed ? ']' : ':');
	const char *rest = host_end + (bracketed && *host_end);
	const char *port = *rest == ':' ? rest + 1 : NULL;
	size_t length = host_end - host;
	uint64_t number = address->port;

	if (!*text || (bracketed && (!*host_end || !length)) || (*rest && !port) ||
	    length >= sizeof(address->host))
		return -EINVAL;
	if (!text[strspn(text, DIGITS)])
		port = text;
	if (port && !g_ascii_string_to_unsigned(port, 10, 0, UINT16_MAX, &number, NULL))
		return -EINVAL;
	if (port != text)
		g_strlcpy(address->host, host, length + 1);
	address->port = (uint16_t)number;
	return 0;
}

static char *spell(const char *host, const char *port)
{
	return g_strdup_printf(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}

static int listen_on(const struct addrinfo *place)
{
	int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int error;

	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
	if (place->ai_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
	if (bind(fd, place->ai_addr, place->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
		return fd;
	error = errno;
	close(fd);
	return -error;
}

static int listen_in_family(const struct addrinfo *places, int family)
{
	for (; places; places = places->ai_next)
		if (places->ai_family == family)
			return listen_on(places);
	return -EAFNOSUPPORT;
}

int address_listen(const struct address *address)
{
	struct addrinfo hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM}, *places;
	g_autofree char *port = g_strdup_printf("%u", address->port);
	g_autofree char *name = spell(address->host, port);
	bool everywhere = !*address->host;
	int fd = getaddrinfo(everywhere ? NULL : address->host, port, &hints, &places);

	if (fd)
		return fail(-EINVAL, "cannot listen on %s: %s; give another --web.listen-address",
			    name, gai_strerror(fd));
	/* IPv6's wildcard takes IPv4 as well. For a name such as localhost, IPv4 is the safer
	 * guess. */
	fd = listen_in_family(places, everywhere ? AF_INET6 : AF_INET);
	if (fd == -EAFNOSUPPORT)
		fd = listen_in_family(places, everywhere ? AF_INET : AF_INET6);
	freeaddrinfo(places);
	if (fd < 0)
		return fail(fd, "cannot listen on %s: %s; give another --web.listen-address", name,
			    g_strerror(-fd));
	return fd;
}

char *address_of_socket(int fd)
{
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
	struct sockaddr_storage bound;
	socklen_t size = sizeof(bound);

	if (getsockname(fd, (struct sockaddr *)&bound, &size) == 0)
		getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
			    NI_NUMERICHOST | NI_NUMERICSERV);
	return spell(host, port);
}
