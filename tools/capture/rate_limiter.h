/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Decides how many stacks a recording can afford. There is one budget for all
 * threads and CPUs: tokens come at a steady rate, and each stack takes one.
 */
#ifndef CAPTURE_RATE_LIMITER_H
#define CAPTURE_RATE_LIMITER_H

#include "model/record.h"

#define PACE_THRESHOLD_MAX 8

struct pace {
	/* The module's thresholds; NULL for the stock back end's windows. */
	const uint64_t *thresholds_ns;
	int threshold_count;
	/* An index into them, or for the stock back end 1 while it thins. */
	int level;
	double tokens;
	uint64_t refilled_ns;
	bool overflowed;
	/* The stacks that each level would have taken since counted_ns. */
	double demand[PACE_THRESHOLD_MAX];
	uint64_t counted_ns;
	/* Stock: switch-outs a second, and the random numbers' state. */
	double switch_rate;
	unsigned short seed[3];
};

void pace_init(struct pace *pace, const uint64_t *thresholds_ns,
	       int threshold_count, uint64_t now_ns);

static inline void pace_count_switch(struct pace *pace,
				     const struct record *out)
{
	pace->demand[0] += !out->switch_out.preempted;
}

/* Takes the capture's samples and gaps. */
void pace_count(struct pace *pace, const struct record *record);

/* Gives the level that should be in force now. */
int pace_decide(struct pace *pace, uint64_t now_ns);

/*
 * By what factor, from 1 on, to space out all that can wait: windows, and looks
 * at /proc. In a storm the switch records alone cost the target enough.
 */
double pace_restraint(const struct pace *pace, size_t thread_count);

/* Stock, while it thins: how long to wait for the next window, and its length. */
uint64_t pace_pause_ns(struct pace *pace, double restraint);
uint64_t pace_window_ns(const struct pace *pace);

#endif
