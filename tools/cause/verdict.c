// SPDX-License-Identifier: GPL-2.0
/*
 * A wait is harmful if it lies within a span of work, such as a request. It is idle
 * if it lies between spans, and otherwise unknown. docs/verdicts.md lists the
 * evidence.
 */
#include "cause/context.h"

static bool is_on_path(const struct analysis_ctx *ctx,
		       const struct wait_site *wait_site)
{
	return is_most_of(wait_site, wait_site->facts.path_ns) ||
	       wait_site->facts.path_ns >
		       SMALL_SHARE * (double)ctx->diagnosis->window_ns;
}

static bool is_needed(const struct analysis_ctx *ctx,
		      const struct wait_site *wait_site)
{
	return wait_site->facts.of_main_thread || is_on_path(ctx, wait_site);
}

/* Whether the threads that do not sleep here kept a CPU busy for most of the time. */
static bool others_worked(const struct analysis_ctx *ctx,
			  const struct wait_site *wait_site)
{
	uint64_t runnable_ns = 0;

	for_each_task(task, ctx->graph) {
		const struct thread_wait *site = task->sites;

		while (site && site->wait_site != wait_site)
			site = site->same_task;
		if (!site)
			runnable_ns += task->on_cpu_ns + task->preempted_ns;
	}
	return is_most((double)runnable_ns, (double)ctx->diagnosis->window_ns);
}

/* A main thread that starts threads and then sleeps once only limits their time. */
static bool is_time_limit(const struct analysis_ctx *ctx,
			  const struct wait_site *wait_site)
{
	const struct graph_task *main_task = graph_main_task(ctx->graph);

	if (!main_task || !wait_site->facts.of_main_thread ||
	    wait_site->count > COUNT_ONE ||
	    !is_most((double)wait_site->time_ns, (double)ctx->path.time_ns))
		return false;
	for (const struct graph_task *task = main_task->process->tasks; task;
	     task = task->same_process)
		for_each_thread_wait(site, task)
			if (task != main_task &&
			    !site->wait_site->wait.by_runtime &&
			    wait_class(site->wait_site->wait.kind)->verdict !=
				    VERDICT_IDLE)
				return true;
	return false;
}

/* Timers that a command's end waited for, unless they pace or watch other threads. */
static bool delays_command(const struct analysis_ctx *ctx,
			   const struct wait_site *wait_site)
{
	bool paces = is_loop(wait_site->count) &&
		     (double)wait_site->facts.wakes >=
			     MOST_SHARE * (double)wait_site->count;

	return is_on_path(ctx, wait_site) &&
	       ctx->path.timed_out_ns >=
		       SMALL_SHARE * (double)ctx->path.time_ns &&
	       !paces && !is_time_limit(ctx, wait_site) &&
	       !others_worked(ctx, wait_site);
}

/* A server's loop, and a scheduler of tasks, time out all the time with no work waiting. */
static bool is_timeout_on_path(const struct analysis_ctx *ctx,
			       const struct wait_site *wait_site)
{
	bool may_serve = ctx->shown.listener_count ||
			 !(ctx->graph->info.capabilities & CAPABILITY_REQUESTS);

	return is_most_of(wait_site,
			  (double)wait_site->outside_ns[WAKER_TIMER]) &&
	       !ctx->shown.suspended_count &&
	       !(may_serve &&
		 (is_loop(wait_site->count) || ctx->shown.listener_count)) &&
	       delays_command(ctx, wait_site);
}

static enum evidence judge_timer(const struct analysis_ctx *ctx,
				 const struct wait_site *wait_site)
{
	if (delays_command(ctx, wait_site))
		return EVIDENCE_PATH;
	/* In a launched server, a handler's sleeps are off the path too. */
	if (!ctx->path.steps || !is_loop(wait_site->count) ||
	    is_needed(ctx, wait_site) || wait_site->threads > 1 ||
	    wait_site->time_ns / (wait_site->count / COUNT_ONE) < TICK_NS)
		return EVIDENCE_NONE;
	return EVIDENCE_TICK;
}

static const struct link *first_links(const struct wait_site *wait_site)
{
	return wait_site->chains ? wait_site->chains->children : NULL;
}

