// SPDX-License-Identifier: GPL-2.0
#include "capture/rate_limiter.h"

#include <stdlib.h>

#include "base/duration.h"
#include "base/macros.h"

/* Stacks a second. A sampling module's are smaller, and each tells more. */
#define BUDGET 1000.0
#define SAMPLED_BUDGET 2000.0
/* A program's start-up is a burst, and should not cost it the exact level. */
#define BURST 1000.0
/* What a new level has to show that it is high enough. */
#define TRIAL 200.0
/* A lower level must have fitted this long, with room to spare. */
#define REVIEW_NS (500 * NS_PER_MS)
#define HEADROOM 0.6
#define STACKS_PER_BURST 25.0
#define SHORTEST_BURST_NS (50 * NS_PER_US)
/* Restraint grows with the sleeps a second beyond this many. */
#define CALM_RATE 2500.0
#define BACKOFF_MAX 8.0
/* A second. Each thread's time is shared out among its own stacks. */
#define STACKS_PER_THREAD 10.0

void rate_limiter_init(struct rate_limiter *limiter,
		       const uint64_t *thresholds_ns, int threshold_count,
		       uint64_t now_ns)
{
	*limiter = (struct rate_limiter){
		.thresholds_ns = thresholds_ns,
		.threshold_count = thresholds_ns ? threshold_count : 2,
		.tokens = BURST,
		.refilled_ns = now_ns,
		.counted_ns = now_ns,
		.seed = { now_ns, now_ns >> 16, now_ns >> 32 },
	};
}

/* A sleep kept under one threshold speaks for the others too, by its odds. */
static void count_finish(struct rate_limiter *limiter, uint64_t length_ns)
{
	double length = (double)MAX(length_ns, 1);
	double kept =
		MAX(length, (double)limiter->thresholds_ns[limiter->level]);

	for (int i = 0; i < limiter->threshold_count; i++)
		limiter->demand[i] +=
			kept / MAX(length, (double)limiter->thresholds_ns[i]);
}

void rate_limiter_count(struct rate_limiter *limiter,
			const struct record *record)
{
	const struct sample_record *sample = &record->sample;

	if (record->type == RECORD_GAP) {
		/* One from before the last change is no news. */
		limiter->overflowed |= (record->gap.flags & GAP_STACKS) &&
				       record->time_ns > limiter->counted_ns;
	} else if (record->type == RECORD_SAMPLE && sample->has_stack) {
		enum event_role role = sample->event->role;

		if (role == EVENT_SWITCH)
			limiter->tokens--;
		if (role == EVENT_FINISH && sample->has_raw &&
		    record->time_ns >= limiter->counted_ns) {
			limiter->tokens--;
			count_finish(limiter, sample->finish.blocked_ns);
		}
	}
}

static double budget_at(const struct rate_limiter *limiter, int level)
{
	return level && limiter->thresholds_ns ? SAMPLED_BUDGET : BUDGET;
}

static double seconds(uint64_t ns)
{
	return (double)ns / NS_PER_S;
}

/* The lowest level from first on whose demand was within that share. */
static int lowest_fitting(const struct rate_limiter *limiter, int first,
			  double share, uint64_t now_ns)
{
	double elapsed = seconds(now_ns - limiter->counted_ns);
	int level = first;

	while (level < limiter->threshold_count - 1 &&
	       limiter->demand[level] >
		       share * budget_at(limiter, level) * elapsed)
		level++;
	return level;
}

static void start_over(struct rate_limiter *limiter, int level, uint64_t now_ns)
{
	limiter->switch_rate = limiter->demand[0] /
			       seconds(MAX(now_ns - limiter->counted_ns, 1));
	if (level > limiter->level)
		limiter->tokens = limiter->thresholds_ns ? TRIAL : 0;
	else if (level < limiter->level)
		limiter->tokens = TRIAL;
	limiter->level = level;
	limiter->overflowed = false;
	limiter->counted_ns = now_ns;
	for (int i = 0; i < limiter->threshold_count; i++)
		limiter->demand[i] = 0;
}

int rate_limiter_decide(struct rate_limiter *limiter, uint64_t now_ns)
{
	bool windows = !limiter->thresholds_ns && limiter->level;
	double refill = budget_at(limiter, limiter->level) *
			seconds(now_ns - limiter->refilled_ns);
	uint64_t elapsed_ns = now_ns - limiter->counted_ns;

	limiter->tokens = MIN(limiter->tokens + refill,
			      windows ? STACKS_PER_BURST : BURST);
	limiter->refilled_ns = now_ns;

	if ((limiter->tokens < 0 || limiter->overflowed) &&
	    limiter->level < limiter->threshold_count - 1)
		start_over(limiter,
			   lowest_fitting(limiter, limiter->level + 1, 1,
					  now_ns),
			   now_ns);
	else if (elapsed_ns >= REVIEW_NS)
		start_over(limiter,
			   MIN(lowest_fitting(limiter, 0, HEADROOM, now_ns),
			       limiter->level),
			   now_ns);
	else if (windows && elapsed_ns >= NS_PER_MS)
		limiter->switch_rate = limiter->demand[0] / seconds(elapsed_ns);
	return limiter->level;
}

double rate_limiter_backoff(const struct rate_limiter *limiter,
			    size_t thread_count)
{
	double affordable =
		BUDGET / (STACKS_PER_THREAD * (double)MAX(thread_count, 1));
	double wanted = MIN(limiter->switch_rate / CALM_RATE, BACKOFF_MAX);

	if (limiter->thresholds_ns || !limiter->level)
		return 1;
	return MAX(MIN(wanted, affordable), 1);
}

uint64_t rate_limiter_pause_ns(struct rate_limiter *limiter, double backoff)
{
	/* A burst that ran over is paid for by a longer pause. */
	double owed =
		MAX(STACKS_PER_BURST - limiter->tokens, STACKS_PER_BURST / 4);

	/* At random, or the bursts would keep step with a loop in the program. */
	return (uint64_t)((0.5 + erand48(limiter->seed)) * owed / BUDGET *
			  backoff * NS_PER_S);
}

uint64_t rate_limiter_burst_ns(const struct rate_limiter *limiter)
{
	double window = STACKS_PER_BURST / MAX(limiter->switch_rate, BUDGET);

	return MAX((uint64_t)(window * NS_PER_S), SHORTEST_BURST_NS);
}
