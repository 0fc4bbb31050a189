/* SPDX-License-Identifier: GPL-2.0 */
/* Clips sleeps and thread times to the window, and puts them into the stream. */
#ifndef SLEEP_DELIVER_H
#define SLEEP_DELIVER_H

#include "sleep/task.h"

/* From SLEEPPROF_STATE_*. */
enum state state_decode(uint32_t state);
bool state_is_wanted(const struct tracker *tracker, enum state state);

int wait_context_resolve(struct tracker *tracker, int32_t pid,
			 const struct raw_stack *raw,
			 struct wait_context *context);

/* For a waker that is a task: the target's if task is set, else an external waker. */
void waker_identify(struct tracker *tracker, const struct task *task,
		    int32_t pid, int32_t tid, struct waker *waker);

/* The part of an off-CPU interval that lies in the window and has not been delivered. */
struct interval_part {
	uint64_t began_ns; /* the off-CPU interval's own start, clipped */
	uint64_t from_ns;
	uint64_t to_ns;
	bool cut_short;
};

/* Gives false if there is no such part up to end_ns. */
static inline bool interval_clip(const struct tracker *tracker,
				 const struct off_cpu_interval *interval,
				 uint64_t end_ns, struct interval_part *part)
{
	part->began_ns = tracker_clip(tracker, interval->start_ns);
	part->from_ns = MAX(part->began_ns, interval->delivered_ns);
	part->to_ns = tracker_clip(tracker, end_ns);
	part->cut_short = part->to_ns < end_ns;
	return part->to_ns > part->from_ns;
}

static inline bool part_is_first(const struct interval_part *part)
{
	return part->from_ns == part->began_ns;
}

static inline uint64_t part_length(const struct interval_part *part)
{
	return part->to_ns - part->began_ns;
}

void sleep_describe(const struct task *task,
		    const struct off_cpu_interval *interval,
		    const struct interval_part *part, struct sleep *sleep);

/* Does interval_clip() and then sleep_describe(). */
bool sleep_from_interval(const struct tracker *tracker, const struct task *task,
			 const struct off_cpu_interval *interval,
			 uint64_t end_ns, struct sleep *sleep);

/* Names its object if args is given, and gives it a marker if it has no stack. */
int deliver_sleep(struct tracker *tracker, struct sleep *sleep,
		  const struct syscall_args *args, const char *marker);
/* The sleep that the task is in, up to the end of its thread times so far. */
int deliver_asleep(struct tracker *tracker, struct task *task);
int deliver_edge(struct tracker *tracker, struct sleep *sleep);
/*
 * Delivers a long preemption as an edge, whatever states are wanted, as it may be a
 * stall.
 */
int deliver_preemption(struct tracker *tracker, const struct task *task,
		       const struct off_cpu_interval *interval,
		       uint64_t end_ns);

/*
 * Delivers the task's thread times, and starts the next set. Except for the last set,
 * they end at the latest time that the back end knows of, which may be before
 * time_ns.
 */
int deliver_thread_times(struct tracker *tracker, struct task *task,
			 uint64_t time_ns, bool last);

/*
 * Call it after a long sleep, if earlier sleeps were sampled. The thread may have no
 * sample of those, and then only its count of sleeps shows that the long one is
 * unusual.
 */
int deliver_sleep_count(struct tracker *tracker, struct task *task,
			uint64_t end_ns);

#endif
