/* SPDX-License-Identifier: GPL-2.0 */
/* The kprobe that stands in for sched_process_exit where that comes too late. */
#ifndef SLEEPPROF_EXIT_PROBE_H
#define SLEEPPROF_EXIT_PROBE_H

#include "compat.h"

#ifdef COMPAT_EARLY_PROCESS_EXIT
static inline int exit_probe_attach(void)
{
	return 0;
}

static inline void exit_probe_detach(void)
{
}
#else
int exit_probe_attach(void);

/* Returns once no handler is running. */
void exit_probe_detach(void);
#endif

#endif
