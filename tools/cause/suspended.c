// SPDX-License-Identifier: GPL-2.0
/* What suspended tasks add to requests' parts, and to a finding's details. */
#include "cause/suspended.h"

/*
 * Whether the tasks at @site may hold the lock that others wait for. Tasks' locks
 * record no owner, but the holder is usually within the same function. A semaphore is
 * held for longer, by some other handler. Tasks that a handler starts do not count as
 * handlers.
 */
static bool may_keep(const struct wait_site *site,
		     const struct wait_site *waiter)
{
	bool is_harmful = site->facts.verdict == VERDICT_HARMFUL;

	if (waiter->wait.kind == WAIT_JOIN)
		return is_harmful && !site->wait.serving;
	return has_holder(waiter) &&
	       (stack_has(site->key.stack, waiter->wait.function) ||
		(waiter->wait.kind == WAIT_SEMAPHORE && site->wait.serving &&
		 is_harmful));
}

static void find_holder(struct analysis_ctx *ctx, struct finding *finding,
			const struct wait_site *waiter)
{
	const struct wait_site *best = NULL;

	finding->wait.task_noun = task_noun(waiter->key.stack);
	for_each_suspended(site, ctx)
		if (site->key.family == waiter->key.family &&
		    site->wait.kind != waiter->wait.kind &&
		    site->wait.kind != WAIT_OTHER &&
		    (!best || site->time_ns > best->time_ns) &&
		    may_keep(site, waiter))
			best = site;
	if (!best ||
	    (double)best->time_ns < FINDING_SHARE * (double)ctx->range_ns)
		return;
	finding->wait.meanwhile = step_of(ctx, NULL, best);
	finding->wait.meanwhile_ns = best->time_ns;
}

void suspended_describe(struct analysis_ctx *ctx, struct finding *finding,
			const struct wait_site *site)
{
	/* The function that started an event loop has no part in what the loop waits for. */
	if (is_poller(site))
		finding->subject.wait.function =
			finding->wait.functions[0].function = NULL;
	if (site->suspended)
		find_holder(ctx, finding, site);
}

static bool works_for(const struct wait_site *site,
		      const struct listener *listener)
{
	bool works = site->suspended->thread->pid == listener->pid;

	array_for_each(worker, &listener->workers)
		works |= (*worker)->process &&
			 (*worker)->process->pid ==
				 site->suspended->thread->pid;
	return works && site->wait.kind != WAIT_CPU &&
	       site->wait.kind != WAIT_OTHER;
}

/* The handlers that wait for that upstream, or else for some response, if they agree. */
static struct wait_site *caller_site(const struct analysis_ctx *ctx,
				     const struct listener *listener,
				     const char *upstream)
{
	struct wait_site *unnamed = NULL;
	bool differ = false;

	for_each_suspended(site, ctx) {
		const char *text = object_text(site->object);

		if (!site->wait.serving || !works_for(site, listener) ||
		    site->wait.kind != WAIT_SOCKET_READ)
			continue;
		if (text && upstream &&
		    !strcmp(text + site->object->name_offset, upstream))
			return site;
		if (text || site->facts.verdict != VERDICT_HARMFUL)
			continue;
		unnamed = unnamed ?: site;
		differ |= unnamed->wait.function != site->wait.function;
	}
	return differ ? NULL : unnamed;
}

/* A scheduler's thread waits in the same way whatever its tasks wait for. */
static bool is_opaque(const struct wait_site *site)
{
	return !site || !site->wait.function || is_poller(site);
}

/*
 * The log's own account of a pool stands, unless the handlers show what they queue for.
 * An estimated queue assumes that a thread serves one request at a time, which a
 * thread that runs tasks does not.
 */
static bool handlers_explain(const struct handler_waits *waits,
			     const struct span_part_key *key)
{
	if (waits->ns <= 0)
		return false;
	if (key->kind == PART_SLEEP)
		return is_opaque(key->wait_site);
	if (key->kind == PART_QUEUE)
		return key->estimated;
	return key->kind == PART_TIMEOUT || key->kind == PART_UNATTRIBUTED ||
	       (key->kind == PART_POOL && waits->contend);
}

bool handlers_withhold(const struct handler_waits *waits,
		       struct span_part_key *key)
{
	if (!handlers_explain(waits, key))
		return false;
	*key = (struct span_part_key){ .kind = PART_UNATTRIBUTED };
	return true;
}

/* Calls are known from the log. A handler with no verdict may be a stream, and no request. */
static double handler_ns(const struct wait_site *site,
			 const struct listener *listener, enum verdict last)
{
	return site->wait.serving && works_for(site, listener) &&
			       site->wait.kind != WAIT_SOCKET_READ &&
			       site->facts.verdict <= last ?
		       (double)site->time_ns :
		       0;
}

/* Handlers that waited far longer than the requests took are not the requests' own. */
struct handler_waits suspended_sum_handlers(const struct analysis_ctx *ctx,
					    const struct listener *listener)
{
	double most_ns = LEAD_FACTOR * listener->facts.all.time_ns;
	double ns[VERDICT_IDLE] = { 0 };
	enum verdict last;

	for_each_suspended(site, ctx) {
		ns[VERDICT_HARMFUL] +=
			handler_ns(site, listener, VERDICT_HARMFUL);
		ns[VERDICT_UNKNOWN] +=
			handler_ns(site, listener, VERDICT_UNKNOWN);
	}
	last = ns[VERDICT_UNKNOWN] <= most_ns ? VERDICT_UNKNOWN :
						VERDICT_HARMFUL;
	return (struct handler_waits){ .ns = ns[last] <= most_ns ? ns[last] : 0,
				       .last = last,
				       .contend = is_most(ns[VERDICT_HARMFUL],
							  ns[last]) };
}

void suspended_fill_parts(struct analysis_ctx *ctx,
			  const struct listener *listener,
			  struct span_parts *parts)
{
	struct handler_waits waits = suspended_sum_handlers(ctx, listener);
	struct span_parts old = *parts;
	double open_ns = 0, given_ns;

	array_for_each(part, &parts->parts) {
		open_ns += handlers_explain(&waits, &part->key) ?
				   part->time_ns :
				   0;
		if (part->key.kind == PART_CALL &&
		    is_opaque(part->key.wait_site))
			part->key.wait_site =
				caller_site(ctx, listener, part->key.upstream) ?:
					part->key.wait_site;
	}
	given_ns = MIN(open_ns, LEAD_FACTOR * waits.ns);
	if (given_ns <= 0)
		return;
	*parts = (struct span_parts){ .time_ns = old.time_ns,
				      .count = old.count };
	array_for_each(part, &old.parts) {
		part->time_ns *= handlers_explain(&waits, &part->key) ?
					 1 - given_ns / open_ns :
					 1;
		ctx_check(ctx, span_parts_add(parts, *part));
	}
	for_each_suspended(site, ctx) {
		double own_ns = handler_ns(site, listener, waits.last);

		if (own_ns > 0)
			ctx_check(ctx, span_parts_charge(
					       parts, PART_SLEEP, site, true,
					       given_ns * own_ns / waits.ns));
	}
	array_deinit(&old.parts);
}
