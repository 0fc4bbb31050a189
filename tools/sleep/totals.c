// SPDX-License-Identifier: GPL-2.0
#include "sleep/totals.h"

#include <math.h>

#include "base/duration.h"
#include "sleep/deliver.h"

/* Samples are taken to be missing when they fall short by this many standard errors. */
#define SHORTFALL_ERRORS 6
#define SHORTFALL_LEAST_NS NS_PER_MS
/* The two counts of CPU time are up to a tick apart by themselves. */
#define STOLEN_LEAST_NS (10 * NS_PER_MS)

/* Totals from a file may be anything, and must not give negative time. */
static uint64_t growth(uint64_t from, uint64_t to)
{
	return to > from ? to - from : 0;
}

static enum state task_first_state(const struct task *task)
{
	return task->finish.has_first_state ? task->finish.first_state :
					      STATE_UNKNOWN;
}

static struct account account_of(const struct task *task,
				 const struct sleepprof_totals *totals)
{
	struct account account = {
		.on_cpu_ns = totals->on_cpu_ns,
		.off_ns = {
			[STATE_S] = totals->interruptible_ns,
			[STATE_D] = totals->uninterruptible_ns,
			[STATE_I] = totals->idle_ns,
			[STATE_T] = totals->stopped_ns,
			[STATE_R] = totals->preempted_ns,
		},
		.iowait_ns = totals->iowait_ns,
		.runqueue_ns = totals->runqueue_ns,
		.sleeps = totals->sleeps,
	};

	account.off_ns[task_first_state(task)] += totals->unknown_ns;
	return account;
}

void totals_sample_of_totals(const struct task *task,
			     const struct sleepprof_totals *totals,
			     uint64_t time_ns,
			     struct totals_sample *totals_sample)
{
	*totals_sample =
		(struct totals_sample){ .from_ns = time_ns,
					.to_ns = time_ns,
					.before = account_of(task, totals),
					.on_cpu = true };
}

static enum state state_of(const struct task *task, uint32_t state,
			   uint32_t flags)
{
	return flags & SLEEPPROF_FLAG_NO_SWITCH_OUT ? task_first_state(task) :
						      state_decode(state);
}

void totals_sample_of_snapshot(const struct task *task,
			       const struct sleepprof_snapshot *snapshot,
			       struct totals_sample *totals_sample)
{
	totals_sample_of_totals(task, &snapshot->totals, snapshot->since_ns,
				totals_sample);
	totals_sample->to_ns = MAX(snapshot->time_ns, snapshot->since_ns);
	totals_sample->on_cpu = snapshot->flags & SLEEPPROF_FLAG_ON_CPU;
	totals_sample->may_overtake = totals_sample->on_cpu;
	totals_sample->state = state_of(task, snapshot->state, snapshot->flags);
	totals_sample->iowait = snapshot->flags & SLEEPPROF_FLAG_IOWAIT;
}

void totals_sample_of_finish(const struct task *task,
			     const struct sleepprof_finish_event *event,
			     uint64_t end_ns,
			     struct totals_sample *totals_sample)
{
	struct account *before = &totals_sample->before;
	uint64_t length_ns = MIN(event->blocked_ns, end_ns);
	enum state state = state_of(task, event->state, event->flags);

	totals_sample_of_totals(task, &event->totals, end_ns, totals_sample);
	totals_sample->from_ns = end_ns - length_ns;
	totals_sample->on_cpu = false;
	totals_sample->state = state;
	totals_sample->finished = true;

	/* The event's totals include the off-CPU interval that it ends. */
	before->off_ns[state] = growth(length_ns, before->off_ns[state]);
	if (state == STATE_R)
		return;
	totals_sample->iowait = event->flags & SLEEPPROF_FLAG_IOWAIT;
	totals_sample->runqueue_ns = MIN(event->runqueue_ns, length_ns);
	if (totals_sample->iowait)
		before->iowait_ns = growth(length_ns, before->iowait_ns);
	before->runqueue_ns =
		growth(totals_sample->runqueue_ns, before->runqueue_ns);
	before->sleeps = growth(1, before->sleeps);
}

