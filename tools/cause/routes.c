// SPDX-License-Identifier: GPL-2.0
/* Turns the trees of links into the chains that a report shows. */
#include "cause/inquiry.h"

/* Of the window, for a chain to be listed. */
#define CHAIN_SHARE 0.05
#define CHAINS_LISTED 20

static uint64_t route_key(const struct link *const *links, unsigned int count)
{
	const struct group *group = links[0]->spot->group;
	uint64_t key = (uintptr_t)group;

	/* A group's chains are summed, whichever of its spots they begin at. */
	for (unsigned int i = group ? 1 : 0; i < count; i++) {
		const struct spot *spot = links[i]->spot;
		const uint64_t parts[] = {
			spot->wait.kind,
			(uintptr_t)spot->wait.function,
			spot_has(spot, TRAIT_LOCK) ?
				(uintptr_t)spot->key.object :
				0,
			links[i]->role,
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

static void route_add(struct inquiry *inquiry, const struct link *const *links,
		      unsigned int count, double ns)
{
	struct route *route = route_get(inquiry, route_key(links, count));
	const struct link *last = links[count - 1];

	if (!route)
		return;
	route->time_ns += ns;
	route->partial_ns += ns * share(last->partial_ns, last->time_ns);
	for (unsigned int i = 0; i < count; i++) {
		const struct link *link = links[i];

		vote_cast(&route->tasks[i], link->task.leader,
			  ns * MIN(share(link->task.margin, link->time_ns), 1));
		if (ns > route->largest_ns)
			route->links[i] = link;
	}
	route->count = count;
	route->largest_ns = MAX(route->largest_ns, ns);
}

/* Estimates below a link may add up to more than it has, and are scaled to fit. */
static void collect(struct inquiry *inquiry, const struct link **links,
		    unsigned int count, double scale)
{
	const struct link *link = links[count - 1];
	double parts_ns = link->own_ns;

	for (const struct link *child = link->children; child;
	     child = child->next)
		parts_ns += MAX(child->time_ns, 0);
	if (parts_ns > link->time_ns)
		scale *= share(link->time_ns, parts_ns);

	if (count > 1 && link->own_ns * scale > 0)
		route_add(inquiry, links, count, link->own_ns * scale);
	for (const struct link *child = link->children; child;
	     child = child->next) {
		if (child->time_ns <= 0 || count == CHAIN_LIMIT)
			continue;
		links[count] = child;
		collect(inquiry, links, count + 1, scale);
	}
}

static int route_compare(const struct route *a, const struct route *b)
{
	bool a_harms = a->links[0]->spot->verdict == VERDICT_HARMFUL;
	bool b_harms = b->links[0]->spot->verdict == VERDICT_HARMFUL;

	if (a_harms != b_harms)
		return b_harms - a_harms;
	return (a->time_ns < b->time_ns) - (a->time_ns > b->time_ns);
}

static struct step route_step(struct inquiry *inquiry,
			      const struct route *route, unsigned int i)
{
	const struct link *link = route->links[i];
	const struct task *task = route->tasks[i].leader ?: link->task.leader;
	struct step step = step_of(inquiry, task, link->spot);

	if (route->tasks[i].margin < route->time_ns / 2)
		step.actor = (struct actor){ .name = task->comm };
	step.doing = say_step(inquiry, task, link->spot);
	return step;
}

struct chain route_chain(struct inquiry *inquiry, const struct route *route)
{
	struct chain chain = {
		.count = route->count,
		.ended_by = say_outsider(inquiry,
					 route->links[route->count - 1]->spot),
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
	bool queued = route->links[route->count - 1]->spot->wait.kind ==
		      WAIT_CPU;

	if (queued)
		group->queued_ns += route->time_ns;
	else if (!group->route)
		group->route = route;
}

void routes_collect(struct inquiry *inquiry)
{
	struct diagnosis *diagnosis = inquiry->diagnosis;
	const struct link *links[CHAIN_LIMIT];

	for (const struct spot *spot = inquiry->model->spots; spot;
	     spot = spot->hh.next) {
		links[0] = spot->chains;
		/* The sleeps that came one by one stand for the sums of their like. */
		if (links[0] && spot->verdict != VERDICT_IDLE)
			collect(inquiry, links, 1,
				1 + share((double)spot->summed_ns,
					  links[0]->time_ns));
	}
	HASH_SORT(inquiry->routes, route_compare);

	for (const struct route *route = inquiry->routes; route;
	     route = route->hh.next) {
		if (route->links[0]->spot->group)
			route_offer(route, route->links[0]->spot->group);
		if (diagnosis->chains.count < CHAINS_LISTED &&
		    route->time_ns >=
			    CHAIN_SHARE * (double)diagnosis->window_ns)
			inquiry_push(inquiry, &diagnosis->chains,
				     route_chain(inquiry, route));
	}
}
