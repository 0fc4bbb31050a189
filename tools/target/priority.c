// SPDX-License-Identifier: GPL-2.0
#include "target/priority.h"

#include <linux/sched.h>
#include <linux/sched/types.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/duration.h"

/* The weight of 70 threads. Limits that allow a raise often stop short of -20. */
#define NICE_PROMPT (-19)
/* Work that takes this long at an ordinary priority raises it for a while. */
#define LATE_NS (15 * NS_PER_MS)
#define RAISED_NS NS_PER_S
/* From Linux 6.12 on, anyone may ask for a short slice, which preempts sooner. */
#define SLICE_NS 100000
#define TIMER_SLACK_NS 1000

void priority_init(struct priority *priority)
{
	struct sched_attr attr = {};

	*priority = (struct priority){};
	prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);
	/* Whoever ran us under nice or chrt has chosen already. */
	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) ||
	    attr.sched_policy != SCHED_NORMAL || attr.sched_nice)
		return;
	attr.sched_runtime = SLICE_NS;
	syscall(SYS_sched_setattr, 0, &attr, 0);
	priority->ours = !setpriority(PRIO_PROCESS, 0, NICE_PROMPT);
	priority->raised = priority->ours;
}

static int nice_of(bool raised)
{
	return raised ? NICE_PROMPT : 0;
}

void priority_adjust(struct priority *priority, bool urgent, uint64_t now_ns)
{
	bool raised;

	if (!priority->raised && now_ns > priority->due_ns + LATE_NS)
		priority->raised_until_ns = now_ns + RAISED_NS;
	raised = urgent || now_ns < priority->raised_until_ns;
	if (!priority->ours || raised == priority->raised)
		return;
	priority->ours = getpriority(PRIO_PROCESS, 0) ==
				 nice_of(priority->raised) &&
			 !setpriority(PRIO_PROCESS, 0, nice_of(raised));
	priority->raised = raised;
}
