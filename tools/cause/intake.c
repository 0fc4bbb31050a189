// SPDX-License-Identifier: GPL-2.0
#include "cause/intake.h"

#include "base/duration.h"
#include "base/macros.h"
#include "cause/chain.h"
#include "cause/path.h"

/* How soon after a child's exit a wait for any event is put down to it. */
#define EXIT_ECHO_NS (50 * NS_PER_MS)

/*
 * A thread's events end before its exit wakes whoever waits for it. The waker is
 * then the thread or child that exited last during the sleep.
 */
static struct task *exited_waker(const struct task *task,
				 const struct episode *episode)
{
	struct task *exited = task->process->last_child_exit;
	uint64_t since_ns = episode->start_ns;

	switch (episode->spot->wait.kind) {
	case WAIT_JOIN:
		exited = task->process->last_exit;
		break;
	case WAIT_CHILD:
		break;
	case WAIT_POLL:
	case WAIT_PIPE_READ:
	case WAIT_SIGNAL:
	case WAIT_OTHER:
		since_ns =
			MAX(since_ns, elapsed(EXIT_ECHO_NS, episode->wake_ns));
		break;
	default:
		return NULL;
	}
	return exited && exited->exit_ns >= since_ns ? exited : NULL;
}

static int find_waker(struct model *model, struct task *task,
		      const struct sleep *sleep, struct episode *episode)
{
	const struct waker *waker = &sleep->waker;

	if (waker->thread_id) {
		episode->waker = model_waker(model, waker);
		return episode->waker ? 0 : -ENOMEM;
	}
	if (waker->kind == WAKER_TASK) {
		struct task *exited = model_find_tid(model, waker->tid);

		if (exited && exited->exit_ns >= episode->start_ns)
			episode->waker = exited;
	} else if (waker->kind == WAKER_UNKNOWN &&
		   !(sleep->flags & (SLEEP_UNFINISHED | SLEEP_AGGREGATE))) {
		episode->waker = exited_waker(task, episode);
	}
	return 0;
}

/*
 * A sleep that its object's holder did not end is still that holder's doing. The
 * holder's own sleep may be yet to come in the stream, so the charge waits.
 */
static bool awaits_holder(const struct sleep *sleep,
			  const struct episode *episode)
{
	const struct task *waker = episode->waker;

	if (!sleep->owner_tid)
		return false;
	if (!waker)
		return true;
	return spot_has(episode->spot, TRAIT_LOCK) &&
	       (waker->inner_tid ?: waker->tid) != sleep->owner_tid;
}

static void count_sleep(struct site *site, const struct sleep *sleep,
			const struct episode *episode)
{
	struct spot *spot = site->spot;
	enum waker_kind kind = sleep->waker.kind;

	site->time_ns += sleep->time_ns;
	if (sleep->flags & SLEEP_AGGREGATE)
		site->summed_ns += sleep->time_ns;
	spot->time_ns += sleep->time_ns;
	if (sleep->flags & SLEEP_AGGREGATE &&
	    (episode->waker || sleep->owner_tid))
		spot->summed_ns += sleep->time_ns;
	if (awaits_holder(sleep, episode))
		spot->held_ns += sleep->time_ns;
	if (sleep->flags & SLEEP_UNFINISHED)
		return;
	spot->count += sleep->count;
	site->count += sleep->count;
	if (sleep->flags & SLEEP_HAS_RUNQUEUE) {
		spot->timed_ns += (double)sleep->time_ns;
		spot->queued_ns +=
			(double)(episode->end_ns - episode->wake_ns) *
			episode->weight;
	}

	if (episode->waker) {
		episode->waker->wakes += sleep->count;

		if (!task_descends(site->key.task, episode->waker))
			spot->peer_ns += sleep->time_ns;
	} else if (kind < WAKER_KIND_COUNT) {
		spot->outside_ns[kind] += sleep->time_ns;
		if (sleep->waker.comm)
			vote_cast(&spot->outsider, sleep->waker.comm,
				  (double)sleep->time_ns);
	}
}

/* Chains that pass through the sleep go on to the holder too. */
static void resolve_pending(const struct model *model, struct task *task)
{
	struct episode *last = task_episode(task, 0);

	if (!task->pending.spot)
		return;
	task->pending.waker = model_owner(model, task) ?: task->pending.waker;
	if (last && last->start_ns == task->pending.start_ns)
		last->waker = task->pending.waker;
}