/* Whether it is a short-lived process that a thread of that role started, or had started. */
static bool is_child_of_role(const struct graph_task *child, uint64_t role)
{
	const struct graph_process *process = child->process;

	if (!child->born_ns || !child->exit_ns || !process ||
	    child != process->leader)
		return false;
	for (int i = 0; i < GENERATION_LIMIT && (process = process->parent);
	     i++)
		for (const struct graph_task *task = process->tasks; task;
		     task = task->same_process)
			if (task->role == role)
				return true;
	return false;
}

static bool awaits_children(const struct wait_site *wait_site)
{
	double ns = 0;

	for (const struct link *link = first_links(wait_site); link;
	     link = link->next)
		if (link->wait_site->wait.kind != WAIT_CPU &&
		    link->task.leader &&
		    is_child_of_role(link->task.leader, wait_site->key.role))
			ns += link->time_ns;
	return is_most_of(wait_site, ns);
}

/* Whether its wakers were in such waits for most of its time. */
static bool wakers_were(const struct wait_site *wait_site,
			bool (*is_such)(const struct wait_site *wait_site))
{
	double ns = 0;

	for (const struct link *link = first_links(wait_site); link;
	     link = link->next)
		ns += is_such(link->wait_site) ? link->time_ns : 0;
	return wait_site->chains && is_most(ns, wait_site->chains->time_ns) &&
	       ns > FINDING_SHARE * (double)wait_site->time_ns;
}

static bool is_held_up(const struct wait_site *wait_site)
{
	return wait_site->wait.kind != WAIT_CPU &&
	       wait_class(wait_site->wait.kind)->verdict == VERDICT_HARMFUL;
}

static bool is_running(const struct wait_site *wait_site)
{
	return wait_site->wait.kind == WAIT_RUNNING;
}

static bool is_at_home(const struct wait_site *wait_site)
{
	return wait_site->call && wait_site->wait.kind != WAIT_SOCKET_READ &&
	       (wait_site->call->facts.home ||
		wait_site->wait.argument == ARGUMENT_EPOLL_SET);
}

/* A native runtime's own workers also take turns, on a condition variable, when idle. */
static bool has_library_queue(const struct wait *wait)
{
	return wait->taker &&
	       (wait->kind != WAIT_CONDITION || frame_language(wait->taker));
}

/*
 * Idle if it is a pool's wait for work, or if mostly the thread that started the
 * sleeper ends it.
 */
static enum evidence judge_event(const struct analysis_ctx *ctx,
				 const struct wait_site *wait_site)
{
	uint64_t peer_ns = wait_site->peer_ns;

	if (!wait_site->call->facts.home || is_needed(ctx, wait_site) ||
	    wakers_were(wait_site, is_held_up))
		return EVIDENCE_NONE;
	/* It takes all its wakers to tell a library's pool of connections from a queue of work. */
	if (ctx->graph->info.restricted && has_library_queue(&wait_site->wait))
		return EVIDENCE_NONE;
	if (!(ctx->graph->info.capabilities & CAPABILITY_WAKERS))
		peer_ns += wait_site->outside_ns[WAKER_UNKNOWN];
	if (wait_site->wait.kind == WAIT_QUEUE_GET || wait_site->threads > 1 ||
	    !is_most_of(wait_site, (double)peer_ns))
		return EVIDENCE_HOME;
	return EVIDENCE_NONE;
}

/* Whatever ended a wait with no object may have been a reply. */
static enum evidence judge_unnamed(const struct analysis_ctx *ctx,
				   const struct wait_site *wait_site)
{
	const struct wait_call_facts *call = &wait_site->call->facts;
	const struct run_info *info = &ctx->graph->info;
	/* A command's exit ends one wait of each thread. */
	uint64_t exits = info->command_pid ? wait_site->threads * COUNT_ONE : 0;
	double most = info->capabilities & CAPABILITY_FILES ? MOST_SHARE :
							      NOISE_SHARE;

	if (call->has_client_end)
		return EVIDENCE_NONE;
	if (call->has_server_end)
		return EVIDENCE_SERVER_END;
	if (!call->home || is_needed(ctx, wait_site))
		return EVIDENCE_NONE;
	/* A poll that never ended may be a hang, unless a request would have shown it. */
	if (!wait_site->call->count && !info->command_pid &&
	    !(info->capabilities & CAPABILITY_REQUESTS))
		return EVIDENCE_NONE;
	return wait_site->event_count <= exits ||
			       (double)wait_site->event_ns <=
				       most * (double)wait_site->time_ns ?
		       EVIDENCE_QUIET :
		       EVIDENCE_NONE;
}

