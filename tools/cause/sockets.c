// SPDX-License-Identifier: GPL-2.0
#include "cause/sockets.h"

#include "cause/context.h"

#define SUMS_MAX 16384
/* A sleep whose TCP state was read stands for about the time between two such readings. */
#define SIGHT_NS (20 * NS_PER_MS)

/* The waits of one kind on one address, in one thread or with a tid of 0 in all. */
struct socket_sum {
	UT_hash_handle hh;
	uint64_t key;
	double delay_ns[TCP_DELAY_COUNT];
	uint32_t delay_counts[TCP_DELAY_COUNT];
	/* The peer that has most of peer_ns, if one has, and its lead over all the others. */
	struct peer peer;
	double peer_ns, lead_ns;
};

void socket_sums_deinit(struct socket_sums *sums)
{
	hash_clear(sums->table, free);
}

/* A step has the text of its object only if its kind can name one. */
static uint64_t key_of(enum wait_kind kind, const char *object, int32_t tid)
{
	object = object && wait_class(kind)->doing_to ? object : "";
	return XXH3_64bits_withSeed(object, strlen(object),
				    (uint64_t)kind << 32 | (uint32_t)tid);
}

static bool same_connection(const struct peer *a, const struct peer *b)
{
	return a->port && a->port == b->port &&
	       !memcmp(a->ip, b->ip, sizeof(a->ip));
}

/* A connection's first sleeps come before its process has been found. */
static void vote_for_peer(struct socket_sum *sum, const struct peer *peer,
			  double ns)
{
	sum->peer_ns += ns;
	if (same_connection(&sum->peer, peer)) {
		sum->peer = peer->pid ? *peer : sum->peer;
		sum->lead_ns += ns;
	} else if (peer->pid && peer->pid == sum->peer.pid) {
		sum->peer.port = 0;
		sum->lead_ns += ns;
	} else if (sum->lead_ns >= ns) {
		sum->lead_ns -= ns;
	} else {
		sum->peer = *peer;
		sum->lead_ns = ns - sum->lead_ns;
	}
}

static int add_to(struct socket_sums *sums, const struct sleep *sleep,
		  enum wait_kind kind, int32_t tid)
{
	uint64_t key = key_of(kind, object_text(sleep->object), tid);
	struct socket_sum *sum = hash_find(sums->table, key);

	if (!sum && HASH_COUNT(sums->table) == SUMS_MAX)
		return 0;
	sum = sum ?: hash_create(sums->table, key, key);
	if (!sum)
		return -ENOMEM;
	sum->delay_ns[sleep->tcp_delay] += (double)MAX(
		sleep->time_ns, kind == WAIT_CONNECT ? 0 : SIGHT_NS);
	sum->delay_counts[sleep->tcp_delay]++;
	if (peer_is_known(&sleep->peer))
		vote_for_peer(sum, &sleep->peer, (double)sleep->time_ns);
	return 0;
}

int socket_sums_add(struct socket_sums *sums, const struct graph *graph,
		    const struct sleep *sleep)
{
	const struct thread_wait *site;
	enum wait_kind kind;

	if ((!sleep->tcp_delay && !peer_is_known(&sleep->peer)) ||
	    !graph_overlap(graph, sleep->start_ns, sleep->end_ns))
		return 0;
	site = graph_find_site(graph, sleep->thread->id, sleep->stack,
			       sleep->object);
	if (!site)
		return 0;
	kind = site->wait_site->wait.kind;
	/* A poll names no address, so all threads' together would say nothing. */
	return add_to(sums, sleep, kind, sleep->thread->tid) ?:
		       kind == WAIT_POLL		     ? 0 :
					   add_to(sums, sleep, kind, 0);
}

/* The delay that most of what was seen shows. */
static enum tcp_delay delay_of(const struct socket_sum *sum)
{
	double seen_ns = 0;

