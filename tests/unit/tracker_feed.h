/* SPDX-License-Identifier: GPL-2.0 */
/* A tracker that is fed made-up records, and the sums of what it delivers. */
#ifndef TRACKER_FEED_H
#define TRACKER_FEED_H

#include <check.h>

#include "base/duration.h"
#include "base/macros.h"
#include "sleep/tracker.h"

#define TID_LIMIT 8
#define SITE_LIMIT 4
#define START_NS NS_PER_S

struct sums {
	uint64_t life_ns, on_cpu_ns, preempted_ns, blocked_ns, lost_ns;
	int64_t filtered_ns;
	/* Of the sleeps: all blocked ones, by site, and with a lost stack. */
	uint64_t delivered_ns, site_ns[SITE_LIMIT], stack_lost_ns;
	uint64_t delivered_preempted_ns, delivered_on_cpu_ns;
	uint64_t sleep_end_ns, thread_times_end_ns;
	/* Of the last blocked sleep. */
	const struct stack *waker_stack;
};

static struct run_info info;
static struct tracker *tracker;
static struct sums sums[TID_LIMIT];
static const struct stack *sites[SITE_LIMIT];
static uint64_t window_end_ns;

/* A raw stack is just the number of its site. */
static inline const struct stack *name_site(struct resolver_ops *resolver,
					    int32_t pid,
					    const struct raw_stack *raw)
{
	return sites[raw->kernel_count];
}

/* Check's own assertions write to a pipe each time that they hold. */
#define REQUIRE(condition)                        \
	do {                                      \
		if (!(condition))                 \
			ck_abort_msg(#condition); \
	} while (0)

static inline void sum_sleep(const struct sleep *sleep)
{
	struct sums *sum = &sums[sleep->thread->tid];

	REQUIRE(START_NS <= sleep->start_ns &&
		sleep->start_ns <= sleep->end_ns);
	REQUIRE(sleep->end_ns <= window_end_ns);
	if (!(sleep->flags & SLEEP_AGGREGATE)) {
		REQUIRE(sleep->start_ns >= sum->sleep_end_ns);
		REQUIRE(sleep->error_ns ||
			sleep->time_ns == sleep->end_ns - sleep->start_ns);
		sum->sleep_end_ns = sleep->end_ns;
	}
	if (sleep->kind == SLEEP_PREEMPTED)
		sum->delivered_preempted_ns += sleep->time_ns;
	if (sleep->kind == SLEEP_ON_CPU)
		sum->delivered_on_cpu_ns += sleep->time_ns;
	if (sleep->kind != SLEEP_BLOCKED)
		return;
	sum->delivered_ns += sleep->time_ns;
	sum->waker_stack = sleep->waker.stack;
	if (sleep->flags & SLEEP_STACK_LOST)
		sum->stack_lost_ns += sleep->time_ns;
	for (int i = 0; i < SITE_LIMIT; i++)
		if (sleep->stack == sites[i])
			sum->site_ns[i] += sleep->time_ns;
}

static inline void sum_thread_times(const struct thread_times *thread_times)
{
	struct sums *sum = &sums[thread_times->thread->tid];
	uint64_t blocked_ns = 0;

	for (int state = 0; state < BLOCKED_STATE_COUNT; state++)
		blocked_ns += thread_times->blocked_ns[state];
	REQUIRE(MAX(START_NS, sum->thread_times_end_ns) <=
		thread_times->from_ns);
	REQUIRE(thread_times->from_ns <= thread_times->to_ns &&
		thread_times->to_ns <= window_end_ns);
	REQUIRE(thread_times->on_cpu_ns + thread_times->preempted_ns +
			blocked_ns + thread_times->lost_ns <=
		thread_times->to_ns - thread_times->from_ns);
	sum->thread_times_end_ns = thread_times->to_ns;
	sum->life_ns += thread_times->to_ns - thread_times->from_ns;
	sum->on_cpu_ns += thread_times->on_cpu_ns;
	sum->preempted_ns += thread_times->preempted_ns;
	sum->blocked_ns += blocked_ns;
	sum->lost_ns += thread_times->lost_ns;
	sum->filtered_ns += thread_times->filtered_ns;
}

static inline int sum_item(struct sink *sink, const struct item *item)
{
	if (item->type == ITEM_SLEEP)
		sum_sleep(item->sleep);
	else if (item->type == ITEM_THREAD_TIMES)
		sum_thread_times(item->thread_times);
	return 0;
}

static inline void feed_begin(uint32_t capabilities, uint32_t states,
			      uint64_t end_ns)
{
	static struct resolver_ops resolver = { .stack = name_site };
	static struct sink sink = { .put = sum_item };
	struct tracker_config config = { .info = &info,
					 .resolver = &resolver,
					 .sink = &sink,
					 .global_ids = true,
					 .module_clock = true };

	info = (struct run_info){ .pool = pool_create(),
				  .capabilities = capabilities,
				  .selection.states = states,
				  .start_ns = START_NS };
	for (int i = 0; i < SITE_LIMIT; i++)
		sites[i] = pool_marker_stack(info.pool, (char[]){ 'a' + i, 0 });
	memset(sums, 0, sizeof(sums));
	window_end_ns = end_ns;
	tracker = tracker_create(&config);
	tracker_close_window(tracker, end_ns);
}

static inline struct progress feed_end(void)
{
	struct progress progress;

	REQUIRE(!tracker_cut(tracker, window_end_ns));
	progress = *tracker_progress(tracker);
	tracker_destroy(tracker);
	pool_destroy(info.pool);
	return progress;
}

static inline void feed(int32_t tid, uint64_t time_ns, struct record record)
{
	record.pid = 1;
	record.tid = tid;
	record.time_ns = time_ns;
	REQUIRE(!tracker_record(tracker, &record));
}

static inline void feed_sample(int32_t tid, uint64_t time_ns,
			       enum event_role role, int site,
			       struct sample_record sample)
{
	struct event_layout layout = { .role = role, .period = sample.period };

	sample.event = &layout;
	sample.has_raw = true;
	sample.has_stack = site >= 0;
	sample.stack.kernel_count = site;
	feed(tid, time_ns,
	     (struct record){ .type = RECORD_SAMPLE, .sample = sample });
}

/* With a negative site there is no sample. */
static inline void feed_out(int32_t tid, uint64_t time_ns, uint32_t state,
			    int site)
{
	if (site >= 0)
		feed_sample(tid, time_ns, EVENT_SWITCH, site,
			    (struct sample_record){ .out.state = state });
	feed(tid, time_ns,
	     (struct record){ .type = RECORD_SWITCH_OUT,
			      .switch_out.preempted = !state });
}

static inline void feed_in(int32_t tid, uint64_t time_ns)
{
	feed(tid, time_ns, (struct record){ .type = RECORD_SWITCH_IN });
}

static inline void feed_gap(uint64_t from_ns, uint64_t until_ns, uint32_t flags)
{
	feed(0, from_ns,
	     (struct record){
		     .type = RECORD_GAP,
		     .gap = { .until_ns = until_ns, .flags = flags } });
}

static inline void feed_level(uint64_t time_ns, uint64_t threshold_ns)
{
	feed(0, time_ns,
	     (struct record){ .type = RECORD_LEVEL,
			      .level.threshold_ns = threshold_ns });
}

#endif
