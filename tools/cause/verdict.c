// SPDX-License-Identifier: GPL-2.0
/* Idle, harmful, or cannot tell. docs/findings.md states these rules. */
#include "cause/analysis_ctx.h"

/* Children are dear, so fewer waits for them make a loop. */
#define CHILD_COUNT (3 * COUNT_ONE)
/* A loop of shorter sleeps is more likely to poll than to keep house. */
#define TICK_NS (20 * NS_PER_MS)

static bool on_path(const struct analysis_ctx *ctx,
		    const struct wait_site *wait_site)
{
	return wait_site->path_ns >
	       FINDING_SHARE * (double)ctx->diagnosis->window_ns;
}

/* Whether the threads that do not sleep here kept a CPU half busy. */
static bool others_worked(const struct analysis_ctx *ctx,
			  const struct wait_site *wait_site)
{
	uint64_t runnable_ns = 0;

	for (const struct model_task *task = ctx->model->tasks; task;
	     task = task->hh.next) {
		const struct thread_wait *site = task->sites;

		while (site && site->wait_site != wait_site)
			site = site->same_task;
		if (!site)
			runnable_ns += task->on_cpu_ns + task->preempted_ns;
	}
	return runnable_ns > ctx->diagnosis->window_ns / 2;
}

/*
 * A loop of sleeps that the command's end waited for is harmful, unless it paces
 * the work of other threads or only watches it.
 */
static enum verdict judge_timer(const struct analysis_ctx *ctx,
				const struct wait_site *wait_site)
{
	if (!ctx->path.count)
		return VERDICT_UNKNOWN;
	if (!on_path(ctx, wait_site))
		return wait_site->count >= LOOP_COUNT &&
				       !wait_site->of_main_thread &&
				       wait_site->time_ns / (wait_site->count /
							     COUNT_ONE) >=
					       TICK_NS ?
			       VERDICT_IDLE :
			       VERDICT_UNKNOWN;
	if (wait_site->count < LOOP_COUNT ||
	    wait_site->wakes >= wait_site->count / 2 ||
	    others_worked(ctx, wait_site))
		return VERDICT_UNKNOWN;
	return VERDICT_HARMFUL;
}

/* A wait for work: a pool's, or one that only the thread's own starter ends. */
static enum verdict judge_event(const struct analysis_ctx *ctx,
				const struct wait_site *wait_site)
{
	uint64_t peer_ns = wait_site->peer_ns;

	if (wait_site->of_main_thread || on_path(ctx, wait_site))
		return VERDICT_UNKNOWN;
	if (!(ctx->model->info.capabilities & CAPABILITY_WAKERS))
		peer_ns += wait_site->outside_ns[WAKER_UNKNOWN];
	if (wait_site->wait.kind == WAIT_POLL || wait_site->threads > 1 ||
	    peer_ns <= wait_site->time_ns / 2)
		return VERDICT_IDLE;
	return VERDICT_UNKNOWN;
}

/* A client waits for answers, and a server for questions. */
static enum verdict judge_socket(const struct analysis_ctx *ctx,
				 const struct wait_site *wait_site)
{
	bool repeated = wait_site->count >= LOOP_COUNT;
	bool needed = wait_site->count &&
		      (wait_site->of_main_thread || on_path(ctx, wait_site));

	if (object_type(wait_site->key.object) == OBJECT_SOCKET_SERVER)
		return VERDICT_IDLE;
	if (needed || (repeated && object_type(wait_site->key.object) ==
					   OBJECT_SOCKET_CLIENT))
		return VERDICT_HARMFUL;
	if (repeated && wait_site->key.object &&
	    wait_site->peer_ns > wait_site->time_ns / 2)
		return VERDICT_HARMFUL;
	return wait_site->key.object || !repeated ?
		       judge_event(ctx, wait_site) :
		       VERDICT_UNKNOWN;
}

static bool path_leaves_command(const struct analysis_ctx *ctx)
{
	for (unsigned int i = 0; i < ctx->path.count; i++) {
		const struct leg *leg = &ctx->path.legs[i];

		if (leg->task->process &&
		    leg->task->process->pid != ctx->model->info.command_pid)
			return true;
	}
	return false;
}

/* Children that compute on the critical path are the work, and no waste. */
static enum verdict judge_child(const struct analysis_ctx *ctx,
				const struct wait_site *wait_site)
{
	bool driven = wait_site->of_main_thread || path_leaves_command(ctx);

	if (wait_site->count < CHILD_COUNT ||
	    (driven && others_worked(ctx, wait_site)))
		return VERDICT_UNKNOWN;
	return VERDICT_HARMFUL;
}

static enum verdict judge(const struct analysis_ctx *ctx,
			  const struct wait_site *wait_site)
{
	switch (wait_site->wait.kind) {
	case WAIT_TIMER:
		return judge_timer(ctx, wait_site);
	case WAIT_CHILD:
		return judge_child(ctx, wait_site);
	case WAIT_SOCKET_READ:
		return judge_socket(ctx, wait_site);
	case WAIT_CONDITION:
	case WAIT_SEMAPHORE:
	case WAIT_PIPE_READ:
	case WAIT_POLL:
		return judge_event(ctx, wait_site);
	default:
		return wait_class(wait_site->wait.kind)->verdict;
	}
}

static void blame_links(const struct link *link)
{
	for (; link; link = link->next) {
		link->wait_site->held_up_ns += link->time_ns;
		blame_links(link->children);
	}
}

static void gather_circumstances(struct analysis_ctx *ctx)
{
	struct model *model = ctx->model;
	const struct model_task *main_task = model_main_task(model);

	for (struct wait_site *wait_site = model->wait_sites; wait_site;
	     wait_site = wait_site->hh.next) {
		wait_site->of_main_thread = false;
		wait_site->path_ns = 0;
		wait_site->held_up_ns = 0;
		wait_site->wakes = 0;
		wait_site->group = NULL;
	}
	for (unsigned int i = 0; i < ctx->path.count; i++)
		ctx->path.legs[i].wait_site->path_ns +=
			ctx->path.legs[i].time_ns;
	for (const struct model_task *task = model->tasks; task;
	     task = task->hh.next) {
		for (const struct thread_wait *site = task->sites; site;
		     site = site->same_task) {
			site->wait_site->of_main_thread |= task == main_task;
			site->wait_site->wakes += task->wakes;
		}
	}
}

void verdicts_decide(struct analysis_ctx *ctx)
{
	struct model *model = ctx->model;

	gather_circumstances(ctx);
	for (struct wait_site *wait_site = model->wait_sites; wait_site;
	     wait_site = wait_site->hh.next) {
		wait_site->verdict = judge(ctx, wait_site);
		if (wait_site->verdict == VERDICT_HARMFUL && wait_site->chains)
			blame_links(wait_site->chains->children);
	}
	/* Any wait is harmful if a harmful one mostly waited for it. */
	for (struct wait_site *wait_site = model->wait_sites; wait_site;
	     wait_site = wait_site->hh.next)
		if (wait_site->held_up_ns > (double)wait_site->time_ns / 2)
			wait_site->verdict = VERDICT_HARMFUL;

	for (struct model_task *task = model->tasks; task;
	     task = task->hh.next) {
		task->idle_ns = 0;
		for (const struct thread_wait *site = task->sites; site;
		     site = site->same_task)
			if (site->wait_site->verdict == VERDICT_IDLE)
				task->idle_ns += site->time_ns;
	}
}
