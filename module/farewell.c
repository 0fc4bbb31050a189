// SPDX-License-Identifier: GPL-2.0
/*
 * Stable kernels took the fix that removes a task's perf events before its mm,
 * but left sched_process_exit after both, where no per-task event can see it.
 * No version number tells which did, so hook the removal itself.
 */
#include <linux/kprobes.h>

#include "farewell.h"
#include "tracker.h"

#ifndef COMPAT_EARLY_PROCESS_EXIT
#define FAREWELL_SYMBOL "perf_event_exit_task"

static struct kprobe probe;
static kprobe_opcode_t *address; /* spares later armings the look-up */

static int farewell_enter(struct kprobe *kprobe, struct pt_regs *regs)
{
	/* A setuid exec comes here too. */
	if (current->flags & PF_EXITING)
		tracker_report_totals(SLEEPPROF_TOTALS_EXIT);
	return 0;
}

int farewell_attach(void)
{
	int err;

	probe = (struct kprobe){
		.symbol_name = address ? NULL : FAREWELL_SYMBOL,
		.addr = address,
		.pre_handler = farewell_enter,
	};
	err = register_kprobe(&probe);
	if (!err)
		address = probe.addr;
	if (!err || err == -ENOMEM)
		return err;
	pr_err_ratelimited("cannot probe " FAREWELL_SYMBOL
			   " (error %d): use the stock back end\n",
			   err);
	return -EOPNOTSUPP;
}

void farewell_detach(void)
{
	unregister_kprobe(&probe);
}
#endif
