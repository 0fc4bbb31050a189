/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Every threshold of the diagnosis, in graph/, span/ and cause/. Limits on memory and
 * on the length of lists stand beside what they limit.
 */
#ifndef CAUSE_THRESHOLDS_H
#define CAUSE_THRESHOLDS_H

#include "model/diagnosis.h"

/* A part this large stands for the whole, as no other part can be larger. */
#define MOST_SHARE 0.5
/* One thread, function or object is named alone if it has this much of a wait. */
#define SOLE_SHARE 0.95
/* Removing a cause with less of the spans' time would hardly be noticed. */
#define FINDING_SHARE 0.2
/* A wait with less of a thread's life, or of the window, is not worth a sentence. */
#define SMALL_SHARE 0.1
/* Less than this is within the error of sampling, and counts as nothing. */
#define NOISE_SHARE 0.02
/* Threads wait this much for a CPU only if CPUs are short: wake-ups alone cost less. */
#define CPU_WAIT_SHARE 0.3

/* Nobody notices less time than this. It is also the length of the shortest stall. */
#define NOTICED_NS STALL_LEAST_NS
/* The default of --slow: a quick query or a sync on a good disk takes less. */
#define SLOW_NS (10 * NS_PER_MS)
/*
 * A lock or a queue with this many waiters on average limits the throughput, however
 * short each wait is.
 */
#define CONTENDED_WAITERS 0.5
/* People call a request hung from about a second on. */
#define HANG_NS NS_PER_S
/* The holders of locks are read one after another, so a briefer cycle may be an illusion. */
#define DEADLOCK_LEAST_NS (100 * NS_PER_MS)
/* No long poll has a shorter timeout, so a quicker call is waited for. */
#define LONG_POLL_NS (200 * NS_PER_MS)

/* Twice may be chance. This many stalls, slow requests or children are a pattern. */
#define FEW_COUNT 3
/* Starting up sleeps a few times in one place too. A loop sleeps there this often. */
#define LOOP_COUNT 5
/* An event is rare if there are this many usual ones for each. */
#define RARITY 10
/* Two lengths are alike if the longer is within this many doublings of the shorter. */
#define LIKE_OCTAVES 2
/* One amount clearly exceeds another if it is this many times as large. */
#define LEAD_FACTOR 1.5
/* An estimate from samples counts only if it is this many standard errors above 0. */
#define LEAST_ERRORS 1.5

/* A loop of shorter sleeps is more likely to poll for something than to do housekeeping. */
#define TICK_NS (20 * NS_PER_MS)
/* A woken thread that wakes the next waiter sooner than this did not hold anything. */
#define TURN_NS (500 * NS_PER_US)
/* The holder of a lock seldom sleeps more often than this before it releases it. */
#define TURN_SLEEPS 8
/* A task's exit wakes its waiter within this time, as closing its files comes first. */
#define EXIT_DELAY_NS (50 * NS_PER_MS)
/* A thread that exits this soon after its last sleep was woken only to be killed. */
#define DYING_NS (500 * NS_PER_MS)
/* The stock back end sums short sleeps, so a wait longer than this may span unseen ones. */
#define UNSEEN_SLEEP_NS (5 * NS_PER_MS)
/* A sample stands for at most this many sleeps, or one tiny sleep would outweigh the rest. */
#define WEIGHT_LIMIT 64

#endif
