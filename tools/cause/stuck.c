// SPDX-License-Identifier: GPL-2.0
/* Threads whose last sleep never ended, hangs, and deadlocks among those threads. */
#include <float.h>

#include "cause/context.h"
#include "graph/cycle.h"

static bool is_shown(const struct graph_task *task)
{
	return !task->hidden && task->latest.wait_site->facts.shown_ns;
}

static void report_cycle(void *context, const struct graph_task *first)
{
	struct analysis_ctx *ctx = context;
	struct finding finding = { .kind = FINDING_DEADLOCK,
				   .of_ns = ctx->diagnosis->window_ns,
				   .spans = ctx->spans,
				   .wait.stack =
					   first->latest.wait_site->key.stack };
	uint64_t from_ns = 0, to_ns = UINT64_MAX;
	const struct graph_task *task = first;
	bool shown = false;

	do {
		shown |= is_shown(task);
		from_ns = MAX(from_ns, task->latest.start_ns);
		to_ns = MIN(to_ns, task->latest.end_ns);
		if (finding.threads < CHAIN_LIMIT)
			finding.chain.steps[finding.chain.count++] =
				step_of(ctx, task, task->latest.wait_site);
		task = task_blocker(ctx->graph, task);
		if (finding.threads++ < CHAIN_LIMIT)
			finding.others[0] = actor_of_task(ctx, task);
	} while (task != first);

	finding.time_ns = finding.chain.time_ns = elapsed(from_ns, to_ns);
	if (!shown || finding.time_ns < DEADLOCK_LEAST_NS)
		return;
	do {
		group_explain(task->latest.wait_site, DBL_MAX);
		finding_add_site(ctx, &finding, task->latest.wait_site);
		task = task_blocker(ctx->graph, task);
	} while (task != first);
	finding.subject = finding.chain.steps[0];
	ctx_push(ctx, &ctx->diagnosis->findings, finding);
}

void hangs_report(struct analysis_ctx *ctx)
{
	struct diagnosis *diagnosis = ctx->diagnosis;

	for (const struct listener *listener = ctx->requests->listeners;
	     listener; listener = listener->hh.next)
		diagnosis->hang_ns =
			MAX(diagnosis->hang_ns, listener->facts.oldest_ns);
	for_each_task(task, ctx->graph) {
		const struct latest *latest = &task->latest;

		if (task->exit_ns || task->hidden ||
		    !task_never_resumed(task) || latest->length_ns < HANG_NS ||
		    latest->wait_site->facts.evidence != EVIDENCE_HARMFUL_KIND)
			continue;
		task->facts.is_hung = true;
		ctx_push(ctx, &diagnosis->hung_threads, task->id);
		diagnosis->hang_ns = MAX(diagnosis->hang_ns, latest->length_ns);
	}
}

/* A thread that was launched had to start up first. */
static bool is_stuck(const struct analysis_ctx *ctx,
		     const struct graph_task *task)
{
	const struct latest *latest = &task->latest;
	double ns = (double)elapsed(latest->start_ns, latest->end_ns);

	if (!task_never_resumed(task) ||
	    ns < MOST_SHARE * (double)ctx->diagnosis->window_ns ||
	    ns < (1 - FINDING_SHARE) * (double)task->life_ns)
		return false;
	if (latest->unfinished || latest->owner_tid)
		return true;
	/*
	 * The thread was told to stop, or was killed, and did not get what it waited
	 * for.
	 */
	return task != task->process->leader &&
	       !wait_site_has(latest->wait_site, TRAIT_FINAL) &&
	       latest->wait_site->wait.kind != WAIT_JOIN &&
	       latest->wait_site->wait.kind != WAIT_CHILD &&
	       !is_most_of(latest->wait_site,
			   (double)latest->wait_site->peer_ns);
}

static int stuck_compare(const void *left, const void *right)
{
	const struct stuck_thread *a = left, *b = right;

	if (a->verdict != b->verdict)
		return a->verdict < b->verdict ? -1 : 1;
	return step_compare(&a->step, &b->step) ?:
		       (a->step.actor.tid > b->step.actor.tid) -
			       (a->step.actor.tid < b->step.actor.tid);
}

void stuck_report(struct analysis_ctx *ctx)
{
	struct diagnosis *diagnosis = ctx->diagnosis;

	graph_find_cycles(ctx->graph, report_cycle, ctx);
	for (const struct graph_task *task = ctx->graph->tasks; task;
	     task = task->hh.next) {
		const struct graph_task *owner;
		struct stuck_thread stuck;

		if (!is_stuck(ctx, task) || !is_shown(task))
			continue;
		owner = graph_owner(ctx->graph, task);
		stuck = (struct stuck_thread){
			.step = step_of(ctx, task, task->latest.wait_site),
			.verdict = task->latest.wait_site->facts.verdict,
			.owner_tid = owner ? owner->tid :
					     task->latest.owner_tid,
		};
		ctx_push(ctx, &diagnosis->stuck, stuck);
	}
	if (diagnosis->stuck.count)
		qsort(diagnosis->stuck.items, diagnosis->stuck.count,
		      sizeof(struct stuck_thread), stuck_compare);
}