static struct account account_at(const struct totals_sample *totals_sample,
				 uint64_t time_ns)
{
	struct account account = totals_sample->before;
	uint64_t passed_ns = time_ns - totals_sample->from_ns;

	if (totals_sample->on_cpu) {
		account.on_cpu_ns += passed_ns;
		return account;
	}
	account.off_ns[totals_sample->state] += passed_ns;
	if (totals_sample->state == STATE_R)
		return account;
	if (totals_sample->iowait)
		account.iowait_ns += passed_ns;
	account.runqueue_ns += growth(
		totals_sample->to_ns - totals_sample->runqueue_ns, time_ns);
	return account;
}

static bool is_asleep(const struct totals_sample *totals_sample)
{
	return !totals_sample->on_cpu && totals_sample->state != STATE_R;
}

static void set_base(struct task *task,
		     const struct totals_sample *totals_sample,
		     uint64_t time_ns)
{
	struct finish_state *finish = &task->finish;

	finish->has_base = true;
	finish->base = account_at(totals_sample, time_ns);
	finish->settled = finish->base;
	finish->settled_ns = time_ns;
	/* A launched command's account opens a moment after its exec began. */
	if (task->thread.born_ns)
		task->thread_times.from_ns = time_ns;
}

/* The fork record comes before the task can run, by as long as its creator takes. */
static void set_birth(struct task *task,
		      const struct totals_sample *totals_sample)
{
	uint64_t age_ns = totals_sample->before.on_cpu_ns;

	for (enum state state = 0; state < STATE_COUNT; state++)
		age_ns += totals_sample->before.off_ns[state];
	task->thread_times.from_ns =
		MAX(task->thread_times.from_ns,
		    growth(age_ns, totals_sample->from_ns));
}

/* The time in the wanted states, before the sample, that no event has covered. */
static uint64_t untold_ns(const struct tracker *tracker,
			  const struct task *task,
			  const struct totals_sample *totals_sample)
{
	uint64_t time_ns = 0;

	for (enum state state = 0; state < STATE_COUNT; state++)
		if (state_is_wanted(tracker, state))
			time_ns += growth(task->finish.settled.off_ns[state],
					  totals_sample->before.off_ns[state]);
	return time_ns;
}

/* Delivers @share of that time as lost. Less than all of it is an estimate. */
static int deliver_lost(struct tracker *tracker, struct task *task,
			const struct totals_sample *totals_sample, double share)
{
	struct finish_state *finish = &task->finish;
	const struct account *before = &totals_sample->before;
	uint64_t count = growth(finish->settled.sleeps, before->sleeps);

	finish->lost_until_ns = totals_sample->from_ns;

	for (enum state state = 0; state < STATE_COUNT; state++) {
		uint64_t lost_ns = growth(finish->settled.off_ns[state],
					  before->off_ns[state]);
		struct sleep lost = {
			.thread = &task->thread,
			.kind = state == STATE_R ? SLEEP_PREEMPTED :
						   SLEEP_BLOCKED,
			.state = state,
			.flags = SLEEP_AGGREGATE | SLEEP_STACK_LOST,
			.start_ns = finish->settled_ns,
			.end_ns = totals_sample->from_ns,
			.time_ns = MIN(lost_ns, totals_sample->from_ns -
							finish->settled_ns),
			.count = MAX(count, 1) * COUNT_ONE,
		};
		int error;

		lost.length_ns = lost.time_ns / MAX(count, 1);
		if (share < 1) {
			lost.time_ns = (uint64_t)((double)lost.time_ns * share);
			lost.count = (uint64_t)((double)lost.count * share);
			lost.error_ns = lost.time_ns;
		}
		if (!lost.time_ns || !state_is_wanted(tracker, state))
			continue;
		error = totals_deliver(tracker, task, &lost, NULL, MARKER_LOST);
		if (error)
			return error;
		count = 0;
	}
	return 0;
}

/*
 * Under sampling, most of the time that no event has covered was skipped and not
 * lost, and the samples' weights stand for it. So only the gaps' share of that time
 * counts as lost, and no more than the thread's weights leave uncovered.
 */
