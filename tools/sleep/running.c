// SPDX-License-Identifier: GPL-2.0
#include "sleep/running.h"

#include <stdlib.h>

#include "base/duration.h"
#include "sleep/deliver.h"

/* At most about so many background samples are unwound and kept each second. */
#define BACKGROUND_PER_SECOND 160

/*
 * Counts a sample, and gives the number of samples that it stands for, or 0 to drop
 * it. The choice is random because CPUs are sampled in rotation: keeping every second
 * sample would keep only half of the CPUs.
 */
static uint64_t draw_weight(struct running_rate *rate, uint64_t time_ns)
{
	uint64_t odds;

	if (time_ns / NS_PER_S > rate->second) {
		rate->second = time_ns / NS_PER_S;
		rate->previous = rate->count;
		rate->count = 0;
	}
	odds = 1 + MAX(rate->count, rate->previous) / BACKGROUND_PER_SECOND;
	rate->count++;
	return nrand48(rate->seed) % odds ? 0 : odds;
}

int running_take_sample(struct tracker *tracker, struct task *task,
			const struct record *record)
{
	const struct sample_record *sample = &record->sample;
	/* A thread that was attached twice is sampled twice as often. */
	uint64_t since_ns = MAX(task->sampled_ns, task->thread.born_ns);
	struct off_cpu_interval stay = { .start_ns = since_ns,
					 .state = STATE_R };
	uint64_t weight = 1;
	struct sleep sleep;

	if (record->time_ns > since_ns &&
	    record->time_ns - since_ns > sample->period)
		stay.start_ns = record->time_ns - sample->period;
	task->sampled_ns = MAX(since_ns, record->time_ns);
	if (!sample->has_stack ||
	    !sleep_from_interval(tracker, task, &stay, record->time_ns, &sleep))
		return 0;
	if (sample->event->background)
		weight = draw_weight(&tracker->running, record->time_ns);
	else
		task->unsampled_ns -= (int64_t)sleep.time_ns;
	if (!weight)
		return 0;
	if (wait_context_resolve(tracker, record->pid, &sample->stack,
				 &stay.context))
		return -ENOMEM;
	sleep.stack = stay.context.stack;
	sleep.kind = SLEEP_ON_CPU;
	sleep.flags = 0;
	sleep.time_ns *= weight;
	sleep.error_ns = sleep.time_ns;
	return deliver_sleep(tracker, &sleep, NULL, NULL);
}
