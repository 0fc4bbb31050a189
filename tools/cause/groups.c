// SPDX-License-Identifier: GPL-2.0
/* The findings about harmful waits. */
#include "cause/analysis_ctx.h"

/*
 * A wait weighs on a thread from this share of its life; or, if it keeps coming
 * back, of its busy time, provided that the thread is not all but idle.
 */
#define THREAD_SHARE 0.1
#define LEAST_LIFE_SHARE 0.02
#define OBJECTS_NAMED 3
/* Of a wait, for a cause beside the first to be told. */
#define NOTABLE_PERCENT 20

static struct group *group_get(struct analysis_ctx *ctx, struct group_key key)
{
	struct group *group = hash_find(ctx->groups, key);

	if (group)
		return group;
	group = calloc(1, sizeof(*group));
	if (group) {
		group->key = key;
		if (!hash_add(ctx->groups, key, group))
			return group;
	}
	free(group);
	ctx->error = -ENOMEM;
	return NULL;
}

static void group_join(struct analysis_ctx *ctx, struct wait_site *wait_site,
		       struct group_key key)
{
	struct group *group = group_get(ctx, key);

	wait_site->group = group;
	if (!group)
		return;
	group->all_ns += wait_site->time_ns;
	if (!group->largest || wait_site->time_ns > group->largest->time_ns)
		group->largest = wait_site;
}

/*
 * A lock is one finding wherever it is taken. Locks that are too small for that,
 * such as a table's buckets, and all other waits go by where they happen.
 */
static void wait_sites_join(struct analysis_ctx *ctx)
{
	struct wait_site *wait_site;

	for (wait_site = ctx->model->wait_sites; wait_site;
	     wait_site = wait_site->hh.next) {
		bool has_objects = wait_class(wait_site->wait.kind)->doing_to;
		struct group_key key = {
			.kind = wait_site->wait.kind,
			.object = has_objects ? wait_site->key.object : NULL
		};

		if (wait_site->verdict == VERDICT_HARMFUL &&
		    wait_site_has(wait_site, TRAIT_LOCK) &&
		    (key.object || wait_site->wait.kind == WAIT_GIL ||
		     wait_site->wait.kind == WAIT_ROW_LOCK))
			group_join(ctx, wait_site, key);
	}
	for (wait_site = ctx->model->wait_sites; wait_site;
	     wait_site = wait_site->hh.next) {
		struct group_key key = { .kind = wait_site->wait.kind,
					 .role = wait_site->key.role };

		if (wait_site->wait.kind != WAIT_PAGE_FAULT &&
		    wait_site->wait.kind != WAIT_MEMORY)
			key.function = wait_site->wait.function;
		/* Programs sleep through one helper, for many reasons. */
		if (wait_site->wait.kind == WAIT_TIMER)
			key.caller = wait_site->wait.caller;
		if (wait_site->verdict == VERDICT_HARMFUL &&
		    !(wait_site->group &&
		      time_matters(ctx, (double)wait_site->group->all_ns)))
			group_join(ctx, wait_site, key);
	}
}

static void group_add_task(struct group *group, struct model_task *task)
{
	uint64_t ns = group->task_ns, count = group->task_count;
	bool recurs = count >= LOOP_COUNT;
	uint64_t busy_ns = MAX(elapsed(task->idle_ns, task->life_ns), ns);

	group->task_ns = 0;
	group->task_count = 0;
	if (!ns ||
	    (double)ns <
		    THREAD_SHARE * (double)(recurs ? busy_ns : task->life_ns) ||
	    (double)ns < LEAST_LIFE_SHARE * (double)task->life_ns)
		return;
	group->threads++;
	group->main_threads += task == task->process->leader;
	group->time_ns += ns;
	group->count += count;
	group->weight_ns += ns;
	group->busy_ns += busy_ns;
	group->life_ns += task->life_ns;
	if (ns > group->worst_ns) {
		group->worst = task;
		group->worst_ns = ns;
	}
}

static int group_compare(const struct group *a, const struct group *b)
{
	return (a->time_ns < b->time_ns) - (a->time_ns > b->time_ns);
}

