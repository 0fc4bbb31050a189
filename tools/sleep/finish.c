// SPDX-License-Identifier: GPL-2.0
/*
 * The accounting for a capture with CAPABILITY_TOTALS. A finish event describes a whole stay off
 * the CPU. The sched_switch before it, or a snapshot, tells of one that has not
 * finished yet.
 */
#include <math.h>
#include <rules/selection.h>

#include "base/duration.h"
#include "sleep/deliver.h"
#include "sleep/totals.h"

/* By this age a thread has usually reached its main loop. */
#define SETTLED_NS (100 * NS_PER_MS)
/* Fewer threads than this can all wake at once within the budget of rules/budget.h. */
#define HERD_THREADS 256
/* Not every wake event's sleep has a finish event, so the oldest make room. */
#define WAKES_MAX 4096

static void finish_begin(struct tracker *tracker, struct task *task,
			 const struct record *record)
{
	/*
	 * Keep the state from /proc: by its first snapshot the thread may be awake,
	 * and show only R.
	 */
	if (record->type == RECORD_FOUND && record->comm.state &&
	    record->time_ns < tracker->config.info->start_ns) {
		task->finish.has_first_state = true;
		task->finish.first_state = state_decode(record->comm.state);
	}
	if (record->type != RECORD_FORK)
		return;
	/* Its totals start from zero, and all of them lie in the window. */
	task->finish.has_base = task->thread.born_ns;
	task->finish.has_excess = true;
	task->finish.settled_ns = record->time_ns;
}

static int take_wake(struct tracker *tracker, const struct task *task,
		     const struct record *record)
{
	const struct sample_record *sample = &record->sample;
	struct wake *wake = tracker->wakes;
	struct wait_context context = {};

	if (sample->has_stack && wait_context_resolve(tracker, record->pid,
						      &sample->stack, &context))
		return -ENOMEM;
	if (wake && HASH_COUNT(tracker->wakes) == WAKES_MAX) {
		HASH_DEL(tracker->wakes, wake);
		free(wake);
	}
	wake = hash_get(tracker->wakes, cookie, sample->wake.cookie);
	if (!wake)
		return -ENOMEM;
	waker_identify(tracker, task, record->pid, record->tid, &wake->waker);
	wake->waker.stack = context.stack;
	return 0;
}

static enum waker_kind waker_kind_decode(uint32_t kind)
{
	static const enum waker_kind kinds[] = {
		[SLEEPPROF_WAKER_TASK] = WAKER_TASK,
		[SLEEPPROF_WAKER_OTHER_USER] = WAKER_OTHER_USER,
		[SLEEPPROF_WAKER_KERNEL_THREAD] = WAKER_KERNEL_THREAD,
		[SLEEPPROF_WAKER_INTERRUPT] = WAKER_INTERRUPT,
		[SLEEPPROF_WAKER_TIMER] = WAKER_TIMER,
	};

	return kind < ARRAY_SIZE(kinds) ? kinds[kind] : WAKER_UNKNOWN;
}

static void add_waker(struct tracker *tracker,
		      const struct sleepprof_finish_event *event,
		      struct sleep *sleep)
{
	const struct wake *wake = hash_find(tracker->wakes, event->cookie);
	enum waker_kind kind = waker_kind_decode(event->waker_kind);
	bool global = tracker->config.global_ids;

	if (kind == WAKER_UNKNOWN || (sleep->flags & SLEEP_UNFINISHED))
		return;
	sleep->flags |= SLEEP_HAS_RUNQUEUE;
	sleep->runqueue_ns = MIN(event->runqueue_ns, sleep->length_ns);

	/* Whoever may see a waker's wake event may also know who it is. */
	if (wake && kind != WAKER_INTERRUPT && kind != WAKER_TIMER) {
		sleep->waker = wake->waker;
		if (kind == WAKER_KERNEL_THREAD)
			sleep->waker.kind = kind;
	} else if (kind == WAKER_TASK) {
		waker_identify(tracker,
			       task_find_global(tracker, event->waker_tid),
			       global ? event->waker_tgid : 0,
			       global ? event->waker_tid : 0, &sleep->waker);
	} else {
		sleep->waker.kind = kind;
	}
}

