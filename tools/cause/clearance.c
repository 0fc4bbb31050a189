// SPDX-License-Identifier: GPL-2.0
/*
 * Chooses what the report says when there is no finding. It may say that nothing held
 * work up only if some work was seen to end.
 */
#include "cause/context.h"
#include "span/loop.h"

/* CLEAR_UNSAID if no listener has requests that were timed, or that are open. */
static enum clearance clear_requests(const struct analysis_ctx *ctx)
{
	enum clearance clearance = CLEAR_UNSAID;

	array_for_each(listener, &ctx->diagnosis->listeners) {
		const struct endpoint_sum *sum = listener->sum;
		const uint64_t *tallies = sum->sums.tallies;

		if (sum->oldest_ns >= HANG_NS || tallies[TALLY_UNANSWERED] ||
		    tallies[TALLY_DROPPED])
			return CLEAR_REQUESTS_OPEN;
		if (request_sums_withheld(&sum->sums))
			clearance = MAX(clearance, CLEAR_REQUESTS_UNSEEN);
		else if (tallies[TALLY_TIMED])
			clearance = MAX(
				clearance,
				tallies[TALLY_TIME_NS] / tallies[TALLY_TIMED] <
						ctx->diagnosis->slow_ns ?
					CLEAR_REQUESTS_QUICK :
					CLEAR_REQUESTS_UNEXPLAINED);
	}
	return clearance;
}

static enum clearance clear_threads(const struct analysis_ctx *ctx)
{
	bool sees_requests = ctx->graph->info.capabilities &
			     CAPABILITY_REQUESTS;
	uint64_t time_ns[VERDICT_IDLE + 1] = { 0 }, turns = 0;
	bool may_serve = false;

	for_each_wait_site(wait_site, ctx->graph) {
		time_ns[wait_site->facts.verdict] += wait_site->facts.shown_ns;
		if (!wait_site->facts.shown_ns)
			continue;
		if (wait_site->call->facts.home)
			turns += wait_site->event_count;
		may_serve |= wait_site->call->facts.has_server_end ||
			     wait_site->wait.kind == WAIT_ACCEPT ||
			     wait_site->wait.kind == WAIT_POLL;
	}
	for (size_t i = 0; i < ctx->shown.suspended_count; i++)
		time_ns[evidence_class(ctx->shown.suspended[i].evidence)
				->verdict] += ctx->shown.suspended[i].time_ns;
	if (ctx->diagnosis->parallel.actor.name)
		return CLEAR_PARALLEL;
	if (ctx->has_long_poll)
		return CLEAR_LONG_POLL;
	if (time_matters(ctx, (double)time_ns[VERDICT_UNKNOWN]))
		return CLEAR_UNJUDGED;
	if (!time_ns[VERDICT_HARMFUL] && !time_ns[VERDICT_IDLE])
		return CLEAR_UNSAID;
	if (ctx->spans != SPANS_COMMAND && may_serve && !sees_requests)
		return CLEAR_REQUESTS_UNSEEN;
	if (ctx->spans != SPANS_COMMAND && !turns)
		return CLEAR_NO_SPANS;
	return time_ns[VERDICT_HARMFUL] ? CLEAR_TOO_LITTLE : CLEAR_NOTHING_HELD;
}

enum clearance clearance_find(const struct analysis_ctx *ctx)
{
	return clear_requests(ctx) ?: clear_threads(ctx);
}
