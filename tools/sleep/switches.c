// SPDX-License-Identifier: GPL-2.0
/*
 * The accounting for a capture without CAPABILITY_TOTALS. A switch record at each end times every stay
 * off the CPU. The stack comes from a sample just before the first, or from a
 * snapshot in between.
 */
#include <rules/selection.h>

#include "base/duration.h"
#include "sleep/deliver.h"
#include "sleep/duration_buckets.h"

/* A thread that was attached twice has each record twice, this close. */
#define DUPLICATE_NS (200 * NS_PER_US)
/* The kernel's count of a running thread's time is up to a tick old. */
#define FRESH_RUN_NS (50 * NS_PER_US)

#define OVERDUE_NS (20 * NS_PER_MS)
#define UNUSUAL_FACTOR 2
/* A longer gap between a thread's snapshots means that none was wanted meanwhile. */
#define LOOK_GAP_MAX_NS (100 * NS_PER_MS)

/* Puts the time since the last switch into one part of the thread times. */
static inline void charge(struct tracker *tracker, struct task *task,
			  uint64_t *account, uint64_t time_ns)
{
	uint64_t from_ns =
		MAX(task->switches.since_ns, task->thread_times.from_ns);

	if (time_ns > from_ns)
		*account += tracker_clip(tracker, time_ns) -
			    tracker_clip(tracker, from_ns);
	task->switches.since_ns = MAX(from_ns, time_ns);
}

static uint64_t *account_for_interval(struct task *task)
{
	enum state state = task->interval.state;

	return state == STATE_R ? &task->thread_times.preempted_ns :
				  &task->thread_times.blocked_ns[state];
}

static void interval_begin(struct task *task, uint64_t time_ns,
			   enum state state)
{
	task->phase = PHASE_OFF;
	task->interval.start_ns = time_ns;
	task->interval.delivered_ns = 0;
	task->interval.state = state;
	task->interval.flags = 0;
	task->interval.context.stack = NULL;
	task->switches.thinned = false;
	task->switches.period = 0;
	task->switches.tried = false;
	task->switches.woken_ns = 0;
}

/* Begins an off-CPU interval whose switch-out was before the attach, or was lost. */
static void interval_assume(struct task *task, enum state state)
{
	interval_begin(task,
		       MAX(task->switches.since_ns, task->thread_times.from_ns),
		       state);
	task->interval.flags = SLEEP_BEGAN_EARLIER;
}

static void switches_begin(struct tracker *tracker, struct task *task,
			   const struct record *record)
{
	if (record->time_ns <= tracker->gap_until_ns) {
		task->phase = PHASE_UNKNOWN;
		charge(tracker, task, &task->thread_times.lost_ns,
		       tracker->gap_until_ns);
	} else if (record->type == RECORD_FORK) {
		task->switches.skew.aligned = true;
		task->switches.has_queued = true;
		interval_begin(task, record->time_ns, STATE_R);
		task->interval.context.stack = pool_marker_stack(
			tracker->config.info->pool, MARKER_FIRST_RUN);
	}
}

static bool length_is_wanted(const struct tracker *tracker, uint64_t length_ns)
{
	const struct selection *selection = &tracker->config.info->selection;

	return length_selected(selection->min_ns, selection->max_ns, length_ns);
}

static void add_waker(const struct task *task, struct sleep *sleep)
{
	uint64_t woken_ns = task->switches.woken_ns;

	if (!woken_ns || woken_ns > sleep->end_ns)
		return;
	sleep->waker = task->switches.waker;
	sleep->runqueue_ns = MIN(sleep->end_ns - woken_ns, sleep->length_ns);
	sleep->flags |= SLEEP_HAS_RUNQUEUE;
}

static void describe(const struct task *task, const struct interval_part *part,
		     struct sleep *sleep)
{
	sleep_describe(task, &task->interval, part, sleep);
	add_waker(task, sleep);
}

static __noinline int deliver_as_edge(struct tracker *tracker,
				      const struct task *task,
				      const struct interval_part *part)
{
	struct sleep edge;

	describe(task, part, &edge);
	return deliver_edge(tracker, &edge);
}

/*
 * How much time of stackless sleeps one sleep with a stack stands for. A sample
 * stands for its period's switches, and a snapshot for the time since the last
 * snapshot.
 */