/* The sample was kept with a chance of one in @weight. */
static void weigh(struct sleep *sleep, double weight)
{
	if (weight <= 1)
		return;
	sleep->error_ns = 1 + (uint64_t)((double)sleep->time_ns *
					 sqrt(weight * (weight - 1)));
	sleep->time_ns = (uint64_t)((double)sleep->time_ns * weight + 0.5);
	sleep->count = (uint64_t)((double)sleep->count * weight + 0.5);
}

/* Below sure_length(), a sleep is kept with a chance of its length over T. */
static double threshold_weight(const struct tracker *tracker,
			       uint64_t length_ns)
{
	uint64_t threshold_ns = tracker->history.threshold_ns;

	return length_ns >= sure_length(threshold_ns) ?
		       1 :
		       (double)threshold_ns / (double)MAX(length_ns, 1);
}

static bool is_over_budget(const struct sample_record *sample)
{
	return sample->event->budgeted &&
	       sample->finish.flags & SLEEPPROF_FLAG_OVER_BUDGET;
}

/*
 * The kernel's odds against keeping a long sleep's sample, as in SLEEPPROF_ODDS().
 * The odds apply only to sleeps that need a sample. A sleep that a snapshot or an
 * ITEM_CUT has seen does not need one. Nor does any sleep while records are being
 * lost, as its time will be reported as lost.
 */
static unsigned int budget_odds(const struct tracker *tracker,
				const struct record *record,
				const struct off_cpu_interval *interval)
{
	if (!record->sample.event->budgeted || interval->context.stack ||
	    interval->delivered_ns ||
	    record->time_ns <= tracker->history.records_lost_until_ns)
		return 0;
	return SLEEPPROF_ODDS(record->sample.finish.flags);
}

/*
 * Each long sleep has a record with no stack, and most also have a sample, which says
 * more. A gap is reported before any record inside it, and a sample comes before its
 * sleep's record.
 */
static bool record_is_needed(const struct tracker *tracker,
			     const struct record *record)
{
	const struct sleepprof_finish_event *event = &record->sample.finish;

	return sleep_is_long(event->blocked_ns) &&
	       (is_over_budget(&record->sample) ||
		record->time_ns <= tracker->gap_until_ns ||
		!state_is_wanted(tracker, state_decode(event->state)));
}

static uint64_t end_of_finish(const struct tracker *tracker,
			      const struct record *record)
{
	const struct sleepprof_finish_event *event = &record->sample.finish;

	return tracker->config.module_clock ?
		       event->start_ns + event->blocked_ns :
		       record->time_ns;
}

static struct off_cpu_interval
interval_of(const struct totals_sample *totals_sample, uint32_t flags)
{
	struct off_cpu_interval interval = { .start_ns = totals_sample->from_ns,
					     .state = totals_sample->state };

	if (totals_sample->iowait)
		interval.flags |= SLEEP_IOWAIT;
	if (flags & SLEEPPROF_FLAG_NO_SWITCH_OUT)
		interval.flags |= SLEEP_BEGAN_EARLIER;
	return interval;
}

/*
 * Whether the off-CPU interval on record is the sample's. The module and sched_switch
 * stamp its start a moment apart, in either order, so a sched_switch is trusted
 * only if no finish event can have gone missing since.
 */
static bool is_same_interval(const struct tracker *tracker,
			     const struct task *task,
			     const struct totals_sample *totals_sample)
{
	const struct off_cpu_interval *interval = &task->interval;
	bool overtaken = totals_sample->finished &&
			 totals_sample->to_ns == task->finish.seen_back_ns;

	if ((task->phase != PHASE_OFF && !overtaken) || totals_sample->on_cpu)
		return false;
	if (task->finish.confirmed_ns)
		return interval->start_ns == totals_sample->from_ns;
	return interval->start_ns > tracker->incomplete_ns &&
	       interval->start_ns <= totals_sample->to_ns;
}