static int deliver_gap(struct tracker *tracker, struct task *task,
		       const struct totals_sample *totals_sample)
{
	const struct sampling_history *history = &tracker->history;
	uint64_t time_ns = untold_ns(tracker, task, totals_sample), lost_ns;
	struct finish_state *finish = &task->finish;

	if (history->sampled_until_ns < finish->settled_ns || !time_ns)
		return deliver_lost(tracker, task, totals_sample, 1);
	finish->skipped_ns += time_ns;
	lost_ns = time_ns;
	/* Without its record, a long sleep that ended in a gap may be most of it. */
	if (history->records_lost_until_ns < finish->settled_ns)
		lost_ns = (uint64_t)((double)time_ns *
				     history_share_in_gaps(
					     history, finish->settled_ns,
					     totals_sample->from_ns));
	lost_ns = MIN(lost_ns, growth(finish->weighted_ns, finish->skipped_ns));
	finish->skipped_ns -= lost_ns;
	return deliver_lost(tracker, task, totals_sample,
			    (double)lost_ns / (double)time_ns);
}

/*
 * Samples can go missing with no loss reported by the rings, as when another BPF
 * program drops them. The totals reveal that, within the error of sampling.
 */
static int deliver_shortfall(struct tracker *tracker, struct task *task,
			     const struct totals_sample *totals_sample)
{
	const struct selection *selection = &tracker->config.info->selection;
	uint64_t threshold_ns = tracker->history.highest_ns;
	struct finish_state *finish = &task->finish;
	struct sleep lost = {
		.thread = &task->thread,
		.state = STATE_UNKNOWN,
		.flags = SLEEP_AGGREGATE | SLEEP_STACK_LOST,
		.end_ns = totals_sample->from_ns,
	};

	/* Neither a file's filters nor what a length filter refused can be known. */
	if (!tracker->config.module_clock || selection->min_ns ||
	    selection->max_ns)
		return 0;
	for (enum state state = 0; state < STATE_UNKNOWN; state++)
		if (state_is_wanted(tracker, state))
			finish->skipped_ns +=
				growth(finish->settled.off_ns[state],
				       totals_sample->before.off_ns[state]);
	lost.time_ns = growth(finish->weighted_ns, finish->skipped_ns);
	if (lost.time_ns < SHORTFALL_LEAST_NS ||
	    (double)lost.time_ns <
		    SHORTFALL_ERRORS * sqrt((double)threshold_ns *
					    (double)finish->skipped_ns))
		return 0;
	tracker->missed_samples = true;
	finish->skipped_ns = finish->weighted_ns = 0;
	finish->lost_until_ns = totals_sample->from_ns;
	if (!threshold_ns && lost.time_ns <= lost.end_ns - finish->settled_ns)
		return deliver_lost(tracker, task, totals_sample, 1);
	lost.start_ns =
		tracker_clip(tracker, MIN(finish->settled_ns,
					  growth(lost.time_ns, lost.end_ns)));
	return totals_deliver(tracker, task, &lost, NULL, MARKER_LOST);
}

/* Accounts for the off-CPU time before the sample that no event has covered. */
static int settle_before(struct tracker *tracker, struct task *task,
			 const struct totals_sample *totals_sample)
{
	struct finish_state *finish = &task->finish;
	bool after_gap = MAX(tracker->gap_until_ns,
			     tracker->history.records_lost_until_ns) >=
			 finish->settled_ns;
	int error;

	if (totals_sample->from_ns <= finish->settled_ns ||
	    (!after_gap && totals_sample->may_overtake &&
	     totals_sample->to_ns < tracker->end_ns))
		return 0;
	error = after_gap ? deliver_gap(tracker, task, totals_sample) :
			    deliver_shortfall(tracker, task, totals_sample);
	finish->settled = totals_sample->before;
	finish->settled_ns = totals_sample->from_ns;
	return error;
}