static uint64_t example_weight_ns(const struct switch_state *switches,
				  uint64_t length_ns)
{
	if (switches->period)
		return length_ns * (switches->period - 1);
	return switches->look_gap_ns - MIN(length_ns, switches->look_gap_ns);
}

static __noinline int deliver_whole(struct tracker *tracker, struct task *task,
				    const struct interval_part *part,
				    uint32_t flags)
{
	const char *marker = MARKER_UNREADABLE;
	struct sleep sleep;
	int error = 0;

	describe(task, part, &sleep);
	sleep.flags |= flags;
	if (!sleep.stack && !(sleep.flags & SLEEP_BEGAN_EARLIER)) {
		marker = MARKER_LOST;
		sleep.flags |= SLEEP_STACK_LOST;
		tracker->missed_samples |= sleep.start_ns >
						   tracker->incomplete_ns &&
					   !(flags & SLEEP_UNFINISHED) &&
					   sleep.kind == SLEEP_BLOCKED;
	}
	if (state_is_wanted(tracker, sleep.state))
		error = deliver_sleep(tracker, &sleep,
				      &task->interval.context.args, marker);
	else
		task->thread_times.filtered_ns += (int64_t)sleep.time_ns;
	/* A cut's snapshots are of the sleeps that it happens to find unfinished. */
	if (error || !task->switches.thinned ||
	    (sleep.flags & (SLEEP_UNFINISHED | SLEEP_CONTINUED)))
		return error;
	return buckets_add_example(tracker, task, &sleep,
				   example_weight_ns(&task->switches,
						     sleep.length_ns));
}

static int interval_deliver(struct tracker *tracker, struct task *task,
			    uint64_t time_ns, uint32_t flags)
{
	struct progress *progress = &tracker->progress;
	struct off_cpu_interval *interval = &task->interval;
	bool blocked = interval->state != STATE_R;
	struct interval_part part;

	charge(tracker, task, account_for_interval(task), time_ns);
	if (!interval_clip(tracker, interval, time_ns, &part))
		return 0;
	interval->delivered_ns = part.to_ns;
	if (!blocked && !state_is_wanted(tracker, STATE_R))
		return 0;
	if (blocked && part_is_first(&part)) {
		task->thread_times.sleeps++;
		progress->sleeps++;
	}
	/* A long sleep keeps its record, even with no stack. */
	if (blocked && task->switches.thinned &&
	    (tracker->config.info->capabilities & CAPABILITY_WAKER_STACKS ||
	     (!interval->context.stack && sleep_is_long(part_length(&part))))) {
		int error = deliver_as_edge(tracker, task, &part);

		if (error)
			return error;
	}

	if (!length_is_wanted(tracker, part_length(&part))) {
		if (blocked)
			task->thread_times.filtered_ns +=
				(int64_t)(part.to_ns - part.from_ns);
		return 0;
	}
	if (interval->context.stack || !task->switches.thinned)
		return deliver_whole(tracker, task, &part, flags);
	/* The threshold promises that every longer sleep has its own stack. */
	progress->threshold_ns =
		MAX(progress->threshold_ns, part_length(&part));
	return buckets_add_time(task, blocked ? SLEEP_BLOCKED : SLEEP_PREEMPTED,
				&part);
}

/* Whether a record repeats the last one, or cannot follow it. */
static inline bool is_out_of_turn(struct tracker *tracker, struct task *task,
				  uint64_t time_ns, enum phase next)
{
	uint64_t since_ns = task->switches.since_ns;

	if (time_ns >= since_ns && task->phase != next)
		return false;
	if (time_ns >= since_ns && time_ns - since_ns < DUPLICATE_NS)
		return true;

	/* The time since the last record cannot be accounted for. */
	tracker->progress.anomalies++;
	task->phase = PHASE_UNKNOWN;
	task->switches.since_ns = MAX(since_ns, time_ns);
	task->switches.seen_runnable = false;
	return false;
}

