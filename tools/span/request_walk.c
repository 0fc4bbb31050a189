// SPDX-License-Identifier: GPL-2.0
/* Walks the thread of one part of a request, to find the wait sites that it was in. */
#include <math.h>

#include "span/request.h"

struct part_walk {
	struct path_walk walk;
	/* Gives the wait site that a stretch counts for, or NULL. */
	struct wait_site *(*pick)(const struct stretch *stretch);
	struct graph_task *helper;
	ARRAY(struct pick {
		struct wait_site *wait_site;
		double ns;
	})
	picks;
};

int span_parts_add(struct span_parts *parts, struct span_part part)
{
	if (part.time_ns <= 0)
		return 0;
	array_for_each(known, &parts->parts) {
		if (memcmp(&known->key, &part.key, sizeof(part.key)) != 0)
			continue;
		span_part_merge(known, &part);
		return 0;
	}
	return array_push(&parts->parts, part);
}

/* A marker for a lost stack says nothing. */
static bool is_known_wait(const struct wait_site *wait_site)
{
	return wait_site->call &&
	       (wait_site->wait.kind != WAIT_OTHER || *wait_site->wait.syscall);
}

bool wait_site_blocks(const struct wait_site *wait_site)
{
	const struct wait *wait = &wait_site->wait;

	if (!is_known_wait(wait_site))
		return false;
	return wait->serving >= SERVING_REQUEST ||
	       (!wait_site_has(wait_site, TRAIT_HOME) && !wait->may_be_queue &&
		wait_class(wait->kind)->verdict != VERDICT_IDLE);
}

static struct wait_site *pick_keeper(const struct stretch *stretch)
{
	return stretch->hops[stretch->count - 1].wait_site;
}

static struct wait_site *pick_sleep(const struct stretch *stretch)
{
	return is_known_wait(stretch->hops->wait_site) ?
		       stretch->hops->wait_site :
		       NULL;
}

/* An event loop's own wait does not say who made the call. */
static struct wait_site *pick_caller(const struct stretch *stretch)
{
	struct wait_site *wait_site = pick_sleep(stretch);

	return wait_site && wait_site->wait.argument != ARGUMENT_EPOLL_SET &&
			       (wait_site->wait.kind == WAIT_SOCKET_READ ||
				(wait_site->wait.kind == WAIT_PARK &&
				 wait_site->wait.serving ==
					 SERVING_VIRTUAL_THREAD) ||
				wait_site->wait.kind == WAIT_POLL) ?
		       wait_site :
		       NULL;
}

static struct wait_site *pick_blocker(const struct stretch *stretch)
{
	for (unsigned int i = 0; i < stretch->count; i++)
		if (wait_site_blocks(stretch->hops[i].wait_site))
			return stretch->hops[i].wait_site;
	return NULL;
}

static int part_visit(struct path_walk *walk, const struct stretch *stretch)
{
	struct part_walk *own = container_of(walk, struct part_walk, walk);
	struct pick new = { own->pick(stretch), stretch->ns };

	if (stretch->hops->task == own->helper &&
	    stretch->hops->wait_site == &walk->graph->running) {
		own->helper->helped_ns += stretch->ns;
		new.wait_site = &walk->graph->helping;
	}
	array_for_each(pick, &own->picks) {
		if (pick->wait_site == new.wait_site) {
			pick->ns += new.ns;
			return 0;
		}
	}
	return new.wait_site ? array_push(&own->picks, new) : 0;
}

/* A timeout in an event loop's wait is one of its timers. */
static struct span_part_key key_of_sleep(enum part_kind kind,
					 struct wait_site *wait_site)
{
	bool is_idle = wait_class(wait_site->wait.kind)->verdict ==
		       VERDICT_IDLE;

	if (kind == PART_TIMEOUT &&
	    (is_idle || wait_site->wait.kind == WAIT_POLL))
		return (struct span_part_key){ .kind = PART_TIMEOUT };
	if (is_idle && !wait_site_blocks(wait_site))
		return (struct span_part_key){ .kind = PART_UNATTRIBUTED };
	return (struct span_part_key){ .wait_site = wait_site,
				       .kind = PART_SLEEP };
}

