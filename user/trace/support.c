// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/support.h"

#include "runtime/plan.h"
#include "trace/calibration.h"
#include "trace/links.h"
#include "trace/programs.h"

#include <bpf/btf.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/resource.h>
#include <unistd.h>

/* Each returns what is wrong and how to mend it, or NULL. */
typedef const char *requirement_fn(void);

static bool has_capability(cap_value_t capability)
{
	cap_t own = cap_get_proc();
	cap_flag_value_t value = CAP_CLEAR;

	cap_get_flag(own, capability, CAP_EFFECTIVE, &value);
	cap_free(own);
	return value == CAP_SET;
}

static const char *check_privileges(void)
{
	/* Uprobes and /proc/PID/map_files need the first, and other users' processes the second. */
	static const struct {
		cap_value_t value;
		const char *name;
	} needed[] = {{CAP_SYS_ADMIN, "CAP_SYS_ADMIN"}, {CAP_SYS_PTRACE, "CAP_SYS_PTRACE"}};

	for (size_t i = 0; i < G_N_ELEMENTS(needed); i++) {
		if (has_capability(needed[i].value))
			continue;
		if (geteuid())
			return plan_sentence(
				"root is needed to trace (%s is missing); run heaptop with sudo",
				needed[i].name);
		return plan_sentence("the capability %s is missing, though heaptop runs as root; "
				     "grant it to the container or service",
				     needed[i].name);
	}
	return NULL;
}

static const char *check_user_namespace(void)
{
	g_autofree char *map = NULL;

	/* Only the initial namespace maps all 2^32 - 1 users. */
	if (g_file_get_contents("/proc/self/uid_map", &map, NULL, NULL) &&
	    !strstr(map, "4294967295"))
		return "root in a user namespace cannot load BPF programs; run heaptop as the "
		       "host's root";
	return NULL;
}

static const char *check_proc(void)
{
	g_autofree char *self = g_file_read_link("/proc/self", NULL);

	if (self && g_ascii_strtoll(self, NULL, 10) == getpid())
		return NULL;
	return "/proc is not that of heaptop's PID namespace; mount it anew, as `unshare "
	       "--mount-proc` does";
}

static const char *check_lockdown(void)
{
	g_autofree char *modes = NULL;

	if (g_file_get_contents("/sys/kernel/security/lockdown", &modes, NULL, NULL) &&
	    strstr(modes, "[confidentiality]"))
		return "kernel lockdown is in confidentiality mode, which forbids tracing; boot "
		       "with lockdown=integrity";
	return NULL;
}

/* With too few, libbpf takes its own failed tests of the kernel for missing features. */
static const char *check_descriptors(void)
{
	const rlim_t least = 128 + (rlim_t)sysconf(_SC_NPROCESSORS_CONF);
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_max >= least)
		return NULL;
	return plan_sentence("only %lu open files are allowed, and at least %lu are needed; raise "
			     "the limit with `ulimit -n`",
			     limit.rlim_max, least);
}

static const char *check_btf(void)
{
	g_autoptr(GIOChannel) file = g_io_channel_new_file(KERNEL_BTF, "r", NULL);
	uint16_t magic = 0;

	if (file && read(g_io_channel_unix_get_fd(file), &magic, sizeof(magic)) > 0 &&
	    magic == BTF_MAGIC)
		return NULL;
	return "the kernel has no BTF at " KERNEL_BTF
	       "; mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF=y";
}

static const char *check_uprobes(void)
{
	if (!access("/sys/bus/event_source/devices/uprobe", F_OK))
		return NULL;
	return "the kernel has no uprobes; use one built with CONFIG_UPROBE_EVENTS=y";
}

static const struct {
	const char *name;
	requirement_fn *check;
} requirements[] = {
	{"privileges", check_privileges},
	{"user namespace", check_user_namespace},
	{"/proc", check_proc},
	{"lockdown", check_lockdown},
	{"open files", check_descriptors},
	{"BTF", check_btf},
	{"uprobes", check_uprobes},
};

int support_require(void)
{
	for (size_t i = 0; i < G_N_ELEMENTS(requirements); i++) {
		const char *problem = requirements[i].check();

		if (problem)
			return fail(-EPERM, "%s", problem);
	}
	return 0;
}

static void add(GArray *features, const char *name, bool required, const char *problem,
		const char *detail)
{
	struct feature feature = {name, !problem, required, problem ? problem : detail};

	g_array_append_val(features, feature);
}

static const char *load_programs(struct kernel *kernel, bool sampling)
{
	const struct ht_config config = {
		.slots = 2, .sites = HT_CALIBRATION_SITE(HT_TRAPS), .sampling = sampling};
	const char *problem = kernel_load(kernel, &config, true);

	if (!problem && programs_load_all())
		problem = "the kernel refused a program; set HEAPTOP_DEBUG=1 to see its reason";
	return problem;
}

static void probe_samplers(GArray *features)
{
	struct kernel kernel = {0};

	add(features, "BPF programs of profiles", false, load_programs(&kernel, true), NULL);
	kernel_unload(&kernel);
}

static void probe_programs(GArray *features)
{
	struct kernel kernel = {0};
	GArray *links = links_new();
	const char *problem = load_programs(&kernel, false);
	int error;

	if (!problem)
		problem = kernel_attach(&kernel);
	add(features, "BPF programs", true, problem, NULL);
	if (!problem) {
		add(features, "uprobe_multi links", false,
		    kernel.has_multi_links
			    ? NULL
			    : "there are no windows, so a process over the budget is a lower bound "
			      "and not an estimate; Linux 6.10 and 6.6.35 have them",
		    NULL);
		error = calibration_start(&kernel, kernel_adopt(&kernel, getpid()), links);
		add(features, "traps", true,
		    error ? plan_sentence("cannot attach a uprobe: %s", g_strerror(-error)) : NULL,
		    plan_sentence("%llu ns on an emulated instruction, %llu ns on any other",
				  kernel.status->trap_ns[HT_TRAP_EMULATED],
				  kernel.status->trap_ns[HT_TRAP_STEPPED]));
	}
	links_close(links, 0);
	kernel_unload(&kernel);
	if (!problem)
		probe_samplers(features);
}

GArray *support_probe(void)
{
	GArray *features = g_array_new(FALSE, FALSE, sizeof(struct feature));
	bool met = true;

	for (size_t i = 0; i < G_N_ELEMENTS(requirements); i++) {
		const char *problem = requirements[i].check();

		add(features, requirements[i].name, true, problem, NULL);
		met &= !problem;
	}
	if (met)
		probe_programs(features);
	return features;
}
