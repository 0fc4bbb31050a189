// SPDX-License-Identifier: GPL-2.0
/* Requests that wait for a worker, and those that are stuck. */
#include "cause/context.h"
#include "graph/cycle.h"

/* A thread that only hands requests to the workers stays at its own wait meanwhile. */
static bool is_dispatcher(const struct graph_task *task,
			  const struct finding *finding)
{
	uint64_t home_ns = 0;

	for_each_thread_wait(site, task)
		if (site->wait_site->call->facts.home &&
		    site->wait_site->facts.verdict != VERDICT_HARMFUL)
			home_ns += site->time_ns;
	return finding->requests.queue == QUEUE_BUSY_WORKERS &&
	       (double)home_ns > (1 - FINDING_SHARE) * (double)task->life_ns;
}

/* Only those that lived through the window count whole. */
static void count_workers(struct analysis_ctx *ctx, struct finding *finding,
			  const struct listener *listener)
{
	struct task_list workers = {};
	struct name_list names = {};
	struct samples samples = {};
	double life_ns = 0;

	ctx_check(ctx, listener_list_workers(ctx->graph, listener, &workers));
	array_for_each(worker, &workers.tasks) {
		if (is_dispatcher(*worker, finding) && workers.tasks.count > 1)
			continue;
		life_ns += (double)(*worker)->life_ns;
		names_add(&names, *worker);
		if (finding->subject.wait.kind == WAIT_RUNNING)
			samples_add(ctx, &samples, *worker, 0);
	}
	step_name_code(ctx, &finding->subject, &samples);
	finding->threads = (uint32_t)whole_ns(
		share(life_ns, (double)ctx->diagnosis->window_ns));
	finding->subject.actor =
		names.count ?
			actor_of_names(ctx, &names) :
			(struct actor){ listener->name, listener->pid, 0 };
	array_deinit(&workers.tasks);
}

/* Running, and waiting for a CPU, have no group. */
static const void *keeper_of(const struct wait_site *wait_site)
{
	return wait_site && wait_site->facts.group ?
		       (const void *)wait_site->facts.group :
		       wait_site;
}

/*
 * Finds what the workers are busy with: the group that has the most time. Gives its
 * share.
 */
static double largest_keeper(struct analysis_ctx *ctx,
			     const struct burden_list *all,
			     struct burden_list *own)
{
	double all_ns = 0, largest_ns = 0;
	const void *largest = NULL;

	array_for_each(burden, &all->burdens) {
		double ns = 0;

		all_ns += burden->ns;
		array_for_each(other, &all->burdens)
			ns += keeper_of(other->wait_site) ==
					      keeper_of(burden->wait_site) ?
				      other->ns :
				      0;
		if (burden->wait_site && ns > largest_ns) {
			largest = keeper_of(burden->wait_site);
			largest_ns = ns;
		}
	}
	array_for_each(burden, &all->burdens)
		if (largest && keeper_of(burden->wait_site) == largest)
			burdens_add(ctx, own, burden->wait_site, burden->ns);
	return share(largest_ns, all_ns);
}

/* A worker that reads one accepted connection while others queue is held by that client. */
static enum queue_cause queue_cause_of(const struct wait_site *keeper)
{
	if (object_type(keeper->object) == OBJECT_SOCKET_SERVER &&
	    keeper->wait.kind != WAIT_ACCEPT &&
	    keeper->wait.kind != WAIT_SOCKET_WRITE &&
	    keeper->wait.argument != ARGUMENT_EPOLL_SET)
		return QUEUE_IDLE_CONNECTIONS;
	return keeper->call && (keeper->facts.verdict == VERDICT_IDLE ||
				(keeper->call->facts.home &&
				 keeper->facts.verdict != VERDICT_HARMFUL)) ?
		       QUEUE_UNEXPLAINED :
		       QUEUE_BUSY_WORKERS;
}

void queue_describe(struct analysis_ctx *ctx, struct finding *finding,
		    const struct listener *listener,
		    const struct burden_list *keepers)
{
	struct burden_list own = {};

	finding->requests.keeper_share = largest_keeper(ctx, keepers, &own);
	if (own.burdens.count) {
		const struct wait_site *keeper = own.burdens.items->wait_site;

		finding->requests.queue = queue_cause_of(keeper);
		finding_describe(ctx, finding, keeper->facts.group, &own, NULL);
		if (keeper->call && keeper->longest_ns >= HANG_NS &&
		    !keeper->count)
			finding->wait.stack = keeper->key.stack;
	}
	count_workers(ctx, finding, listener);
	array_deinit(&own.burdens);
}