/* The thread of its own process that woke an event loop for the request to go on, or NULL. */
static struct graph_task *loop_helper(const struct graph_task *task,
				      uint64_t to_ns)
{
	uint32_t count = history_count_before(&task->history, to_ns);
	const struct sleep_entry *last =
		count ? &task->history.entries[count - 1] : NULL;

	return last && last->waker && last->waker->process == task->process &&
			       last->wait_site->wait.argument ==
				       ARGUMENT_EPOLL_SET ?
		       last->waker :
		       NULL;
}

/*
 * A call, and a sleep of a thread that served the request alone, are one wait: any site
 * that is found has all of it. In other parts, what no site takes keeps the part's kind.
 */
int part_resolve(struct graph *graph, const struct chosen_request *request,
		 const struct request_part *part, struct span_parts *parts)
{
	bool is_sleep = !request->shared && (part->kind == PART_SLEEP ||
					     part->kind == PART_TIMEOUT);
	struct graph_task *task = part->tid ? graph_find_tid(graph, part->tid) :
					      NULL;
	struct span_part rest = {
		{ .upstream = part->upstream,
		  .kind = is_sleep ? PART_SLEEP : part->kind,
		  .estimated = request->shared &&
			       (part->kind != PART_QUEUE || part->from_ns) },
		(double)part->time_ns,
		part->count,
		part->kind == PART_CALL ?
			(double)part->time_ns *
				log1p(share((double)part->time_ns,
					    part->count)) :
			0,
		0
	};
	/* If nothing shows what a request waited for, it may be for another thread. */
	struct part_walk own = {
		.walk = { .graph = graph,
			  .visit = part_visit,
			  .depth_limit = part->kind == PART_UNATTRIBUTED ?
						 CHAIN_LIMIT :
						 1,
			  .sleeps_limit = PART_SLEEPS_READ,
			  .ignores_weights = !request->unfinished },
		.pick = is_sleep ? pick_sleep : pick_blocker
	};
	uint64_t from_ns = request->start_ns + part->from_ns,
		 to_ns = request->start_ns + part->to_ns;
	double found_ns = 0, scale;
	int error = 0;

	if (part->kind == PART_QUEUE || part->kind == PART_CALL)
		own.pick = part->kind == PART_QUEUE ? pick_keeper : pick_caller;
	if (task && part->kind == PART_UNATTRIBUTED)
		own.helper = loop_helper(task, to_ns);
	if (own.helper) {
		error = graph_walk(&own.walk, own.helper, from_ns, to_ns);
		own.walk.depth_limit = 1;
	}
	if (task && !error)
		error = graph_walk(&own.walk, task, from_ns, to_ns);
	array_for_each(pick, &own.picks)
		found_ns += MAX(pick->ns, 0);
	scale = share(rest.time_ns, is_sleep || part->kind == PART_CALL ?
					    found_ns :
					    MAX(found_ns, rest.time_ns));
	array_for_each(pick, &own.picks) {
		struct span_part found = span_part_scaled(
			rest, share(scale * pick->ns, rest.time_ns));

		found.key.wait_site = pick->wait_site;
		if (is_sleep)
			found.key = key_of_sleep(part->kind, pick->wait_site);
		else if (own.pick == pick_blocker)
			found.key =
				(struct span_part_key){ pick->wait_site, NULL,
							pick->wait_site->call ?
								PART_SLEEP :
								PART_RUNNING,
							true };
		error = error ?: span_parts_add(parts, found);
	}
	array_deinit(&own.picks);
	if (task && part->stack && !error) {
		rest.key.wait_site = graph_get_caller(graph, task, part->stack);
		error = rest.key.wait_site ? 0 : -ENOMEM;
	}
	rest = span_part_scaled(rest,
				1 - share(scale * found_ns, rest.time_ns));
	return error || rest.time_ns < 1 ? error : span_parts_add(parts, rest);
}
