// SPDX-License-Identifier: GPL-2.0
/* Joins the waits that stalled on one cause. */
#include "cause/context.h"

/* Only this many of the longest waits are joined, as joining takes quadratic time. */
#define STALLED_LIMIT 4096

struct stalled {
	struct long_wait wait;
	/* The longest wait of its stall, and the next shorter. */
	struct stalled *first;
	struct stalled *next;
	/*
	 * Set in a stall's first entry: the wait that the report describes, and the
	 * stall's start.
	 */
	const struct long_wait *subject;
	uint64_t start_ns;
	/*
	 * The longest stall with the same cause. The members below are set only in
	 * that one.
	 */
	struct stalled *longest;
	uint32_t cause;
	uint32_t alike;
	uint64_t period_ns;
};

struct stalled_list {
	ARRAY(struct stalled) waits;
};

static const struct path_hop *root_of(const struct long_wait *wait)
{
	return &wait->hops[wait->hop_count - 1];
}

/*
 * The default --state leaves out stops and waits for a CPU, but they are stalls all
 * the same.
 */
static bool is_in_scope(const struct graph *graph, const struct long_wait *wait)
{
	const struct cause_scope *scope = &graph->scope;
	const struct path_hop *own = &wait->hops[0];
	enum wait_kind kind = own->wait_site->wait.kind;

	if (own->task->hidden || long_wait_ns(wait) < scope->min_ns ||
	    (scope->max_ns && long_wait_ns(wait) > scope->max_ns) ||
	    !graph_overlap(graph, wait->start_ns, wait->end_ns))
		return false;
	return scope->stalls_only || own->wait_site->facts.shown_ns ||
	       (!scope->by_frame && (kind == WAIT_CPU || kind == WAIT_STOPPED));
}

static void offer(struct analysis_ctx *ctx, struct stalled_list *list,
		  const struct long_wait *wait)
{
	if (is_in_scope(ctx->graph, wait) && long_wait_is_stall(wait))
		ctx_push(ctx, &list->waits, (struct stalled){ .wait = *wait });
}

static void stalled_collect(struct analysis_ctx *ctx, struct stalled_list *list)
{
	struct graph *graph = ctx->graph;

	array_for_each(wait, &ctx->stalls->waits)
		offer(ctx, list, wait);
	for (struct graph_task *task = graph->tasks; task;
	     task = task->hh.next) {
		struct long_wait wait;
		int found = long_wait_unfinished(ctx->stalls, task, &wait);

		if (found < 0)
			ctx_check(ctx, found);
		else if (found)
			offer(ctx, list, &wait);
	}
	if (list->waits.count)
		qsort(list->waits.items, list->waits.count,
		      sizeof(struct stalled), long_wait_compare);
	list->waits.count = MIN(list->waits.count, STALLED_LIMIT);
}

/* A device, a collector or the CPUs hold threads up wherever they are. */
static bool same_wait(const struct wait_site *a, const struct wait_site *b)
{
	enum wait_kind kind = a->wait.kind, other = b->wait.kind;

	if (kind == WAIT_SAFEPOINT || kind == WAIT_COLLECTION)
		return other == WAIT_SAFEPOINT || other == WAIT_COLLECTION;
	if (kind != other)
		return false;
	if (kind != WAIT_TIMER && wait_site_has(a, TRAIT_FINAL))
		return true;
	if (a->object && b->object && wait_class(kind)->doing_to)
		return a->object == b->object;
	return a->key.stack == b->key.stack ||
	       (a->wait.function && a->wait.function == b->wait.function &&
		a->wait.caller == b->wait.caller);
}

static bool same_cause(const struct long_wait *a, const struct long_wait *b)
{
	const struct path_hop *one = root_of(a), *other = root_of(b);

	return same_wait(one->wait_site, other->wait_site) &&
	       (one->wait_site->wait.kind != WAIT_RUNNING ||
		one->task->role == other->task->role);
}

static bool waits_for(const struct long_wait *wait,
		      const struct graph_task *task)
{
	for (unsigned int i = 1; i < wait->hop_count; i++)
		if (wait->hops[i].task == task)
			return true;
	return false;
}

static bool are_related(const struct long_wait *a, const struct long_wait *b)
{
	return same_cause(a, b) ||
	       same_wait(a->hops[0].wait_site, b->hops[0].wait_site) ||
	       waits_for(a, b->hops[0].task) || waits_for(b, a->hops[0].task);
}

static bool belongs_to(const struct stalled *stall,
		       const struct long_wait *shorter)
{
	const struct long_wait *longer = &stall->wait;

	if ((double)elapsed(MAX(longer->start_ns, shorter->start_ns),
			    MIN(longer->end_ns, shorter->end_ns)) <
	    MOST_SHARE * (double)long_wait_ns(shorter))
		return false;
	while (stall && !are_related(&stall->wait, shorter))
		stall = stall->next;
	return stall;
}

