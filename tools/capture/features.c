// SPDX-License-Identifier: GPL-2.0
#include "capture/features.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "target/proc.h"

/* The kernel's PROC_USER_INIT_INO. */
#define INITIAL_USER_NAMESPACE 0xEFFFFFFDU

static bool is_namespace(struct target_ops *ops, const char *name,
			 uint64_t inode)
{
	struct target_node node;

	/* A kernel without that kind of namespace has only the initial one. */
	return target_query(ops, QUERY_STAT, &node, sizeof(node),
			    "/proc/self/ns/%s", name) < 0 ||
	       node.inode == inode;
}

static uint64_t read_own_number(struct target_ops *ops, const char *file,
				const char *label, int base)
{
	size_t size;
	__cleanup(freep) char *text =
		target_read_all(ops, &size, "/proc/self/%s", file);
	const char *line = text ? strstr(text, label) : NULL;

	return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

static bool overrides_paranoid(const struct features *features)
{
	/* Debian's level 3 yields to CAP_SYS_ADMIN alone. */
	bool admin_only = features->paranoid > 2 && features->perf_error;

	return features->capabilities &
	       (BIT(CAP_SYS_ADMIN) | (admin_only ? 0 : BIT(CAP_PERFMON)));
}

/* An offline CPU refuses every event. */
static int try_cpu_wide(struct features *features,
			const struct perf_event_attr *attr)
{
	int error = -ENODEV;

	array_for_each(cpu, &features->cpus)
		if (error == -ENODEV)
			error = perf_try(&features->perf, attr, PERF_SCOPE_ALL,
					 *cpu);
	return error;
}

static enum access probe_access(struct features *features)
{
	struct perf_event_attr attr = perf_dummy_attr();
	struct perf_kernel *perf = &features->perf;

	features->perf_error = perf_try(perf, &attr, PERF_SCOPE_SELF, -1);
	if (features->perf_error)
		return ACCESS_NONE;
	attr.exclude_kernel = 0;
	if (perf_try(perf, &attr, PERF_SCOPE_SELF, -1))
		return ACCESS_TIMES;
	if (try_cpu_wide(features, &attr))
		return ACCESS_STACKS;
	/* Not tried: closing a tracepoint's event waits for a grace period. */
	if (features->paranoid >= 0 && !overrides_paranoid(features))
		return ACCESS_CPU_WIDE;
	return ACCESS_FIELDS;
}

/* "0-3,8" */
static int read_cpus(struct target_ops *ops, struct features *features)
{
	char list[4096];
	char *next = list;

	if (target_read_text(ops, list, sizeof(list),
			     "/sys/devices/system/cpu/present") <= 0)
		snprintf(list, sizeof(list), "0-%ld",
			 sysconf(_SC_NPROCESSORS_CONF) - 1);
	do {
		long first = strtol(next, &next, 10);
		long last = *next == '-' ? strtol(next + 1, &next, 10) : first;

		for (long cpu = first; cpu <= last; cpu++)
			if (array_push(&features->cpus, (int)cpu))
				return -ENOMEM;
	} while (*next++ == ',');
	return 0;
}

int features_init(struct target_ops *ops, struct features *features)
{
	*features = (struct features){ .perf.ops = ops,
				       .paranoid = 2,
				       .max_stack = PERF_MAX_STACK_DEPTH };
	if (read_cpus(ops, features))
		return -ENOMEM;
	target_read_text(ops, features->release, sizeof(features->release),
			 "/proc/sys/kernel/osrelease");
	features->release[strcspn(features->release, "\n")] = '\0';
	target_read_number(ops, &features->paranoid,
			   "/proc/sys/kernel/perf_event_paranoid");
	target_read_number(ops, &features->max_stack,
			   "/proc/sys/kernel/perf_event_max_stack");
	features->global_ids = is_namespace(ops, "pid", INITIAL_PID_NAMESPACE);
	features->in_user_namespace =
		!is_namespace(ops, "user", INITIAL_USER_NAMESPACE);
	if (!features->in_user_namespace)
		features->capabilities =
			read_own_number(ops, "status", "\nCapEff:", 16);
	features->descriptor_limit =
		read_own_number(ops, "limits", "\nMax open files", 10);
	features->access = probe_access(features);
	features->has_cgroup_ids =
		perf_has_feature(&features->perf, PERF_FEATURE_CGROUP);
	return 0;
}

void features_deinit(struct features *features)
{
	array_deinit(&features->cpus);
}

struct advice features_advise_access(const struct features *features,
				     enum access wanted)
{
	static const int highest_paranoid[] = { [ACCESS_TIMES] = 2,
						[ACCESS_STACKS] = 1,
						[ACCESS_CPU_WIDE] = 0,
						[ACCESS_FIELDS] = -1 };
	int level = highest_paranoid[wanted];
	struct advice advice;

	if (features->perf_error == -ENOSYS)
		snprintf(
			advice.text, sizeof(advice.text),
			"this kernel or sandbox has no perf_event_open; use a kernel with CONFIG_PERF_EVENTS=y");
	else if (features->perf_error && features->perf_error != -EACCES &&
		 features->perf_error != -EPERM)
		snprintf(advice.text, sizeof(advice.text),
			 "perf_event_open fails: %s",
			 strerror(-features->perf_error));
	else if (features->paranoid > level && !overrides_paranoid(features))
		snprintf(
			advice.text, sizeof(advice.text),
			"kernel.perf_event_paranoid is %lld; %s, or: sudo sysctl kernel.perf_event_paranoid=%d",
			features->paranoid,
			features->paranoid > 2 ?
				ADVISE_CAPABILITY(CAP_SYS_ADMIN) :
				ADVISE_CAPABILITY(CAP_PERFMON),
			level);
	else
		snprintf(
			advice.text, sizeof(advice.text),
			"a security policy refuses perf_event_open; start a container with --cap-add PERFMON, or see: sudo dmesg | grep -i denied");
	/* Capabilities in a user namespace count for nothing here. */
	if (features->paranoid > level && !geteuid() &&
	    features->in_user_namespace)
		snprintf(
			advice.text, sizeof(advice.text),
			"this root is a user namespace's; run outside it, or on the host: sudo sysctl kernel.perf_event_paranoid=%d",
			level);
	return advice;
}

const char *features_lockdown(struct target_ops *ops)
{
	char modes[128];

	target_read_text(ops, modes, sizeof(modes),
			 "/sys/kernel/security/lockdown");
	if (strstr(modes, "[integrity]"))
		return "integrity";
	return strstr(modes, "[confidentiality]") ? "confidentiality" : NULL;
}
