// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The input is a text that a target chooses. It goes to each parser of such texts. */
#include "fuzz.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "binary/usdt.h"
#include "output/origin.h"
#include "output/page.h"
#include "process/proc.h"
#include "profile/coreclr/coreclr.h"
#include "profile/hotspot/jvm.h"

#define USDT_ARGUMENTS 12
#define MAX_MEMFD_NAME 249

static void as_process_name(const char *text)
{
	struct proc_status status;

	prctl(PR_SET_NAME, text);
	g_assert(proc_read_status(getpid(), &status) == 0);
	g_assert(strncmp(status.comm, text, sizeof(status.comm) - 1) == 0);
	g_assert(status.process == getpid() && status.parent == getppid());
	g_assert(!status.gone && !status.kernel_thread);
}

/* No name may hide its mapping, or forge another. */
static void as_file_name(const char *text)
{
	static unsigned usual_count;
	g_autofree char *name = g_strndup(text, MAX_MEMFD_NAME);
	int fd = memfd_create(name, 0);
	void *page = mmap(NULL, getpagesize(), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	g_autoptr(GArray) mappings = proc_read_mappings(getpid());
	unsigned found = 0;

	array_for_each(const struct mapping, mapping, mappings)
		found += mapping->start == (uintptr_t)page &&
			 g_str_has_prefix(mapping->path, "/memfd:");
	usual_count = usual_count ?: mappings->len;
	g_assert(found == 1 && mappings->len == usual_count);
	munmap(page, getpagesize());
	close(fd);
}

static void as_usdt_arguments(char *text)
{
	static struct binary *binary;
	struct ht_operand operand;

	binary = binary ?: fuzz_open_binary();
	for (unsigned number = 1; number <= USDT_ARGUMENTS; number++)
		usdt_argument(binary, &(struct usdt_probe){.arguments = text}, number, &operand);
}

static void check_printable(char *shown)
{
	g_assert(g_utf8_validate(shown, -1, NULL));
	for (const char *at = shown; *at; at = g_utf8_next_char(at))
		g_assert(!g_unichar_iscntrl(g_utf8_get_char(at)));
	g_free(shown);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strdup_printf("%.*s", (int)size, (const char *)data);

	as_process_name(text);
	/* Reading the mappings takes far longer than all the rest. */
	if (size % 16 == 0)
		as_file_name(text);
	as_usdt_arguments(text);
	check_printable(origin_name(text));
	check_printable(page_name(text));
	check_printable(text_printable(text));
	g_free(coreclr_spell_type(text));
	g_free(jvm_spell_type(text));
	return 0;
}