/* The report describes a stall by its longest wait that leads to a cause. */
static void stalled_join(struct stalled_list *list)
{
	array_for_each(own, &list->waits) {
		struct stalled *first = list->waits.items, **last;

		while (first < own && (first->first != first ||
				       !belongs_to(first, &own->wait)))
			first++;
		own->first = first;
		if (first == own) {
			own->subject = &own->wait;
			own->start_ns = own->wait.start_ns;
			continue;
		}
		for (last = &first->next; *last;)
			last = &(*last)->next;
		*last = own;
		first->start_ns = MIN(first->start_ns, own->wait.start_ns);
		if (first->subject->hop_count == 1 && own->wait.hop_count > 1)
			first->subject = &own->wait;
	}
}

static int compare_times(const void *left, const void *right)
{
	return compare_numbers(*(const uint64_t *)left,
			       *(const uint64_t *)right);
}

/* Gives 0 if the stalls have no steady period. The starts are overwritten. */
static uint64_t steady_period(uint64_t *starts, size_t count)
{
	size_t steady = 0;
	uint64_t period_ns;
	double median;

	if (count < FEW_COUNT)
		return 0;
	qsort(starts, count--, sizeof(*starts), compare_times);
	for (size_t i = 0; i < count; i++)
		starts[i] = starts[i + 1] - starts[i];
	qsort(starts, count, sizeof(*starts), compare_times);
	period_ns = starts[count / 2];
	median = (double)period_ns;
	for (size_t i = 0; i < count; i++)
		steady += (double)starts[i] >= median * (1 - SMALL_SHARE) &&
			  (double)starts[i] <= median * (1 + SMALL_SHARE);
	return (double)steady >= (1 - FINDING_SHARE) * (double)count ?
		       period_ns :
		       0;
}

static void stalled_find_alike(struct analysis_ctx *ctx,
			       struct stalled_list *list)
{
	ARRAY(uint64_t) starts = {};
	uint32_t causes = 0;

	array_for_each(longest, &list->waits) {
		if (!longest->subject || longest->longest)
			continue;
		starts.count = 0;
		array_for_each(other, &list->waits) {
			if (!other->subject || other->longest ||
			    !same_cause(longest->subject, other->subject))
				continue;
			other->longest = longest;
			ctx_push(ctx, &starts,
				 other->start_ns + other->wait.skipped_ns);
		}
		longest->cause = causes++;
		longest->alike = starts.count;
		longest->period_ns = steady_period(starts.items, starts.count);
	}
	array_deinit(&starts);
}

static struct chain chain_of(struct analysis_ctx *ctx,
			     const struct long_wait *wait)
{
	struct chain chain = { .count = wait->hop_count,
			       .time_ns = wait->explained_ns,
			       .share = share((double)wait->explained_ns,
					      (double)long_wait_ns(wait)),
			       .partial = wait->partial,
			       .held = wait->held &&
				       wait_site_has(wait->hops[0].wait_site,
						     TRAIT_LOCK) };

	for (unsigned int i = 0; i < chain.count; i++)
		chain.steps[i] = step_of_running(
			ctx,
			step_in_chain(ctx, wait->hops[i].task,
				      wait->hops[i].wait_site),
			wait->hops[0].wait_site, wait->start_ns);
	return chain;
}

/*
 * A reading of the CPUs' load counts only if it lies mostly within the wait. One that
 * shows a quota counts anyway, as a quota is seldom hit only once.
 */
static struct cpu_causes cpu_causes_during(struct analysis_ctx *ctx,
					   const struct long_wait *wait)
{
	struct cpu_sums sums = {};

	array_for_each(timed, &ctx->stalls->surveys) {
		const struct cpu_survey *survey = &timed->survey;
		uint64_t from_ns = elapsed(survey->span_ns, timed->end_ns);
		uint64_t common_ns = elapsed(MAX(from_ns, wait->start_ns),
					     MIN(timed->end_ns, wait->end_ns));

		if (is_most((double)common_ns, (double)survey->span_ns))
			cpu_sums_add(&sums, survey);
		else if (common_ns && (double)survey->throttled_ns >=
					      MOST_SHARE * (double)common_ns)
			cpu_sums_add(&sums,
				     &(struct cpu_survey){
					     .span_ns = common_ns,
					     .quota = survey->quota,
					     .throttled_ns = common_ns });
	}
	return cpu_causes_of(ctx, &sums, HASH_COUNT(ctx->graph->tasks), false);
}

