// SPDX-License-Identifier: GPL-2.0
/*
 * The slow stage of a pipeline. One thread that waits for a busy one may be its helper.
 * When two different waits hang on it, and it did not start both threads, it is a bottleneck.
 */
#include <float.h>

#include "cause/context.h"

static bool is_handover(const struct wait_site *wait_site)
{
	switch (wait_site->wait.kind) {
	case WAIT_CONDITION:
	case WAIT_SEMAPHORE:
	case WAIT_FUTEX:
	case WAIT_PARK:
	case WAIT_QUEUE_GET:
	case WAIT_PIPE_READ:
		return wait_site->chains &&
		       wait_site->count >= RARITY * COUNT_ONE;
	default:
		return false;
	}
}

/* The step that most of a wait site's time waited for, if one thread's mostly. */
static const struct link *main_link(struct analysis_ctx *ctx,
				    const struct wait_site *wait_site)
{
	const struct link *best = NULL;

	if (!is_handover(wait_site) ||
	    !is_most((double)wait_site->time_ns,
		     (double)ctx->diagnosis->window_ns) ||
	    evidence_class(own_evidence(ctx, wait_site))->verdict ==
		    VERDICT_HARMFUL)
		return NULL;
	for (const struct link *link = wait_site->chains->children; link;
	     link = link->next)
		if (link->wait_site->wait.kind != WAIT_CPU &&
		    (!best || link->time_ns > best->time_ns))
			best = link;
	if (!best ||
	    best->time_ns < FINDING_SHARE * wait_site->chains->time_ns ||
	    !is_most(best->task.margin, best->time_ns))
		return NULL;
	return best;
}

static bool is_saturated(const struct graph_task *task)
{
	uint64_t waiting_ns = 0;

	for_each_thread_wait(site, task)
		if (!wait_site_has(site->wait_site, TRAIT_FINAL))
			waiting_ns += site->time_ns;
	return (double)waiting_ns < SMALL_SHARE * (double)task->life_ns;
}

void stages_find(struct analysis_ctx *ctx)
{
	for_each_wait_site(wait_site, ctx->graph) {
		const struct link *link = main_link(ctx, wait_site);
		struct graph_task *task =
			link ? (struct graph_task *)link->task.leader : NULL;
		struct wait_site *first = task ? task->facts.waiter : NULL;

		if (!task || !is_saturated(task))
			continue;
		if (!first) {
			task->facts.waiter = wait_site;
		} else if (first->chains &&
			   first->key.stack != wait_site->key.stack &&
			   first->chains->task.leader !=
				   wait_site->chains->task.leader &&
			   is_most((double)(first->peer_ns + wait_site->peer_ns),
				   (double)MIN(first->time_ns,
					       wait_site->time_ns))) {
			ctx_push(
				ctx, &ctx->stages,
				((struct stage){ { first, wait_site }, link }));
			first->facts.awaits_stage =
				wait_site->facts.awaits_stage = true;
			link->wait_site->facts.is_stage = true;
			task->facts.waiter = &ctx->graph->unseen;
		}
	}
}

static double task_path_ns(const struct analysis_ctx *ctx,
			   const struct graph_task *task)
{
	double ns = 0;

	for (const struct path_step *step = ctx->path.steps; step;
	     step = step->hh.next)
		ns += step->hop.task == task ? step->time_ns : 0;
	return ns;
}

void stages_report(struct analysis_ctx *ctx)
{
	array_for_each(stage, &ctx->stages) {
		const struct graph_task *task = stage->slow->task.leader;
		struct finding finding = {
			.kind = FINDING_BOTTLENECK,
			.subject = step_of_running(
				ctx,
				step_in_chain(ctx, task,
					      stage->slow->wait_site),
				task, 0),
			.spans = ctx->spans
		};
		bool is_shown = !task->process ||
				!task->process->facts.is_served;

		for (size_t i = 0; i < ARRAY_SIZE(stage->waits); i++) {
			const struct wait_site *wait_site = stage->waits[i];

			finding.stages[i] = (struct timed_step){
				step_of(ctx, wait_site->chains->task.leader,
					wait_site),
				wait_site->facts.shown_ns
			};
			finding.threads += wait_site->threads;
			finding.time_ns += wait_site->facts.shown_ns;
			is_shown &= is_most((double)wait_site->facts.shown_ns,
					    (double)ctx->range_ns);
		}
		if (!is_shown)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(stage->waits); i++) {
			group_explain(stage->waits[i], DBL_MAX);
			finding_add_site(ctx, &finding, stage->waits[i]);
		}
		group_explain(stage->slow->wait_site, DBL_MAX);
		finding.of_ns = ctx->range_ns * finding.threads;
		finding.held_ns = ctx->spans == SPANS_COMMAND ?
					  task_path_ns(ctx, task) :
					  (double)finding.time_ns;
		ctx_push(ctx, &ctx->diagnosis->findings, finding);
	}
}
