// SPDX-License-Identifier: GPL-2.0
#include "target/priority.h"

#include <linux/sched.h>
#include <linux/sched/types.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The weight of 70 threads. Limits that allow a raise often stop short of -20. */
#define NICE_PROMPT (-19)
/* From Linux 6.12 on, anyone may ask for a short slice, which preempts sooner. */
#define SLICE_NS 100000
#define TIMER_SLACK_NS 1000

void priority_raise(void)
{
	struct sched_attr attr = {};

	prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);
	/* Whoever ran us under nice or chrt has chosen already. */
	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) ||
	    attr.sched_policy != SCHED_NORMAL || attr.sched_nice)
		return;
	attr.sched_runtime = SLICE_NS;
	syscall(SYS_sched_setattr, 0, &attr, 0);
	setpriority(PRIO_PROCESS, 0, NICE_PROMPT);
}
