// SPDX-License-Identifier: GPL-2.0
/* The finding about waiting for a CPU, and what withheld it. */
#include "cause/cpus.h"

#include <stdio.h>

#include "cause/context.h"

/* A newcomer to a full table takes the place of the smallest. */
static void neighbour_add(struct cpu_sums *sums,
			  const struct neighbour *neighbour)
{
	struct neighbour_sum *table = sums->neighbours, sum = {};
	size_t i = 0;

	snprintf(sum.comm, sizeof(sum.comm), "%s", neighbour->comm);
	while (i < ARRAY_SIZE(sums->neighbours) - 1 &&
	       strcmp(table[i].comm, sum.comm) != 0)
		i++;
	sum.cpu_ns = neighbour->cpu_ns +
		     (strcmp(table[i].comm, sum.comm) ? 0 : table[i].cpu_ns);
	for (; i && table[i - 1].cpu_ns < sum.cpu_ns; i--)
		table[i] = table[i - 1];
	table[i] = sum;
}

void cpu_sums_add(struct cpu_sums *sums, const struct cpu_survey *survey)
{
	struct cpu_survey *all = &sums->all;

	all->span_ns += survey->span_ns;
	all->allowed_cpus = survey->allowed_cpus;
	all->online_cpus = survey->online_cpus;
	all->quota = survey->quota ?: all->quota;
	all->throttled_ns += survey->throttled_ns;
	all->stolen_ns += survey->stolen_ns;
	all->own_ns += survey->own_ns;
	all->others_ns += survey->others_ns;
	for (size_t i = 0; i < NEIGHBOUR_COUNT; i++)
		if (survey->neighbours[i].comm)
			neighbour_add(sums, &survey->neighbours[i]);
}

struct cpu_causes cpu_causes_of(struct analysis_ctx *ctx,
				const struct cpu_sums *sums, uint32_t threads,
				bool crowded)
{
	const struct cpu_survey *all = &sums->all;
	double cpus_ns = (double)all->span_ns * all->allowed_cpus;
	struct cpu_causes causes = {};

	if (all->quota && share((double)all->throttled_ns,
				(double)all->span_ns) >= SMALL_SHARE)
		return (struct cpu_causes){ .quota = all->quota };
	if (all->allowed_cpus < all->online_cpus) {
		causes.allowed_cpus = all->allowed_cpus;
		causes.online_cpus = all->online_cpus;
	}
	if (share((double)all->stolen_ns, cpus_ns) >= SMALL_SHARE)
		causes.stolen_share = share((double)all->stolen_ns, cpus_ns);
	if (share((double)all->others_ns, cpus_ns) >= SMALL_SHARE)
		causes.others_share = share((double)all->others_ns, cpus_ns);
	for (size_t i = 0; i < NEIGHBOUR_COUNT && causes.others_share; i++)
		if ((double)sums->neighbours[i].cpu_ns >
		    FINDING_SHARE * (double)all->others_ns)
			causes.neighbours[i] = diagnosis_printf(
				ctx->diagnosis, "%s", sums->neighbours[i].comm);
	causes.competed = (threads > 1 && share((double)all->own_ns, cpus_ns) >
						  CPU_WAIT_SHARE) ||
			  (crowded && !all->span_ns);
	return causes;
}

static uint64_t task_ready_ns(const struct graph_task *task)
{
	return task->preempted_ns + task->runqueue_ns;
}

/*
 * A pool whose threads are all woken at once also queues for CPUs, but only at that
 * moment.
 */
static bool wants_cpu(const struct graph_task *task)
{
	return !task->hidden && task->life_ns &&
	       !(task->process && task->process->facts.is_served) &&
	       (double)(task_ready_ns(task) + task->on_cpu_ns) >=
		       FINDING_SHARE * (double)task->life_ns;
}

void cpus_report(struct analysis_ctx *ctx)
{
	const struct graph *graph = ctx->graph;
	uint32_t cpus = ctx->cpus->all.allowed_cpus ?: graph->info.cpu_count;
	struct finding finding = { .kind = FINDING_CPUS, .spans = ctx->spans };
	const struct graph_task *worst = NULL;
	struct name_list names = {};

	/* A thread's totals belong to no stack, and to no part of the window. */
	if (!ctx->diagnosis->has_cpu_time || graph->scope.by_frame ||
	    !range_is_whole(ctx))
		return;
	for_each_task(task, graph) {
		if (!wants_cpu(task))
			continue;
		finding.threads++;
		finding.time_ns += task_ready_ns(task);
		finding.of_ns += task_ready_ns(task) + task->on_cpu_ns;
		names_add(&names, task);
		if (!worst || task_ready_ns(task) > task_ready_ns(worst))
			worst = task;
	}
	if (!worst ||
	    share((double)finding.time_ns, (double)finding.of_ns) <
		    CPU_WAIT_SHARE ||
	    !time_matters(ctx, (double)finding.time_ns))
		return;

	for_each_task(task, graph)
		task->facts.is_held_up |= wants_cpu(task);
	finding.wanted_cpus =
		share((double)finding.of_ns, (double)ctx->diagnosis->window_ns);
	finding.subject = step_of(ctx, worst, &graph->ready);
	if (finding.threads > 1)
		finding.subject.actor = actor_of_names(ctx, &names);
	finding.cpus = cpu_causes_of(
		ctx, ctx->cpus, finding.threads,
		finding.wanted_cpus >= (cpus ? LEAD_FACTOR * cpus : FEW_COUNT));
	finding.held_ns = (double)finding.time_ns;
	/* The path lacks the waits after a wake-up that the back end could not time. */
	if (ctx->spans == SPANS_COMMAND) {
		finding.held_ns = 0;
		for (const struct path_step *step = ctx->path.steps; step;
		     step = step->hh.next)
			if (step->hop.wait_site == &graph->ready)
				finding.held_ns += step->time_ns;
			else if (step->hop.wait_site->call &&
				 !step->hop.wait_site->timed_ns)
				finding.held_ns += step->time_ns *
						   share((double)step->hop.task
								 ->runqueue_ns,
							 (double)step->hop.task
								 ->blocked_ns);
	}
	ctx_push(ctx, &ctx->diagnosis->findings, finding);
}