/* A client's wait on a socket is for an answer, and a server's is for new work. */
static enum evidence judge_socket(const struct analysis_ctx *ctx,
				  const struct wait_site *wait_site)
{
	if (wait_site->count && is_needed(ctx, wait_site))
		return EVIDENCE_PATH;
	if (!wait_site->object)
		return judge_unnamed(ctx, wait_site);
	if (is_loop(wait_site->count) &&
	    is_most_of(wait_site, (double)wait_site->peer_ns))
		return EVIDENCE_CLIENT_END;
	/* A socket with no address is one of a socketpair, and is judged as a pipe is. */
	return wait_site->object->type == OBJECT_SOCKET ?
		       judge_event(ctx, wait_site) :
		       EVIDENCE_NONE;
}

static bool path_leaves_command(const struct analysis_ctx *ctx)
{
	for (const struct path_step *step = ctx->path.steps; step;
	     step = step->hh.next)
		if (step->hop.task->process &&
		    step->hop.task->process->pid !=
			    ctx->graph->info.command_pid)
			return true;
	return false;
}

/*
 * Waiting for children or tasks that compute on the critical path is the command's
 * work, and not a delay.
 */
static bool keeps_awaiting(const struct analysis_ctx *ctx,
			   const struct wait_site *wait_site)
{
	if (wait_site->call->count < FEW_COUNT * COUNT_ONE)
		return false;
	return !(wait_site->facts.of_main_thread || path_leaves_command(ctx)) ||
	       !others_worked(ctx, wait_site);
}

static enum evidence judge_by_kind(const struct wait_site *wait_site)
{
	switch (wait_class(wait_site->wait.kind)->verdict) {
	case VERDICT_HARMFUL:
		return wait_site->wait.may_be_queue &&
				       wait_site->wait.kind == WAIT_LOCK ?
			       EVIDENCE_NONE :
			       EVIDENCE_HARMFUL_KIND;
	case VERDICT_IDLE:
		return wait_site->wait.serving >= SERVING_CALLBACK ?
			       EVIDENCE_IN_LOOP :
			       EVIDENCE_IDLE_KIND;
	default:
		return EVIDENCE_NONE;
	}
}

static enum evidence judge_by_object(const struct wait_site *wait_site)
{
	const struct wait_call *call = wait_site->call;
	const struct object *object = wait_site->object;

	/* A read's other sleeps show what it reads. A poll's may have had more. */
	if (!object && wait_site->wait.kind == WAIT_SOCKET_READ)
		object = call->facts.object;
	if (object_type(object) == OBJECT_SOCKET_SERVER &&
	    wait_site->wait.serving < SERVING_CALLBACK)
		return EVIDENCE_SERVER_END;
	if (object_type(object) == OBJECT_SOCKET_CLIENT &&
	    (is_loop(call->count) ||
	     (wait_site->count && call->facts.has_server_end)))
		return EVIDENCE_CLIENT_END;
	return EVIDENCE_NONE;
}

static enum evidence judge_by_frames(const struct wait_site *wait_site)
{
	const struct wait *wait = &wait_site->wait;

	if (wait->by_runtime)
		return EVIDENCE_RUNTIME;
	/* A JavaScript worker awaits its tasks in a callback, with Atomics.wait(). */
	if (wait->serving >= SERVING_CALLBACK &&
	    (wait->kind != WAIT_CONDITION || wait->own_futex))
		return EVIDENCE_IN_LOOP;
	/* A handler also reads its connection's next request. */
	if (wait->serving == SERVING_REQUEST &&
	    ((wait->kind != WAIT_SOCKET_READ && wait->kind != WAIT_POLL) ||
	     wait_site->call->facts.has_client_end))
		return EVIDENCE_IN_REQUEST;
	return EVIDENCE_NONE;
}

