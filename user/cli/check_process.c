// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/check_process.h"

#include "process/proc.h"
#include "runtime/custom/custom.h"

static const char *const role_names[HT_ROLE_PRIVATE] = {
	[HT_ROLE_ALLOCATION] = "allocation",	     [HT_ROLE_NESTED_CALL] = "nested call",
	[HT_ROLE_PAUSE_BEGIN] = "pause begin",	     [HT_ROLE_PAUSE_STOPPED] = "all stopped",
	[HT_ROLE_PAUSE_KIND] = "pause kind",	     [HT_ROLE_PAUSE_END] = "pause end",
	[HT_ROLE_COUNTER_SWITCH] = "counter switch",
};

struct inspection {
	const struct plan_request *request;
	pid_t thread;
	GPtrArray *binaries;
	json_t *problems;
	bool recognised;
};

json_t *check_string(const char *text)
{
	g_autofree char *printable = text ? text_printable(text) : NULL;

	return printable ? json_string(printable) : json_null();
}

static void add_sentence(json_t *list, const char *sentence)
{
	if (sentence)
		json_array_append_new(list, check_string(sentence));
}

static json_t *describe_sites(const struct plan *plan)
{
	json_t *sites = json_array();

	array_for_each(const struct plan_site, site, plan->sites) {
		const char *role =
			site->site.role < HT_ROLE_PRIVATE ? role_names[site->site.role] : NULL;

		json_array_append_new(sites, json_pack("{s:o, s:s, s:I, s:b, s:b}", "label",
						       check_string(site->label), "role",
						       role ?: "other", "address",
						       (json_int_t)site->site.address, "emulated",
						       site->emulated, "budgeted", site->budgeted));
	}
	return sites;
}

static void bind_instance(struct instance *instance)
{
	const struct adapter *adapter = instance->plan->adapter;
	int error = adapter->bind ? adapter->bind(instance) : 0;

	if (error == -EAGAIN)
		instance->note = plan_sentence("%s is still starting; a trace would wait for it.",
					       adapter->name);
	else if (error && !instance->heap_unknown)
		instance->heap_unknown = plan_sentence("The counters of %s cannot be read: %s.",
						       adapter->name, g_strerror(-error));
}

/* Where one binary's plan bears on another's. */
static const char *describe_neighbours(const struct instance *instance)
{
	const struct plan *plan = instance->plan;

	if (plan->heap.source == SOURCE_PRELOAD)
		return instance->heap_unknown
			       ? "The preload library is not in use here."
			       : "The preload library counts for the allocator behind it.";
	if (plan->bypasses_preload_of)
		return plan_sentence("It calls %s in a way that the preload library cannot count.",
				     plan->bypasses_preload_of);
	if (instance->replaced_by)
		return "Another binary's malloc comes first. If that is counted, these probes are "
		       "left out.";
	return NULL;
}

static json_t *describe_plan(const struct plan *plan, pid_t thread, uint64_t bias)
{
	struct instance instance = {.plan = plan, .pid = thread, .bias = bias};
	json_t *heap = NULL, *collector = NULL, *notes = json_array();

	bind_instance(&instance);
	g_free(instance.state);
	if (plan->heap.name) {
		heap = json_pack("{s:o, s:s, s:s, s:o}", "name", check_string(plan->heap.name),
				 "source", heap_source_name(plan->heap.source), "basis",
				 plan->heap.requested ? "requested" : "allocated", "unknown",
				 check_string(plan->heap.unknown ?: instance.heap_unknown));
	}
	if (plan->collector.runtime) {
		collector = json_pack(
			"{s:o, s:b, s:o}", "runtime", check_string(plan->collector.runtime),
			"per_thread", plan->collector.scope == HT_PAUSE_THREAD, "unknown",
			check_string(plan->collector.unknown ?: instance.collector_unknown));
	}
	list_for_each(const char, note, plan->notes)
		add_sentence(notes, note);
	add_sentence(notes, plan->collector.partial);
	add_sentence(notes, instance.note);
	add_sentence(notes, describe_neighbours(&instance));
	return json_pack("{s:s, s:o?, s:o?, s:o, s:o}", "adapter", plan->adapter->name, "heap",
			 heap, "collector", collector, "sites", describe_sites(plan), "notes",
			 notes);
}

