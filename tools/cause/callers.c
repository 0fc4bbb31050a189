// SPDX-License-Identifier: GPL-2.0
/* The functions that made calls, from the stacks at some of their writes. */
#include <math.h>

#include "cause/context.h"
#include "wait/origin.h"

/* Calls are alike if their usual lengths differ by less than this factor. */
#define ALIKE_FACTOR 2

/* An installed package that sends the call itself may well be a client library. */
static bool is_programs_own(const struct stack *stack, int place)
{
	const struct frame *own = stack->frames[place];

	if (frame_origin(own) != ORIGIN_INSTALLED)
		return frame_origin(own) == ORIGIN_PROGRAM;
	while (++place < (int)stack_user_depth(stack)) {
		const struct frame *inner = stack->frames[place];

		if (inner->flags & FRAME_INTERPRETED &&
		    frame_origin(inner) < ORIGIN_RUNTIME &&
		    !language_of(own)->same_package(own, inner))
			return true;
	}
	return false;
}

/*
 * A function that runs the event loop, as main() does, is on the stack of every
 * task's write.
 */
static bool runs_event_loop(const struct graph *graph,
			    const struct wait_site *caller,
			    const char *function)
{
	for_each_wait_site(wait_site, graph)
		if (wait_site->wait.argument == ARGUMENT_EPOLL_SET &&
		    wait_site->key.family == caller->key.family &&
		    stack_find_function(wait_site->key.stack, function) >= 0)
			return true;
	return false;
}

/* The innermost that is the program's own, or NULL. */
static const char *own_function(struct analysis_ctx *ctx,
				const struct wait_site *caller)
{
	const struct stack *stack = caller->key.stack;
	const struct wait *wait =
		classifier_wait(ctx->graph->classifier, stack);
	int place = wait ? stack_find_function(stack, wait->function) : -1;

	ctx_check(ctx, !wait);
	if (place < 0 || !is_programs_own(stack, place) ||
	    runs_event_loop(ctx->graph, caller, wait->function))
		return NULL;
	return wait->function;
}

/* If one helper function makes the calls of several functions, name those instead. */
static const char *telling_function(const struct analysis_ctx *ctx,
				    const struct wait_site *caller)
{
	struct step step = step_with_function(
		ctx, (struct step){ .wait = caller->wait }, caller);
	const char *function = step_named_caller(&step) ?: step.wait.function;

	return runs_event_loop(ctx->graph, caller, function) ?
		       caller->wait.function :
		       function;
}

/* The second pass compares the sites' functions, so its results wait in wait.caller. */
void callers_name(struct analysis_ctx *ctx)
{
	/* The write itself holds up no event loop, and takes no lock. */
	for_each_wait_site(site, ctx->graph)
		if (site->is_caller)
			site->wait = (struct wait){ .kind = WAIT_SOCKET_READ,
						    .function = own_function(
							    ctx, site) };
	for_each_wait_site(site, ctx->graph)
		if (site->is_caller)
			site->wait.caller =
				site->wait.function ?
					telling_function(ctx, site) :
					NULL;
	for_each_wait_site(site, ctx->graph)
		if (site->is_caller)
			site->wait.function = take_pointer(site->wait.caller);
}

static bool is_sample_of(const struct span_part *part,
			 const struct span_part *rest)
{
	return part->key.wait_site && part->key.wait_site->is_caller &&
	       part->key.kind == rest->key.kind &&
	       part->key.upstream == rest->key.upstream;
}

static double mean_log(const struct span_part *part)
{
	return share(part->call_logs, part->time_ns);
}

/*
 * A long call with no stack must not be charged to the callers of short calls that
 * had one.
 */
void callers_spread(struct span_parts *parts)
{
	size_t kept = 0;

	array_for_each(rest, &parts->parts) {
		struct span_part sample = {};

		if (rest->key.wait_site || !rest->key.upstream)
			continue;
		array_for_each(part, &parts->parts)
			if (is_sample_of(part, rest))
				span_part_merge(&sample, part);
		if (sample.time_ns <= 0 ||
		    fabs(mean_log(&sample) - mean_log(rest)) >
			    log(ALIKE_FACTOR))
			continue;
		array_for_each(part, &parts->parts) {
			struct span_part piece = span_part_scaled(
				*rest, part->time_ns / sample.time_ns);

			if (is_sample_of(part, rest))
				span_part_merge(part, &piece);
		}
		rest->time_ns = 0;
	}
	array_for_each(part, &parts->parts)
		if (part->time_ns > 0)
			parts->parts.items[kept++] = *part;
	parts->parts.count = kept;
}
