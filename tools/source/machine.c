// SPDX-License-Identifier: GPL-2.0
#include "source/machine.h"

#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "source/gate.h"
#include "source/proc.h"

/* The kernel's PROC_USER_INIT_INO. */
#define INITIAL_USER_NAMESPACE 0xEFFFFFFDU

static bool is_namespace(const char *path, ino_t inode)
{
	struct stat status;

	/* A kernel without that kind of namespace has only the initial one. */
	return stat(path, &status) || status.st_ino == inode;
}

static bool is_effective(const struct __user_cap_data_struct *sets,
			 int capability)
{
	return sets[CAP_TO_INDEX(capability)].effective &
	       CAP_TO_MASK(capability);
}

static bool overrides_paranoid(const struct machine *machine)
{
	/* Debian's level 3 yields to CAP_SYS_ADMIN alone. */
	bool admin_only = machine->paranoid > 2 && machine->perf_error;
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3,
						   0 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	if (syscall(SYS_capget, &header, sets) ||
	    !is_namespace("/proc/self/ns/user", INITIAL_USER_NAMESPACE))
		return false;
	return is_effective(sets, CAP_SYS_ADMIN) ||
	       (!admin_only && is_effective(sets, CAP_PERFMON));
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
	if (perf_try(perf, &attr, PERF_SCOPE_ALL, sched_getcpu()))
		return ACCESS_STACKS;
	/* Not tried: closing a tracepoint's event waits for a grace period. */
	if (machine->paranoid >= 0 && !overrides_paranoid(machine))
		return ACCESS_CPU_WIDE;
	return ACCESS_FIELDS;
}

/* "0-3,8" */
static int read_cpus(struct machine *machine)
{
	char list[4096];
	char *next = list;

	if (file_read_text(list, sizeof(list),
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

int machine_init(struct machine *machine)
{
	struct utsname name;

	*machine = (struct machine){ .paranoid = 2,
				     .max_stack = PERF_MAX_STACK_DEPTH };
	uname(&name);
	snprintf(machine->release, sizeof(machine->release), "%s",
		 name.release);
	file_read_number(&machine->paranoid,
			 "/proc/sys/kernel/perf_event_paranoid");
	machine->global_ids =
		is_namespace("/proc/self/ns/pid", INITIAL_PID_NAMESPACE);
	perf_kernel_init(&machine->perf);
	machine->access = probe_access(machine);
	file_read_number(&machine->max_stack,
			 "/proc/sys/kernel/perf_event_max_stack");
	machine->has_cgroup_ids =
		perf_has_feature(&machine->perf, PERF_FEATURE_CGROUP);
	machine->has_gates = gate_passes_records(&machine->perf);
	module_read_info(&machine->module);
	tracepoints_read(&machine->tracepoints);
	return read_cpus(machine);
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
	    !is_namespace("/proc/self/ns/user", INITIAL_USER_NAMESPACE))
		snprintf(
			advice.text, sizeof(advice.text),
			"this root is a user namespace's; run outside it, or on the host: sudo sysctl kernel.perf_event_paranoid=%d",
			level);
	return advice;
}

struct advice machine_advise_module(const struct machine *machine)
{
	struct advice advice;

	if (machine->module.loaded)
		snprintf(
			advice.text, sizeof(advice.text),
			"the loaded module has layout version %lld, and this tool needs %d; from this tool's source, run: make module && sudo rmmod sleepprof && sudo insmod sleepprof.ko",
			machine->module.layout_version,
			SLEEPPROF_LAYOUT_VERSION);
	else if (access("/proc/modules", F_OK))
		snprintf(
			advice.text, sizeof(advice.text),
			"the sleepprof module is not loaded, and this kernel loads no modules; use --backend stock");
	else
		snprintf(
			advice.text, sizeof(advice.text),
			"the sleepprof module is not loaded; run: sudo modprobe sleepprof (or, from the source: make module && sudo insmod sleepprof.ko)");
	return advice;
}

const char *machine_lockdown(void)
{
	char modes[128];

	file_read_text(modes, sizeof(modes), "/sys/kernel/security/lockdown");
	if (strstr(modes, "[integrity]"))
		return "integrity";
	return strstr(modes, "[confidentiality]") ? "confidentiality" : NULL;
}
