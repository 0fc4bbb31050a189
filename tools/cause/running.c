// SPDX-License-Identifier: GPL-2.0
/* Which function a thread was running, and the finding about a program that is CPU-bound. */
#include "cause/context.h"
#include "wait/origin.h"

/* The samples that have one function on their stack. */
struct code_sum {
	UT_hash_handle hh;
	const char *name;
	double samples, depths;
	struct vote frame, entry;
	const struct run_sum *latest;
};

void samples_add(struct analysis_ctx *ctx, struct samples *samples,
		 const void *context, uint64_t tag)
{
	for (const struct run_sum *sum =
		     running_find(ctx->graph, (struct run_key){ context, tag });
	     sum; sum = sum->hh.next)
		ctx_push(ctx, &samples->sums, sum);
}

/* An interpreter's own frames say nothing, nor does a leaf whose callers were lost. */
static bool is_readable(const struct stack *stack)
{
	return !stack_lacks_frames(stack) &&
	       (stack->flags & STACK_WHOLE || stack_user_depth(stack) > 2);
}

/* The innermost of the frames in a row that are not the program's own. */
static const struct frame *entry_after(const struct stack *stack, uint32_t i)
{
	uint32_t kind = stack->frames[i]->flags & FRAME_INTERPRETED;

	while (++i < stack_user_depth(stack))
		if ((stack->frames[i]->flags &
		     (FRAME_INTERPRETED | FRAME_UNNAMED | FRAME_MARKER)) ==
		    kind)
			return frame_origin(stack->frames[i]) ==
					       ORIGIN_PROGRAM ?
				       NULL :
				       stack->frames[i];
	return NULL;
}

static void code_sums_add(struct analysis_ctx *ctx, struct code_sum **sums,
			  const struct run_sum *run)
{
	const struct stack *stack = run->stack;
	const struct wait *wait =
		classifier_wait(ctx->graph->classifier, stack);
	int own = wait ? stack_find_function(stack, wait->function) : -1;
	double samples = (double)run->samples;

	ctx_check(ctx, !wait);
	for (int i = own >= 0 ? own : (int)stack_user_depth(stack) - 1; i >= 0;
	     i = own >= 0 ? stack_find_caller(stack, i) : i - 1) {
		const struct frame *frame = stack->frames[i];
		const struct frame *entry = entry_after(stack, i);
		struct code_sum *sum;

		if (frame->flags & (FRAME_UNNAMED | FRAME_MARKER) ||
		    frame_origin(frame) == ORIGIN_LIBRARY)
			continue;
		sum = hash_get(*sums, name, frame->name);
		if (ctx_check(ctx, !sum) || !sum)
			return;
		if (sum->latest == run)
			continue;
		sum->latest = run;
		sum->samples += samples;
		sum->depths += samples * i;
		vote_cast(&sum->frame, frame, samples);
		vote_cast(&sum->entry, entry ? entry->name : NULL, samples);
	}
}

static double code_depth(const struct code_sum *sum)
{
	return sum ? sum->depths / sum->samples : -1;
}

/*
 * Names the program's innermost function that has most of the samples. A library's
 * leaf functions, such as a hash's rounds, say little, so a library's function is
 * named only if it has nearly all the samples.
 */
void step_name_code(struct analysis_ctx *ctx, struct step *step,
		    struct samples *samples)
{
	struct code_sum *sums = NULL, *best = NULL;
	double all = 0;

	array_for_each(run, &samples->sums) {
		if (!is_readable((*run)->stack))
			continue;
		all += (double)(*run)->samples;
		code_sums_add(ctx, &sums, *run);
	}
	for (struct code_sum *sum = sums; sum; sum = sum->hh.next)
		if (sum->samples >= FEW_COUNT &&
		    sum->samples > all * (frame_origin(sum->frame.leader) ==
							  ORIGIN_PROGRAM ?
						  MOST_SHARE :
						  1 - SMALL_SHARE) &&
		    code_depth(sum) > code_depth(best))
			best = sum;
	if (best) {
		const struct frame *frame = best->frame.leader;

		step->wait.function = frame->name;
		step->source = frame->source;
		step->line = best->frame.margin > 0 ? frame->line : 0;
		if (frame_origin(frame) == ORIGIN_PROGRAM &&
		    is_most(best->entry.margin, best->samples))
			step->wait.entry = best->entry.leader;
	}
	hash_clear(sums, free);
	array_deinit(&samples->sums);
}

