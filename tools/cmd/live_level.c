// SPDX-License-Identifier: GPL-2.0
/* Carries out what sleep/pace.c decides. */
#include "cmd/session.h"

/* How long wakers are still noted after a window of stacks. */
#define CLOSING_NS NS_PER_MS

static int announce(struct session *session, uint64_t threshold_ns)
{
	struct record record = { .type = RECORD_LEVEL,
				 .time_ns = clock_now(),
				 .level.threshold_ns = threshold_ns };

	return drain_schedule(session->drain, &record);
}

static void select_level(struct session *session, int level)
{
	session->level = level;
	events_select(&session->events,
		      events_of_level(&session->events, level));
}

/* The higher of the two thresholds is in force for as long as the change takes. */
static int change_level(struct session *session, int level,
			uint64_t threshold_ns)
{
	bool rising = level > session->level;
	int error = rising ? announce(session, threshold_ns) : 0;

	select_level(session, level);
	return rising ? error : announce(session, threshold_ns);
}

int level_start(struct session *session)
{
	const struct plan *plan = &session->plan;

	pace_init(&session->pace,
		  session->wishes.module ? plan->thresholds_ns : NULL,
		  plan->threshold_count, clock_now());
	session->level_until_ns = UINT64_MAX;
	select_level(session, 0);
	/* With no samples at all, what stacks there are come from snapshots. */
	return plan->has_stacks ? 0 : announce(session, STOCK_THRESHOLD_NS);
}

double level_restraint(const struct session *session)
{
	return pace_restraint(&session->pace,
			      tracker_live_count(session->pipeline.tracker));
}

static uint64_t next_pause_ns(struct session *session)
{
	return pace_pause_ns(&session->pace, level_restraint(session));
}

static void turn_window(struct session *session, int level, uint64_t length_ns)
{
	select_level(session, level);
	/* The change itself takes time, as it visits every thread. */
	session->level_until_ns = clock_now() + length_ns;
}

void level_open_window(struct session *session)
{
	uint64_t now_ns = clock_now();

	if (session->wishes.module || session->level != LEVEL_SHUT ||
	    now_ns < session->level_until_ns)
		return;
	/* First, so that we are not preempted with the window open. */
	priority_adjust(&session->priority, true, now_ns);
	turn_window(session, LEVEL_OPEN, pace_window_ns(&session->pace));
}

static int adjust_windows(struct session *session, bool thin, uint64_t now_ns)
{
	/* A window runs its course, so that every change starts from a shut gate. */
	if (session->level != (thin ? LEVEL_EXACT : LEVEL_SHUT)) {
		if (now_ns < session->level_until_ns)
			return 0;
		if (session->level == LEVEL_OPEN)
			turn_window(session, LEVEL_CLOSING, CLOSING_NS);
		else if (session->level == LEVEL_CLOSING)
			turn_window(session, LEVEL_SHUT,
				    next_pause_ns(session));
		return 0;
	}
	session->level_until_ns = thin ? now_ns + next_pause_ns(session) :
					 UINT64_MAX;
	return thin ? change_level(session, LEVEL_SHUT, STOCK_THRESHOLD_NS) :
		      change_level(session, LEVEL_EXACT, 0);
}

bool level_is_window(const struct session *session)
{
	return !session->wishes.module && session->level == LEVEL_OPEN;
}

/* Between a storm's windows the rings fill slowly, and nothing is to turn off. */
void level_prioritise(struct session *session, uint64_t now_ns)
{
	bool urgent = level_is_window(session) || level_restraint(session) <= 1;

	priority_adjust(&session->priority, urgent, now_ns);
}

static int follow_pace(struct session *session, uint64_t now_ns)
{
	int level;

	if (session->wishes.exact || !session->plan.has_stacks)
		return 0;
	level = pace_decide(&session->pace, now_ns);
	if (!session->wishes.module)
		return adjust_windows(session, level, now_ns);
	if (level == session->level || session->events.unfiltered)
		return 0;
	return change_level(session, level, session->plan.thresholds_ns[level]);
}

int level_adjust(struct session *session, uint64_t now_ns)
{
	int error = follow_pace(session, now_ns);

	level_prioritise(session, now_ns);
	return error;
}