void groups_collect(struct analysis_ctx *ctx)
{
	wait_sites_join(ctx);
	for (struct model_task *task = ctx->model->tasks; task;
	     task = task->hh.next) {
		const struct thread_wait *site;

		for (site = task->sites; site; site = site->same_task) {
			if (!site->wait_site->group)
				continue;
			site->wait_site->group->task_ns += site->time_ns;
			site->wait_site->group->task_count += site->count;
		}
		for (site = task->sites; site; site = site->same_task)
			if (site->wait_site->group)
				group_add_task(site->wait_site->group, task);
	}
	HASH_SORT(ctx->groups, group_compare);
}

uint64_t group_explain(const struct wait_site *wait_site, double by_ns)
{
	struct group *group = wait_site->group;

	if (!group || group->explained || by_ns < (double)group->time_ns / 3)
		return 0;
	group->explained = true;
	return group->weight_ns;
}

/* The largest of the group's objects that is not among the first count. */
static const char *next_object(const struct analysis_ctx *ctx,
			       const struct group *group,
			       const char *const *named, size_t count)
{
	const struct wait_site *best = NULL;

	for (const struct wait_site *wait_site = ctx->model->wait_sites;
	     wait_site; wait_site = wait_site->hh.next) {
		bool is_new =
			wait_site->group == group && wait_site->key.object &&
			wait_site->time_ns >= group->largest->time_ns / 10;

		for (size_t i = 0; is_new && i < count; i++)
			is_new = named[i] != wait_site->key.object->text;
		if (is_new && (!best || wait_site->time_ns > best->time_ns))
			best = wait_site;
	}
	return best ? best->key.object->text : NULL;
}

/* A log that was rotated has several names. */
static struct step group_subject(struct analysis_ctx *ctx,
				 const struct group *group)
{
	struct step step = step_of(ctx, group->worst, group->largest);
	const char *named[OBJECTS_NAMED + 1] = { NULL }, *list;

	if (group->threads > 1)
		step.actor = (struct actor){ .name = group->worst->comm };
	if (!wait_class(step.wait.kind)->doing_to)
		return step;

	list = named[0] = step.object = next_object(ctx, group, named, 0);
	for (size_t i = 1; list && i <= OBJECTS_NAMED; i++) {
		named[i] = next_object(ctx, group, named, i);
		if (!named[i])
			break;
		list = say(ctx, "%s and %s", list,
			   i < OBJECTS_NAMED ? named[i] : "others");
	}
	step.doing = say_doing(ctx, &step.wait, list);
	return step;
}

static const char *say_burden(struct analysis_ctx *ctx,
			      const struct group *group,
			      const struct finding *finding)
{
	const struct wait_site *wait_site = group->largest;
	const char *who = say_actor(ctx, &finding->subject.actor);
	unsigned long long sleeps = group->count / COUNT_ONE;
	const char *rounds = "";

	if (group->threads > 1)
		who = say(ctx, "%u %s (%s)", group->threads,
			  group->main_threads == group->threads ? "processes" :
								  "threads",
			  finding->subject.actor.name);
	if (wait_site->wait.kind == WAIT_TIMER ||
	    wait_site->wait.kind == WAIT_BACKOFF)
		rounds = say(ctx, " in %llu sleep%s", sleeps,
			     sleeps == 1 ? "" : "s");
	return say(ctx, "%s spent %d%% of %s %stime (%s%s) %s", who,
		   percent((double)group->time_ns, (double)group->busy_ns),
		   group->threads > 1 ? "their" : "its",
		   group->busy_ns < group->life_ns / 100 * 95 ? "busy " : "",
		   duration_format(group->time_ns).text, rounds,
		   finding->subject.doing);
}

/* Under sampling, the time that could be followed stands for all of it. */
static int chain_sum_percent(const struct analysis_ctx *ctx,
			     const struct group *group, double ns)
{
	double all_ns = (double)group->all_ns;

	return percent(ns,
		       ctx->model->partial && group->routed_ns > all_ns / 10 ?
			       group->routed_ns :
			       all_ns);
}

static const char *say_chain(struct analysis_ctx *ctx,
			     const struct chain *chain)
{
	const struct step *first = &chain->steps[1],
			  *last = &chain->steps[chain->count - 1];

	if (last == first)
		return first->doing;
	return say(ctx, "%s, in the end for %s %s", first->doing,
		   say_actor(ctx, &last->actor), last->doing);
}

