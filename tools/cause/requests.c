// SPDX-License-Identifier: GPL-2.0
/* The findings about requests that were answered: of all of them, and of the slow ones. */
#include <math.h>

#include "cause/context.h"
#include "span/loop.h"

/* A candidate for a finding: the parts of requests that have one cause. */
struct suspect {
	UT_hash_handle hh;
	struct suspect_key {
		const struct group *group;
		const char *upstream;
		uint32_t kind; /* enum part_kind */
		uint32_t in_helper;
	} key;
	struct burden_list list;
	double own_ns, behind_ns, estimated_ns, call_logs, series_logs;
	/* Its time, with that of the other suspects that it explains. */
	double held_ns;
	/* How many more upstreams its calls went to. */
	uint32_t other_upstreams;
	bool in_loop, is_told;
};

static void suspect_destroy(struct suspect *suspect)
{
	array_deinit(&suspect->list.burdens);
	free(suspect);
}

/*
 * More workers do not help an event loop, so a queue there is charged to whatever
 * blocks the loop. A server with a process for each connection may wait in epoll too,
 * but its requests never share a thread.
 */
static bool is_event_loop(const struct listener *listener)
{
	array_for_each(worker, &listener->workers)
		for_each_thread_wait(site, *worker)
			if (site->wait_site->wait.serving >= SERVING_CALLBACK ||
			    (site->wait_site->wait.argument ==
				     ARGUMENT_EPOLL_SET &&
			     site->wait_site->call->facts.has_server_end &&
			     (listener->shared_weight > 0 ||
			      listener->workers.count == 1)))
				return true;
	return false;
}

/* Its kind is PART_UNATTRIBUTED for time that can make no finding. */
static struct suspect_key key_of(const struct span_part *part, bool in_loop)
{
	const struct wait_site *wait_site = part->key.wait_site;
	enum wait_kind kind = wait_site ? wait_site->wait.kind : WAIT_OTHER;
	struct suspect_key key = { .upstream = part->key.upstream,
				   .kind = part->key.kind };

	key.in_helper = key.kind == PART_RUNNING && wait_site;
	/* A call that blocks an event loop is one cause with the queue behind it. */
	if (key.kind == PART_CALL && wait_site &&
	    wait_site->wait.serving >= SERVING_CALLBACK)
		key = (struct suspect_key){ .kind = PART_SLEEP };
	else if (key.kind == PART_QUEUE && kind == WAIT_GIL)
		key.kind = PART_SLEEP;
	else if (key.kind == PART_QUEUE && kind == WAIT_CPU)
		key.kind = PART_CPU;
	else if (key.kind == PART_QUEUE && in_loop && kind == WAIT_RUNNING)
		key.kind = PART_RUNNING;
	else if (key.kind == PART_QUEUE && in_loop && wait_site &&
		 wait_site_blocks(wait_site))
		key.kind = PART_SLEEP;
	if (key.kind == PART_SLEEP)
		key.group = wait_site ? wait_site->facts.group : NULL;
	if ((key.kind == PART_SLEEP && !key.group) || key.kind == PART_UNREAD)
		key.kind = PART_UNATTRIBUTED;
	return key;
}

static int suspect_compare(const struct suspect *a, const struct suspect *b)
{
	return compare_numbers(b->own_ns, a->own_ns);
}

static struct suspect *suspects_collect(struct analysis_ctx *ctx,
					const struct listener *listener,
					const struct span_parts *parts)
{
	bool in_loop = is_event_loop(listener);
	struct suspect *suspects = NULL;

	array_for_each(part, &parts->parts) {
		struct suspect_key key = key_of(part, in_loop);
		struct suspect *suspect;

		/* With --only-frame, only waits that are shown can make a finding. */
		if (key.kind == PART_UNATTRIBUTED ||
		    (ctx->graph->scope.by_frame &&
		     !(part->key.wait_site &&
		       part->key.wait_site->facts.shown_ns)))
			continue;
		suspect = hash_get(suspects, key, key);
		if (ctx_check(ctx, !suspect) || !suspect)
			break;
		burdens_add(ctx, &suspect->list, part->key.wait_site,
			    part->time_ns);
		suspect->held_ns = suspect->own_ns += part->time_ns;
		if (part->key.kind == PART_QUEUE && key.kind != PART_QUEUE &&
		    key.kind != PART_CPU && in_loop)
			suspect->behind_ns += part->time_ns;
		suspect->estimated_ns += part->key.estimated ? part->time_ns :
							       0;
		suspect->in_loop = in_loop;
		suspect->call_logs += part->call_logs;
		suspect->series_logs += part->series_logs;
	}
	HASH_SORT(suspects, suspect_compare);
	return suspects;
}

