// SPDX-License-Identifier: GPL-2.0
/* Turns the trees of links into the chains that a report shows. */
#include "cause/inquiry.h"

/* Of the window, for a chain to be listed. */
#define CHAIN_SHARE 0.05
#define CHAINS_LISTED 20

static uint64_t route_key(const struct hop *hops, unsigned int count)
{
	const struct group *group = hops[0].spot->group;
	uint64_t key = (uintptr_t)group;

	/* A group's chains are summed, whichever of its spots they begin at. */
	for (unsigned int i = group ? 1 : 0; i < count; i++) {
		const struct spot *spot = hops[i].spot;
		const uint64_t parts[] = {
			spot->wait.kind,
			(uintptr_t)spot->wait.function,
			spot_has(spot, TRAIT_LOCK) ?
				(uintptr_t)spot->key.object :
				0,
			hops[i].link->role,
		};

		key = XXH3_64bits_withSeed(parts, sizeof(parts), key);
	}
	return key;
}

static struct route *route_get(struct inquiry *inquiry, uint64_t key)
{
	struct route *route = hash_find(inquiry->routes, key);

	if (route)
		return route;
	route = calloc(1, sizeof(*route));
	if (route) {
		route->key = key;
		if (!hash_add(inquiry->routes, key, route))
			return route;
	}
	free(route);
	inquiry->error = -ENOMEM;
	return NULL;
}

static void route_add(struct inquiry *inquiry, const struct hop *hops,
		      unsigned int count, double ns)
{
	const struct link *last = hops[count - 1].link;
	struct route *route =
		ns > 0 ? route_get(inquiry, route_key(hops, count)) : NULL;

	if (!route)
		return;
	route->time_ns += ns;
	route->partial_ns += ns * share(last->partial_ns, last->time_ns);
	for (unsigned int i = 0; i < count; i++) {
		const struct link *link = hops[i].link;

		vote_cast(&route->tasks[i], link->task.leader,
			  ns * MIN(share(link->task.margin, link->time_ns), 1));
		if (ns > route->largest_ns)
			route->hops[i] = hops[i];
	}
	route->count = count;
	route->largest_ns = MAX(route->largest_ns, ns);
}

/* Gives the sleeps that came only as sums their share of a thread's gaps. */
static double add_unseen(struct inquiry *inquiry, struct hop *hops,
			 unsigned int count, double gaps_ns)
{
	struct hop *last = &hops[count - 1];
	const struct task *task = last->link->task.leader;
	double all_ns = (double)task->on_cpu_ns + (double)task->preempted_ns,
	       given_ns = 0;
	const struct site *site;

	for (site = task->sites; site; site = site->same_task)
		all_ns += (double)site->summed_ns;
	for (site = task->sites; site; site = site->same_task) {
		double ns = gaps_ns * share((double)site->summed_ns, all_ns);

		last->spot = site->spot;
		route_add(inquiry, hops, count, ns);
		given_ns += ns;
	}
	last->spot = last->link->spot;
	return given_ns;
}

/* Estimates below a link are scaled to the time that it is known to have. */
static void collect(struct inquiry *inquiry, struct hop *hops,
		    unsigned int count, double scale)
{
	const struct link *link = hops[count - 1].link;
	double parts_ns = link->own_ns, unseen_ns = 0;

	for (const struct link *child = link->children; child;
	     child = child->next)
		parts_ns += MAX(child->time_ns, 0);
	if (parts_ns > link->time_ns || inquiry->model->partial)
		scale *= share(link->time_ns, parts_ns);

	if (link->blurred_ns > 0 && inquiry->model->partial)
		unseen_ns =
			add_unseen(inquiry, hops, count,
				   MIN(link->blurred_ns, link->own_ns) * scale);
	if (count > 1)
		route_add(inquiry, hops, count,
			  link->own_ns * scale - unseen_ns);
	for (const struct link *child = link->children; child;
	     child = child->next) {
		if (child->time_ns <= 0 || count == CHAIN_LIMIT)
			continue;
		hops[count] = (struct hop){ child, child->spot };
		collect(inquiry, hops, count + 1, scale);
	}
}

static int route_compare(const struct route *a, const struct route *b)
{
	bool a_harms = a->hops[0].spot->verdict == VERDICT_HARMFUL;
	bool b_harms = b->hops[0].spot->verdict == VERDICT_HARMFUL;

	if (a_harms != b_harms)
		return b_harms - a_harms;
	return (a->time_ns < b->time_ns) - (a->time_ns > b->time_ns);
}

static struct step route_step(struct inquiry *inquiry,
			      const struct route *route, unsigned int i)
{
	const struct hop *hop = &route->hops[i];
	const struct task *task = route->tasks[i].leader ?:
							   hop->link->task.leader;
	struct step step = step_of(inquiry, task, hop->spot);

	if (route->tasks[i].margin < route->time_ns / 2)
		step.actor = (struct actor){ .name = task->comm };
	step.doing = say_step(inquiry, task, hop->spot);
	return step;
}

struct chain route_chain(struct inquiry *inquiry, const struct route *route)
{
	struct chain chain = {
		.count = route->count,
		.ended_by = say_outsider(inquiry,
					 route->hops[route->count - 1].spot),
		.time_ns = whole_ns(route->time_ns),
		.partial = route->partial_ns > route->time_ns / 10 ||
			   inquiry->model->partial,
	};

	for (unsigned int i = 0; i < route->count; i++)
		chain.steps[i] = route_step(inquiry, route, i);
	return chain;
}

static void route_offer(const struct route *route, struct group *group)
{
	group->routed_ns += route->time_ns;
	if (route->hops[route->count - 1].spot->wait.kind == WAIT_CPU)
		group->queued_ns += route->time_ns;
	else if (!group->route)
		group->route = route;
	else if (!group->second_route)
		group->second_route = route;
}

void routes_collect(struct inquiry *inquiry)
{
	struct hop hops[CHAIN_LIMIT];

	for (struct spot *spot = inquiry->model->spots; spot;
	     spot = spot->hh.next) {
		hops[0] = (struct hop){ spot->chains, spot };
		/* The sleeps that came one by one stand for the sums of their like. */
		if (spot->chains && spot->verdict != VERDICT_IDLE)
			collect(inquiry, hops, 1,
				1 + share((double)spot->summed_ns,
					  spot->chains->time_ns));
	}
	HASH_SORT(inquiry->routes, route_compare);
	for (const struct route *route = inquiry->routes; route;
	     route = route->hh.next)
		if (route->hops[0].spot->group)
			route_offer(route, route->hops[0].spot->group);
}

/* Whether a chain from this spot tells what the rest of the report does not. */
static bool is_telling(const struct inquiry *inquiry, const struct spot *spot)
{
	if (spot->group)
		return !spot->group->explained;
	if (spot->wait.kind == WAIT_JOIN || spot->wait.kind == WAIT_CHILD)
		return !inquiry->path.count;
	return spot->peer_ns > spot->time_ns / 2;
}

void routes_report(struct inquiry *inquiry)
{
	struct diagnosis *diagnosis = inquiry->diagnosis;

	for (const struct route *route = inquiry->routes; route;
	     route = route->hh.next)
		if (diagnosis->chains.count < CHAINS_LISTED &&
		    is_telling(inquiry, route->hops[0].spot) &&
		    route->time_ns >=
			    CHAIN_SHARE * (double)diagnosis->window_ns)
			inquiry_push(inquiry, &diagnosis->chains,
				     route_chain(inquiry, route));
}