/* An event loop sleeps in the same poll both between requests and during them. */
static enum evidence judge_by_spans(const struct analysis_ctx *ctx,
				    const struct wait_site *wait_site)
{
	const struct wait_call *call = wait_site->call;

	if (wait_site->facts.has_stuck_request ||
	    (call->facts.home ? is_most_of(wait_site, wait_site->request_ns) :
				call->is_in_request))
		return EVIDENCE_IN_REQUEST;
	/* A spare thread may wait deep in its pool, for one that waits for work. */
	if (wait_site->wait.kind == WAIT_QUEUE_GET && !wait_site->wait.taker &&
	    ctx->graph->info.restricted && !wait_site->chains)
		return EVIDENCE_NONE;
	return call->facts.away && !call->facts.has_server_end &&
			       !(wait_site_has(wait_site, TRAIT_HOME) &&
				 wakers_were(call->facts.largest ?: wait_site,
					     is_at_home)) ?
		       EVIDENCE_AWAY :
		       EVIDENCE_NONE;
}

static enum evidence judge_by_wakers(const struct analysis_ctx *ctx,
				     const struct wait_site *wait_site)
{
	enum wait_kind kind = wait_site->wait.kind;

	if (kind == WAIT_CHILD || awaits_children(wait_site))
		return keeps_awaiting(ctx, wait_site) ? EVIDENCE_CHILD :
							EVIDENCE_NONE;
	/*
	 * A library's own queue whose waiters wake each other is a pool, as of
	 * connections.
	 */
	if ((kind == WAIT_LOCK || kind == WAIT_SEMAPHORE ||
	     has_library_queue(&wait_site->wait)) &&
	    is_loop(wait_site->call->count) && wait_site_has_turns(wait_site))
		return EVIDENCE_TURNS;
	if (kind != WAIT_TIMER && is_timeout_on_path(ctx, wait_site))
		return EVIDENCE_PATH;

	switch (kind) {
	case WAIT_FUTURE:
		return keeps_awaiting(ctx, wait_site) ? EVIDENCE_RESULT :
							EVIDENCE_NONE;
	case WAIT_BARRIER:
		return is_loop(wait_site->count) &&
				       is_on_path(ctx, wait_site) &&
				       wakers_were(wait_site, is_running) ?
			       EVIDENCE_STAGE :
			       EVIDENCE_NONE;
	case WAIT_TIMER:
		return judge_timer(ctx, wait_site);
	case WAIT_SOCKET_READ:
		return judge_socket(ctx, wait_site);
	case WAIT_POLL:
		return wait_site->object &&
				       !object_is_socket(wait_site->object) ?
			       judge_event(ctx, wait_site) :
			       judge_unnamed(ctx, wait_site);
	case WAIT_SEMAPHORE:
	case WAIT_CONDITION:
	case WAIT_QUEUE_GET:
	case WAIT_PIPE_READ:
		return judge_event(ctx, wait_site);
	default:
		return EVIDENCE_NONE;
	}
}

/* A loop whose only wait is a call that always takes the same long time. */
static bool may_be_long_poll(const struct wait_site *wait_site)
{
	const struct wait_call *call = wait_site->call;
	double mean_ns = share((double)wait_site->event_ns * COUNT_ONE,
			       (double)wait_site->event_count);

	return wait_site->wait.kind == WAIT_SOCKET_READ &&
	       is_loop(call->count) && !call->facts.away &&
	       !call->facts.has_server_end && !call->is_in_request &&
	       !wait_site->wait.serving && !wait_site->chains &&
	       mean_ns >= LONG_POLL_NS &&
	       (double)wait_site->longest_ns <= (1 + SMALL_SHARE) * mean_ns;
}

/*
 * Data that nobody asked for may be work, or the rest of one long answer. A call whose
 * answer comes in two parts has one such sleep, and one other.
 */
static bool is_subscription(const struct wait_site *wait_site)
{
	return is_most_of(wait_site, (double)wait_site->unasked_ns) &&
	       !wait_site->call->is_in_request &&
	       (double)wait_site->unasked_count >=
		       (1 - FINDING_SHARE) * (double)wait_site->count;
}

/*
 * A subscriber that acknowledges each message, as a replica does, looks like a caller. But
 * its connection does not take turns, or its loop often times out and just goes on.
 */
