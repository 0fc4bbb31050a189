// SPDX-License-Identifier: GPL-2.0
/* The findings about suspended tasks, where no finding about requests covers them. */
#include <math.h>

#include "cause/suspended.h"

/* Whether the site's process has a task at a wait that fits, for most of the time. */
static bool has_wait(const struct analysis_ctx *ctx, const struct wait_site *of,
		     bool (*fits)(const struct wait_site *site))
{
	double ns = 0;

	for_each_suspended(site, ctx)
		if (site->key.family == of->key.family && fits(site))
			ns += (double)site->time_ns;
	return is_most(ns, (double)ctx->range_ns);
}

static bool accepts(const struct wait_site *site)
{
	return site->wait.kind == WAIT_ACCEPT;
}

static bool joins_in_main(const struct wait_site *site)
{
	return site->wait.kind == WAIT_JOIN &&
	       stack_has(site->key.stack, "main.main");
}

/* Then the timers are in the tasks that the others queue for, and the queue is the finding. */
static bool contends(const struct wait_site *site)
{
	return site->facts.verdict == VERDICT_HARMFUL &&
	       wait_is_contention(site->wait.kind);
}

/* It may be what the command waits for, while the timers only tick. */
static bool rivals_timers(const struct wait_site *site)
{
	return site->wait.kind == WAIT_TIMER ?
		       stack_has(site->key.stack, REMARK(TASK_DETACHED)) :
		       site->wait.kind != WAIT_JOIN;
}

/* Timers are what let the command go on, and it waits for the tasks that set them. */
static bool awaits_timeouts(const struct analysis_ctx *ctx,
			    const struct wait_site *site)
{
	return site->suspended->thread->pid == ctx->graph->info.command_pid &&
	       is_most(ctx->path.timed_out_ns, (double)ctx->path.time_ns) &&
	       !has_wait(ctx, site, contends) &&
	       (has_wait(ctx, site, joins_in_main) ||
		!has_wait(ctx, site, rivals_timers));
}

/*
 * Findings about requests cover a server's tasks, except handlers that never get
 * their lock.
 */
static bool is_told_by_requests(const struct analysis_ctx *ctx,
				const struct group *group)
{
	const struct wait_site *site = group->largest;
	const struct graph_process *process =
		hash_find(ctx->graph->pids, site->suspended->thread->pid);
	double answered_ns = 0;

	for (const struct listener *listener = ctx->requests->listeners;
	     listener; listener = listener->hh.next)
		answered_ns += listener->facts.all.time_ns;
	return process && process->facts.is_served && !ctx->serves_itself &&
	       !(site->wait.serving && has_holder(site) &&
		 (double)group->all_ns > LEAD_FACTOR * answered_ns);
}

static bool group_matters(const struct analysis_ctx *ctx,
			  const struct group *group)
{
	const struct wait_site *site = group->largest;
	double ns = (double)group->all_ns, variance = 0, least_ns;

	for (const struct wait_site *each = group->sites; each;
	     each = each->facts.same_group)
		variance += each->suspended->variance;
	least_ns = ns - LEAST_ERRORS * sqrt(variance);
	if (!time_matters(ctx, ns) || least_ns < 0 ||
	    is_told_by_requests(ctx, group))
		return false;
	/* Samples do not tell how long each wait is, so only their number counts. */
	if (!wait_is_contention(site->wait.kind) &&
	    least_ns < CONTENDED_WAITERS * (double)ctx->range_ns)
		return false;
	if (site->facts.verdict == VERDICT_UNKNOWN)
		return (site->wait.kind == WAIT_TIMER ||
			site->wait.kind == WAIT_QUEUE_GET) &&
		       site->wait.function && awaits_timeouts(ctx, site);
	/* A client may hand its connection to a task in the same way as a server. */
	if (site->facts.evidence == EVIDENCE_IN_REQUEST &&
	    stack_has(site->key.stack, REMARK(TASK_CONNECTION)))
		return has_wait(ctx, site, accepts);
	/* Outside a server's handlers, tasks follow streams, and make things ahead of need. */
	return site->facts.verdict == VERDICT_HARMFUL &&
	       ((site->wait.kind != WAIT_SOCKET_READ &&
		 site->wait.kind != WAIT_QUEUE_PUT) ||
		site->wait.serving || ctx->graph->info.command_pid ||
		!has_wait(ctx, site, accepts));
}

static void group_report(struct analysis_ctx *ctx, const struct group *group)
{
	const struct thread *thread = group->largest->suspended->thread;
	struct burden_list list = {};
	struct finding finding = { .kind = FINDING_WAIT,
				   .pid = thread->pid,
				   .time_ns = group->all_ns,
				   .held_ns = (double)group->all_ns,
				   .wait.tasks = share((double)group->all_ns,
						       (double)ctx->range_ns) };

	for (struct wait_site *site = group->sites; site;
	     site = site->facts.same_group)
		burdens_add(ctx, &list, site, (double)site->time_ns);
	finding_describe(ctx, &finding, NULL, &list, NULL);
	finding.subject.actor = (struct actor){ thread->comm, thread->pid, 0 };
	for_each_suspended(site, ctx)
		if (site->suspended->thread == thread &&
		    site->facts.verdict != VERDICT_IDLE)
			finding.of_ns += site->time_ns;
	/* The time of the path that timers ended is theirs, and the rest is the others'. */
	if (awaits_timeouts(ctx, group->largest)) {
		finding.spans = SPANS_COMMAND;
		finding.held_ns = MIN(finding.held_ns,
				      group->key.is_harmful ?
					      (double)ctx->path.time_ns -
						      ctx->path.timed_out_ns :
					      ctx->path.timed_out_ns);
	}
	if (finding.spans != SPANS_COMMAND ||
	    wait_is_contention(group->key.kind) ||
	    finding.held_ns >= FINDING_SHARE * (double)ctx->path.time_ns)
		ctx_push(ctx, &ctx->diagnosis->findings, finding);
	array_deinit(&list.burdens);
}

void suspended_report(struct analysis_ctx *ctx)
{
	/* A poller says nothing, unless it has an upstream that the tasks do not show. */
	for_each_wait_site(site, ctx->graph)
		if (ctx->shown.suspended_count && site->facts.group &&
		    is_poller(site) &&
		    (!site->wait.function ||
		     object_type(site->facts.group->key.object) !=
			     OBJECT_SOCKET_CLIENT))
			site->facts.group->explained = true;
	for (const struct group *group = ctx->groups; group;
	     group = group->hh.next)
		if (group->largest && group->largest->suspended &&
		    group_matters(ctx, group))
			group_report(ctx, group);
}