static int take_edge(struct tracker *tracker, struct task *task,
		     const struct record *record)
{
	const struct sleepprof_finish_event *event = &record->sample.finish;
	struct totals_sample totals_sample;
	struct off_cpu_interval interval;
	struct sleep edge;

	totals_sample_of_finish(task, event, end_of_finish(tracker, record),
				&totals_sample);
	interval = interval_of(&totals_sample, event->flags);
	if (!sleep_from_interval(tracker, task, &interval, totals_sample.to_ns,
				 &edge))
		return 0;
	add_waker(tracker, event, &edge);
	return deliver_edge(tracker, &edge);
}

/*
 * A sleep that spans a cut keeps the stack that it had before it. Otherwise a
 * snapshot's stays only if it has what can be read only during the sleep.
 */
static int choose_context(struct tracker *tracker, const struct record *record,
			  struct off_cpu_interval *interval)
{
	const struct stack *earlier = interval->context.stack;
	struct wait_context context;

	if (!record->sample.has_stack || (earlier && interval->delivered_ns))
		return 0;
	if (wait_context_resolve(tracker, record->pid, &record->sample.stack,
				 &context))
		return -ENOMEM;
	if (earlier && stack_says_more(earlier, context.stack))
		context.stack = earlier;
	interval->context = context;
	return 0;
}

static int deliver_finished(struct tracker *tracker, struct task *task,
			    const struct record *record,
			    struct off_cpu_interval *interval,
			    struct sleep *sleep)
{
	const struct sample_record *sample = &record->sample;
	unsigned int odds = budget_odds(tracker, record, interval);

	add_waker(tracker, &sample->finish, sleep);
	if (odds)
		history_note_odds(tracker, record->time_ns,
				  sample->finish.blocked_ns << odds);
	/* This sleep's time is covered by the weights of the sleeps that were sampled. */
	if (odds && is_over_budget(sample))
		return deliver_edge(tracker, sleep);
	weigh(sleep, 1U << odds);
	if (choose_context(tracker, record, interval))
		return -ENOMEM;
	sleep->stack = interval->context.stack;
	if (!sleep->stack && (sample->finish.flags & SLEEPPROF_FLAG_MISSED ||
			      sample->event->role == EVENT_LONG_SLEEP))
		sleep->flags |= SLEEP_STACK_LOST;
	if (tracker->config.info->capabilities & CAPABILITY_FILES)
		interval->context.args.file = &sample->finish.file;
	return totals_deliver(tracker, task, sleep, &interval->context.args,
			      sleep->flags & SLEEP_STACK_LOST ?
				      MARKER_LOST :
				      MARKER_NOT_SAMPLED);
}

static int account_finished(struct tracker *tracker, struct task *task,
			    const struct record *record,
			    struct off_cpu_interval *interval,
			    const struct totals_sample *totals_sample)
{
	uint64_t end_ns = totals_sample->to_ns;
	struct sleep sleep;
	bool wanted =
		state_is_wanted(tracker, interval->state) &&
		sleep_from_interval(tracker, task, interval, end_ns, &sleep);
	int error;

	/*
	 * Deliver the sample first, as its weight stands for the earlier sleeps that
	 * were skipped.
	 */
	if (wanted) {
		weigh(&sleep,
		      threshold_weight(tracker,
				       record->sample.finish.blocked_ns));
		task->finish.weighted_ns +=
			sleep.time_ns - (sleep.end_ns - sleep.start_ns);
	}
	error = totals_observe(tracker, task, totals_sample);
	if (!error && interval->state == STATE_R)
		error = deliver_preemption(tracker, task, interval, end_ns);
	if (error || !wanted)
		return error;
	error = deliver_finished(tracker, task, record, interval, &sleep);
	if (error || !sleep_is_long(sleep.length_ns) ||
	    tracker->history.sampled_until_ns <= task->thread_times.from_ns)
		return error;
	return deliver_sleep_count(tracker, task, end_ns);
}

