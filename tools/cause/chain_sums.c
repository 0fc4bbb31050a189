// SPDX-License-Identifier: GPL-2.0
/* Turns the trees of links into the chains that a report shows. */
#include "cause/context.h"

#define CHAINS_LISTED 20

static uint64_t chain_sum_key(const struct chain_hop *hops, unsigned int count)
{
	const struct wait_site *first = hops[0].wait_site;
	const struct group *group = first->facts.verdict == VERDICT_HARMFUL ?
					    first->facts.group :
					    NULL;
	uint64_t key = (uintptr_t)first->facts.group;

	/* A group's chains are summed, whichever of its wait sites they begin at. */
	for (unsigned int i = group ? 1 : 0; i < count; i++) {
		const struct wait_site *wait_site = hops[i].wait_site;
		const uint64_t parts[] = {
			wait_site->wait.kind,
			(uintptr_t)wait_site->wait.function,
			(uintptr_t)wait_named_caller(&wait_site->wait),
			wait_site_has(wait_site, TRAIT_LOCK) ?
				(uintptr_t)wait_site->object :
				0,
			hops[i].link->role,
		};

		key = XXH3_64bits_withSeed(parts, sizeof(parts), key);
	}
	return key;
}

static struct chain_sum *chain_sum_get(struct analysis_ctx *ctx, uint64_t key)
{
	struct chain_sum *chain_sum = hash_get(ctx->chain_sums, key, key);

	ctx_check(ctx, !chain_sum);
	return chain_sum;
}

static void poll_cast(struct poll *poll, const void *candidate, double ns)
{
	if (!candidate)
		return;
	vote_cast(&poll->vote, candidate, ns);
	poll->cast_ns += ns;
}

/* The margin is at most the leader's part less all the other parts. */
static bool is_sole(const struct vote *vote, const void *candidate,
		    double all_ns)
{
	return vote->leader == candidate &&
	       vote->margin >= all_ns * (2 * SOLE_SHARE - 1);
}

static bool poll_is_split(const struct poll *poll, const void *candidate)
{
	return candidate && !is_sole(&poll->vote, candidate, poll->cast_ns);
}

static void chain_sum_add(struct analysis_ctx *ctx,
			  const struct chain_hop *hops, unsigned int count,
			  double ns)
{
	const struct link *last = hops[count - 1].link;
	struct chain_sum *chain_sum =
		ns > 0 ? chain_sum_get(ctx, chain_sum_key(hops, count)) : NULL;

	if (!chain_sum)
		return;
	chain_sum->time_ns += ns;
	chain_sum->partial_ns += ns * share(last->partial_ns, last->time_ns);
	names_add(&chain_sum->waiters, hops[0].link->task.leader);
	poll_cast(&chain_sum->function, hops[0].wait_site->wait.function, ns);
	for (unsigned int i = 0; i < count; i++) {
		const struct link *link = hops[i].link;

		poll_cast(&chain_sum->objects[i],
			  object_text(hops[i].wait_site->object), ns);
		vote_cast(&chain_sum->tasks[i], link->task.leader,
			  ns * MIN(share(link->task.margin, link->time_ns), 1));
		if (ns > chain_sum->largest_ns)
			chain_sum->hops[i] = hops[i];
	}
	chain_sum->count = count;
	chain_sum->largest_ns = MAX(chain_sum->largest_ns, ns);
}

/*
 * Some sleeps came only as sums, with no times. Gives them their share of the gaps in
 * a thread's history.
 */
static double add_unseen(struct analysis_ctx *ctx, struct chain_hop *hops,
			 unsigned int count, double gaps_ns)
{
	struct chain_hop *last = &hops[count - 1];
	const struct graph_task *task = last->link->task.leader;
	double all_ns = (double)task->on_cpu_ns + (double)task->preempted_ns,
	       given_ns = 0;
	const struct thread_wait *site;

	for (site = task->sites; site; site = site->same_task)
		all_ns += (double)site->summed_ns;
	for (site = task->sites; site; site = site->same_task) {
		double ns = gaps_ns * share((double)site->summed_ns, all_ns);

		last->wait_site = site->wait_site;
		chain_sum_add(ctx, hops, count, ns);
		given_ns += ns;
	}
	last->wait_site = last->link->wait_site;
	return given_ns;
}

/* Estimates below a link are scaled to the time that it is known to have. */
static void collect(struct analysis_ctx *ctx, struct chain_hop *hops,
		    unsigned int count, double scale)
{
	const struct link *link = hops[count - 1].link;
	double parts_ns = MAX(link->own_ns, 0), unseen_ns = 0;

	for (const struct link *child = link->children; child;
	     child = child->next)
		parts_ns += MAX(child->time_ns, 0);
	if (parts_ns > link->time_ns || ctx->graph->partial)
		scale *= share(link->time_ns, parts_ns);

	if (link->blurred_ns > 0 && ctx->graph->partial)
		unseen_ns =
			add_unseen(ctx, hops, count,
				   MIN(link->blurred_ns, link->own_ns) * scale);
	if (count > 1)
		chain_sum_add(ctx, hops, count,
			      link->own_ns * scale - unseen_ns);
	for (const struct link *child = link->children; child;
	     child = child->next) {
		if (child->time_ns <= 0 || count == CHAIN_LIMIT)
			continue;
		hops[count] = (struct chain_hop){ child, child->wait_site };
		collect(ctx, hops, count + 1, scale);
	}
}

static int chain_sum_compare(const struct chain_sum *a,
			     const struct chain_sum *b)
{
	bool a_harms = a->hops[0].wait_site->facts.verdict == VERDICT_HARMFUL;
	bool b_harms = b->hops[0].wait_site->facts.verdict == VERDICT_HARMFUL;

	if (a_harms != b_harms)
		return b_harms - a_harms;
	return (a->time_ns < b->time_ns) - (a->time_ns > b->time_ns);
}

