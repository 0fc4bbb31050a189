// SPDX-License-Identifier: GPL-2.0
/* The finding about the one child process that a launched command mostly waited for. */
#include "cause/context.h"

/* The longest step of the child process that has most of the path. */
static const struct path_step *child_step(struct analysis_ctx *ctx)
{
	const struct path_step *best = NULL, *step;

	for (step = ctx->path.steps; step; step = step->hh.next)
		if (step->hop.task->process)
			step->hop.task->process->facts.path_ns += step->time_ns;
	for (step = ctx->path.steps; step; step = step->hh.next) {
		const struct graph_process *process = step->hop.task->process;
		const struct graph_process *leader =
			best ? best->hop.task->process : NULL;

		if (!process || process->pid == ctx->graph->info.command_pid ||
		    step->hop.wait_site->wait.kind == WAIT_CPU)
			continue;
		if (!best ||
		    (process == leader ?
			     step->time_ns > best->time_ns :
			     process->facts.path_ns > leader->facts.path_ns))
			best = step;
	}
	return best;
}

/* The time for which a thread was not waiting for another thread. */
static uint64_t task_work_ns(const struct graph_task *task)
{
	uint64_t waiting_ns = 0;

	for_each_thread_wait(site, task)
		if (!wait_site_has(site->wait_site, TRAIT_FINAL) ||
		    site->wait_site->facts.verdict == VERDICT_IDLE)
			waiting_ns += site->time_ns;
	return elapsed(waiting_ns, task->life_ns);
}

/* Whether the command would have ended much sooner without this child. */
static bool is_straggler(const struct analysis_ctx *ctx,
			 const struct graph_task *child, double child_ns)
{
	for_each_task(task, ctx->graph)
		if (task->process && task->process != child->process &&
		    !task_descends(child, task) &&
		    task->process->pid != ctx->graph->info.command_pid &&
		    (double)task_work_ns(task) * LEAD_FACTOR > child_ns)
			return false;
	return true;
}

/* Whether a finding about a wait will lead to this process. */
static bool is_blamed(const struct analysis_ctx *ctx,
		      const struct graph_process *process)
{
	for (const struct group *group = ctx->groups; group;
	     group = group->hh.next) {
		const struct chain_sum *chain_sum = group->chain_sum;
		const struct graph_task *task =
			chain_sum ?
				chain_sum->tasks[chain_sum->count - 1].leader :
				NULL;

		if (task && task->process == process &&
		    is_most((double)group->load.time_ns,
			    process->facts.path_ns))
			return true;
	}
	return false;
}

/* The path is of the whole run, and cannot be cut to a time range. */
static bool step_is_shown(const struct analysis_ctx *ctx,
			  const struct path_hop *hop)
{
	if (hop->task->hidden || !range_is_whole(ctx))
		return false;
	return hop->wait_site->key.stack ? hop->wait_site->facts.shown_ns :
					   !ctx->graph->scope.by_frame;
}

void child_report(struct analysis_ctx *ctx)
{
	struct finding finding = { .kind = FINDING_CHILD,
				   .threads = 1,
				   .of_ns = ctx->path.time_ns,
				   .spans = SPANS_COMMAND };
	const struct path_step *step = child_step(ctx);
	const struct graph_process *process = step ? step->hop.task->process :
						     NULL;

	if (!process || !step_is_shown(ctx, &step->hop) ||
	    process->facts.is_served ||
	    !wait_site_has(step->hop.wait_site, TRAIT_FINAL))
		return;
	finding.held_ns = process->facts.path_ns;
	if (!time_matters(ctx, finding.held_ns) ||
	    finding.held_ns < FINDING_SHARE * (double)finding.of_ns ||
	    !is_straggler(ctx, step->hop.task, finding.held_ns) ||
	    is_blamed(ctx, process))
		return;

	finding.time_ns = whole_ns(finding.held_ns);
	finding.subject = step_of_running(
		ctx,
		step_with_function(ctx,
				   step_in_chain(ctx, step->hop.task,
						 step->hop.wait_site),
				   step->hop.wait_site),
		step->hop.task, 0);
	finding.subject.actor = actor_of_process(ctx, process);
	/* The processes between the command and the child, such as a hook. */
	for (size_t i = 0;
	     i < LINEAGE_NAMED && (process = process->parent) &&
	     process->tasks && process->pid != ctx->graph->info.command_pid;
	     i++)
		finding.others[i] = actor_of_process(ctx, process);
	group_explain(step->hop.wait_site, step->time_ns);
	ctx_push(ctx, &ctx->diagnosis->findings, finding);
}