static void end_silence(struct finish_state *finish, uint64_t time_ns)
{
	if (finish->heard_ns && time_ns > finish->heard_ns)
		finish->silence_ns =
			MAX(finish->silence_ns, time_ns - finish->heard_ns);
	finish->heard_ns = time_ns;
}

static int take_finish(struct tracker *tracker, struct task *task,
		       const struct record *record)
{
	const struct sleepprof_finish_event *event = &record->sample.finish;
	struct finish_state *finish = &task->finish;
	struct totals_sample totals_sample;
	struct off_cpu_interval interval;

	/*
	 * While the threshold changes, two events are enabled. The higher threshold
	 * is in force then, since every thread has at least that one. A sleep that
	 * both deliver counts once.
	 */
	if (!rank_selected(tracker->history.threshold_ns, event->blocked_ns,
			   event->rank) ||
	    (finish->last_start_ns && event->start_ns == finish->last_start_ns))
		return 0;
	finish->last_start_ns = event->start_ns;
	end_silence(finish, record->time_ns);

	totals_sample_of_finish(task, event, end_of_finish(tracker, record),
				&totals_sample);
	interval = interval_of(&totals_sample, event->flags);
	if ((task->phase == PHASE_OFF &&
	     record->time_ns < task->interval.start_ns) ||
	    MAX(totals_sample.to_ns, tracker->config.info->start_ns) <
		    finish->settled_ns) {
		tracker->progress.anomalies++;
		task->phase = PHASE_UNKNOWN;
		return 0;
	}
	/* A snapshot overtook the event, and its time has been called lost. */
	if (totals_sample.to_ns <= finish->lost_until_ns)
		return 0;
	if (is_same_interval(tracker, task, &totals_sample)) {
		interval.context = task->interval.context;
		interval.delivered_ns = task->interval.delivered_ns;
		tracker->progress.paired += finish->has_switch;
	}
	task->phase = PHASE_RUNNING;
	finish->has_switch = false;

	return task_set_global_tid(tracker, task, event->header.tid) ?:
		       account_finished(tracker, task, record, &interval,
					&totals_sample);
}

static int take_switch(struct tracker *tracker, struct task *task,
		       const struct record *record)
{
	const struct sample_record *sample = &record->sample;

	task->finish.has_switch = true;
	/* A snapshot may have been quicker. */
	if (task->phase == PHASE_OFF &&
	    task->finish.confirmed_ns >= record->time_ns)
		return 0;
	task->phase = PHASE_OFF;
	task->finish.confirmed_ns = 0;
	task->interval = (struct off_cpu_interval){
		.start_ns = record->time_ns,
		.state = sample->has_raw ? state_decode(sample->out.state) :
					   STATE_UNKNOWN,
	};
	if (!sample->has_stack)
		return 0;
	return wait_context_resolve(tracker, record->pid, &sample->stack,
				    &task->interval.context);
}

static int take_totals(struct tracker *tracker, struct task *task,
		       const struct record *record)
{
	const struct sleepprof_totals_event *event = &record->sample.totals;
	uint64_t time_ns = tracker->config.module_clock ? event->time_ns :
							  record->time_ns;
	struct totals_sample totals_sample;
	int error;

	task->phase = PHASE_RUNNING;
	totals_sample_of_totals(task, &event->totals, time_ns, &totals_sample);
	if (time_ns <= tracker->end_ns &&
	    event->reason != SLEEPPROF_TOTALS_EXITING)
		totals_compare_runtime(task, event->runtime_ns,
				       event->totals.on_cpu_ns,
				       event->totals.on_cpu_ns);
	error = task_set_global_tid(tracker, task, event->header.tid) ?:
			totals_observe(tracker, task, &totals_sample);
	if (error || event->reason != SLEEPPROF_TOTALS_EXIT)
		return error;
	return task_exit(tracker, task, time_ns);
}

