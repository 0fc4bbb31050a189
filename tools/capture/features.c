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

static bool overrides_paranoid(const struct machine *machine)
{
	/* Debian's level 3 yields to CAP_SYS_ADMIN alone. */
	bool admin_only = machine->paranoid > 2 && machine->perf_error;

	return machine->capabilities &
	       (BIT(CAP_SYS_ADMIN) | (admin_only ? 0 : BIT(CAP_PERFMON)));
}

/* An offline CPU refuses every event. */
static int try_cpu_wide(struct machine *machine,
			const struct perf_event_attr *attr)
{
	int error = -ENODEV;

	array_for_each(cpu, &machine->cpus)
		if (error == -ENODEV)
			error = perf_try(&machine->perf, attr, PERF_SCOPE_ALL,
					 *cpu);
	return error;
}

static enum access probe_access(struct machine *machine)
{
	struct perf_event_attr attr = perf_dummy_attr();
	struct perf_kernel *perf = &machine->perf;

	machine->perf_error = perf_try(perf, &attr, PERF_SCOPE_SELF, -1);
	if (machine->perf_error)
		return ACCESS_NONE;
	attr.exclude_kernel = 0;
	if (perf_try(perf, &attr, PERF_SCOPE_SELF, -1))
		return ACCESS_TIMES;
	if (try_cpu_wide(machine, &attr))
		return ACCESS_STACKS;
	/* Not tried: closing a tracepoint's event waits for a grace period. */
	if (machine->paranoid >= 0 && !overrides_paranoid(machine))
		return ACCESS_CPU_WIDE;
	return ACCESS_FIELDS;
}

/* "0-3,8" */
static int read_cpus(struct target_ops *ops, struct machine *machine)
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
			if (array_push(&machine->cpus, (int)cpu))
				return -ENOMEM;
	} while (*next++ == ',');
	return 0;
}

int machine_init(struct target_ops *ops, struct machine *machine)
{
	*machine = (struct machine){ .perf.ops = ops,
				     .paranoid = 2,
				     .max_stack = PERF_MAX_STACK_DEPTH };
	if (read_cpus(ops, machine))
		return -ENOMEM;
	target_read_text(ops, machine->release, sizeof(machine->release),
			 "/proc/sys/kernel/osrelease");
	machine->release[strcspn(machine->release, "\n")] = '\0';
	target_read_number(ops, &machine->paranoid,
			   "/proc/sys/kernel/perf_event_paranoid");
	target_read_number(ops, &machine->max_stack,
			   "/proc/sys/kernel/perf_event_max_stack");
	machine->global_ids = is_namespace(ops, "pid", INITIAL_PID_NAMESPACE);
	machine->in_user_namespace =
		!is_namespace(ops, "user", INITIAL_USER_NAMESPACE);
	if (!machine->in_user_namespace)
		machine->capabilities =
			read_own_number(ops, "status", "\nCapEff:", 16);
	machine->descriptor_limit =
		read_own_number(ops, "limits", "\nMax open files", 10);
	machine->access = probe_access(machine);
	machine->has_cgroup_ids =
		perf_has_feature(&machine->perf, PERF_FEATURE_CGROUP);
	return 0;
}

void machine_deinit(struct machine *machine)
{
	array_deinit(&machine->cpus);
}

struct advice machine_advise_access(const struct machine *machine,
				    enum access wanted)
{
	static const int highest_paranoid[] = { [ACCESS_TIMES] = 2,
						[ACCESS_STACKS] = 1,
						[ACCESS_CPU_WIDE] = 0,
						[ACCESS_FIELDS] = -1 };
	int level = highest_paranoid[wanted];
	struct advice advice;

	if (machine->perf_error == -ENOSYS)
		snprintf(
			advice.text, sizeof(advice.text),
			"this kernel or sandbox has no perf_event_open; use a kernel with CONFIG_PERF_EVENTS=y");
	else if (machine->perf_error && machine->perf_error != -EACCES &&
		 machine->perf_error != -EPERM)
		snprintf(advice.text, sizeof(advice.text),
			 "perf_event_open fails: %s",
			 strerror(-machine->perf_error));
	else if (machine->paranoid > level && !overrides_paranoid(machine))
		snprintf(
			advice.text, sizeof(advice.text),
			"kernel.perf_event_paranoid is %lld; %s, or: sudo sysctl kernel.perf_event_paranoid=%d",
			machine->paranoid,
			machine->paranoid > 2 ?
				ADVISE_CAPABILITY(CAP_SYS_ADMIN) :
				ADVISE_CAPABILITY(CAP_PERFMON),
			level);
	else
		snprintf(
			advice.text, sizeof(advice.text),
			"a security policy refuses perf_event_open; start a container with --cap-add PERFMON, or see: sudo dmesg | grep -i denied");
	/* Capabilities in a user namespace count for nothing here. */
	if (machine->paranoid > level && !geteuid() &&
	    machine->in_user_namespace)
		snprintf(
			advice.text, sizeof(advice.text),
			"this root is a user namespace's; run outside it, or on the host: sudo sysctl kernel.perf_event_paranoid=%d",
			level);
	return advice;
}

const char *machine_lockdown(struct target_ops *ops)
{
	char modes[128];

	target_read_text(ops, modes, sizeof(modes),
			 "/sys/kernel/security/lockdown");
	if (strstr(modes, "[integrity]"))
		return "integrity";
	return strstr(modes, "[confidentiality]") ? "confidentiality" : NULL;
}
