/* SPDX-License-Identifier: GPL-2.0 */
/* The kprobe that stands in for sched_process_exit where that comes too late. */
#ifndef SLEEPPROF_FAREWELL_H
#define SLEEPPROF_FAREWELL_H

#include "compat.h"

#ifdef COMPAT_EARLY_PROCESS_EXIT
static inline int farewell_attach(void)
{
	return 0;
}

static inline void farewell_detach(void)
{
}
#else
int farewell_attach(void);

/* Returns once no handler is running. */
void farewell_detach(void);
#endif

#endif