static int take_snapshot(struct tracker *tracker, struct task *task,
			 const struct record *record)
{
	const struct sleepprof_snapshot *snapshot = record->snapshot.totals;
	struct finish_state *finish = &task->finish;
	struct wait_context context;
	struct totals_sample totals_sample;
	bool same;
	int error;

	if (record->snapshot.put_off) {
		finish->stack_read = false;
		finish->put_off_ns = record->time_ns;
	}
	/* Its finish event overtook the snapshot, and says more. */
	if (finish->last_start_ns >= snapshot->since_ns)
		return 0;
	/* What /proc showed before the kernel followed it was another interval's. */
	if ((snapshot->flags & SLEEPPROF_FLAG_NO_SWITCH_OUT) &&
	    !finish->has_base &&
	    (!finish->has_first_state || task->known_ns < snapshot->since_ns)) {
		finish->has_first_state = true;
		finish->first_state = state_decode(snapshot->state);
	}
	totals_sample_of_snapshot(task, snapshot, &totals_sample);
	totals_compare_runtime(
		task, snapshot->runtime_ns, snapshot->totals.on_cpu_ns,
		snapshot->totals.on_cpu_ns +
			(totals_sample.on_cpu ?
				 totals_sample.to_ns - totals_sample.from_ns :
				 0));
	error = task_set_global_tid(tracker, task, snapshot->global_tid) ?:
			totals_observe(tracker, task, &totals_sample);
	if (error)
		return error;
	if (totals_sample.on_cpu) {
		if (task->phase == PHASE_OFF)
			finish->seen_back_ns = snapshot->since_ns;
		task->phase = PHASE_RUNNING;
		return 0;
	}

	same = is_same_interval(tracker, task, &totals_sample);
	finish->has_switch &= same;
	if (!finish->confirmed_ns || !same)
		task->interval = interval_of(&totals_sample, snapshot->flags);
	task->phase = PHASE_OFF;
	finish->confirmed_ns = totals_sample.to_ns;
	if (!record->snapshot.has_stack)
		return 0;
	if (wait_context_resolve(tracker, record->pid, &record->snapshot.stack,
				 &context))
		return -ENOMEM;
	if (!task->interval.context.stack ||
	    !stack_says_more(task->interval.context.stack, context.stack))
		task->interval.context = context;
	return 0;
}

static int take_sample(struct tracker *tracker, struct task *task,
		       const struct record *record)
{
	enum event_role role = record->sample.event->role;

	if (role == EVENT_SWITCH && task)
		return take_switch(tracker, task, record);
	if (!record->sample.has_raw)
		return 0;
	if (role == EVENT_WAKE)
		return take_wake(tracker, task, record);
	if (role == EVENT_FINISH && task)
		return take_finish(tracker, task, record);
	if (role == EVENT_LONG_SLEEP && task &&
	    record_is_needed(tracker, record))
		return take_finish(tracker, task, record);
	if (role == EVENT_WAKEUP_EDGE && task)
		return take_edge(tracker, task, record);
	/* At its last switch, perf has no ids left for a thread. */
	if (role == EVENT_TOTALS && record->tid < 0)
		task = task_find_global(tracker,
					record->sample.totals.header.tid);
	if (role == EVENT_TOTALS && task && task_is_live(task))
		return take_totals(tracker, task, record);
	return 0;
}

static int finish_record(struct tracker *tracker, struct task *task,
			 const struct record *record)
{
	if (record->type == RECORD_SAMPLE)
		return take_sample(tracker, task, record);
	if (task && record->type == RECORD_SNAPSHOT && record->snapshot.totals)
		return take_snapshot(tracker, task, record);
	if (task && record->type == RECORD_EXIT)
		task->phase = PHASE_RUNNING;
	return 0;
}

