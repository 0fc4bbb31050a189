// SPDX-License-Identifier: GPL-2.0
/* What is worth a finding, and the findings' order. */
#include "cause/context.h"

bool wait_is_contention(enum wait_kind kind)
{
	const struct wait_class *class = wait_class(kind);

	if (kind == WAIT_CONDITION || kind == WAIT_SEMAPHORE ||
	    kind == WAIT_SAFEPOINT || kind == WAIT_COLLECTION ||
	    kind == WAIT_MEMORY)
		return true;
	return class->verdict == VERDICT_HARMFUL &&
	       !(class->traits & TRAIT_FINAL) && kind != WAIT_CONNECT;
}

bool cost_matters(const struct analysis_ctx *ctx, double ns, double spans,
		  double waiters)
{
	return ns >= spans * (double)ctx->diagnosis->slow_ns ||
	       waiters >= CONTENDED_WAITERS;
}

/* A deadlock is first. Contention off a command's critical path holds none of it, and is last. */
static bool comes_before(const struct finding *a, const struct finding *b)
{
	if ((a->kind == FINDING_DEADLOCK) != (b->kind == FINDING_DEADLOCK))
		return a->kind == FINDING_DEADLOCK;
	return a->held_ns != b->held_ns ? a->held_ns > b->held_ns :
					  a->time_ns > b->time_ns;
}

static int finding_compare(const void *first, const void *second)
{
	return comes_before(second, first) - comes_before(first, second);
}

void findings_rank(struct analysis_ctx *ctx)
{
	__auto_type findings = &ctx->diagnosis->findings;
	double loops_ns = 0;

	for_each_task(task, ctx->graph)
		if (task->facts.is_held_up)
			loops_ns += (double)MIN(elapsed(task->facts.idle_ns,
							task->life_ns),
						ctx->range_ns);
	array_for_each(finding, findings) {
		double all_ns = (double)finding->of_ns;

		if (finding->spans == SPANS_COMMAND)
			all_ns = (double)ctx->path.time_ns;
		else if (finding->spans == SPANS_LOOPS && !finding->wait.tasks)
			all_ns = MAX(all_ns, loops_ns);
		finding->share =
			finding->kind == FINDING_DEADLOCK ?
				share((double)finding->time_ns,
				      (double)finding->of_ns) :
				MIN(share(finding->held_ns, all_ns), 1);
		/*
		 * There are far more suspended tasks than threads, so compare shares
		 * and not times.
		 */
		if (finding->spans == SPANS_LOOPS && finding->wait.tasks)
			finding->held_ns = finding->share *
					   MAX(loops_ns, (double)ctx->range_ns);
	}
	findings_cross_processes(ctx);
	if (findings->count)
		qsort(findings->items, findings->count,
		      sizeof(*findings->items), finding_compare);
}
