// SPDX-License-Identifier: GPL-2.0
#include "sleep/totals.h"

#include "sleep/deliver.h"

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

void sighting_of_totals(const struct task *task,
			const struct sleepprof_totals *totals, uint64_t time_ns,
			struct sighting *sighting)
{
	*sighting = (struct sighting){ .from_ns = time_ns,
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

void sighting_of_snapshot(const struct task *task,
			  const struct sleepprof_snapshot *snapshot,
			  struct sighting *sighting)
{
	sighting_of_totals(task, &snapshot->totals, snapshot->since_ns,
			   sighting);
	sighting->to_ns = MAX(snapshot->time_ns, snapshot->since_ns);
	sighting->on_cpu = snapshot->flags & SLEEPPROF_FLAG_ON_CPU;
	sighting->state = state_of(task, snapshot->state, snapshot->flags);
	sighting->iowait = snapshot->flags & SLEEPPROF_FLAG_IOWAIT;
}

void sighting_of_finish(const struct task *task,
			const struct sleepprof_finish_event *event,
			uint64_t end_ns, struct sighting *sighting)
{
	struct account *before = &sighting->before;
	uint64_t length_ns = MIN(event->blocked_ns, end_ns);
	enum state state = state_of(task, event->state, event->flags);

	sighting_of_totals(task, &event->totals, end_ns, sighting);
	sighting->from_ns = end_ns - length_ns;
	sighting->on_cpu = false;
	sighting->state = state;
	sighting->finished = true;

	/* The event's totals include the absence that it ends. */
	before->off_ns[state] = growth(length_ns, before->off_ns[state]);
	if (state == STATE_R)
		return;
	sighting->iowait = event->flags & SLEEPPROF_FLAG_IOWAIT;
	sighting->runqueue_ns = MIN(event->runqueue_ns, length_ns);
	if (sighting->iowait)
		before->iowait_ns = growth(length_ns, before->iowait_ns);
	before->runqueue_ns =
		growth(sighting->runqueue_ns, before->runqueue_ns);
	before->sleeps = growth(1, before->sleeps);
}

static struct account account_at(const struct sighting *sighting,
				 uint64_t time_ns)
{
	struct account account = sighting->before;
	uint64_t passed_ns = time_ns - sighting->from_ns;

	if (sighting->on_cpu) {
		account.on_cpu_ns += passed_ns;
		return account;
	}
	account.off_ns[sighting->state] += passed_ns;
	if (sighting->state == STATE_R)
		return account;
	if (sighting->iowait)
		account.iowait_ns += passed_ns;
	account.runqueue_ns +=
		growth(sighting->to_ns - sighting->runqueue_ns, time_ns);
	return account;
}

static bool is_asleep(const struct sighting *sighting)
{
	return !sighting->on_cpu && sighting->state != STATE_R;
}

static void set_base(struct task *task, const struct sighting *sighting,
		     uint64_t time_ns)
{
	struct finish_state *finish = &task->finish;

	finish->has_base = true;
	finish->base = account_at(sighting, time_ns);
	finish->settled = finish->base;
	finish->settled_ns = time_ns;
	/* A launched command's account opens a moment after its exec began. */
	if (task->thread.born_ns)
		task->ledger.from_ns = time_ns;
}

/* The fork record comes before the task can run, by as long as its creator takes. */
static void set_birth(struct task *task, const struct sighting *sighting)
{
	uint64_t age_ns = sighting->before.on_cpu_ns;

	for (enum state state = 0; state < STATE_COUNT; state++)
		age_ns += sighting->before.off_ns[state];
	task->ledger.from_ns =
		MAX(task->ledger.from_ns, growth(age_ns, sighting->from_ns));
}

static int deliver_lost(struct tracker *tracker, struct task *task,
			const struct sighting *sighting)
{
	const struct finish_state *finish = &task->finish;
	const struct account *before = &sighting->before;
	uint64_t count = growth(finish->settled.sleeps, before->sleeps);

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
			.end_ns = sighting->from_ns,
			.time_ns = MIN(lost_ns,
				       sighting->from_ns - finish->settled_ns),
			.count = MAX(count, 1) * COUNT_ONE,
		};
		int error;

		if (!lost.time_ns || !state_is_wanted(tracker, state))
			continue;
		lost.length_ns = lost.time_ns / MAX(count, 1);
		error = totals_deliver(tracker, task, &lost, NULL, MARKER_LOST);
		if (error)
			return error;
		count = 0;
	}
	return 0;
}

int totals_observe(struct tracker *tracker, struct task *task,
		   const struct sighting *sighting)
{
	struct finish_state *finish = &task->finish;
	uint64_t from_ns = tracker_clip(tracker, sighting->from_ns);
	uint64_t to_ns = tracker_clip(tracker, sighting->to_ns);
	int error = 0;

	from_ns = MAX(from_ns, task->thread.born_ns ? 0 : task->ledger.from_ns);
	if (from_ns > sighting->to_ns || to_ns < sighting->from_ns ||
	    to_ns < finish->latest_ns)
		return 0;
	if (!finish->has_base)
		set_base(task, sighting, from_ns);
	else if (!finish->latest_ns)
		set_birth(task, sighting);

	if (sighting->from_ns > finish->settled_ns) {
		if (tracker->gap_until_ns >= finish->settled_ns)
			error = deliver_lost(tracker, task, sighting);
		finish->settled = sighting->before;
		finish->settled_ns = sighting->from_ns;
	}
	finish->latest = account_at(sighting, to_ns);
	/* A sleep counts from its first moment, so that unfinished ones do. */
	finish->latest.sleeps += is_asleep(sighting);
	finish->latest_ns = to_ns;
	if (sighting->finished)
		totals_settle(task);
	return error;
}

void totals_settle(struct task *task)
{
	task->finish.settled = task->finish.latest;
	task->finish.settled_ns = task->finish.latest_ns;
}

/* Moves what a total has grown by into the ledger. */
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
	struct ledger *ledger = &task->ledger;
	uint64_t wanted_ns = 0;

	advance(&base->on_cpu_ns, latest->on_cpu_ns, &ledger->on_cpu_ns);
	advance(&base->off_ns[STATE_R], latest->off_ns[STATE_R],
		&ledger->preempted_ns);
	advance(&base->iowait_ns, latest->iowait_ns, &ledger->iowait_ns);
	advance(&base->runqueue_ns, latest->runqueue_ns, &ledger->runqueue_ns);
	advance(&base->sleeps, latest->sleeps, &ledger->sleeps);
	for (enum state state = 0; state < BLOCKED_STATE_COUNT; state++) {
		uint64_t grown = advance(&base->off_ns[state],
					 latest->off_ns[state],
					 &ledger->blocked_ns[state]);

		if (state_is_wanted(tracker, state))
			wanted_ns += grown;
		else
			ledger->filtered_ns += (int64_t)grown;
	}
	/* What the kernel's length filter refused is what did not arrive. */
	if (selection->min_ns || selection->max_ns)
		ledger->filtered_ns +=
			(int64_t)(wanted_ns - finish->delivered_ns);
	finish->delivered_ns = 0;
	ledger->to_ns = finish->latest_ns;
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
