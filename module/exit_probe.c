// SPDX-License-Identifier: GPL-2.0
/*
 * Stable kernels took the fix that removes a task's perf events before its mm,
 * but left sched_process_exit after both, where no per-task event can see it.
 * No version number tells which did, so hook the removal itself.
 */
#include <linux/kprobes.h>

#include "exit_probe.h"
#include "tracker.h"

#ifndef COMPAT_EARLY_PROCESS_EXIT
#define EXIT_PROBE_SYMBOL "perf_event_exit_task"

static struct kprobe probe;
static kprobe_opcode_t *address; /* spares later armings the look-up */

static int exit_probe_enter(struct kprobe *kprobe, struct pt_regs *regs)
{
	/* A setuid exec comes here too. */
	if (current->flags & PF_EXITING)
		tracker_report_totals(SLEEPPROF_TOTALS_EXIT);
	return 0;
}

int exit_probe_attach(void)
{
	int err;

	probe = (struct kprobe){
		.symbol_name = address ? NULL : EXIT_PROBE_SYMBOL,
		.addr = address,
		.pre_handler = exit_probe_enter,
	};
	err = register_kprobe(&probe);
	if (!err)
		address = probe.addr;
	if (!err || err == -ENOMEM)
		return err;
	pr_err_ratelimited("cannot probe " EXIT_PROBE_SYMBOL
			   " (error %d): use the stock back end\n",
			   err);
	return -EOPNOTSUPP;
}

void exit_probe_detach(void)
{
	unregister_kprobe(&probe);
}
#endif