/* Whether the suspect is what the holder of the other suspect's lock was doing. */
static bool is_cause_of(const struct suspect *suspect,
			const struct suspect *other,
			const struct finding *finding)
{
	const struct chain_sum *chain_sum =
		other->key.group ? other->key.group->chain_sum : NULL;

	array_for_each(burden, &suspect->list.burdens) {
		const struct wait_site *wait_site = burden->wait_site;

		if (!wait_site || suspect->key.kind == PART_QUEUE ||
		    !wait_site->facts.group)
			continue;
		if (wait_site->suspended && finding->wait.meanwhile_ns &&
		    wait_site->wait.kind == finding->wait.meanwhile.wait.kind &&
		    wait_site->wait.function ==
			    finding->wait.meanwhile.wait.function)
			return true;
		for (unsigned int i = 1;
		     chain_sum && finding->chain.count && i < chain_sum->count;
		     i++)
			if (chain_sum->hops[i].wait_site->facts.group ==
				    wait_site->facts.group &&
			    chain_sum->time_ns >=
				    FINDING_SHARE * suspect->own_ns)
				return true;
	}
	return false;
}

/* The loop that makes calls in series is seldom in the function that makes each. */
static void name_caller(struct analysis_ctx *ctx, struct step *subject,
			const struct burden_list *list)
{
	struct step step = *subject;

	step.names_caller = true;
	step.wait.caller = NULL;
	step_name_function(ctx, &step, list);
	if (step.wait.caller)
		*subject = step;
}

static void describe_calls(struct analysis_ctx *ctx, struct finding *finding,
			   const struct suspect *suspect)
{
	struct request_details *details = &finding->requests;

	details->address = suspect->key.upstream;
	details->upstream = upstream_find(ctx, details->address);
	details->calls_in_series = exp(share(
		suspect->series_logs - suspect->call_logs, suspect->own_ns));
	details->call_ns =
		whole_ns(expm1(share(suspect->call_logs, suspect->own_ns)));
	if (details->calls_in_series >= FEW_COUNT)
		name_caller(ctx, &finding->subject, &suspect->list);
	finding->subject.wait.kind = WAIT_SOCKET_READ;
	finding->subject.object = details->address ?
					  diagnosis_printf(ctx->diagnosis,
							   "socket to %s",
							   details->address) :
					  NULL;
}

static void describe_running(struct analysis_ctx *ctx, struct finding *finding,
			     const struct listener *listener)
{
	struct samples samples = {};

	for (unsigned int octave = finding->spans == SPANS_SLOW_REQUESTS ?
					   listener->facts.slow_octave :
					   0;
	     octave < OCTAVE_COUNT; octave++)
		samples_add(ctx, &samples, listener, octave);
	step_name_code(ctx, &finding->subject, &samples);
	if (finding->subject.wait.function || finding->spans != SPANS_REQUESTS)
		return;
	/* The chosen requests may have too few samples, and their threads have all. */
	array_for_each(worker, &listener->workers)
		samples_add(ctx, &samples, *worker, 0);
	step_name_code(ctx, &finding->subject, &samples);
}

