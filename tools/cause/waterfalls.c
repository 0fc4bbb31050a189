// SPDX-License-Identifier: GPL-2.0
/* The steps of single requests, for the formats that draw them. */
#include <math.h>

#include "cause/context.h"
#include "span/sample.h"

/*
 * On one machine a request arrives while its caller is still in the write, and the same goes
 * for the answer. So each end of a call is this close to that end of the request.
 */
#define CALLEE_SLACK_NS (250.0 * NS_PER_US)
/* A short call is given less: both ends together may differ by a part of its length. */
#define CALLEE_SLACK_SHARE 0.25
/* If more requests than this arrived within the slack, times cannot tell them apart. */
#define CALLEES_TRIED 256

struct known_activity {
	UT_hash_handle hh;
	struct span_part_key key;
	uint32_t index;
};

struct waterfall_maker {
	struct analysis_ctx *ctx;
	struct known_activity *known;
	/* Of the listener whose requests are being added. */
	struct handler_waits handlers;
};

static struct activity activity_of(struct analysis_ctx *ctx,
				   struct span_part_key key)
{
	const struct wait_site *wait_site = key.wait_site;

	return (struct activity){
		.part = time_part_of(ctx, &(struct span_part){ .key = key }, 0),
		.stack = wait_site ? wait_site->key.stack : NULL,
		.callee =
			key.kind == PART_CALL ?
				upstream_listener(
					ctx, upstream_find(ctx, key.upstream)) :
				NULL,
	};
}

static uint32_t activity_index(struct waterfall_maker *maker,
			       struct span_part_key key)
{
	struct analysis_ctx *ctx = maker->ctx;
	struct known_activity *known = hash_find(maker->known, key);

	if (known)
		return known->index;
	known = hash_create(maker->known, key, key);
	if (ctx_check(ctx, !known) || !known)
		return 0;
	known->index = ctx->diagnosis->activities.count;
	ctx_push(ctx, &ctx->diagnosis->activities, activity_of(ctx, key));
	return known->index;
}

static void add_step(struct waterfall_maker *maker,
		     const struct sampled_step *step)
{
	const struct awaited *awaited = &step->awaited;
	struct waterfall_step shown = {
		.activity = activity_index(maker, step->key),
		.thread_id = step->thread_id,
		.count = step->count,
		.from_ns = step->from_ns,
		.to_ns = step->to_ns,
		.time_ns = step->time_ns,
	};

	if (awaited->wait_site) {
		shown.awaited_ns = MIN(whole_ns(awaited->ns), step->time_ns);
		shown.awaited_id = awaited->thread_id;
		shown.awaited_others = awaited->has_other_threads;
		shown.awaited_activity = activity_index(
			maker,
			(struct span_part_key){ .wait_site = awaited->wait_site,
						.kind = PART_SLEEP });
	}
	ctx_push(maker->ctx, &maker->ctx->diagnosis->waterfall_steps, shown);
}

/* Its steps are those that have been added since first_step. */
static void add_waterfall(struct analysis_ctx *ctx,
			  const struct listener *listener,
			  struct waterfall waterfall)
{
	waterfall.listener = listener->facts.sum;
	waterfall.start_ns = (int64_t)((uint64_t)waterfall.start_ns -
				       ctx->graph->info.start_ns);
	waterfall.step_count =
		ctx->diagnosis->waterfall_steps.count - waterfall.first_step;
	ctx_push(ctx, &ctx->diagnosis->waterfalls, waterfall);
}

static void add_open(struct waterfall_maker *maker,
		     const struct listener *listener,
		     const struct unanswered_request *open)
{
	struct analysis_ctx *ctx = maker->ctx;
	size_t first = ctx->diagnosis->waterfall_steps.count;
	struct sampled_step step = { .count = 1 };
	struct span_parts parts = {};

	ctx_check(ctx, unanswered_resolve(ctx->graph, listener, open, &parts));
	array_for_each(part, &parts.parts) {
		step.key = part->key;
		step.thread_id =
			open->task && open->task_is_reader ? open->task->id : 0;
		step.time_ns = whole_ns(part->time_ns);
		step.from_ns = step.to_ns;
		step.to_ns += step.time_ns;
		add_step(maker, &step);
	}
	array_deinit(&parts.parts);
	add_waterfall(ctx, listener,
		      (struct waterfall){ .start_ns = (int64_t)open->start_ns,
					  .time_ns = open->age_ns,
					  .unfinished = true,
					  .first_step = first });
}

