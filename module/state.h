/* SPDX-License-Identifier: GPL-2.0 */
/* Task states as sched_switch encodes them, which is not as tasks hold them. */
#ifndef SLEEPPROF_STATE_H
#define SLEEPPROF_STATE_H

#include <linux/sched.h>
#include <rules/state.h>

static_assert(SLEEPPROF_STATE_PREEMPTED == TASK_REPORT_MAX);
static_assert(SLEEPPROF_STATE_IDLE == TASK_REPORT_IDLE);

static inline u32 state_encode(bool preempt, unsigned int raw, int exit_state)
{
	if (preempt)
		return SLEEPPROF_STATE_PREEMPTED;
	if (likely(raw == TASK_INTERRUPTIBLE && !exit_state))
		return SLEEPPROF_STATE_INTERRUPTIBLE;
	return BIT(__task_state_index(raw, exit_state)) >> 1;
}

#endif
