/* SPDX-License-Identifier: GPL-2.0 */
/* Who may take a snapshot of a task. */
#ifndef SLEEPPROF_ACCESS_H
#define SLEEPPROF_ACCESS_H

#include <linux/sched.h>

/* Whether perf already lets the calling thread sample @task. Sleeps. */
bool access_is_allowed(struct task_struct *task);

#endif
