// SPDX-License-Identifier: GPL-2.0
/* sleepprof check: what this machine and user can do, and how to do more. */
#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "cmd/commands.h"
#include "cmd/option.h"
#include "source/plan.h"
#include "source/rings.h"

static void print_line(const char *what, bool works, const char *remedy)
{
	printf("%-4s %s\n", works ? "yes" : "no", what);
	if (!works)
		printf("       %s\n", remedy);
}

static void check_access(const struct machine *machine, const char *what,
			 enum access needed)
{
	print_line(what, machine->access >= needed,
		   machine_advise_access(machine, needed).text);
}

static void check_module(const struct machine *machine)
{
	const char *lockdown = machine_lockdown();
	__cleanup(closep) int device = module_open();

	print_line("the module back end, which costs less and knows more",
		   machine->module.usable, machine_advise_module(machine).text);
	if (lockdown && !machine->module.usable)
		printf("       the kernel is in lockdown (%s), so the module must be signed with an enrolled key; with DKMS: sudo mokutil --import /var/lib/dkms/mok.pub\n",
		       lockdown);
	if (lockdown && !strcmp(lockdown, "confidentiality"))
		print_line(
			"tracepoints and kprobes", false,
			"lockdown is in confidentiality mode, which forbids them; boot with lockdown=integrity");
	if (machine->module.usable)
		print_line(
			"the module's snapshots, for threads that never wake",
			device >= 0,
			SLEEPPROF_DEVICE
			" cannot be opened; start a container with --device " SLEEPPROF_DEVICE);
}

static void check_states(const struct machine *machine)
{
	bool fields = machine->access >= ACCESS_FIELDS &&
		      machine->tracepoints.sched_switch.id;
	char remedy[128];

	snprintf(
		remedy, sizeof(remedy),
		"%s, or load the module and: sudo sysctl kernel.perf_event_paranoid=1",
		ADVISE_CAPABILITY(CAP_PERFMON));

	print_line(
		"sleep states (S, D) and wakers",
		fields || (machine->module.usable &&
			   machine->access >= ACCESS_STACKS),
		machine->access >= ACCESS_FIELDS ?
			"tracefs cannot be read; load the module, or run: sudo mount -t tracefs nodev /sys/kernel/tracing" :
			remedy);
}

static void check_kernel_names(void)
{
	char text[4096];
	bool visible = false;

	/* Hidden addresses are zero, as are those of some per-CPU symbols. */
	__cleanup(fclosep) FILE *symbols = fopen("/proc/kallsyms", "re");

	while (symbols && fgets(text, sizeof(text), symbols)) {
		if (strstr(text, " T ")) {
			visible = strtoull(text, NULL, 16);
			break;
		}
	}
	print_line(
		"the names of kernel functions", visible,
		geteuid() ?
			"run under sudo, or: sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1" :
			"run with CAP_SYSLOG, and with kernel.kptr_restrict below 2");
}

static void check_ptrace(void)
{
	long long scope = 0;

	file_read_number(&scope, "/proc/sys/kernel/yama/ptrace_scope");
	print_line(
		"user stacks of attached threads that never wake",
		scope < (geteuid() ? 1 : 3),
		scope < 3 ?
			"run under sudo, or: sudo sysctl kernel.yama.ptrace_scope=0" :
			"kernel.yama.ptrace_scope is 3, which only a reboot undoes");
}

static void check_rings(struct machine *machine)
{
	__cleanup(rings_deinit) struct rings rings = {};
	__cleanup(freep) struct plan *plan = malloc(sizeof(*plan));

	if (machine->access < ACCESS_STACKS || !plan ||
	    rings_init(&rings, machine))
		return;
	plan_make(plan, machine, &(struct wishes){},
		  rings_size(&rings, RING_STACKS));
	print_line(
		"rings large enough for the deepest stacks",
		plan->stack_size == STACK_SIZE_MAX,
		"locked memory is limited; run: sudo prlimit --memlock=unlimited --pid $$");
}

int cmd_check(int argc, char **argv)
{
	static const struct usage usage = {
		.name = "sleepprof check",
		.synopsis = "sleepprof check\n",
		.summary =
			"Says what this machine and user can do, and what lifts each limit.\n"
			"The exit status is 125 if nothing can be profiled.",
	};
	__cleanup(machine_deinit) struct machine machine = {};
	int first;
	int result = options_parse(&usage, argc, argv, &first);

	if (result)
		return MIN(result, 0);
	if (first < argc)
		return log_fail(
			-EINVAL,
			"check takes no arguments; to profile a program of that name, run: sleepprof -- check ...");
	result = machine_init(&machine);
	if (result)
		return result;

	printf("Linux %s, %zu CPUs, uid %u, kernel.perf_event_paranoid %lld\n\n",
	       machine.release, machine.cpus.count, geteuid(),
	       machine.paranoid);
	check_access(&machine, "times of your own programs (a command, -p, -t)",
		     ACCESS_TIMES);
	check_access(&machine, "their stacks", ACCESS_STACKS);
	check_access(&machine, "a cgroup or the whole machine (--cgroup, -a)",
		     ACCESS_CPU_WIDE);
	check_states(&machine);
	check_kernel_names();
	check_ptrace();
	check_rings(&machine);
	check_module(&machine);
	return machine.access == ACCESS_NONE ? EXIT_SLEEPPROF_FAILED : 0;
}
