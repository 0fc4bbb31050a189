/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Decides how many stacks a recording can afford. There is one budget for all
 * threads and CPUs: tokens come at a steady rate, and each stack takes one.
 */
#ifndef CAPTURE_RATE_LIMITER_H
#define CAPTURE_RATE_LIMITER_H

#include "model/record.h"

#define RATE_LIMITER_THRESHOLD_MAX 8

struct rate_limiter {
	/* The module's thresholds; NULL for the stock back end's bursts. */
	const uint64_t *thresholds_ns;
	int threshold_count;
	/* An index into them, or for the stock back end 1 while it thins. */
	int level;
	double tokens;
	uint64_t refilled_ns;
	bool overflowed;
	/* The stacks that each level would have taken since counted_ns. */
	double demand[RATE_LIMITER_THRESHOLD_MAX];
	uint64_t counted_ns;
	/* Stock: switch-outs a second, and the random numbers' state. */
	double switch_rate;
	unsigned short seed[3];
};

void rate_limiter_init(struct rate_limiter *limiter,
		       const uint64_t *thresholds_ns, int threshold_count,
		       uint64_t now_ns);

static inline void rate_limiter_count_switch(struct rate_limiter *limiter,
					     const struct record *out)
{
	limiter->demand[0] += !out->switch_out.preempted;
}

/* Takes the capture's samples and gaps. */
void rate_limiter_count(struct rate_limiter *limiter,
			const struct record *record);

/* Gives the level that should be in force now. */
int rate_limiter_decide(struct rate_limiter *limiter, uint64_t now_ns);

/*
 * By what factor, from 1 on, to space out all that can wait: bursts, and looks
 * at /proc. In a storm the switch records alone cost the target enough.
 */
double rate_limiter_backoff(const struct rate_limiter *limiter,
			    size_t thread_count);

/* Stock, while it thins: how long to wait for the next burst, and its length. */
uint64_t rate_limiter_pause_ns(struct rate_limiter *limiter, double backoff);
uint64_t rate_limiter_burst_ns(const struct rate_limiter *limiter);

#endif