/* The threads that ran the most for the listener's process, as libuv's pool does. */
static void describe_helpers(struct analysis_ctx *ctx, struct finding *finding,
			     const struct listener *listener)
{
	double most_ns = 0, life_ns = 0, runnable_ns = 0;
	struct name_list names = {};
	struct samples samples = {};
	uint64_t family = listener->workers.count ?
				  listener->workers.items[0]->family :
				  0;

	for_each_task(task, ctx->graph)
		if (task->family == family)
			most_ns = MAX(most_ns, task->helped_ns);
	for_each_task(task, ctx->graph) {
		if (task->family != family ||
		    task->helped_ns <= SMALL_SHARE * most_ns)
			continue;
		finding->requests.helpers++;
		life_ns += (double)task->life_ns;
		runnable_ns += (double)(task->on_cpu_ns + task->preempted_ns);
		names_add(&names, task);
		samples_add(ctx, &samples, task, 0);
	}
	step_name_code(ctx, &finding->subject, &samples);
	finding->subject.actor = actor_of_names(ctx, &names);
	finding->wait.awaits_saturated_pool = runnable_ns >
					      (1 - SMALL_SHARE) * life_ns;
}

static void describe(struct analysis_ctx *ctx, struct finding *finding,
		     const struct listener *listener,
		     const struct suspect *suspect)
{
	enum part_kind kind = suspect->key.kind;

	finding->requests.kind = kind;
	finding->threads = listener->workers.count;
	if (kind == PART_SLEEP || kind == PART_CALL || kind == PART_POOL)
		finding_describe(ctx, finding, suspect->key.group,
				 &suspect->list, NULL);
	if (kind == PART_CALL || kind == PART_POOL)
		describe_calls(ctx, finding, suspect);
	if (kind == PART_QUEUE)
		queue_describe(ctx, finding, listener, &suspect->list);
	if (kind == PART_QUEUE || kind == PART_POOL)
		finding->kind = FINDING_QUEUE;
	if (kind == PART_TIMEOUT || kind == PART_RUNNING)
		finding->subject.wait.kind =
			kind == PART_TIMEOUT ? WAIT_TIMER : WAIT_RUNNING;
	if (kind == PART_RUNNING) {
		finding->kind = FINDING_RUNNING;
		(suspect->key.in_helper ? describe_helpers : describe_running)(
			ctx, finding, listener);
	}
	if (kind == PART_CPU) {
		finding->kind = FINDING_CPUS;
		finding->subject.wait.kind = WAIT_CPU;
		finding->cpus =
			cpu_causes_of(ctx, ctx->cpus, finding->threads, false);
	}
	if (!finding->subject.actor.name)
		finding->subject.actor =
			(struct actor){ listener->name, listener->pid, 0 };
}

/*
 * A condition variable that is not used as a lock is how a helper thread returns its
 * result.
 */
static bool is_hand_off(const struct group *group)
{
	return group->key.kind == WAIT_CONDITION &&
	       !wait_site_has_turns(group->largest);
}

/*
 * A wait that blocks an event loop keeps every request waiting, as a lock would. So
 * does a wait of the only worker, if that holds more than one request at a time. A
 * wait that a cgroup's limit causes is not ordinary work, however short it is.
 */
static bool suspect_matters(const struct analysis_ctx *ctx,
			    const struct suspect *suspect,
			    const struct span_parts *parts,
			    enum span_kind spans,
			    const struct listener *listener)
{
	enum part_kind kind = suspect->key.kind;
	const struct group *group = suspect->key.group;
	bool is_lock = group && wait_is_contention(group->key.kind);
	double waiters = share(suspect->own_ns, (double)ctx->range_ns);
	bool blocks_all = suspect->in_loop ||
			  (listener->workers.count == 1 && waiters > 1);
	bool is_contention =
		is_lock || kind == PART_QUEUE || kind == PART_POOL ||
		kind == PART_CPU || (kind == PART_SLEEP && blocks_all) ||
		suspect->behind_ns >= FINDING_SHARE * suspect->own_ns;

	if (suspect->held_ns < FINDING_SHARE * parts->time_ns)
		return false;
	/* Any machine delays a request now and then, so the slow ones must have lost more. */
	if (spans == SPANS_SLOW_REQUESTS)
		return cost_matters(ctx,
				    suspect->held_ns * SLOW_NS / NOTICED_NS,
				    parts->count, 0);
	if (group && time_matters(ctx, suspect->own_ns) &&
	    ((is_lock && !is_hand_off(group) &&
	      is_most(suspect->own_ns, parts->time_ns)) ||
	     limit_holds(ctx->limits, ctx->graph, group->key.kind,
			 listener->pid, whole_ns(suspect->own_ns))))
		return true;
	return cost_matters(ctx, suspect->held_ns, parts->count,
			    is_contention ? waiters : 0);
}