int totals_observe(struct tracker *tracker, struct task *task,
		   const struct totals_sample *totals_sample)
{
	struct finish_state *finish = &task->finish;
	uint64_t from_ns = tracker_clip(tracker, totals_sample->from_ns);
	uint64_t to_ns = tracker_clip(tracker, totals_sample->to_ns);
	bool overtaken = to_ns < finish->latest_ns;
	struct account account;
	int error;

	/* Later a flush moves that time on, even past a finish event to come. */
	if (!finish->has_base && !task->thread.born_ns)
		from_ns = MAX(from_ns, task->thread_times.from_ns);
	if (from_ns > totals_sample->to_ns || to_ns < totals_sample->from_ns ||
	    (overtaken &&
	     (!totals_sample->finished || to_ns < finish->settled_ns)))
		return 0;
	if (!finish->has_base)
		set_base(task, totals_sample, from_ns);
	else if (!finish->latest_ns)
		set_birth(task, totals_sample);

	error = settle_before(tracker, task, totals_sample);
	account = account_at(totals_sample, to_ns);
	/* A sleep counts from its first moment, so that unfinished ones do. */
	account.sleeps += is_asleep(totals_sample);
	if (totals_sample->finished) {
		finish->settled = account;
		finish->settled_ns = to_ns;
	}
	if (overtaken)
		return error;
	tracker->cpu_ns +=
		growth(MAX(finish->latest.on_cpu_ns, finish->base.on_cpu_ns),
		       totals_sample->before.on_cpu_ns);
	finish->latest = account;
	finish->latest_ns = to_ns;
	return error;
}

void totals_compare_runtime(struct task *task, uint64_t runtime_ns,
			    uint64_t least_ns, uint64_t most_ns)
{
	struct finish_state *finish = &task->finish;
	int64_t stolen_ns =
		(int64_t)(least_ns - runtime_ns) - finish->excess_ns;

	/* An older module does not give runtime_ns. */
	if (!runtime_ns)
		return;
	if (!finish->has_excess) {
		finish->has_excess = true;
		finish->excess_ns = (int64_t)(most_ns - runtime_ns);
	} else if (stolen_ns >= (int64_t)STOLEN_LEAST_NS) {
		finish->excess_ns += stolen_ns;
		task->stolen_ns += stolen_ns;
	}
}

void totals_settle(struct task *task)
{
	task->finish.settled = task->finish.latest;
	task->finish.settled_ns = task->finish.latest_ns;
}

/* Moves what a total has grown by into the thread times. */
static uint64_t advance(uint64_t *base, uint64_t latest, uint64_t *part)
{
	uint64_t grown = growth(*base, latest);

	*base += grown;
	*part += grown;
	return grown;
}

void totals_tally(struct tracker *tracker, struct task *task, uint64_t time_ns)
{
	const struct selection *selection = &tracker->config.info->selection;
	struct finish_state *finish = &task->finish;
	const struct account *latest = &finish->latest;
	struct account *base = &finish->base;
	struct thread_times *thread_times = &task->thread_times;
	uint64_t wanted_ns = 0;

	advance(&base->on_cpu_ns, latest->on_cpu_ns, &thread_times->on_cpu_ns);
	advance(&base->off_ns[STATE_R], latest->off_ns[STATE_R],
		&thread_times->preempted_ns);
	advance(&base->iowait_ns, latest->iowait_ns, &thread_times->iowait_ns);
	advance(&base->runqueue_ns, latest->runqueue_ns,
		&thread_times->runqueue_ns);
	advance(&base->sleeps, latest->sleeps, &thread_times->sleeps);
	for (enum state state = 0; state < BLOCKED_STATE_COUNT; state++) {
		uint64_t grown = advance(&base->off_ns[state],
					 latest->off_ns[state],
					 &thread_times->blocked_ns[state]);

		if (state_is_wanted(tracker, state))
			wanted_ns += grown;
		else
			thread_times->filtered_ns += (int64_t)grown;
	}
	/*
	 * With a length filter in the kernel, the time that did not arrive is what it
	 * refused.
	 */
	if (selection->min_ns || selection->max_ns)
		thread_times->filtered_ns +=
			(int64_t)(wanted_ns - finish->delivered_ns);
	finish->delivered_ns = 0;
	thread_times->to_ns = finish->latest_ns;
}

int totals_deliver(struct tracker *tracker, struct task *task,
		   struct sleep *sleep, const struct syscall_args *args,
		   const char *marker)
{
	if (sleep->kind == SLEEP_BLOCKED) {
		task->finish.delivered_ns += sleep->time_ns;
		tracker->progress.sleeps +=
			(sleep->count + COUNT_ONE / 2) / COUNT_ONE;
	}
	return deliver_sleep(tracker, sleep, args, marker);
}
