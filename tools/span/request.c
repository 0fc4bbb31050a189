// SPDX-License-Identifier: GPL-2.0
/* Takes chosen requests from the stream into their listeners' sums. */
#include "span/request.h"

#include <math.h>

#include "graph/running.h"
#include "span/sample.h"

#define PENDING_LIMIT 64
#define LISTENER_LIMIT 4096
#define WORKERS_SEEN 64
#define OPEN_LIMIT 64

void listener_reset_facts(struct listener *listener)
{
	array_deinit(&listener->facts.all.parts);
	array_deinit(&listener->facts.slow.parts);
	array_deinit(&listener->facts.usual.parts);
	array_deinit(&listener->facts.stuck.parts);
	listener->facts = (struct listener_facts){};
}

static void listener_destroy(struct listener *listener)
{
	listener_reset_facts(listener);
	for (size_t i = 0; i < SLOWEST_COUNT; i++)
		array_deinit(&listener->slowest[i].steps.parts);
	array_for_each(request, &listener->sample)
		array_deinit(&request->steps);
	array_deinit(&listener->sample);
	hash_clear(listener->sums, free);
	array_deinit(&listener->workers);
	array_deinit(&listener->open);
	free(listener);
}

void request_spans_deinit(struct request_spans *spans)
{
	hash_clear(spans->listeners, listener_destroy);
	hash_clear(spans->open_calls, free);
	array_deinit(&spans->pending);
	if (spans->pool)
		pool_destroy(spans->pool);
}

/* Gives false when out of memory. */
static bool keep_text(struct request_spans *spans, const char **text)
{
	spans->pool = spans->pool ?: pool_create();
	return spans->pool &&
	       (!*text || (*text = pool_string(spans->pool, *text)));
}

struct listener *listener_get(struct request_spans *spans,
			      const struct endpoint *endpoint)
{
	/* Two containers can each have a Unix socket at the same path. */
	struct listener_key key = { endpoint->address,
				    endpoint->network ? NULL :
							endpoint->container,
				    endpoint->network };
	const char *name = endpoint->name;
	struct listener *listener;

	if (!keep_text(spans, &key.address) ||
	    !keep_text(spans, &key.container) || !keep_text(spans, &name))
		return NULL;
	listener = hash_get(spans->listeners, key, key);
	if (listener) {
		listener->name = name;
		listener->pid = endpoint->pid;
	}
	return listener;
}

void slowest_offer(struct slow_request *slowest, struct slow_request request)
{
	for (size_t i = 0; i < SLOWEST_COUNT; i++) {
		struct slow_request other = slowest[i];

		if (other.steps.time_ns >= request.steps.time_ns)
			continue;
		slowest[i] = request;
		request = other;
	}
	array_deinit(&request.steps.parts);
}

static int note_worker(struct listener *listener, struct graph_task *task)
{
	if (listener->workers.count == WORKERS_SEEN)
		return 0;
	array_for_each(known, &listener->workers)
		if (*known == task)
			return 0;
	return array_push(&listener->workers, task);
}

static enum certainty certainty_of(const struct span_parts *steps)
{
	double unknown_ns = 0;

	array_for_each(step, &steps->parts) {
		if (step->key.kind == PART_UNREAD)
			return CERTAINTY_UNREAD;
		if (step->key.kind == PART_UNATTRIBUTED)
			unknown_ns += step->time_ns;
	}
	return unknown_ns > SMALL_SHARE * steps->time_ns ? CERTAINTY_PARTIAL :
							   CERTAINTY_WHOLE;
}

static double time_in_calls(const struct span_parts *steps,
			    const char *upstream)
{
	double ns = 0;

	array_for_each(step, &steps->parts)
		if (step->key.kind == PART_CALL &&
		    step->key.upstream == upstream)
			ns += step->time_ns;
	return ns;
}

static int listener_add(struct listener *listener,
			const struct chosen_request *request,
			const struct span_parts *steps)
{
	struct part_sum_key key = { .octave = length_octave(request->time_ns),
				    .certainty = certainty_of(steps) };
	double weight = (double)request->weight_ns,
	       scale = share(weight, steps->time_ns);

	listener->weights[key.octave][key.certainty] += weight;
	listener->weight += weight;
	listener->shared_weight += request->shared ? weight : 0;
	listener->weighted_ns += weight * steps->time_ns;
	array_for_each(step, &steps->parts) {
		struct wait_site *wait_site = step->key.wait_site;
		struct span_part part = span_part_scaled(*step, scale);
		struct part_sum *sum;

		key.part = step->key;
		sum = hash_get(listener->sums, key, key);
		if (!sum)
			return -ENOMEM;
		sum->part.key = step->key;
		if (step->key.kind == PART_CALL)
			part.series_logs =
				part.time_ns *
				log1p(time_in_calls(steps, step->key.upstream));
		span_part_merge(&sum->part, &part);
		if (wait_site && wait_site->call &&
		    step->key.kind != PART_QUEUE) {
			wait_site->request_ns += part.time_ns;
			wait_site->call->is_in_request = true;
		}
	}
	return 0;
}

