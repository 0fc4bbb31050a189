// SPDX-License-Identifier: GPL-2.0
#include "span/sample.h"

#include <rules/rank.h>

/* The wait sites that are told apart among those that one step waited for. */
#define AWAITED_LIMIT 16

struct awaited_walk {
	struct path_walk walk;
	const struct wait_site *own;
	struct awaited sums[AWAITED_LIMIT];
	double longest_ns[AWAITED_LIMIT];
};

static int awaited_visit(struct path_walk *walk, const struct stretch *stretch)
{
	struct awaited_walk *search =
		container_of(walk, struct awaited_walk, walk);
	const struct path_hop *hops = stretch->hops;

	if (stretch->count < 2 || hops[1].task == hops[0].task ||
	    hops[0].wait_site != search->own)
		return 0;
	for (size_t i = 0; i < AWAITED_LIMIT; i++) {
		struct awaited *sum = &search->sums[i];

		if (sum->wait_site && sum->wait_site != hops[1].wait_site)
			continue;
		sum->has_other_threads |= sum->wait_site &&
					  sum->thread_id != hops[1].task->id;
		if (!sum->wait_site || stretch->ns > search->longest_ns[i]) {
			sum->thread_id = hops[1].task->id;
			search->longest_ns[i] = stretch->ns;
		}
		sum->wait_site = hops[1].wait_site;
		sum->ns += stretch->ns;
		break;
	}
	return 0;
}

static struct awaited find_awaited(struct graph *graph, struct graph_task *task,
				   uint64_t start_ns,
				   const struct sampled_step *step)
{
	struct awaited_walk search = { .walk = { .graph = graph,
						 .visit = awaited_visit,
						 .depth_limit = 2,
						 .sleeps_limit =
							 PART_SLEEPS_READ,
						 .ignores_weights = true },
				       .own = step->key.wait_site };
	struct awaited longest = {};

	graph_walk(&search.walk, task, start_ns + step->from_ns,
		   start_ns + step->to_ns);
	for (size_t i = 0; i < AWAITED_LIMIT; i++)
		if (search.sums[i].ns > longest.ns)
			longest = search.sums[i];
	return longest;
}

/* A queue is one step, which waits for whatever kept the worker longest. */
static int add_queue(struct sampled_request *sampled, struct sampled_step step,
		     const struct span_parts *found)
{
	array_for_each(keeper, &found->parts) {
		step.key.estimated = keeper->key.estimated;
		if (keeper->key.wait_site && keeper->time_ns > step.awaited.ns)
			step.awaited =
				(struct awaited){ .wait_site =
							  keeper->key.wait_site,
						  .thread_id = step.thread_id,
						  .ns = keeper->time_ns };
	}
	return array_push(&sampled->steps, step);
}

int sample_add_steps(struct graph *graph, struct sampled_request *sampled,
		     const struct request_part *part,
		     const struct span_parts *found)
{
	struct graph_task *task = part->tid ? graph_find_tid(graph, part->tid) :
					      NULL;
	struct sampled_step step = { .key.kind = part->kind,
				     .thread_id = task ? task->id : 0,
				     .from_ns = part->from_ns,
				     .to_ns = part->to_ns,
				     .time_ns = part->time_ns,
				     .count = part->count };
	int error = 0;

	if (part->kind == PART_QUEUE)
		return add_queue(sampled, step, found);
	array_for_each(each, &found->parts) {
		step.key = each->key;
		step.time_ns = whole_ns(each->time_ns);
		step.awaited = task && step.key.wait_site ?
				       find_awaited(graph, task,
						    sampled->start_ns, &step) :
				       (struct awaited){};
		error = error ?: array_push(&sampled->steps, step);
	}
	return error;
}

struct sampled_request sampled_request_of(const struct chosen_request *request)
{
	__u64 seed = request->start_ns;

	return (struct sampled_request){
		.start_ns = request->start_ns,
		.time_ns = request->time_ns,
		.weight_ns = request->weight_ns,
		.rank = rank_compute(request->weight_ns, cookie_draw(&seed))
	};
}

bool sample_wants(const struct listener *listener,
		  const struct sampled_request *request)
{
	return request->rank > listener->least_rank ||
	       (double)request->time_ns >
		       listener->slowest[SLOWEST_COUNT - 1].steps.time_ns;
}

static int rank_compare(const void *first, const void *second)
{
	const struct sampled_request *a = first, *b = second;

	return compare_numbers(b->rank, a->rank);
}

static void thin(struct listener *listener, size_t limit)
{
	__auto_type sample = &listener->sample;
	size_t kept = 0;

	qsort(sample->items, sample->count, sizeof(*sample->items),
	      rank_compare);
	listener->least_rank =
		MAX(listener->least_rank, sample->items[limit / 2].rank);
	array_for_each(request, sample) {
		if (sample_wants(listener, request))
			sample->items[kept++] = *request;
		else
			array_deinit(&request->steps);
	}
	sample->count = kept;
}

int sample_add(struct listener *listener, struct sampled_request request,
	       size_t limit)
{
	if (listener->sample.count >= limit)
		thin(listener, limit);
	if (!array_push(&listener->sample, request))
		return 0;
	array_deinit(&request.steps);
	return -ENOMEM;
}

uint64_t sample_weight_ns(const struct listener *listener,
			  const struct sampled_request *request)
{
	return request->rank > listener->least_rank ?
		       MAX(request->weight_ns, listener->least_rank) :
		       0;
}