static int switch_out(struct tracker *tracker, struct task *task,
		      const struct record *record)
{
	struct switch_state *switches = &task->switches;
	bool sampled = switches->next_context.stack;
	enum state state = STATE_UNKNOWN;

	if (is_out_of_turn(tracker, task, record->time_ns, PHASE_OFF))
		return 0;
	charge(tracker, task, &task->thread_times.on_cpu_ns, record->time_ns);
	if (task->phase == PHASE_RUNNING && switches->ran_from_ns)
		skew_count_run(&switches->skew,
			       switches->since_ns - switches->ran_from_ns);
	else
		switches->skew.aligned = false;

	if (record->switch_out.preempted)
		state = STATE_R;
	else if (sampled && switches->next_state != STATE_R)
		state = switches->next_state;
	interval_begin(task, switches->since_ns, state);
	switches->thinned = tracker->progress.current_threshold_ns;
	switches->period = sampled ? switches->next_period : 0;
	if (sampled)
		task->interval.context = switches->next_context;
	return 0;
}

static int switch_in(struct tracker *tracker, struct task *task,
		     uint64_t time_ns)
{
	struct switch_state *switches = &task->switches;
	int error = 0;

	if (is_out_of_turn(tracker, task, time_ns, PHASE_RUNNING))
		return 0;
	if (task->phase == PHASE_UNKNOWN && switches->seen_runnable)
		interval_assume(task, STATE_R);
	if (task->phase == PHASE_OFF) {
		uint64_t earliest_ns =
			MAX(switches->since_ns + 1, switches->woken_ns);

		time_ns -= skew_take(&switches->skew,
				     time_ns - MIN(earliest_ns, time_ns));
		if (task->interval.state == STATE_R) {
			switches->preempted_ns +=
				time_ns - MIN(task->interval.start_ns, time_ns);
			error = deliver_preemption(tracker, task,
						   &task->interval, time_ns);
		}
		error = error ?: interval_deliver(tracker, task, time_ns, 0);
		if (!error && switches->thinned &&
		    time_ns >= task->interval.start_ns + LONG_WAIT_NS)
			error = deliver_sleep_count(tracker, task, time_ns);
	} else {
		switches->skew.aligned = switches->has_queued = false;
	}
	task->phase = PHASE_RUNNING;
	switches->since_ns = MAX(switches->since_ns, time_ns);
	switches->ran_from_ns = switches->since_ns;
	switches->next_context.stack = NULL;
	return error;
}

static __noinline int take_switch_sample(struct tracker *tracker,
					 struct task *task,
					 const struct record *record)
{
	const struct sample_record *sample = &record->sample;
	struct switch_state *switches = &task->switches;

	switches->next_state = STATE_UNKNOWN;
	switches->next_period = sample->event->period;
	if (sample->has_raw) {
		switches->next_state = state_decode(sample->out.state);
		if (task_set_global_tid(tracker, task, sample->out.global_tid))
			return -ENOMEM;
	}
	if (sample->has_stack)
		return wait_context_resolve(tracker, record->pid,
					    &sample->stack,
					    &switches->next_context);
	switches->next_context = (struct wait_context){
		.stack = pool_marker_stack(tracker->config.info->pool,
					   MARKER_NOT_SAMPLED),
	};
	return switches->next_context.stack ? 0 : -ENOMEM;
}

static __noinline int take_waking(struct tracker *tracker,
				  const struct task *task,
				  const struct record *record)
{
	const struct sample_record *sample = &record->sample;
	struct task *sleeper =
		task_find_global(tracker, sample->waking.global_tid);
	struct wait_context context = {};
	struct waker *waker;

	if (!sleeper || sleeper->phase != PHASE_OFF ||
	    sleeper->interval.state == STATE_R)
		return 0;
	waker = &sleeper->switches.waker;
	/* The same wake-up can come both with a stack and without. */
	if (sleeper->switches.woken_ns && !sample->has_stack)
		return 0;
	sleeper->switches.woken_ns = record->time_ns;

	if (sample->waking.in_interrupt) {
		*waker = (struct waker){ .kind = WAKER_INTERRUPT };
		return 0;
	}
	if (sample->has_stack && wait_context_resolve(tracker, record->pid,
						      &sample->stack, &context))
		return -ENOMEM;
	waker_identify(tracker, task, record->pid, record->tid, waker);
	waker->stack = context.stack;
	return 0;
}