static int take_answered(struct request_spans *spans, struct listener *listener,
			 const struct chosen_request *request)
{
	struct slow_request own = { .start_ns = request->start_ns,
				    .steps.time_ns = (double)request->time_ns };
	struct sampled_request sampled = sampled_request_of(request);
	size_t limit = spans->graph->scope.requests_kept;
	bool is_kept = limit && sample_wants(listener, &sampled);
	struct span_parts found = {};
	int error = 0;

	for (uint32_t i = 0; i < request->part_count && !error; i++) {
		found.parts.count = 0;
		error = part_resolve(spans->graph, request, &request->parts[i],
				     &found);
		array_for_each(part, &found.parts)
			error = error ?: span_parts_add(&own.steps, *part);
		if (is_kept && !error)
			error = sample_add_steps(spans->graph, &sampled,
						 &request->parts[i], &found);
	}
	array_deinit(&found.parts);
	if (is_kept && sample_add(listener, sampled, limit))
		error = -ENOMEM;
	error = error ?: listener_add(listener, request, &own.steps);
	slowest_offer(listener->slowest, own);
	return error;
}

static int take_open(struct request_spans *spans, struct listener *listener,
		     const struct chosen_request *request)
{
	const struct request_part *last =
		&request->parts[request->part_count - 1];
	uint64_t now_ns = request->start_ns + request->time_ns;
	struct unanswered_request open = { .start_ns = request->start_ns,
					   .age_ns = request->time_ns,
					   .task_is_reader = last->kind ==
							     PART_SLEEP,
					   .process_listens = request->shared };

	if (last->kind != PART_QUEUE) {
		open.taken_ns = request->start_ns + last->from_ns;
		open.task = last->tid ?
				    graph_find_tid(spans->graph, last->tid) :
				    NULL;
	}
	if (now_ns != listener->open_at_ns)
		listener->open.count = 0;
	listener->open_at_ns = now_ns;
	return listener->open.count < OPEN_LIMIT ?
		       array_push(&listener->open, open) :
		       0;
}

static int take_request(struct request_spans *spans,
			const struct chosen_request *request)
{
	struct listener *listener = listener_get(spans, &request->endpoint);
	int error = listener ? 0 : -ENOMEM;

	for (uint32_t i = 0; i < request->part_count && !error; i++) {
		const struct request_part *part = &request->parts[i];
		struct graph_task *task =
			part->tid ? graph_find_tid(spans->graph, part->tid) :
				    NULL;

		if (task && !request->unfinished)
			task->answered_ns =
				MAX(task->answered_ns,
				    request->start_ns + request->time_ns);
		if (task && (!request->unfinished || part->kind == PART_SLEEP))
			error = note_worker(listener, task);
		if (task && !error && part->kind == PART_RUNNING)
			error = running_note(
				spans->graph,
				(struct run_key){
					listener,
					length_octave(request->time_ns) },
				task, request->start_ns + part->from_ns,
				request->start_ns + part->to_ns);
	}
	return error ?:
		       (request->unfinished ? take_open : take_answered)(
			       spans, listener, request);
}

int request_spans_settle(struct request_spans *spans)
{
	int error = 0;

	array_for_each(request, &spans->pending)
		error = error ?: take_request(spans, request);
	spans->pending.count = 0;
	return error;
}

int request_spans_take(struct request_spans *spans,
		       const struct chosen_request *request)
{
	uint64_t end_ns = request->start_ns + request->time_ns;
	struct chosen_request *own;
	bool kept;

	if (!request->part_count || end_ns > graph_until_ns(spans->graph) ||
	    (spans->graph->scope.from_ns &&
	     end_ns < graph_from_ns(spans->graph)) ||
	    HASH_COUNT(spans->listeners) > LISTENER_LIMIT)
		return 0;
	if ((spans->pending.count == PENDING_LIMIT &&
	     request_spans_settle(spans)) ||
	    array_push(&spans->pending, *request))
		return -ENOMEM;
	own = &spans->pending.items[spans->pending.count - 1];
	kept = keep_text(spans, &own->endpoint.address) &&
	       keep_text(spans, &own->endpoint.container) &&
	       keep_text(spans, &own->endpoint.name);
	for (uint32_t i = 0; i < own->part_count; i++)
		kept = kept && keep_text(spans, &own->parts[i].upstream);
	spans->pending.count -= !kept;
	return kept ? 0 : -ENOMEM;
}

int request_spans_take_gauge(struct request_spans *spans,
			     const struct request_gauge *gauge)
{
	struct open_calls_key key = { gauge->endpoint.address,
				      gauge->endpoint.name };
	struct open_calls *calls;

	if (!gauge->endpoint.is_upstream || gauge->oldest_ns < NOTICED_NS ||
	    HASH_COUNT(spans->open_calls) > LISTENER_LIMIT)
		return 0;
	if (!keep_text(spans, &key.address) || !keep_text(spans, &key.caller))
		return -ENOMEM;
	calls = hash_get(spans->open_calls, key, key);
	if (!calls)
		return -ENOMEM;
	calls->time_ns = gauge->time_ns;
	calls->oldest_ns = gauge->oldest_ns;
	return 0;
}

static bool shares_work_with(const struct graph_task *task,
			     const struct graph_task *worker)
{
	if (task->role != worker->role || task->family != worker->family)
		return false;
	for_each_thread_wait(known, worker) {
		const struct wait_call *call = known->wait_site->call;

		if (!call->is_in_request && !call->facts.home)
			continue;
		for_each_thread_wait(site, task)
			if (site->wait_site->call == call)
				return true;
	}
	return task == worker;
}

bool listener_has_worker(const struct listener *listener,
			 const struct graph_task *task)
{
	array_for_each(worker, &listener->workers)
		if (shares_work_with(task, *worker))
			return true;
	return false;
}

int listener_list_workers(const struct graph *graph,
			  const struct listener *listener,
			  struct task_list *workers)
{
	for_each_task(task, graph)
		if (listener_has_worker(listener, task) &&
		    array_push(&workers->tasks, task))
			return -ENOMEM;
	return 0;
}
