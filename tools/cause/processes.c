// SPDX-License-Identifier: GPL-2.0
/* A launched command's critical path and its tree of processes. */
#include "cause/analysis_ctx.h"

#include <string.h>

static void path_insert(struct analysis_ctx *ctx, const struct model_task *task,
			const struct wait_site *wait_site, double ns)
{
	struct timed_step step = { step_of(ctx, task, wait_site),
				   whole_ns(ns) };
	struct diagnosis *diagnosis = ctx->diagnosis;
	size_t i;

	if (wait_site == &ctx->model->unseen ||
	    wait_site == &ctx->model->filtered)
		step.step.doing = say_step(ctx, task, wait_site);
	for (i = 0; i < diagnosis->path.count; i++) {
		const struct step *other = &diagnosis->path.items[i].step;

		if (strcmp(other->actor.name, step.step.actor.name) != 0 ||
		    strcmp(other->doing, step.step.doing) != 0)
			continue;
		if (other->actor.tid != step.step.actor.tid)
			step.step.actor =
				(struct actor){ .name = other->actor.name };
		break;
	}
	if (i < diagnosis->path.count)
		step.time_ns += diagnosis->path.items[i].time_ns;
	else if (step.time_ns)
		ctx_push(ctx, &diagnosis->path, step);
	if (i == diagnosis->path.count)
		return;

	for (; i && diagnosis->path.items[i - 1].time_ns < step.time_ns; i--)
		diagnosis->path.items[i] = diagnosis->path.items[i - 1];
	diagnosis->path.items[i] = step;
}

/* Between its known sleeps a thread is taken to have done as its thread times says. */
static void path_insert_running(struct analysis_ctx *ctx, const struct leg *leg)
{
	const struct model *model = ctx->model;
	const struct model_task *task = leg->task;
	double unseen_ns = (double)elapsed(task->traced_ns, task->blocked_ns);
	double all_ns = (double)task->on_cpu_ns + (double)task->preempted_ns +
			unseen_ns;
	double filtered_ns = MIN((double)MAX(task->filtered_ns, 0), unseen_ns);
	double stopped_ns = MIN((double)task->stopped_ns, filtered_ns);
	double scale = share(leg->time_ns, all_ns);

	path_insert(ctx, task, &model->running,
		    leg->time_ns -
			    scale * ((double)task->preempted_ns + unseen_ns));
	path_insert(ctx, task, &model->ready,
		    scale * (double)task->preempted_ns);
	path_insert(ctx, task, &model->stopped, scale * stopped_ns);
	path_insert(ctx, task, &model->filtered,
		    scale * (filtered_ns - stopped_ns));
	path_insert(ctx, task, &model->unseen,
		    scale * (unseen_ns - filtered_ns));
}

static void report_path(struct analysis_ctx *ctx)
{
	const struct model *model = ctx->model;
	const struct critical_path *path = &ctx->path;

	ctx->diagnosis->path_ns = elapsed(model->info.start_ns, path->until_ns);
	ctx->diagnosis->path_partial =
		model->partial ||
		!(model->info.capabilities & CAPABILITY_WAKERS);
	for (unsigned int i = 0; i < path->count; i++) {
		const struct leg *leg = &path->legs[i];

		if (leg->wait_site == &model->running)
			path_insert_running(ctx, leg);
		else
			path_insert(ctx, leg->task, leg->wait_site,
				    leg->time_ns);
	}
}

static struct process_summary summarize(struct analysis_ctx *ctx,
					const struct model_process *process,
					unsigned int depth)
{
	uint64_t start_ns = ctx->model->info.start_ns, from_ns = UINT64_MAX,
		 to_ns = 0;
	struct process_summary summary = {
		.actor = actor_of_process(ctx, process),
		.command = process->command ? say(ctx, "%s", process->command) :
					      NULL,
		.parent_pid = depth ? process->parent->pid : 0,
		.depth = depth,
	};

	for (const struct model_task *task = process->tasks; task;
	     task = task->same_process) {
		from_ns = MIN(from_ns, MAX(task->born_ns, start_ns));
		to_ns = MAX(to_ns, task->until_ns);
		summary.on_cpu_ns += task->on_cpu_ns;
	}
	summary.start_ns = from_ns - start_ns;
	summary.elapsed_ns = elapsed(from_ns, to_ns);
	summary.tree_on_cpu_ns = summary.on_cpu_ns;
	return summary;
}

/* No recursion: a chain of processes can be as long as it likes. */
static void report_tree(struct analysis_ctx *ctx, struct model_process *root)
{
	struct diagnosis *diagnosis = ctx->diagnosis;
	struct model_process *process = root;
	unsigned int depth = 0;

	for (;;) {
		process->row = diagnosis->processes.count;
		ctx_push(ctx, &diagnosis->processes,
			 summarize(ctx, process, depth));
		if (ctx->error)
			return;
		if (process->first_child) {
			process = process->first_child;
			depth++;
			continue;
		}
		for (; process != root; process = process->parent, depth--) {
			struct process_summary *rows =
				diagnosis->processes.items;

			rows[process->parent->row].tree_on_cpu_ns +=
				rows[process->row].tree_on_cpu_ns;
			if (process->sibling)
				break;
		}
		if (process == root)
			return;
		process = process->sibling;
	}
}

void processes_report(struct analysis_ctx *ctx)
{
	const struct model_task *main_task = model_main_task(ctx->model);
	struct model_process *process;

	if (!main_task)
		return;
	report_path(ctx);

	for (process = ctx->model->processes; process; process = process->next)
		process->first_child = NULL;
	for (process = ctx->model->processes; process;
	     process = process->next) {
		if (!process->parent || !process->tasks ||
		    process == main_task->process)
			continue;
		process->sibling = process->parent->first_child;
		process->parent->first_child = process;
	}
	report_tree(ctx, main_task->process);
}
