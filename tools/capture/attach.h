/* SPDX-License-Identifier: GPL-2.0 */
/* Opens a plan's events on the target. */
#ifndef CAPTURE_ATTACH_H
#define CAPTURE_ATTACH_H

#include "capture/backend.h"

/* They are disabled, and the decoder knows them. */
int attach_events(struct capture *capture);

/*
 * clone() copies its caller's events some time before /proc or an ioctl can reach
 * the child, and we may have preempted it in between. The kernel has no barrier
 * for that, so this leaves the CPU for a moment.
 */
void attach_await_forks(struct capture *capture);

typedef int thread_attacher(struct capture *capture, int32_t tid);

/* Calls it once for each thread, with those that are born meanwhile. */
int attach_each_thread(struct capture *capture, const struct target *target,
		       thread_attacher *attach);

#endif
