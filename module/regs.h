/* SPDX-License-Identifier: GPL-2.0 */
/* Another task's user registers. */
#ifndef SLEEPPROF_REGS_H
#define SLEEPPROF_REGS_H

#include <linux/sched.h>

/*
 * Fills in @values by PERF_REG_*, or returns false if the task has none. They
 * mean something only if the task stayed off the CPU meanwhile.
 */
bool regs_read(struct task_struct *task, u64 *values);

#endif
