// SPDX-License-Identifier: GPL-2.0
/* A launched command's critical path and its tree of processes. */
#include "cause/context.h"

#include <string.h>

#define PATH_STEPS_LISTED 24

static int compare_looks(const void *first, const void *second)
{
	const struct timed_step *a = first, *b = second;

	return strcmp(a->step.actor.name, b->step.actor.name) ?:
		       step_compare(&a->step, &b->step);
}

static int compare_times(const void *first, const void *second)
{
	const struct timed_step *a = first, *b = second;

	return compare_numbers(b->time_ns, a->time_ns) ?: compare_looks(a, b);
}

/* Steps that read the same are one, as those of a pool's threads are. */
static void report_path(struct analysis_ctx *ctx)
{
	struct diagnosis *diagnosis = ctx->diagnosis;
	struct timed_step *last;

	diagnosis->path_ns = ctx->path.time_ns;
	diagnosis->path_partial =
		ctx->graph->partial || ctx->path.partial ||
		!(ctx->graph->info.capabilities & CAPABILITY_WAKERS);
	for (const struct path_step *step = ctx->path.steps; step;
	     step = step->hh.next)
		if (whole_ns(step->time_ns))
			ctx_push(ctx, &diagnosis->path,
				 ((struct timed_step){
					 step_of_running(
						 ctx,
						 step_of(ctx, step->hop.task,
							 step->hop.wait_site),
						 step->hop.task, 0),
					 whole_ns(step->time_ns) }));
	last = diagnosis->path.items;
	if (!last)
		return;
	qsort(last, diagnosis->path.count, sizeof(*last), compare_looks);
	for (size_t i = 1; i < diagnosis->path.count; i++) {
		const struct timed_step *step = &diagnosis->path.items[i];

		if (compare_looks(last, step)) {
			*++last = *step;
			continue;
		}
		last->time_ns += step->time_ns;
		if (last->step.actor.tid != step->step.actor.tid)
			last->step.actor.pid = last->step.actor.tid = 0;
	}
	diagnosis->path.count = last + 1 - diagnosis->path.items;
	qsort(diagnosis->path.items, diagnosis->path.count, sizeof(*last),
	      compare_times);
	diagnosis->path.count = MIN(diagnosis->path.count, PATH_STEPS_LISTED);
}

static struct process_summary summarize(struct analysis_ctx *ctx,
					const struct graph_process *process,
					unsigned int depth)
{
	uint64_t start_ns = ctx->graph->info.start_ns, from_ns = UINT64_MAX,
		 to_ns = 0;
	struct process_summary summary = {
		.actor = actor_of_process(ctx, process),
		.command = process->command ?
				   diagnosis_printf(ctx->diagnosis, "%s",
						    process->command) :
				   NULL,
		.parent_pid = depth ? process->parent->pid : 0,
		.depth = depth,
	};

	for (const struct graph_task *task = process->tasks; task;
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

/* No recursion: a chain of processes can be of any length. */
static void report_tree(struct analysis_ctx *ctx, struct graph_process *root)
{
	struct diagnosis *diagnosis = ctx->diagnosis;
	struct graph_process *process = root;
	unsigned int depth = 0;

	for (;;) {
		process->facts.row = diagnosis->processes.count;
		ctx_push(ctx, &diagnosis->processes,
			 summarize(ctx, process, depth));
		if (diagnosis->out_of_memory)
			return;
		if (process->facts.first_child) {
			process = process->facts.first_child;
			depth++;
			continue;
		}
		for (; process != root; process = process->parent, depth--) {
			struct process_summary *rows =
				diagnosis->processes.items;

			rows[process->parent->facts.row].tree_on_cpu_ns +=
				rows[process->facts.row].tree_on_cpu_ns;
			if (process->facts.sibling)
				break;
		}
		if (process == root)
			return;
		process = process->facts.sibling;
	}
}

void processes_report(struct analysis_ctx *ctx)
{
	const struct graph_task *main_task = graph_main_task(ctx->graph);
	struct graph_process *process;

	if (!main_task)
		return;
	report_path(ctx);

	for (process = ctx->graph->processes; process;
	     process = process->next) {
		if (!process->parent || !process->tasks ||
		    process == main_task->process)
			continue;
		process->facts.sibling = process->parent->facts.first_child;
		process->parent->facts.first_child = process;
	}
	report_tree(ctx, main_task->process);
}