/*
 * With ten slow backends, each has too small a share for a finding, so their calls
 * are summed.
 */
static void join_small_calls(struct analysis_ctx *ctx, struct suspect *suspects,
			     const struct span_parts *parts)
{
	struct suspect *largest = NULL;

	for (struct suspect *suspect = suspects; suspect;
	     suspect = suspect->hh.next) {
		if (suspect->key.kind != PART_CALL ||
		    suspect->own_ns >= FINDING_SHARE * parts->time_ns)
			continue;
		if (!largest) {
			largest = suspect;
			continue;
		}
		array_for_each(burden, &suspect->list.burdens)
			burdens_add(ctx, &largest->list, burden->wait_site,
				    burden->ns);
		largest->held_ns = largest->own_ns += suspect->own_ns;
		largest->call_logs += suspect->call_logs;
		largest->series_logs += suspect->series_logs;
		largest->other_upstreams++;
		suspect->is_told = true;
	}
}

static double waiting_behind(const struct suspect *suspect)
{
	return share(suspect->behind_ns,
		     suspect->key.group ? (double)suspect->key.group->all_ns :
					  suspect->own_ns - suspect->behind_ns);
}

/* Gives the suspects. One that is already in @told gets no second finding. */
static struct suspect *report_parts(struct analysis_ctx *ctx,
				    const struct listener *listener,
				    enum span_kind spans,
				    const struct suspect *told)
{
	const struct span_parts *parts = spans == SPANS_REQUESTS ?
						 &listener->facts.all :
						 &listener->facts.slow;
	struct suspect *suspects = suspects_collect(ctx, listener, parts);

	join_small_calls(ctx, suspects, parts);
	for (struct suspect *suspect = suspects; suspect;
	     suspect = suspect->hh.next) {
		const struct suspect *earlier = hash_find(told, suspect->key);
		struct finding finding = {
			.kind = FINDING_WAIT,
			.pid = listener->pid,
			.of_ns = whole_ns(parts->time_ns),
			.spans = spans,
			.requests = { .listener = listener->facts.sum,
				      .count = parts->count,
				      .own_ns = whole_ns(suspect->own_ns),
				      .behind = waiting_behind(suspect),
				      .other_upstreams =
					      suspect->other_upstreams,
				      .estimated =
					      is_most(suspect->estimated_ns,
						      suspect->own_ns) },
		};

		if (suspect->is_told ||
		    suspect->own_ns < SMALL_SHARE * parts->time_ns ||
		    (earlier && earlier->is_told) ||
		    (suspect->key.group && suspect->key.group->explained))
			continue;
		describe(ctx, &finding, listener, suspect);
		for (const struct suspect *other = suspects; other;
		     other = other->hh.next)
			if (other != suspect && !other->is_told &&
			    is_cause_of(other, suspect, &finding))
				suspect->held_ns += other->own_ns;
		if (!suspect_matters(ctx, suspect, parts, spans, listener))
			continue;
		for (struct suspect *other = suspects; other;
		     other = other->hh.next)
			other->is_told |= other == suspect ||
					  is_cause_of(other, suspect, &finding);
		finding.held_ns = suspect->held_ns;
		finding.time_ns = whole_ns(finding.held_ns);
		ctx_push(ctx, &ctx->diagnosis->findings, finding);
	}
	return suspects;
}

void requests_report(struct analysis_ctx *ctx)
{
	for (const struct listener *listener = ctx->requests->listeners;
	     listener; listener = listener->hh.next) {
		const struct listener_facts *facts = &listener->facts;
		struct suspect *all, *slow = NULL;

		if (!facts->sum)
			continue;
		stuck_requests_report(ctx, listener);
		all = report_parts(ctx, listener, SPANS_REQUESTS, NULL);
		if (facts->has_tail && facts->slow.count >= FEW_COUNT)
			slow = report_parts(ctx, listener, SPANS_SLOW_REQUESTS,
					    all);
		hash_clear(all, suspect_destroy);
		hash_clear(slow, suspect_destroy);
	}
}
