// SPDX-License-Identifier: GPL-2.0
/* Matches calls to the listeners that answer them, and so findings to their causes. */
#include "cause/context.h"

const struct endpoint_sum *upstream_find(const struct analysis_ctx *ctx,
					 const char *address)
{
	for (size_t i = 0; address && i < ctx->shown.upstream_count; i++)
		if (!strcmp(ctx->shown.upstreams[i].endpoint.address, address))
			return &ctx->shown.upstreams[i];
	return NULL;
}

const struct endpoint_sum *upstream_awaited(const struct analysis_ctx *ctx,
					    const struct wait_site *wait_site)
{
	const struct object *object = wait_site->object;

	if (object_type(object) != OBJECT_SOCKET_CLIENT ||
	    wait_site->wait.kind != WAIT_SOCKET_READ)
		return NULL;
	return upstream_find(ctx, object->text + object->name_offset);
}

static bool takes_calls_to(const struct endpoint *listener,
			   const struct endpoint *upstream)
{
	const char *port = strrchr(listener->address, ':'),
		   *called = strrchr(upstream->address, ':');

	if (listener->network != upstream->network)
		return false;
	if (!strcmp(listener->address, upstream->address))
		return true;
	return upstream->peer_pid && port && called && !strcmp(port, called) &&
	       (!strncmp(listener->address, "0.0.0.0:", 8) ||
		!strncmp(listener->address, "[::]:", 5));
}

const struct endpoint_sum *
upstream_listener(const struct analysis_ctx *ctx,
		  const struct endpoint_sum *upstream)
{
	for (size_t i = 0; upstream && i < ctx->shown.listener_count; i++)
		if (takes_calls_to(&ctx->shown.listeners[i].endpoint,
				   &upstream->endpoint))
			return &ctx->shown.listeners[i];
	return NULL;
}

static bool is_call(const struct finding *finding)
{
	return finding->requests.address && finding->kind != FINDING_QUEUE;
}

/* The largest finding of the upstream's process, if it covers the caller's time. */
static struct finding *callee_finding(const struct analysis_ctx *ctx,
				      const struct finding *caller,
				      const struct endpoint_sum *upstream)
{
	const struct endpoint_sum *callee = upstream_listener(ctx, upstream);
	struct finding *best = NULL;

	array_for_each(finding, &ctx->diagnosis->findings)
		if (callee && finding != caller &&
		    (!best || finding->time_ns > best->time_ns) &&
		    (finding->requests.listener ?
			     finding->requests.listener == callee :
			     finding->pid == callee->endpoint.pid))
			best = finding;
	/* One thread's wait can hold up many requests. */
	return best && (best->requests.listener ?
				is_most((double)best->time_ns,
					(double)caller->time_ns) :
				is_most((double)best->time_ns,
					(double)ctx->range_ns)) ?
		       best :
		       NULL;
}

/* Follows calls from the upstream on to the last finding. Gives NULL if there is none. */
static struct finding *last_cause(const struct analysis_ctx *ctx,
				  const struct finding *victim,
				  const struct endpoint_sum *upstream,
				  unsigned int *distance)
{
	struct finding *cause = callee_finding(ctx, victim, upstream), *next;

	for (*distance = 0; cause && *distance < CHAIN_LIMIT; ++*distance) {
		next = is_call(cause) ?
			       callee_finding(ctx, cause,
					      cause->requests.upstream) :
			       NULL;
		if (!next)
			return cause;
		cause = next;
	}
	/* Processes that call each other in a circle have no last one to blame. */
	return NULL;
}

/* A client's wait keeps its finding, which has the client's own function, after its cause. */
static void put_cause_first(const struct analysis_ctx *ctx,
			    const struct finding *client)
{
	unsigned int distance;
	struct finding *cause =
		last_cause(ctx, client, client->awaited_upstream, &distance);

	if (cause && cause->pid != client->pid)
		cause->held_ns = MAX(cause->held_ns, client->held_ns + 1);
}

static void add_caller(struct finding *cause, const struct finding *victim,
		       unsigned int distance)
{
	const struct endpoint_sum **callers = cause->requests.callers;

	cause->held_ns = MAX(cause->held_ns, victim->held_ns);
	if (!callers[distance] &&
	    victim->requests.listener != cause->requests.listener)
		callers[distance] = victim->requests.listener;
}

void findings_cross_processes(struct analysis_ctx *ctx)
{
	__auto_type findings = &ctx->diagnosis->findings;
	__cleanup(freep) bool *told =
		calloc(findings->count + 1, sizeof(*told));
	size_t kept = 0;

	if (ctx_check(ctx, !told) || !told)
		return;
	array_for_each(victim, findings) {
		struct finding *cause;
		unsigned int distance;

		if (!victim->requests.listener)
			put_cause_first(ctx, victim);
		if (!is_call(victim))
			continue;
		cause = last_cause(ctx, victim, victim->requests.upstream,
				   &distance);
		if (!cause)
			continue;
		add_caller(cause, victim, distance);
		told[victim - findings->items] = true;
	}
	for (size_t i = 0; i < findings->count; i++)
		if (!told[i])
			findings->items[kept++] = findings->items[i];
	findings->count = kept;
}