static void add_answered(struct waterfall_maker *maker,
			 const struct listener *listener,
			 const struct sampled_request *request)
{
	size_t first = maker->ctx->diagnosis->waterfall_steps.count;

	array_for_each(step, &request->steps) {
		struct sampled_step shown = *step;

		if (handlers_withhold(&maker->handlers, &shown.key))
			shown.awaited = (struct awaited){};
		add_step(maker, &shown);
	}
	add_waterfall(maker->ctx, listener,
		      (struct waterfall){
			      .start_ns = (int64_t)request->start_ns,
			      .time_ns = request->time_ns,
			      .weight_ns = sample_weight_ns(listener, request),
			      .first_step = first });
}

static int start_compare(const void *first, const void *second)
{
	const struct waterfall *a = first, *b = second;

	return compare_numbers(a->start_ns, b->start_ns) ?:
		       compare_numbers(a->first_step, b->first_step);
}

static const struct waterfall *first_from(const struct diagnosis *diagnosis,
					  double start_ns)
{
	size_t low = 0, high = diagnosis->waterfalls.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if ((double)diagnosis->waterfalls.items[middle].start_ns <
		    start_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return diagnosis->waterfalls.items + low;
}

/* No payload is read, so a call is known by its times. If two requests fit about as well, neither is given. */
static const struct waterfall *find_callee(const struct diagnosis *diagnosis,
					   const struct waterfall *caller,
					   const struct waterfall_step *call)
{
	const struct endpoint_sum *listener =
		diagnosis->activities.items[call->activity].callee;
	const struct waterfall *end = diagnosis->waterfalls.items +
				      diagnosis->waterfalls.count,
			       *best = NULL;
	double from_ns = (double)caller->start_ns + (double)call->from_ns,
	       to_ns = (double)caller->start_ns + (double)call->to_ns;
	double least_ns = INFINITY, second_ns = INFINITY;
	unsigned int left = CALLEES_TRIED;

	if (!listener || call->count != 1)
		return NULL;
	for (const struct waterfall *each =
		     first_from(diagnosis, from_ns - CALLEE_SLACK_NS);
	     each < end && (double)each->start_ns <= from_ns + CALLEE_SLACK_NS;
	     each++) {
		double late_ns = fabs((double)each->start_ns +
				      (double)each->time_ns - to_ns);
		double gap_ns =
			fabs((double)each->start_ns - from_ns) + late_ns;

		if (!left--)
			return NULL;
		if (each == caller || each->listener != listener ||
		    each->unfinished || late_ns > CALLEE_SLACK_NS)
			continue;
		second_ns = fmin(second_ns, fmax(least_ns, gap_ns));
		if (gap_ns < least_ns) {
			least_ns = gap_ns;
			best = each;
		}
	}
	return least_ns <= CALLEE_SLACK_SHARE * (to_ns - from_ns) &&
			       second_ns > 2 * least_ns ?
		       best :
		       NULL;
}

void waterfalls_report(struct analysis_ctx *ctx)
{
	__auto_type waterfalls = &ctx->diagnosis->waterfalls;
	struct waterfall_maker maker = { .ctx = ctx };

	for (const struct listener *listener = ctx->requests->listeners;
	     listener && ctx->graph->scope.requests_kept;
	     listener = listener->hh.next) {
		if (!listener->facts.sum ||
		    request_sums_withheld(&listener->facts.sum->sums))
			continue;
		maker.handlers = suspended_sum_handlers(ctx, listener);
		array_for_each(request, &listener->sample)
			add_answered(&maker, listener, request);
		for (size_t i = 0;
		     i < listener_open_count(ctx->graph, listener); i++)
			add_open(&maker, listener, &listener->open.items[i]);
	}
	hash_clear(maker.known, free);
	if (!waterfalls->count || ctx->diagnosis->out_of_memory)
		return;
	qsort(waterfalls->items, waterfalls->count, sizeof(*waterfalls->items),
	      start_compare);
	array_for_each(waterfall, waterfalls)
		for_each_waterfall_step(step, ctx->diagnosis, waterfall)
			step->callee =
				find_callee(ctx->diagnosis, waterfall, step);
}