static void stall_find_cause(struct analysis_ctx *ctx, struct stall *stall,
			     const struct long_wait *wait)
{
	const struct wait_site *own = wait->hops[0].wait_site;
	const struct path_hop *last = root_of(wait);

	stall->chain = chain_of(ctx, wait);
	for (unsigned int i = 0; i < wait->hop_count; i++)
		stall->chain_ids[i] = wait->hops[i].task->id;
	stall->subject = stall->chain.steps[0];
	stall->subject_ns = long_wait_ns(wait);
	stall->subject_unfinished = wait->unfinished;
	stall->is_deadlock = wait->unfinished && wait->hop_count > 1 &&
			     last->task->latest.unfinished &&
			     wait_site_has(last->wait_site, TRAIT_LOCK) &&
			     graph_owner(ctx->graph, last->task) ==
				     wait->hops[0].task;
	if (own->wait.kind == WAIT_CPU)
		stall->cpus = cpu_causes_during(ctx, wait);
	/* Any packet comes by an interrupt. */
	if (!wait_site_has(own, TRAIT_FINAL) &&
	    wait->waker.kind != WAKER_INTERRUPT)
		stall->waker = wait->waker;
	stall->may_be_late =
		!(ctx->graph->info.capabilities & CAPABILITY_RUNQUEUE) &&
		own->wait.kind == WAIT_TIMER && !own->timed_ns;
	if (stall->chain.count == 1)
		stall->chain.count = 0;
}

/* For a thread that waited as the subject did. */
static void stall_add_alike(struct stall *stall, const struct path_hop *hop,
			    const struct wait_site *subject)
{
	const struct wait_site *own = hop->wait_site;

	stall->alike_threads++;
	stall->are_processes &= hop->task == hop->task->process->leader;
	if (own->wait.function && own->wait.function != subject->wait.function)
		stall->subject.wait.function = NULL;
	stall->subject.has_other_objects |= own->object &&
					    own->object != subject->object;
}

static void stall_add_parts(struct analysis_ctx *ctx, struct stall *stall,
			    const struct stalled *first)
{
	const struct wait_site *subject = first->subject->hops[0].wait_site;
	struct diagnosis *diagnosis = ctx->diagnosis;
	struct name_list names = {};
	const struct stalled *own;

	stall->first_part = diagnosis->stall_parts.count;
	for (own = first; own; own = own->next)
		own->wait.hops[0].task->facts.mark = 0;
	for (own = first; own; own = own->next) {
		const struct long_wait *wait = &own->wait;
		struct graph_task *task = wait->hops[0].task;
		struct stall_part part = { task->id, task->tid,
					   elapsed(ctx->graph->info.start_ns,
						   wait->start_ns),
					   long_wait_ns(wait) };

		ctx_push(ctx, &diagnosis->stall_parts, part);
		stall->part_count++;
		stall->time_ns =
			MAX(stall->time_ns, wait->end_ns - first->start_ns);
		stall->unfinished |= wait->unfinished;
		if (task->facts.mark++)
			continue;
		stall->threads++;
		if (same_wait(wait->hops[0].wait_site, subject)) {
			stall_add_alike(stall, &wait->hops[0], subject);
			names_add(&names, task);
		} else if (!waits_for(first->subject, task)) {
			stall->other_threads++;
		}
	}
	if (stall->alike_threads > 1)
		stall->subject.actor = actor_of_names(ctx, &names);
}

static void stall_report(struct analysis_ctx *ctx, const struct stalled *first)
{
	const struct run_info *info = &ctx->graph->info;
	struct stall stall = {
		.start_ns = elapsed(info->start_ns, first->start_ns),
		.are_processes = true,
		.period_ns = first->longest->period_ns,
		.cause = first->longest->cause,
		.occurrences = first->longest->alike,
	};

	stall_find_cause(ctx, &stall, first->subject);
	stall_add_parts(ctx, &stall, first);
	if (info->start_realtime_ns)
		stall.realtime_ns = info->start_realtime_ns + stall.start_ns +
				    first->wait.skipped_ns;
	ctx_push(ctx, &ctx->diagnosis->stalls, stall);
}

static int stall_compare(const void *left, const void *right)
{
	const struct stall *a = left, *b = right;

	return compare_numbers(b->time_ns, a->time_ns) ?:
		       compare_numbers(a->first_part, b->first_part);
}

void stalls_report(struct analysis_ctx *ctx)
{
	struct diagnosis *diagnosis = ctx->diagnosis;
	struct stalled_list list = {};

	stalled_collect(ctx, &list);
	stalled_join(&list);
	stalled_find_alike(ctx, &list);
	array_for_each(first, &list.waits)
		if (first->subject)
			stall_report(ctx, first);
	array_deinit(&list.waits);
	if (diagnosis->stalls.count)
		qsort(diagnosis->stalls.items, diagnosis->stalls.count,
		      sizeof(struct stall), stall_compare);
}
