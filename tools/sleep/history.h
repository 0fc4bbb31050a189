/* SPDX-License-Identifier: GPL-2.0 */
/* With CAPABILITY_TOTALS: when finish events were sampled, and when they were lost. */
#ifndef SLEEP_HISTORY_H
#define SLEEP_HISTORY_H

#include "sleep/tracker.h"

#define RECENT_GAP_COUNT 32

struct sampling_history {
	/* The latest gaps in the stacks, which do not overlap. */
	struct stack_gap {
		uint64_t from_ns, until_ns;
	} gaps[RECENT_GAP_COUNT];
	unsigned int gap_count;
	/* The end of the latest gap in the records of long sleeps. */
	uint64_t records_lost_until_ns;
	/*
	 * The sampling threshold, its highest value, and when one was last in force
	 * (UINT64_MAX: it still is).
	 */
	uint64_t threshold_ns;
	uint64_t highest_ns;
	uint64_t sampled_until_ns;
	/* When the kernel's budget last sampled a long sleep; 0 if not lately. */
	uint64_t over_budget_ns;
};

/* These take each RECORD_LEVEL and RECORD_GAP. */
void history_note_level(struct tracker *tracker, const struct record *record);
void history_note_gap(struct tracker *tracker, const struct record *record);
/*
 * A sample of a long sleep would stand for weight_ns. The progress shows that as
 * its threshold, until the last such sleep is forgotten.
 */
void history_note_odds(struct tracker *tracker, uint64_t time_ns,
		       uint64_t weight_ns);
void history_forget_odds(struct tracker *tracker, uint64_t before_ns);

/* The part of that stretch, from 0 to 1, in which stacks were being lost. */
double history_share_in_gaps(const struct sampling_history *history,
			     uint64_t from_ns, uint64_t to_ns);

#endif