static const char *why_not_opened(int error)
{
	switch (error) {
	case -EINVAL:
	case -ENOEXEC:
		return "not an ELF program or library";
	case -EOPNOTSUPP:
		return "32-bit or foreign code, which heaptop does not trace";
	case -EPERM:
	case -EACCES:
		return "cannot be opened: that needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE; "
		       "run as root";
	default:
		return plan_sentence("cannot be opened: %s", g_strerror(-error));
	}
}

static json_t *describe_binary(struct inspection *inspection, const struct mapping *mapping)
{
	int fd = proc_open_mapping(inspection->thread, mapping);
	json_t *described = json_array();
	struct binary *binary = NULL;
	int error = fd < 0 ? fd : binary_open(fd, mapping->path, &binary);
	uint64_t bias;

	if (!error)
		g_ptr_array_add(inspection->binaries, binary);
	if (!error && binary_bias(binary, mapping->start, mapping->offset, &bias)) {
		g_autoptr(GPtrArray) plans = plans_for_binary(binary, inspection->request);

		list_for_each(const struct plan, plan, plans) {
			json_array_append_new(described,
					      describe_plan(plan, inspection->thread, bias));
			inspection->recognised |= plan->heap.name || plan->collector.runtime;
		}
		binary_trim(binary);
	}
	return json_pack("{s:o, s:s?, s:o}", "path", check_string(mapping->path), "skipped",
			 error ? why_not_opened(error) : NULL, "recognised", described);
}

static void describe_binaries(struct inspection *inspection, json_t *binaries)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) mappings = proc_read_mappings(inspection->thread);
	g_autoptr(GPtrArray) missing = NULL;

	if (!mappings) {
		add_sentence(
			inspection->problems,
			errno == EACCES || errno == EPERM
				? "its mappings cannot be read without CAP_SYS_PTRACE; run as root"
				: "it has exited");
		return;
	}
	array_for_each(const struct mapping, mapping, mappings) {
		if (g_hash_table_add(seen, g_strdup_printf("%ju:%ju", (uintmax_t)mapping->device,
							   (uintmax_t)mapping->inode)))
			json_array_append_new(binaries, describe_binary(inspection, mapping));
	}
	if (!inspection->binaries->len) {
		add_sentence(inspection->problems, "none of its binaries can be traced");
		return;
	}
	missing = custom_missing(inspection->request, inspection->binaries);
	list_for_each(const char, sentence, missing)
		add_sentence(inspection->problems, sentence);
	if (!inspection->recognised && !missing->len)
		add_sentence(inspection->problems,
			     "it has no known allocator or runtime; name its own with --allocator "
			     "or --pause-probes");
}

static const char *why_not_traceable(pid_t pid, struct proc_status *status)
{
	if (proc_read_status(pid, status))
		return "there is no such process in this PID namespace";
	if (status->kernel_thread)
		return "it is a kernel thread, which has no heap";
	return status->gone ? "it has exited" : NULL;
}

json_t *check_process(pid_t pid, const struct plan_request *request)
{
	g_autoptr(GPtrArray) opened = g_ptr_array_new_with_free_func((GDestroyNotify)binary_unref);
	struct inspection inspection = {request, .binaries = opened, .problems = json_array()};
	struct proc_status status = {.process = pid};
	const char *problem = why_not_traceable(pid, &status);
	json_t *binaries = json_array();

	add_sentence(inspection.problems, problem);
	if (!problem) {
		pid = status.process;
		inspection.thread = proc_live_thread(pid);
		describe_binaries(&inspection, binaries);
	}
	return json_pack("{s:i, s:o, s:o, s:o}", "pid", pid, "comm",
			 check_string(*status.comm ? status.comm : NULL), "binaries", binaries,
			 "problems", inspection.problems);
}