static int charge_pending(struct model *model, struct task *task)
{
	struct episode episode = task->pending;

	if (!episode.spot)
		return 0;
	task->pending.spot = NULL;
	return chain_charge(model, task, &episode);
}

static int charge_sleep(struct model *model, struct task *task,
			const struct sleep *sleep,
			const struct episode *episode)
{
	int error;

	resolve_pending(model, task);
	error = charge_pending(model, task);
	if (error)
		return error;
	if (!(sleep->flags & SLEEP_CONTINUED) || !task->latest.spot)
		task->latest.start_ns = sleep->start_ns;
	task->latest.spot = episode->spot;
	task->latest.end_ns = sleep->end_ns;
	task->latest.owner_tid = sleep->owner_tid;
	task->latest.unfinished = sleep->flags & SLEEP_UNFINISHED;

	if (!awaits_holder(sleep, episode))
		return chain_charge(model, task, episode);
	task->pending = *episode;
	return 0;
}

static int place_sleep(struct model *model, struct task *task,
		       const struct sleep *sleep, struct episode episode)
{
	struct episode *last = task_episode(task, 0);
	bool linked = model->info.knows & KNOWS_WAKER_STACKS;
	int error;

	/* It has come both as a link and as a sleep. */
	if (last && last->start_ns == episode.start_ns) {
		if (sleep->stack) {
			last->spot = episode.spot;
			last->partial = false;
		}
		return 0;
	}
	if (linked)
		episode.weight = 1;

	if (!model->info.command_pid)
		error = 0;
	else if (episode.weight > 1)
		error = path_add_estimate(model, task, episode.spot,
					  episode.end_ns, sleep->time_ns);
	else
		error = path_add_sleep(model, task, &episode);
	return error ?: task_remember(task, &episode);
}

static struct episode episode_of(const struct sleep *sleep, struct spot *spot)
{
	uint64_t length_ns = elapsed(sleep->start_ns, sleep->end_ns);
	struct episode episode = {
		.start_ns = sleep->start_ns,
		.wake_ns = sleep->start_ns + length_ns,
		.end_ns = sleep->start_ns + length_ns,
		.spot = spot,
		.weight = 1,
		.partial = !sleep->stack,
	};

	if (sleep->flags & SLEEP_HAS_RUNQUEUE)
		episode.wake_ns -= MIN(sleep->runqueue_ns, length_ns);
	if (sleep->stack && length_ns && sleep->time_ns > length_ns) {
		episode.weight = (float)sleep->time_ns / (float)length_ns;
		episode.partial = true;
	}
	return episode;
}

static int take_aggregate(struct model *model, struct task *task,
			  const struct sleep *sleep, struct spot *spot)
{
	if (model->info.knows & KNOWS_WAKER_STACKS)
		return 0;
	model->partial = true;
	if (!model->info.command_pid)
		return 0;
	return path_add_estimate(model, task, spot, sleep->end_ns,
				 sleep->time_ns);
}

int intake_sleep(struct model *model, const struct sleep *sleep)
{
	struct site *site = NULL;
	struct episode episode;
	struct spot **likely;
	struct task *task;
	int error;

	if (sleep->kind != SLEEP_BLOCKED)
		return 0;
	task = model_task(model, sleep->thread);
	if (!task)
		return -ENOMEM;

	likely = &task->likely[sleep->state == STATE_D]
			      [sleep->waker.thread_id != 0];
	if (sleep->stack) {
		site = model_site(model, task, sleep);
		if (!site)
			return -ENOMEM;
		if (!(sleep->flags & SLEEP_STACK_LOST))
			*likely = site->spot;
	}
	episode = episode_of(sleep, site    ? site->spot :
				    *likely ?:
					      &model->unseen);
	error = find_waker(model, task, sleep, &episode);
	if (error)
		return error;
	if (!site)
		return place_sleep(model, task, sleep, episode);

	count_sleep(site, sleep, &episode);
	if (sleep->flags & SLEEP_AGGREGATE)
		return take_aggregate(model, task, sleep, site->spot);
	if (episode.partial && !(model->info.knows & KNOWS_WAKER_STACKS))
		model->partial = true;
	error = charge_sleep(model, task, sleep, &episode);
	return error ?: place_sleep(model, task, sleep, episode);
}

int intake_settle(struct model *model)
{
	int error = 0;

	for (struct task *task = model->tasks; task; task = task->hh.next)
		resolve_pending(model, task);

	for (struct task *task = model->tasks; task && !error;
	     task = task->hh.next)
		error = charge_pending(model, task);
	return error;
}