static bool may_follow_stream(const struct analysis_ctx *ctx,
			      const struct wait_site *wait_site)
{
	const struct wait_call *call = wait_site->call;
	const struct object *object = wait_site->object;
	const struct endpoint_sum *upstream;

	if (object_type(object) != OBJECT_SOCKET_CLIENT ||
	    wait_site->wait.kind != WAIT_SOCKET_READ || call->is_in_request ||
	    call->facts.away || call->facts.has_server_end ||
	    wait_site->wait.serving || is_needed(ctx, wait_site))
		return false;
	upstream = upstream_awaited(ctx, wait_site);
	return (upstream && request_sums_withheld(&upstream->sums)) ||
	       (double)call->facts.timed_out_ns >=
		       FINDING_SHARE * (double)call->facts.time_ns;
}

/* The strongest evidence first. */
enum evidence own_evidence(struct analysis_ctx *ctx,
			   const struct wait_site *wait_site)
{
	const struct wait_site *like = wait_site->call->facts.largest;

	if (wait_site->wait.kind == WAIT_STOPPED)
		return EVIDENCE_NONE;
	/* A sleep at an edge of the window has other kernel frames, and no waker. */
	if (!wait_site->event_count && !wait_site->facts.has_stuck_request &&
	    like &&
	    (like->object == wait_site->object ||
	     (!wait_site->object && like->wait.kind == WAIT_SOCKET_READ)) &&
	    like->wait.kind == wait_site->wait.kind)
		wait_site = like;
	if ((like && is_subscription(like)) ||
	    may_follow_stream(ctx, wait_site))
		return EVIDENCE_NONE;
	if (like && may_be_long_poll(like)) {
		ctx->has_long_poll = true;
		return EVIDENCE_NONE;
	}
	return judge_by_kind(wait_site)		      ?:
		       judge_by_object(wait_site)     ?:
		       judge_by_frames(wait_site)     ?:
		       judge_by_spans(ctx, wait_site) ?:
		       judge_by_wakers(ctx, wait_site);
}

static void blame_links(const struct link *link)
{
	for (; link; link = link->next) {
		link->wait_site->facts.held_up_ns += link->time_ns;
		blame_links(link->children);
	}
}

static bool is_harmful(enum evidence evidence)
{
	return evidence_class(evidence)->verdict == VERDICT_HARMFUL;
}

/* Any wait is harmful if, for most of its time, other harmful waits were waiting for it. */
static enum evidence judge(struct analysis_ctx *ctx,
			   const struct wait_site *wait_site)
{
	enum evidence own = own_evidence(ctx, wait_site);

	if (wait_site->facts.awaits_stage)
		return EVIDENCE_STAGE;
	if (!is_harmful(own) &&
	    (wait_site->facts.is_stage ||
	     is_most_of(wait_site, wait_site->facts.held_up_ns)))
		return EVIDENCE_AWAITED;
	return own;
}

/*
 * If a command's critical path only watches its threads or waits for requests, the
 * threads' loops are the spans and not the command.
 */
static enum span_kind spans_of_threads(const struct analysis_ctx *ctx)
{
	double work_ns = 0;

	for (const struct path_step *step = ctx->path.steps; step;
	     step = step->hh.next)
		if (!step->hop.wait_site->call ||
		    step->hop.wait_site->facts.verdict == VERDICT_HARMFUL)
			work_ns += step->time_ns;
	return range_is_whole(ctx) &&
			       is_most(work_ns, (double)ctx->path.time_ns) ?
		       SPANS_COMMAND :
		       SPANS_LOOPS;
}

void verdicts_decide(struct analysis_ctx *ctx)
{
	struct graph *graph = ctx->graph;

	/* A thread gives the GIL up before any wait. */
	for_each_wait_site(wait_site, graph)
		if (wait_site->chains && wait_site->wait.kind != WAIT_GIL &&
		    is_harmful(own_evidence(ctx, wait_site)))
			blame_links(first_links(wait_site));
	for_each_wait_site(wait_site, graph) {
		wait_site->facts.evidence = judge(ctx, wait_site);
		wait_site->facts.verdict =
			evidence_class(wait_site->facts.evidence)->verdict;
	}
	for_each_task(task, graph)
		for_each_thread_wait(site, task)
			if (site->wait_site->facts.verdict == VERDICT_IDLE)
				task->facts.idle_ns += site->time_ns;
	ctx->spans = spans_of_threads(ctx);
}
