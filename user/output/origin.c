// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "output/origin.h"

#include "output/page.h"

#define HEX "0123456789abcdef"
#define CONTAINER_ID_LENGTH 64
#define SHORT_ID_LENGTH 12 /* as `docker ps` prints it */
#define POD_UID_LENGTH 32  /* without dashes, as static pods have it */
#define LXC_PREFIX "lxc.payload."

/* ID, docker-ID.scope, cri-containerd-ID.scope, crio-ID.scope, libpod-ID.scope and the like. */
static char *container_in(const char *name)
{
	if (g_str_has_prefix(name, LXC_PREFIX))
		return g_strdup(name + strlen(LXC_PREFIX));
	if (strstr(name, "-conmon-")) /* the container's monitor, which runs outside it */
		return NULL;
	while (*name) {
		size_t length = strspn(name, HEX);

		if (length == CONTAINER_ID_LENGTH)
			return g_strndup(name, SHORT_ID_LENGTH);
		name += MAX(length, 1);
	}
	return NULL;
}

/* podUID, or kubepods-CLASS-podUID.slice with underscores for dashes. */
static char *pod_in(const char *name)
{
	for (const char *uid = name; (uid = strstr(uid, "pod"));) {
		size_t length = strspn(uid += strlen("pod"), HEX "-_");

		if (length >= POD_UID_LENGTH && length < CONTAINER_ID_LENGTH)
			return g_strdelimit(g_strndup(uid, length), "_", '-');
	}
	return NULL;
}

static char *unit_in(const char *name)
{
	bool unit = g_str_has_suffix(name, ".service") || g_str_has_suffix(name, ".scope");

	return unit ? g_strdup(name) : NULL;
}

struct origin origin_from_cgroup(const char *path)
{
	g_auto(GStrv) names = g_strsplit(path ? path : "", "/", 0);
	struct origin origin = {0};

	/* The innermost of each wins. */
	for (unsigned i = g_strv_length(names); i--;) {
		if (!origin.container)
			origin.container = container_in(names[i]);
		if (!origin.pod)
			origin.pod = pod_in(names[i]);
		if (!origin.unit)
			origin.unit = unit_in(names[i]);
	}
	if (origin.container)
		g_clear_pointer(&origin.unit, g_free);
	return origin;
}

void origin_clear(struct origin *origin)
{
	g_free(origin->unit);
	g_free(origin->container);
	g_free(origin->pod);
}

char *origin_name(const char *path)
{
	struct origin origin = origin_from_cgroup(path);
	char *name = page_name(origin.container ? origin.container : origin.unit);

	origin_clear(&origin);
	return name;
}