static __noinline int take_snapshot(struct tracker *tracker, struct task *task,
				    const struct record *record)
{
	const struct snapshot_record *snapshot = &record->snapshot;
	enum state state = state_decode(snapshot->state);
	struct off_cpu_interval *interval = &task->interval;
	struct wait_context context;
	uint64_t gap_ns = MIN(record->time_ns - task->switches.looked_ns,
			      LOOK_GAP_MAX_NS);

	task->switches.looked_ns = record->time_ns;
	if (task->phase == PHASE_UNKNOWN) {
		if (task->switches.since_ns > snapshot->began_ns)
			return 0;
		task->switches.seen_runnable = state == STATE_R;
		if (state != STATE_R)
			interval_assume(task, state);
	}
	/* The snapshot counts only if the thread stayed off the CPU while it was taken. */
	if (task->phase != PHASE_OFF || interval->start_ns > snapshot->began_ns)
		return 0;
	task->switches.tried = !snapshot->put_off;
	if (!interval->context.stack)
		task->switches.look_gap_ns = gap_ns;
	if (interval->state == STATE_R)
		return 0;
	/*
	 * The thread has been woken, and shows no stack. Count that as a sample too.
	 * Otherwise sleeps that are long only because they waited for a CPU would be
	 * charged to the stacks of sleeps that are truly long.
	 */
	if (state == STATE_R) {
		if (!interval->context.stack && task->switches.thinned)
			interval->context = (struct wait_context){
				pool_marker_stack(tracker->config.info->pool,
						  MARKER_NOT_SAMPLED),
				{}
			};
		return 0;
	}
	if (!interval->context.stack)
		interval->state = state;
	if (!snapshot->has_stack)
		return 0;
	if (wait_context_resolve(tracker, record->pid, &snapshot->stack,
				 &context))
		return -ENOMEM;
	if (!interval->context.stack ||
	    stack_says_more(context.stack, interval->context.stack))
		interval->context = context;
	return 0;
}

static void take_schedstat(struct task *task, const struct record *record)
{
	struct switch_state *switches = &task->switches;
	int64_t queued_ns =
		(int64_t)(record->schedstat.queued_ns - switches->preempted_ns);

	if (task->phase == PHASE_OFF ||
	    (task->phase == PHASE_RUNNING &&
	     record->time_ns < switches->ran_from_ns + FRESH_RUN_NS))
		task->stolen_ns +=
			skew_measure(&switches->skew, record->schedstat.cpu_ns);
	if (switches->has_queued && queued_ns <= switches->queued_ns)
		return;
	if (switches->has_queued)
		task->thread_times.runqueue_ns +=
			queued_ns - switches->queued_ns;
	switches->queued_ns = queued_ns;
	switches->has_queued = task->phase != PHASE_UNKNOWN;
}

static int switches_record(struct tracker *tracker, struct task *task,
			   const struct record *record)
{
	const struct sample_record *sample = &record->sample;

	if (record->time_ns <= tracker->gap_until_ns)
		return 0;
	if (record->type == RECORD_SAMPLE &&
	    sample->event->role == EVENT_WAKING)
		return sample->has_raw ? take_waking(tracker, task, record) : 0;
	if (!task)
		return 0;

	switch (record->type) {
	case RECORD_SWITCH_OUT:
		return switch_out(tracker, task, record);
	case RECORD_SWITCH_IN:
		return switch_in(tracker, task, record->time_ns);
	case RECORD_SNAPSHOT:
		return take_snapshot(tracker, task, record);
	case RECORD_CPU_TIME:
		take_schedstat(task, record);
		return 0;
	case RECORD_EXIT:
		/* Only a thread on a CPU can write this record. */
		if (task->phase == PHASE_OFF)
			is_out_of_turn(tracker, task, record->time_ns,
				       PHASE_OFF);
		task->phase = PHASE_RUNNING;
		return 0;
	default:
		return sample->event->role == EVENT_SWITCH ?
			       take_switch_sample(tracker, task, record) :
			       0;
	}
}

static void switches_tally(struct tracker *tracker, struct task *task,
			   uint64_t time_ns)
{
	if (task->phase == PHASE_OFF)
		charge(tracker, task, account_for_interval(task), time_ns);
	else if (task->phase == PHASE_RUNNING || task->switches.seen_runnable)
		charge(tracker, task, &task->thread_times.on_cpu_ns, time_ns);
	task->thread_times.to_ns = task->switches.since_ns;
}