static const char *say_cause(struct analysis_ctx *ctx,
			     const struct group *group,
			     const struct chain *chain)
{
	const struct wait_site *wait_site = group->largest;
	const struct chain_sum *second = group->second_chain_sum;
	const char *ended = wait_class(wait_site->wait.kind)->ended;
	const char *text;

	if (wait_site_has(wait_site, TRAIT_LOCK) &&
	    wait_site->held_ns > wait_site->time_ns / 2)
		ended = "held by";
	text = say(ctx, ", %s %s, which was %s for %d%% of that time%s", ended,
		   say_actor(ctx, &chain->steps[1].actor),
		   say_chain(ctx, chain),
		   chain_sum_percent(ctx, group, group->chain_sum->time_ns),
		   chain->partial ? " (estimated)" : "");
	if (second &&
	    second->hops[1].link->role ==
		    group->chain_sum->hops[1].link->role &&
	    chain_sum_percent(ctx, group, second->time_ns) >= NOTABLE_PERCENT) {
		struct chain other = chain_sum_chain(ctx, second);

		text = say(ctx, "%s, and %s for %d%%", text,
			   say_chain(ctx, &other),
			   chain_sum_percent(ctx, group, second->time_ns));
	}
	return text;
}

static void group_report(struct analysis_ctx *ctx, const struct group *group)
{
	const char *external_waker = say_external_waker(ctx, group->largest);
	const char *cause = "", *queued = "";
	struct finding finding = {
		.kind = FINDING_WAIT,
		.subject = group_subject(ctx, group),
		.threads = group->threads,
		.time_ns = group->time_ns,
		.of_ns = group->busy_ns,
	};

	/* Waiters for the GIL time out, and take turns: no one thread is behind it. */
	if (finding.subject.wait.kind == WAIT_GIL) {
		cause = ": only one thread runs Python code at a time";
	} else if (external_waker) {
		cause = say(ctx, ", woken by %s", external_waker);
	} else if (group->chain_sum) {
		finding.chain = chain_sum_chain(ctx, group->chain_sum);
		cause = say_cause(ctx, group, &finding.chain);
	}
	if (chain_sum_percent(ctx, group, group->queued_ns) >= NOTABLE_PERCENT)
		queued = say(
			ctx,
			" For %d%% of it, a thread had been woken and was waiting for a CPU.",
			chain_sum_percent(ctx, group, group->queued_ns));
	finding.text = say(ctx, "%s%s.%s", say_burden(ctx, group, &finding),
			   cause, queued);
	finding_add(ctx, &finding, (double)group->weight_ns);
}

static bool group_stands(const struct analysis_ctx *ctx,
			 const struct group *group)
{
	const struct wait_site *wait_site = group->largest;

	/* On a busy machine any wait gets long, after its wake-up. */
	return !group->explained &&
	       time_matters(ctx, (double)group->time_ns *
					 (1 - share(wait_site->queued_ns,
						    wait_site->timed_ns)));
}

/* A parent only passes on what holds its children up, unless that is a timer. */
static bool is_echo(const struct analysis_ctx *ctx, const struct group *group)
{
	const struct chain_sum *chain_sum = group->chain_sum;

	for (unsigned int i = 1;
	     chain_sum && i < chain_sum->count && group->key.kind == WAIT_CHILD;
	     i++) {
		const struct wait_site *wait_site =
			chain_sum->hops[i].wait_site;

		if (wait_class(wait_site->wait.kind)->verdict ==
			    VERDICT_HARMFUL &&
		    wait_site->group && group_stands(ctx, wait_site->group))
			return true;
	}
	return false;
}

void groups_report(struct analysis_ctx *ctx)
{
	struct group *group;

	for (group = ctx->groups; group; group = group->hh.next)
		group->explained |= is_echo(ctx, group);

	/* A wait that is the cause in another's finding gets none of its own. */
	for (group = ctx->groups; group; group = group->hh.next) {
		const struct chain_sum *chain_sum = group->chain_sum;

		if (!chain_sum || !group_stands(ctx, group))
			continue;
		for (unsigned int i = 1; i < chain_sum->count; i++)
			if (chain_sum->hops[i].wait_site->group != group)
				group->weight_ns += group_explain(
					chain_sum->hops[i].wait_site,
					chain_sum->time_ns);
	}
	for (group = ctx->groups; group; group = group->hh.next)
		if (group_stands(ctx, group))
			group_report(ctx, group);
}
