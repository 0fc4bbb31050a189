/* SPDX-License-Identifier: GPL-2.0 */
/* For the back ends: plans, and changes of the level of detail. */
#ifndef CAPTURE_LEVEL_H
#define CAPTURE_LEVEL_H

#include "capture/backend.h"

/* Makes the plan afresh, for that scope. */
void capture_plan(struct capture *capture, enum scope scope);

/*
 * Plans events on each thread of an attached target. Gives 1 if they are too
 * many, and CPU-wide ones are permitted; or else 0 or -ENOMEM.
 */
int capture_plan_threads(struct capture *capture);

/* Tells the tracker which threshold is in force from now on. */
int level_announce(struct capture *capture, uint64_t threshold_ns);
void level_select(struct capture *capture, int level);
/* Both of those, in the order that is safe. */
int level_change(struct capture *capture, int level, uint64_t threshold_ns);

/* A capture_backend.adjust, for those that have thresholds. */
int level_follow_limiter(struct capture *capture, uint64_t now_ns);

#endif