static struct step chain_sum_step(struct analysis_ctx *ctx,
				  const struct chain_sum *chain_sum,
				  unsigned int i)
{
	const struct chain_hop *hop = &chain_sum->hops[i];
	const struct graph_task *task = chain_sum->tasks[i].leader ?:
						hop->link->task.leader;
	struct step step = step_in_chain(ctx, task, hop->wait_site);

	if (!i && !is_sole(&chain_sum->tasks[0], task, chain_sum->time_ns))
		step.actor = actor_of_roles(ctx, chain_sum->waiters);
	else if (chain_sum->tasks[i].margin < MOST_SHARE * chain_sum->time_ns)
		step.actor = actor_of_roles(
			ctx,
			(struct name_list){ .tasks = { task }, .count = 1 });
	if (!i && poll_is_split(&chain_sum->function, step.wait.function))
		step.wait.function = NULL;
	step.has_other_objects =
		poll_is_split(&chain_sum->objects[i], step.object);
	return step;
}

/* A harmful group's chains are summed over its wait sites, and so are their samples. */
static void name_cause(struct analysis_ctx *ctx,
		       const struct chain_sum *chain_sum, struct step *step)
{
	const struct chain_hop *last = &chain_sum->hops[chain_sum->count - 1];
	const struct wait_site *first = chain_sum->hops[0].wait_site;
	const struct group *group = first->facts.verdict == VERDICT_HARMFUL ?
					    first->facts.group :
					    NULL;
	struct samples samples = {};

	if (last->wait_site != &ctx->graph->running) {
		*step = step_with_function(ctx, *step, last->wait_site);
		return;
	}
	for (const struct wait_site *site = group ? group->sites : first; site;
	     site = group ? site->facts.same_group : NULL)
		samples_add(ctx, &samples, site, last->link->role);
	step_name_code(ctx, step, &samples);
}

struct chain chain_sum_chain(struct analysis_ctx *ctx,
			     const struct chain_sum *chain_sum)
{
	struct chain chain = {
		.count = chain_sum->count,
		.waker = outside_waker_of(
			chain_sum->hops[chain_sum->count - 1].wait_site),
		.time_ns = whole_ns(chain_sum->time_ns),
		.partial = chain_sum->partial_ns >
				   SMALL_SHARE * chain_sum->time_ns ||
			   ctx->graph->partial || ctx->graph->info.restricted,
	};

	for (unsigned int i = 0; i < chain_sum->count; i++)
		chain.steps[i] = chain_sum_step(ctx, chain_sum, i);
	name_cause(ctx, chain_sum, &chain.steps[chain.count - 1]);
	return chain;
}

static void chain_sum_offer(const struct chain_sum *chain_sum,
			    struct group *group)
{
	group->routed_ns += chain_sum->time_ns;
	if (chain_sum->hops[chain_sum->count - 1].wait_site->wait.kind ==
	    WAIT_CPU)
		group->queued_ns += chain_sum->time_ns;
	else if (!group->chain_sum)
		group->chain_sum = chain_sum;
	else if (!group->second_chain_sum)
		group->second_chain_sum = chain_sum;
}

/* The sleeps that came one by one stand for the sums of those like them, and no more. */
static double chains_scale(const struct wait_site *wait_site)
{
	double followed_ns = wait_site->chains->time_ns;

	return share(MIN(followed_ns + (double)wait_site->summed_ns,
			 (double)wait_site->facts.shown_ns),
		     followed_ns);
}

void chain_sums_collect(struct analysis_ctx *ctx)
{
	struct chain_hop hops[CHAIN_LIMIT];

	for (struct wait_site *wait_site = ctx->graph->wait_sites; wait_site;
	     wait_site = wait_site->hh.next) {
		hops[0] = (struct chain_hop){ wait_site->chains, wait_site };
		if (wait_site->chains && wait_site->facts.shown_ns &&
		    wait_site->facts.verdict != VERDICT_IDLE)
			collect(ctx, hops, 1, chains_scale(wait_site));
	}
	HASH_SORT(ctx->chain_sums, chain_sum_compare);
	for (const struct chain_sum *chain_sum = ctx->chain_sums; chain_sum;
	     chain_sum = chain_sum->hh.next)
		if (chain_sum->hops[0].wait_site->facts.group)
			chain_sum_offer(
				chain_sum,
				chain_sum->hops[0].wait_site->facts.group);
}

/* Whether a chain from this wait site adds anything to the rest of the report. */
static bool is_telling(const struct analysis_ctx *ctx,
		       const struct wait_site *wait_site)
{
	if (wait_site->facts.verdict == VERDICT_HARMFUL &&
	    wait_site->facts.group)
		return !wait_site->facts.group->explained;
	if (wait_site->wait.kind == WAIT_JOIN ||
	    wait_site->wait.kind == WAIT_CHILD)
		return !ctx->path.steps;
	return is_most_of(wait_site, (double)wait_site->peer_ns);
}

void chain_sums_report(struct analysis_ctx *ctx)
{
	struct diagnosis *diagnosis = ctx->diagnosis;

	for (const struct chain_sum *chain_sum = ctx->chain_sums; chain_sum;
	     chain_sum = chain_sum->hh.next)
		if (diagnosis->chains.count < CHAINS_LISTED &&
		    is_telling(ctx, chain_sum->hops[0].wait_site) &&
		    chain_sum->time_ns >=
			    (1 - SOLE_SHARE) * (double)diagnosis->window_ns)
			ctx_push(ctx, &diagnosis->chains,
				 chain_sum_chain(ctx, chain_sum));
}