/* Accounts for the task's time up to a loss of records, and makes its phase unknown. */
static int task_lose_track(struct tracker *tracker, struct task *task,
			   const struct record *gap)
{
	int error = 0;

	if (task->phase == PHASE_OFF)
		error = interval_deliver(tracker, task, gap->time_ns,
					 SLEEP_UNFINISHED);
	switches_tally(tracker, task, gap->time_ns);
	task->switches.since_ns = MAX(task->switches.since_ns, gap->time_ns);
	task->phase = PHASE_UNKNOWN;
	task->switches.seen_runnable = false;
	task->switches.has_queued = false;
	task->switches.tried = false;
	task->switches.next_context.stack = NULL;
	charge(tracker, task, &task->thread_times.lost_ns, gap->gap.until_ns);
	return error;
}

static int switches_disturb(struct tracker *tracker,
			    const struct record *record)
{
	int error = 0;

	if (record->type == RECORD_GAP)
		tracker->incomplete_ns =
			MAX(tracker->incomplete_ns, record->gap.until_ns);
	/* A sleep whose sample was lost is still timed, and is marked then. */
	if (record->type != RECORD_GAP || !(record->gap.flags & GAP_SWITCHES))
		return 0;
	tracker->gap_until_ns =
		MAX(tracker->gap_until_ns, record->gap.until_ns);
	for (struct task *task = tracker->tasks; task && !error;
	     task = task->hh.next)
		if (task_is_live(task))
			error = task_lose_track(tracker, task, record);
	return error;
}

static int switches_cut(struct tracker *tracker, struct task *task,
			uint64_t time_ns)
{
	int error = 0;

	if (task->phase == PHASE_OFF)
		error = interval_deliver(tracker, task, time_ns,
					 SLEEP_UNFINISHED);
	return error ?: buckets_flush(tracker, task, true);
}

/* A snapshot can show nothing of a runnable thread. */
static bool is_stackless(const struct task *task)
{
	return task_lacks_stack(task) &&
	       (task->phase != PHASE_OFF || task->interval.state != STATE_R);
}

/* A stack that was missed at the switch-out is gone at the switch-in. */
static bool take_if_overdue(struct task *task, uint64_t now_ns)
{
	struct switch_state *switches = &task->switches;

	if (switches->tried || !is_stackless(task))
		return false;
	if (task->phase == PHASE_UNKNOWN)
		switches->tried = !switches->seen_runnable;
	else
		switches->tried = task->interval.start_ns + OVERDUE_NS <=
					  now_ns ||
				  buckets_need_sample(switches->buckets);
	return switches->tried;
}

/* Whether the task's sleep is long, and far longer than its mean sleep. */
static bool is_unusual(const struct task *task, uint64_t now_ns)
{
	uint64_t sleeps = task->past_sleeps + task->thread_times.sleeps;
	uint64_t blocked_ns = task->past_blocked_ns;

	if (task->phase != PHASE_OFF || !sleeps ||
	    now_ns < task->interval.start_ns + LONG_WAIT_NS)
		return false;
	for (int state = 0; state < BLOCKED_STATE_COUNT; state++)
		blocked_ns += task->thread_times.blocked_ns[state];
	return now_ns - task->interval.start_ns >=
	       UNUSUAL_FACTOR * (blocked_ns / sleeps);
}

static bool switches_asks(const struct tracker *tracker, struct task *task,
			  enum thread_query query, uint64_t now_ns)
{
	switch (query) {
	case THREADS_STACKLESS:
		return is_stackless(task);
	case THREADS_UNUSUAL:
		return is_unusual(task, now_ns) &&
		       take_if_overdue(task, now_ns);
	case THREADS_OVERDUE:
		return take_if_overdue(task, now_ns);
	case THREADS_BUSY:
		return skew_is_due(&task->switches.skew,
				   task->phase == PHASE_OFF, now_ns,
				   tracker->live_count);
	default:
		return false;
	}
}

static int switches_tick(struct tracker *tracker, struct task *task)
{
	return buckets_flush(tracker, task, false);
}

static void switches_keep(const struct task *task, struct pool *pool)
{
	pool_keep_stack(pool, task->switches.next_context.stack);
	waker_keep(&task->switches.waker, pool);
	buckets_keep(task->switches.buckets, pool);
}

static void switches_deinit(struct task *task)
{
	buckets_destroy(task->switches.buckets);
}

const struct accounting_ops switch_accounting = {
	.asks = switches_asks,
	.tick = switches_tick,
	.keep = switches_keep,
	.deinit = switches_deinit,
	.begin = switches_begin,
	.record = switches_record,
	.disturb = switches_disturb,
	.tally = switches_tally,
	.cut = switches_cut,
};