	for (int delay = TCP_DELAY_NONE; delay < TCP_DELAY_COUNT; delay++)
		seen_ns += sum->delay_ns[delay];
	for (int delay = TCP_DELAY_NAGLE_HERE; delay < TCP_DELAY_COUNT; delay++)
		if (is_most(sum->delay_ns[delay], seen_ns) &&
		    (!tcp_delay_is_nagle(delay) ||
		     sum->delay_counts[delay] >= FEW_COUNT))
			return delay;
	return TCP_DELAY_UNKNOWN;
}

static void place_peer(const struct graph *graph,
		       struct socket_details *details)
{
	const struct graph_process *process =
		hash_find(graph->pids, details->peer.pid);

	details->is_outside = details->peer.pid && !(process && process->tasks);
	details->may_follow = !details->peer.is_client &&
			      !(graph->info.capabilities & CAPABILITY_FOLLOW) &&
			      (graph->info.target == TARGET_COMMAND ||
			       graph->info.target == TARGET_PROCESSES);
}

static struct socket_details details_of(const struct analysis_ctx *ctx,
					const struct step *step, int32_t tid)
{
	uint64_t key = key_of(step->wait.kind, step->object, tid);
	const struct socket_sum *sum = hash_find(ctx->sockets->table, key);
	struct socket_details details = {};

	if (!sum)
		return details;
	details.delay = delay_of(sum);
	if (is_most(sum->lead_ns, sum->peer_ns))
		details.peer = sum->peer;
	return details;
}

static struct peer peer_named(int32_t pid, const char *name)
{
	struct peer peer = { .pid = pid };

	snprintf(peer.comm, sizeof(peer.comm), "%s", name ?: "");
	return peer;
}

/* A sentence's "this socket" is its subject's, so a later step's is named by its process. */
static struct socket_details chain_details(const struct analysis_ctx *ctx,
					   const struct chain *chain)
{
	const struct step *last = &chain->steps[chain->count - 1];
	struct socket_details details = details_of(ctx, last, last->actor.tid);

	if (details.delay == TCP_DELAY_NAGLE_HERE) {
		details.delay = TCP_DELAY_NAGLE_THERE;
		details.peer = peer_named(last->actor.pid, last->actor.name);
	}
	return details;
}

/* The requests' actor is their listener, whichever of its threads waited. */
static struct socket_details finding_details(const struct analysis_ctx *ctx,
					     const struct finding *finding)
{
	const struct endpoint_sum *upstream = finding->requests.upstream;
	struct socket_details details = details_of(
		ctx, &finding->subject,
		finding->requests.listener ? 0 : finding->subject.actor.tid);

	/* Whoever ended a wait that TCP delayed is not its cause. */
	if (finding->chain.count && !details.delay)
		return chain_details(ctx, &finding->chain);
	if (upstream && upstream->endpoint.peer_pid)
		details.peer = peer_named(upstream->endpoint.peer_pid,
					  upstream->endpoint.peer_name);
	return details;
}

void sockets_report(struct analysis_ctx *ctx)
{
	array_for_each(finding, &ctx->diagnosis->findings) {
		/* A queue for an upstream's connections is the caller's own. */
		if (finding->requests.kind == PART_POOL ||
		    finding->requests.other_upstreams)
			continue;
		finding->socket = finding_details(ctx, finding);
		place_peer(ctx->graph, &finding->socket);
	}
	array_for_each(stall, &ctx->diagnosis->stalls) {
		const struct chain *chain = &stall->chain;
		const struct step *last =
			chain->count ? &chain->steps[chain->count - 1] :
				       &stall->subject;

		stall->socket = details_of(ctx, last, last->actor.tid);
		/*
		 * A stall is an unusual wait, while a delay by Nagle's algorithm
		 * comes with every call.
		 */
		if (tcp_delay_is_nagle(stall->socket.delay))
			stall->socket.delay = TCP_DELAY_UNKNOWN;
	}
}
