// SPDX-License-Identifier: GPL-2.0
#include "capture/level.h"

/*
 * Per-task events spare the rest of the machine, but each change of level has
 * to visit them all. Past this many, CPU-wide ones are used where permitted.
 */
#define PER_TASK_EVENT_MAX 2048

void capture_plan(struct capture *capture, enum scope scope)
{
	plan_begin(capture->plan, &capture->features, capture->config, scope,
		   rings_size(&capture->rings, RING_STACKS));
	capture->plan->threads_only = capture->target->options->no_children;
	capture->backend->plan(capture);
	plan_end(capture->plan);
}

int capture_plan_threads(struct capture *capture)
{
	__cleanup(id_list_deinit) struct id_list tids = {};
	const struct features *features = &capture->features;
	int error = target_list_threads(capture->target, &tids);
	size_t needed;

	capture_plan(capture, capture->target->kind == TARGET_PROCESSES ?
				      SCOPE_PROCESSES :
				      SCOPE_THREADS);
	needed = tids.ids.count * capture->plan->count * features->cpus.count;
	return error ?:
		       features->access >= capture->backend->access[true] &&
			       needed > MIN(PER_TASK_EVENT_MAX,
					    features->descriptor_limit / 2);
}

int level_announce(struct capture *capture, uint64_t threshold_ns)
{
	struct record record = { .type = RECORD_LEVEL,
				 .time_ns = target_now(capture->ops),
				 .level.threshold_ns = threshold_ns };

	return drain_schedule(capture->drain, &record);
}

void level_select(struct capture *capture, int level)
{
	capture->level = level;
	events_select(&capture->events,
		      events_of_level(&capture->events, level));
	if (capture->backend->set_threshold)
		capture->backend->set_threshold(capture,
						level_threshold_ns(level));
}

/* The higher of the two thresholds is in force for as long as the change takes. */
int level_change(struct capture *capture, int level, uint64_t threshold_ns)
{
	bool rising = level > capture->level;
	int error = rising ? level_announce(capture, threshold_ns) : 0;

	level_select(capture, level);
	return rising ? error : level_announce(capture, threshold_ns);
}

int level_follow_limiter(struct capture *capture, uint64_t now_ns)
{
	int level = rate_limiter_decide(&capture->limiter, now_ns);

	if (level == capture->level)
		return 0;
	return level_change(capture, level, level_threshold_ns(level));
}
