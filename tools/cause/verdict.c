// SPDX-License-Identifier: GPL-2.0
/* Idle, harmful, or cannot tell. docs/findings.md states these rules. */
#include "cause/inquiry.h"

/* Children are dear, so fewer waits for them make a loop. */
#define CHILD_COUNT (3 * COUNT_ONE)
/* A loop of shorter sleeps is more likely to poll than to keep house. */
#define TICK_NS (20 * NS_PER_MS)

static bool on_path(const struct inquiry *inquiry, const struct spot *spot)
{
	return spot->path_ns >
	       FINDING_SHARE * (double)inquiry->diagnosis->window_ns;
}

/* Whether the threads that do not sleep here kept a CPU half busy. */
static bool others_worked(const struct inquiry *inquiry,
			  const struct spot *spot)
{
	uint64_t runnable_ns = 0;

	for (const struct task *task = inquiry->model->tasks; task;
	     task = task->hh.next) {
		const struct site *site = task->sites;

		while (site && site->spot != spot)
			site = site->same_task;
		if (!site)
			runnable_ns += task->on_cpu_ns + task->preempted_ns;
	}
	return runnable_ns > inquiry->diagnosis->window_ns / 2;
}

/*
 * A loop of sleeps that the command's end waited for is harmful, unless it paces
 * the work of other threads or only watches it.
 */
static enum verdict judge_timer(const struct inquiry *inquiry,
				const struct spot *spot)
{
	if (!inquiry->path.count)
		return VERDICT_UNKNOWN;
	if (!on_path(inquiry, spot))
		return spot->count >= LOOP_COUNT && !spot->of_main_thread &&
				       spot->time_ns / (spot->count /
							COUNT_ONE) >=
					       TICK_NS ?
			       VERDICT_IDLE :
			       VERDICT_UNKNOWN;
	if (spot->count < LOOP_COUNT || spot->wakes >= spot->count / 2 ||
	    others_worked(inquiry, spot))
		return VERDICT_UNKNOWN;
	return VERDICT_HARMFUL;
}

/* A wait for work: a pool's, or one that only the thread's own starter ends. */
static enum verdict judge_event(const struct inquiry *inquiry,
				const struct spot *spot)
{
	uint64_t peer_ns = spot->peer_ns;

	if (spot->of_main_thread || on_path(inquiry, spot))
		return VERDICT_UNKNOWN;
	if (!(inquiry->model->info.knows & KNOWS_WAKERS))
		peer_ns += spot->outside_ns[WAKER_UNKNOWN];
	if (spot->wait.kind == WAIT_POLL || spot->threads > 1 ||
	    peer_ns <= spot->time_ns / 2)
		return VERDICT_IDLE;
	return VERDICT_UNKNOWN;
}

/* A client waits for answers, and a server for questions. */
static enum verdict judge_socket(const struct inquiry *inquiry,
				 const struct spot *spot)
{
	bool repeated = spot->count >= LOOP_COUNT;
	bool needed = spot->count &&
		      (spot->of_main_thread || on_path(inquiry, spot));

	if (object_type(spot->key.object) == OBJECT_SOCKET_SERVER)
		return VERDICT_IDLE;
	if (needed ||
	    (repeated && object_type(spot->key.object) == OBJECT_SOCKET_CLIENT))
		return VERDICT_HARMFUL;
	if (repeated && spot->key.object && spot->peer_ns > spot->time_ns / 2)
		return VERDICT_HARMFUL;
	return spot->key.object || !repeated ? judge_event(inquiry, spot) :
					       VERDICT_UNKNOWN;
}

static bool path_leaves_command(const struct inquiry *inquiry)
{
	for (unsigned int i = 0; i < inquiry->path.count; i++) {
		const struct leg *leg = &inquiry->path.legs[i];

		if (leg->task->process &&
		    leg->task->process->pid != inquiry->model->info.command_pid)
			return true;
	}
	return false;
}

/* Children that compute on the critical path are the work, and no waste. */
static enum verdict judge_child(const struct inquiry *inquiry,
				const struct spot *spot)
{
	bool driven = spot->of_main_thread || path_leaves_command(inquiry);

	if (spot->count < CHILD_COUNT ||
	    (driven && others_worked(inquiry, spot)))
		return VERDICT_UNKNOWN;
	return VERDICT_HARMFUL;
}

static enum verdict judge(const struct inquiry *inquiry,
			  const struct spot *spot)
{
	switch (spot->wait.kind) {
	case WAIT_TIMER:
		return judge_timer(inquiry, spot);
	case WAIT_CHILD:
		return judge_child(inquiry, spot);
	case WAIT_SOCKET_READ:
		return judge_socket(inquiry, spot);
	case WAIT_CONDITION:
	case WAIT_SEMAPHORE:
	case WAIT_PIPE_READ:
	case WAIT_POLL:
		return judge_event(inquiry, spot);
	default:
		return wait_class(spot->wait.kind)->verdict;
	}
}

static void blame_links(const struct link *link)
{
	for (; link; link = link->next) {
		link->spot->held_up_ns += link->time_ns;
		blame_links(link->children);
	}
}

static void gather_circumstances(struct inquiry *inquiry)
{
	struct model *model = inquiry->model;
	const struct task *main_task = model_main_task(model);

	for (struct spot *spot = model->spots; spot; spot = spot->hh.next) {
		spot->of_main_thread = false;
		spot->path_ns = 0;
		spot->held_up_ns = 0;
		spot->wakes = 0;
		spot->group = NULL;
	}
	for (unsigned int i = 0; i < inquiry->path.count; i++)
		inquiry->path.legs[i].spot->path_ns +=
			inquiry->path.legs[i].time_ns;
	for (const struct task *task = model->tasks; task;
	     task = task->hh.next) {
		for (const struct site *site = task->sites; site;
		     site = site->same_task) {
			site->spot->of_main_thread |= task == main_task;
			site->spot->wakes += task->wakes;
		}
	}
}

void verdicts_decide(struct inquiry *inquiry)
{
	struct model *model = inquiry->model;

	gather_circumstances(inquiry);
	for (struct spot *spot = model->spots; spot; spot = spot->hh.next) {
		spot->verdict = judge(inquiry, spot);
		if (spot->verdict == VERDICT_HARMFUL && spot->chains)
			blame_links(spot->chains->children);
	}
	/* Any wait is harmful if a harmful one mostly waited for it. */
	for (struct spot *spot = model->spots; spot; spot = spot->hh.next)
		if (spot->held_up_ns > (double)spot->time_ns / 2)
			spot->verdict = VERDICT_HARMFUL;

	for (struct task *task = model->tasks; task; task = task->hh.next) {
		task->idle_ns = 0;
		for (const struct site *site = task->sites; site;
		     site = site->same_task)
			if (site->spot->verdict == VERDICT_IDLE)
				task->idle_ns += site->time_ns;
	}
}
