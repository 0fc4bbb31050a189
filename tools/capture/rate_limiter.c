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
#define STACKS_PER_WINDOW 25.0
#define SHORTEST_WINDOW_NS (50 * NS_PER_US)
/* Restraint grows with the sleeps a second beyond this many. */
#define CALM_RATE 2500.0
#define RESTRAINT_MAX 8.0
/* A second. Each thread's time is shared out among its own stacks. */
#define STACKS_PER_THREAD 10.0

void pace_init(struct pace *pace, const uint64_t *thresholds_ns,
	       int threshold_count, uint64_t now_ns)
{
	*pace = (struct pace){
		.thresholds_ns = thresholds_ns,
		.threshold_count = thresholds_ns ? threshold_count : 2,
		.tokens = BURST,
		.refilled_ns = now_ns,
		.counted_ns = now_ns,
		.seed = { now_ns, now_ns >> 16, now_ns >> 32 },
	};
}

/* A sleep kept under one threshold speaks for the others too, by its odds. */
static void count_finish(struct pace *pace, uint64_t length_ns)
{
	double length = (double)MAX(length_ns, 1);
	double kept = MAX(length, (double)pace->thresholds_ns[pace->level]);

	for (int i = 0; i < pace->threshold_count; i++)
		pace->demand[i] +=
			kept / MAX(length, (double)pace->thresholds_ns[i]);
}

void pace_count(struct pace *pace, const struct record *record)
{
	const struct sample_record *sample = &record->sample;

	if (record->type == RECORD_GAP) {
		/* One from before the last change is no news. */
		pace->overflowed |= (record->gap.flags & GAP_STACKS) &&
				    record->time_ns > pace->counted_ns;
	} else if (record->type == RECORD_SAMPLE && sample->has_stack) {
		enum event_role role = sample->event->role;

		if (role == EVENT_SWITCH)
			pace->tokens--;
		if (role == EVENT_FINISH && sample->has_raw &&
		    record->time_ns >= pace->counted_ns) {
			pace->tokens--;
			count_finish(pace, sample->finish.blocked_ns);
		}
	}
}

static double budget_at(const struct pace *pace, int level)
{
	return level && pace->thresholds_ns ? SAMPLED_BUDGET : BUDGET;
}

static double seconds(uint64_t ns)
{
	return (double)ns / NS_PER_S;
}

/* The lowest level from first on whose demand was within that share. */
static int lowest_fitting(const struct pace *pace, int first, double share,
			  uint64_t now_ns)
{
	double elapsed = seconds(now_ns - pace->counted_ns);
	int level = first;

	while (level < pace->threshold_count - 1 &&
	       pace->demand[level] > share * budget_at(pace, level) * elapsed)
		level++;
	return level;
}

static void start_over(struct pace *pace, int level, uint64_t now_ns)
{
	pace->switch_rate =
		pace->demand[0] / seconds(MAX(now_ns - pace->counted_ns, 1));
	if (level > pace->level)
		pace->tokens = pace->thresholds_ns ? TRIAL : 0;
	else if (level < pace->level)
		pace->tokens = TRIAL;
	pace->level = level;
	pace->overflowed = false;
	pace->counted_ns = now_ns;
	for (int i = 0; i < pace->threshold_count; i++)
		pace->demand[i] = 0;
}

int pace_decide(struct pace *pace, uint64_t now_ns)
{
	bool windows = !pace->thresholds_ns && pace->level;
	double refill = budget_at(pace, pace->level) *
			seconds(now_ns - pace->refilled_ns);
	uint64_t elapsed_ns = now_ns - pace->counted_ns;

	pace->tokens =
		MIN(pace->tokens + refill, windows ? STACKS_PER_WINDOW : BURST);
	pace->refilled_ns = now_ns;

	if ((pace->tokens < 0 || pace->overflowed) &&
	    pace->level < pace->threshold_count - 1)
		start_over(pace,
			   lowest_fitting(pace, pace->level + 1, 1, now_ns),
			   now_ns);
	else if (elapsed_ns >= REVIEW_NS)
		start_over(pace,
			   MIN(lowest_fitting(pace, 0, HEADROOM, now_ns),
			       pace->level),
			   now_ns);
	else if (windows && elapsed_ns >= NS_PER_MS)
		pace->switch_rate = pace->demand[0] / seconds(elapsed_ns);
	return pace->level;
}

double pace_restraint(const struct pace *pace, size_t thread_count)
{
	double affordable =
		BUDGET / (STACKS_PER_THREAD * (double)MAX(thread_count, 1));
	double wanted = MIN(pace->switch_rate / CALM_RATE, RESTRAINT_MAX);

	if (pace->thresholds_ns || !pace->level)
		return 1;
	return MAX(MIN(wanted, affordable), 1);
}

uint64_t pace_pause_ns(struct pace *pace, double restraint)
{
	/* A window that ran over is paid for by a longer pause. */
	double owed =
		MAX(STACKS_PER_WINDOW - pace->tokens, STACKS_PER_WINDOW / 4);

	/* At random, or the windows would keep step with a loop in the program. */
	return (uint64_t)((0.5 + erand48(pace->seed)) * owed / BUDGET *
			  restraint * NS_PER_S);
}

uint64_t pace_window_ns(const struct pace *pace)
{
	double window = STACKS_PER_WINDOW / MAX(pace->switch_rate, BUDGET);

	return MAX((uint64_t)(window * NS_PER_S), SHORTEST_WINDOW_NS);
}