static int finish_disturb(struct tracker *tracker, const struct record *record)
{
	if (record->type == RECORD_LEVEL) {
		history_note_level(tracker, record);
		tracker->incomplete_ns =
			record->level.threshold_ns ?
				UINT64_MAX :
				MAX(record->time_ns, tracker->gap_until_ns);
		return 0;
	}
	history_note_gap(tracker, record);
	tracker->incomplete_ns =
		MAX(tracker->incomplete_ns, record->gap.until_ns);
	return 0;
}

static int finish_cut(struct tracker *tracker, struct task *task,
		      uint64_t time_ns)
{
	struct off_cpu_interval *interval = &task->interval;
	uint64_t confirmed_ns = task->finish.confirmed_ns;
	struct sleep sleep;

	if (task->phase != PHASE_OFF)
		return 0;
	/*
	 * With no snapshot, a sched_switch with no finish event is all we have.
	 * That finish may yet come, so such a sleep waits for the window's end.
	 */
	if (!confirmed_ns && (time_ns < tracker->end_ns ||
			      interval->start_ns <= tracker->incomplete_ns ||
			      interval->start_ns < task->finish.latest_ns))
		return 0;
	if (!sleep_from_interval(tracker, task, interval,
				 confirmed_ns ?: time_ns, &sleep))
		return 0;
	interval->delivered_ns = sleep.end_ns;
	if (confirmed_ns) {
		totals_settle(task);
	} else {
		task->finish.latest.off_ns[interval->state] += sleep.time_ns;
		task->finish.latest.sleeps += sleep.kind == SLEEP_BLOCKED;
	}
	if (!state_is_wanted(tracker, interval->state))
		return 0;
	sleep.flags |= SLEEP_UNFINISHED;
	return totals_deliver(tracker, task, &sleep, &interval->context.args,
			      MARKER_UNREADABLE);
}

/*
 * The kernel's copy of a stack stops at a page that was never written, and the finish
 * event comes too late to do anything about it. One snapshot maps all such pages.
 */
static bool take_if_unread(struct task *task, uint64_t now_ns)
{
	uint64_t since_ns = MAX(task->known_ns, task->finish.put_off_ns);

	if (task->finish.stack_read || now_ns < since_ns + SETTLED_NS)
		return false;
	task->finish.stack_read = true;
	end_silence(&task->finish, now_ns);
	return true;
}

/*
 * Many threads that wake at once exceed the budget for stacks, but a sleep that has a
 * snapshot needs no sample. So in a large target, a thread gets a snapshot when it
 * has had no event for twice as long as ever before.
 */
static bool take_if_silent(const struct tracker *tracker, struct task *task,
			   uint64_t now_ns)
{
	struct finish_state *finish = &task->finish;

	if (tracker->live_count < HERD_THREADS || !finish->heard_ns ||
	    now_ns < finish->heard_ns + MAX(2 * finish->silence_ns, SETTLED_NS))
		return false;
	/* Had this sleep ended, its record would have come. */
	if (task->phase == PHASE_OFF && task->interval.context.stack &&
	    finish->confirmed_ns >= task->interval.start_ns + LONG_WAIT_NS)
		return false;
	end_silence(finish, now_ns);
	return true;
}

static bool finish_asks(const struct tracker *tracker, struct task *task,
			enum thread_query query, uint64_t now_ns)
{
	const struct off_cpu_interval *interval = &task->interval;

	if (query == THREADS_OVERDUE)
		return take_if_unread(task, now_ns) ||
		       take_if_silent(tracker, task, now_ns);
	if (task->phase == PHASE_OFF &&
	    !state_is_wanted(tracker, interval->state))
		return false;
	if (query == THREADS_STACKLESS)
		return task_lacks_stack(task);
	return query == THREADS_UNSEEN && task->phase == PHASE_OFF &&
	       interval->state != STATE_R && !interval->context.stack;
}

const struct accounting_ops finish_accounting = {
	.asks = finish_asks,
	.unasked = BIT(THREADS_BUSY) | BIT(THREADS_UNUSUAL),
	.begin = finish_begin,
	.record = finish_record,
	.disturb = finish_disturb,
	.tally = totals_tally,
	.cut = finish_cut,
};
