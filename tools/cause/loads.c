// SPDX-License-Identifier: GPL-2.0
/* The findings about waits of threads that have no requests: a command's, and loops'. */
#include "cause/context.h"
#include "graph/cycle.h"
#include "span/loop.h"

/* Where single sleeps' wake-ups are not known, use the thread's overall proportion. */
static double woken_share(const struct wait_site *wait_site,
			  const struct graph_task *task)
{
	if (wait_site->timed_ns > 0)
		return share(wait_site->queued_ns, wait_site->timed_ns);
	return share((double)task->runqueue_ns, (double)task->blocked_ns);
}

/* A wait for work gets no finding. It can only be a step in another wait's chain. */
static bool is_reportable(const struct analysis_ctx *ctx,
			  const struct graph_task *task,
			  const struct wait_site *wait_site)
{
	if (!wait_site->facts.group || wait_site->facts.has_stuck_request ||
	    wait_site->facts.verdict != VERDICT_HARMFUL ||
	    (wait_site->facts.evidence == EVIDENCE_AWAITED &&
	     wait_site_awaits_work(wait_site)))
		return false;
	if (task->facts.keeps_house && !task->facts.is_hung &&
	    !wait_is_contention(wait_site->wait.kind) &&
	    wait_site->facts.path_ns <= 0)
		return false;
	return !task->process->facts.is_served ||
	       (ctx->serves_itself && wait_site->facts.path_ns > 0) ||
	       (task->facts.is_hung && task->latest.wait_site == wait_site);
}

/*
 * A wait holds a thread up if it takes SMALL_SHARE of the thread's life. A wait that
 * recurs needs only that share of the thread's busy time, unless the thread is almost
 * always idle.
 */
static void load_add_task(const struct analysis_ctx *ctx, struct group *group,
			  struct graph_task *task)
{
	struct group_load *load = &group->load;
	uint64_t ns = load->task_ns, count = load->task_count;
	uint64_t life_ns = task->life_ns,
		 busy_ns = elapsed(task->facts.idle_ns, life_ns);

	/* Idle time is known only for the whole window. */
	if (!range_is_whole(ctx))
		busy_ns = life_ns = graph_overlap(
			ctx->graph, elapsed(life_ns, task->until_ns),
			task->until_ns);
	load->task_ns = load->task_count = 0;
	if (!ns ||
	    (double)ns < SMALL_SHARE * (double)(is_loop(count) ?
							MAX(busy_ns, ns) :
							life_ns) ||
	    (double)ns < NOISE_SHARE * (double)life_ns)
		return;
	load->threads++;
	load->main_threads += task == task->process->leader;
	load->time_ns += ns;
	load->count += count;
	load->turns += MAX(task_turns(task), COUNT_ONE);
	load->busy_ns += busy_ns;
	load->life_ns += life_ns;
	load->woken_ns += (double)ns * woken_share(group->largest, task);
	for_each_thread_wait(site, task)
		if (site->wait_site->facts.group == group)
			site->wait_site->facts.counted_ns += site->shown_ns;
	names_add(&load->names, task);
	if (ns > load->worst_ns) {
		load->worst = task;
		load->worst_ns = ns;
	}
}

static double group_path_ns(const struct group *group)
{
	double ns = 0;

	for (const struct wait_site *site = group->sites; site;
	     site = site->facts.same_group)
		ns += site->facts.path_ns *
		      share((double)site->facts.counted_ns,
			    (double)site->time_ns);
	return ns;
}

static int group_compare(const struct group *a, const struct group *b)
{
	return compare_numbers(b->load.time_ns, a->load.time_ns);
}

void loads_collect(struct analysis_ctx *ctx)
{
	for_each_task(task, ctx->graph) {
		for_each_thread_wait(site, task) {
			if (!is_reportable(ctx, task, site->wait_site))
				continue;
			site->wait_site->facts.group->load.task_ns +=
				site->shown_ns;
			site->wait_site->facts.group->load.task_count +=
				site->shown_count;
		}
		for_each_thread_wait(site, task)
			if (site->wait_site->facts.group &&
			    site->wait_site->facts.group->load.task_ns)
				load_add_task(ctx, site->wait_site->facts.group,
					      task);
	}
	for (struct group *group = ctx->groups; group; group = group->hh.next) {
		const struct group_load *load = &group->load;
		double asleep =
			1 - share(load->woken_ns, (double)load->time_ns);

		if (!load->threads)
			continue;
		/* The path leaves out the waits for a CPU that it knows of. */
		if (ctx->spans == SPANS_COMMAND)
			group->held_ns =
				group_path_ns(group) *
				(group->largest->timed_ns > 0 ? 1 : asleep);
		else
			group->held_ns = (double)load->time_ns * asleep;
	}
	HASH_SORT(ctx->groups, group_compare);
}

double group_explain(const struct wait_site *wait_site, double by_ns)
{
	struct group *group = wait_site->facts.group;

	if (!group || group->explained ||
	    by_ns < FINDING_SHARE * (double)group->load.time_ns)
		return 0;
	group->explained = true;
	return group->held_ns;
}