static struct finding stuck_finding(const struct listener *listener, double ns,
				    double count)
{
	const struct listener_facts *facts = &listener->facts;

	return (struct finding){
		.kind = FINDING_HANG,
		.pid = listener->pid,
		.time_ns = whole_ns(ns),
		.of_ns = whole_ns(facts->stuck.time_ns + facts->all.time_ns),
		.spans = SPANS_STUCK_REQUESTS,
		.held_ns = ns,
		.wait.stuck_ns = facts->youngest_ns,
		.requests = { .listener = facts->sum, .count = count },
	};
}

static bool is_same_hang(const struct span_part *a, const struct span_part *b)
{
	return a->key.kind == b->key.kind &&
	       a->key.upstream == b->key.upstream &&
	       keeper_of(a->key.wait_site) == keeper_of(b->key.wait_site);
}

/* Requests that nobody has read are counted with the largest hang, if there is one. */
static void report_hang(struct analysis_ctx *ctx,
			const struct listener *listener,
			const struct span_part *first, double unread_ns)
{
	const struct wait_site *wait_site = first->key.wait_site;
	struct burden_list list = {};
	struct finding finding;
	double ns = 0, count = 0;

	array_for_each(part, &listener->facts.stuck.parts) {
		if (!is_same_hang(part, first))
			continue;
		if (part < first) {
			array_deinit(&list.burdens);
			return;
		}
		burdens_add(ctx, &list, part->key.wait_site, part->time_ns);
		ns += part->time_ns;
		count += part->count;
	}
	finding = stuck_finding(listener, ns + unread_ns, count);
	finding.requests.kind = first->key.kind;
	finding.requests.unread = unread_ns > 0 ? listener->facts.sum->unread :
						  0;
	finding.requests.address = first->key.upstream;
	finding.requests.upstream = upstream_find(ctx, first->key.upstream);
	finding.subject.wait.kind = WAIT_SOCKET_READ;
	finding_describe(ctx, &finding,
			 wait_site ? wait_site->facts.group : NULL, &list,
			 NULL);
	finding.subject.actor =
		(struct actor){ listener->name, listener->pid, 0 };
	/* Stuck threads begin their wait again after each timeout, so it is not a timer. */
	finding.subject.times_out = false;
	finding.threads = wait_site ? (uint32_t)count : 0;
	finding.wait.stack = wait_site ? wait_site->key.stack : NULL;
	if (!wait_site || !wait_site->call || wait_site->facts.shown_ns)
		ctx_push(ctx, &ctx->diagnosis->findings, finding);
	array_deinit(&list.burdens);
}

void stuck_requests_report(struct analysis_ctx *ctx,
			   const struct listener *listener)
{
	const struct span_parts *stuck = &listener->facts.stuck;
	const struct span_part *largest = NULL;
	struct burden_list keepers = {};
	double unread_ns = 0;

	array_for_each(part, &stuck->parts) {
		if (part->key.kind == PART_QUEUE) {
			unread_ns += part->time_ns;
			burdens_add(ctx, &keepers, part->key.wait_site,
				    part->time_ns);
		} else if (!largest || part->time_ns > largest->time_ns) {
			largest = part;
		}
	}
	array_for_each(part, &stuck->parts)
		if (largest && part->key.kind != PART_QUEUE)
			report_hang(ctx, listener, part,
				    is_same_hang(part, largest) ? unread_ns :
								  0);
	if (!largest && unread_ns > 0) {
		struct finding finding = stuck_finding(
			listener, unread_ns, listener->facts.sum->unread);

		finding.requests.kind = PART_QUEUE;
		finding.wait.stuck_ns = listener->facts.oldest_ns;
		queue_describe(ctx, &finding, listener, &keepers);
		if (!finding.wait.stack ||
		    finding.requests.queue != QUEUE_BUSY_WORKERS)
			finding.kind = FINDING_QUEUE;
		ctx_push(ctx, &ctx->diagnosis->findings, finding);
	}
	array_deinit(&keepers.burdens);
}