struct step step_of_running(struct analysis_ctx *ctx, struct step step,
			    const void *context, uint64_t tag)
{
	struct samples samples = {};

	if (step.wait.kind == WAIT_RUNNING) {
		samples_add(ctx, &samples, context, tag);
		step_name_code(ctx, &step, &samples);
	}
	return step;
}

/* The thread of the command's own process that ran for the most of its path. */
static const struct graph_task *path_runner(const struct analysis_ctx *ctx,
					    double *all_ns)
{
	const struct path_step *best = NULL;

	for (const struct path_step *step = ctx->path.steps; step;
	     step = step->hh.next) {
		if (step->hop.wait_site != &ctx->graph->running ||
		    !step->hop.task->process ||
		    step->hop.task->process->pid !=
			    ctx->graph->info.command_pid)
			continue;
		*all_ns += step->time_ns;
		if (!best || step->time_ns > best->time_ns)
			best = step;
	}
	return best ? best->hop.task : NULL;
}

/* If there are other findings, a busy thread may have nothing to do with the slowness. */
static const struct graph_task *busiest_thread(const struct analysis_ctx *ctx,
					       double *ns)
{
	const struct graph_task *best = NULL;

	for_each_task(task, ctx->graph)
		if (task->process && !task->process->facts.is_served &&
		    (!best || task->on_cpu_ns > best->on_cpu_ns))
			best = task;
	*ns = best ? (double)best->on_cpu_ns : 0;
	return ctx->diagnosis->findings.count ? NULL : best;
}

static bool is_told(const struct analysis_ctx *ctx, double ns)
{
	array_for_each(finding, &ctx->diagnosis->findings) {
		const struct step *cause =
			finding->chain.count ?
				&finding->chain.steps[finding->chain.count - 1] :
				&finding->subject;

		/* A wait for the GIL has no chain, but its holder is always running. */
		if ((cause->wait.kind == WAIT_RUNNING ||
		     cause->wait.kind == WAIT_GIL) &&
		    is_most((double)finding->time_ns, ns))
			return true;
	}
	return false;
}

/* Fifty threads that queue for a CPU, only to fall asleep, are no parallel work. */
static uint64_t demand_ns(const struct graph_task *task)
{
	return task->on_cpu_ns +
	       MIN(task->preempted_ns,
		   whole_ns((double)task->on_cpu_ns / SMALL_SHARE));
}

/* A program that keeps several CPUs busy is doing what it can, and gets no finding. */
void running_report(struct analysis_ctx *ctx)
{
	bool is_command = ctx->spans == SPANS_COMMAND;
	struct finding finding = { .kind = FINDING_RUNNING,
				   .threads = 1,
				   .spans = ctx->spans,
				   .of_ns = is_command ? ctx->path.time_ns :
							 ctx->range_ns };
	const struct graph_task *task =
		(is_command ? path_runner : busiest_thread)(ctx,
							    &finding.held_ns);
	uint64_t runnable_ns = 0;

	if (!task || task->hidden || task->process->facts.is_served ||
	    !task->recent || ctx->graph->scope.by_frame ||
	    !range_is_whole(ctx) || !time_matters(ctx, finding.held_ns) ||
	    !is_most(finding.held_ns, (double)finding.of_ns) ||
	    is_told(ctx, finding.held_ns))
		return;
	for_each_task(other, ctx->graph)
		if (is_command || other->process == task->process)
			runnable_ns += demand_ns(other);
	finding.pid = task->process->pid;
	finding.time_ns = whole_ns(finding.held_ns);
	finding.subject = step_of_running(
		ctx, step_of(ctx, task, &ctx->graph->running), task, 0);
	if ((double)runnable_ns < LEAD_FACTOR * (double)finding.of_ns)
		ctx_push(ctx, &ctx->diagnosis->findings, finding);
	else
		ctx->diagnosis->parallel = finding.subject;
}