static bool is_contended(const struct group *group)
{
	return wait_is_contention(group->key.kind) ||
	       group->largest->facts.evidence == EVIDENCE_TURNS;
}

/* Ordinary work that takes most of a thread's life limits it as contention would. */
static bool group_stands(const struct analysis_ctx *ctx,
			 const struct group *group)
{
	const struct group_load *load = &group->load;
	/* On a busy machine any wait gets long, after its wake-up. */
	double ns = (double)load->time_ns - load->woken_ns;

	if (group->explained || !time_matters(ctx, ns))
		return false;
	if (ctx->spans == SPANS_COMMAND && !is_contended(group))
		return group_path_ns(group) >=
		       FINDING_SHARE * (double)ctx->path.time_ns;
	return cost_matters(ctx, ns, (double)load->turns / COUNT_ONE,
			    share(ns, (double)(is_contended(group) ?
						       ctx->range_ns :
						       load->life_ns)));
}

/*
 * A parent's wait only repeats the finding about its children or its tasks, unless
 * they wait for a timer.
 */
static bool is_echo(const struct analysis_ctx *ctx, const struct group *group)
{
	const struct chain_sum *chain_sum = group->chain_sum;

	if (group->key.kind != WAIT_CHILD && group->key.kind != WAIT_FUTURE)
		return false;
	for (unsigned int i = 1; chain_sum && i < chain_sum->count; i++) {
		const struct group *own =
			chain_sum->hops[i].wait_site->facts.group;

		if (own && own != group &&
		    (own->is_under_contention ||
		     ((wait_class(own->key.kind)->verdict == VERDICT_HARMFUL ||
		       is_contended(own)) &&
		      group_stands(ctx, own))))
			return true;
	}
	return false;
}

static void mark_threads(struct analysis_ctx *ctx, const struct group *group,
			 struct finding *finding)
{
	for_each_task(task, ctx->graph) {
		const struct latest *latest = &task->latest;

		for_each_thread_wait(site, task)
			task->facts.is_held_up |=
				site->wait_site->facts.group == group &&
				site->wait_site->facts.counted_ns;
		if (task->facts.is_hung &&
		    latest->wait_site->facts.group == group &&
		    latest->length_ns > finding->wait.stuck_ns) {
			finding->wait.stuck_ns = latest->length_ns;
			finding->wait.stack = latest->wait_site->key.stack;
		}
	}
}

static void group_report(struct analysis_ctx *ctx, const struct group *group)
{
	const struct group_load *load = &group->load;
	/*
	 * One thread's estimate may exceed its life, and then makes up for another's that
	 * falls short. So only the sums are compared.
	 */
	uint64_t busy_ns = MAX(load->busy_ns, load->time_ns);
	struct burden_list list = {};
	struct finding finding = {
		.kind = FINDING_WAIT,
		.pid = load->worst->process->pid,
		.threads = load->threads,
		.time_ns = load->time_ns,
		.of_ns = busy_ns,
		.spans = ctx->spans,
		.held_ns = group->held_ns,
		.wait = { .sleeps = load->count / COUNT_ONE,
			  .are_processes = load->main_threads == load->threads,
			  .have_idle_time = (double)busy_ns <
					    SOLE_SHARE * (double)load->life_ns,
			  .ready_share = share(load->woken_ns,
					       (double)load->time_ns) },
	};

	for (struct wait_site *site = group->sites; site;
	     site = site->facts.same_group)
		burdens_add(ctx, &list, site, (double)site->facts.counted_ns);
	finding_describe(ctx, &finding, group, &list, load->worst);
	if (load->threads > 1)
		finding.subject.actor = actor_of_names(ctx, &load->names);
	mark_threads(ctx, group, &finding);
	ctx_push(ctx, &ctx->diagnosis->findings, finding);
	array_deinit(&list.burdens);
}

/* A wait that is the cause in another's finding gets none of its own. */
static void explain_causes(const struct analysis_ctx *ctx, struct group *group)
{
	const struct chain_sum *chain_sum = group->chain_sum;

	for (unsigned int i = 1;
	     chain_sum && i < chain_sum->count && group_stands(ctx, group);
	     i++) {
		const struct wait_site *cause = chain_sum->hops[i].wait_site;
		double ns = cause->facts.group == group ?
				    0 :
				    group_explain(cause, chain_sum->time_ns);

		if (ns > 0 && is_contended(group))
			cause->facts.group->is_under_contention = true;
		/* On a command's path, the cause's time includes that of those who waited for it. */
		group->held_ns = ctx->spans == SPANS_COMMAND ?
					 MAX(group->held_ns, ns) :
					 group->held_ns + ns;
	}
}

void loads_report(struct analysis_ctx *ctx)
{
	struct group *group;

	for (group = ctx->groups; group; group = group->hh.next)
		if (group->largest && is_contended(group))
			explain_causes(ctx, group);
	for (group = ctx->groups; group; group = group->hh.next)
		group->explained |= is_echo(ctx, group);
	for (group = ctx->groups; group; group = group->hh.next)
		if (group->largest && !is_contended(group))
			explain_causes(ctx, group);
	for (group = ctx->groups; group; group = group->hh.next)
		if (group_stands(ctx, group))
			group_report(ctx, group);
}
