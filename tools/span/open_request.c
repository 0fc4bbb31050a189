// SPDX-License-Identifier: GPL-2.0
/*
 * Requests that are still open. A long poll is one too, so an old request is stuck only
 * if something shows what it waits for: a thread, an upstream, or the workers.
 */
#include "graph/cycle.h"
#include "span/loop.h"
#include "span/request.h"

size_t listener_open_count(const struct graph *graph,
			   const struct listener *listener)
{
	return elapsed(listener->open_at_ns, graph->now_ns) < NOTICED_NS ?
		       listener->open.count :
		       0;
}

/* The part of its wait that lies in the window. */
static uint64_t seen_ns(const struct graph *graph,
			const struct listener *listener, uint64_t since_ns)
{
	return elapsed(MAX(since_ns, graph->info.start_ns),
		       listener->open_at_ns);
}

/*
 * The wait that a thread has been in for most of that time, unless it is for work. It may
 * have begun it anew after each of its timeouts.
 */
static struct wait_site *lasting_wait(const struct graph_task *task,
				      uint64_t ns)
{
	const struct latest *latest = &task->latest;
	struct wait_site *wait_site = latest->wait_site;
	uint64_t lasted_ns = 0;

	if (!task_never_resumed(task) || !latest->unfinished ||
	    wait_site->wait.by_runtime ||
	    (wait_site_awaits_work(wait_site) &&
	     wait_site->wait.serving < SERVING_REQUEST))
		return NULL;
	for_each_thread_wait(site, task)
		if (site->wait_site->call == wait_site->call &&
		    !site->wait_site->event_count &&
		    wait_site->wait.kind == WAIT_CONDITION)
			lasted_ns += site->time_ns;
	lasted_ns = MAX(lasted_ns, elapsed(latest->start_ns, latest->end_ns));
	return is_most((double)lasted_ns, (double)ns) ? wait_site : NULL;
}

/* Whether a wait is a request's, whichever thread is in it. */
static bool is_for_a_request(const struct wait_site *wait_site)
{
	return wait_site->call->is_in_request ||
	       wait_site->wait.serving >= SERVING_REQUEST ||
	       wait_class(wait_site->wait.kind)->verdict == VERDICT_HARMFUL;
}

/* The threads in lasting waits of one kind at one function, or else at one call. */
struct crowd {
	UT_hash_handle hh;
	struct crowd_key {
		const void *place;
		uint64_t kind;
	} key;
	size_t threads;
	struct vote call;
	struct wait_site *wait_site;
};

/* Without memory, what they wait for stays unknown. */
static void crowds_add(struct crowd **crowds, struct wait_site *wait_site)
{
	struct crowd_key key = { wait_site->wait.function ?:
					 (const void *)wait_site->call,
				 wait_site->wait.kind };
	struct crowd *crowd = hash_get(*crowds, key, key);

	if (!crowd)
		return;
	crowd->threads++;
	vote_cast(&crowd->call, wait_site->call, 1);
	if (crowd->call.leader == wait_site->call || !crowd->wait_site)
		crowd->wait_site = wait_site;
}

/* Counts the process's open requests from @first on, which are the younger ones. */
static size_t count_open(const struct listener *listener,
			 const struct graph_process *process,
			 const struct unanswered_request *first)
{
	size_t requests = 0;

	array_for_each(open, &listener->open)
		requests += open >= first && open->task &&
			    open->task->process == process;
	return requests;
}

/* The wait of the only crowd that has as many threads as there are requests. */
static struct wait_site *crowds_match(struct crowd *crowds, size_t requests)
{
	struct wait_site *found = NULL;
	size_t matches = 0;

	for (const struct crowd *crowd = crowds; crowd;
	     crowd = crowd->hh.next) {
		if (crowd->threads != requests ||
		    crowd->wait_site->wait.argument == ARGUMENT_EPOLL_SET ||
		    (requests < FEW_COUNT &&
		     crowd->wait_site->call->facts.home))
			continue;
		found = crowd->wait_site;
		matches++;
	}
	hash_clear(crowds, free);
	return matches == 1 ? found : NULL;
}

/*
 * The request was read before the window, by one of several threads. Each thread that
 * waits for a request takes one, from the youngest on, as the oldest may hold what the
 * others wait for. Requests that are left over and match no crowd are queued behind them.
 */
static struct wait_site *match_threads(const struct listener *listener,
				       const struct unanswered_request *open,
				       uint64_t ns)
{
	const struct graph_process *process = open->task->process;
	size_t place = count_open(listener, process, open), taken = 0;
	struct wait_site *first = NULL;
	struct crowd *crowds = NULL;

	for (const struct graph_task *task = process->tasks; task;
	     task = task->same_process) {
		struct wait_site *wait_site = lasting_wait(task, ns);

		if (!wait_site)
			continue;
		if (!is_for_a_request(wait_site)) {
			crowds_add(&crowds, wait_site);
			continue;
		}
		first = first ?: wait_site;
		if (++taken == place) {
			hash_clear(crowds, free);
			return wait_site;
		}
	}
	return crowds_match(crowds, count_open(listener, process, listener->open.items) - taken) ?:
		       first;
}

/* A server may run another program for each request, as CGI does. */
static struct wait_site *match_children(const struct graph *graph,
					const struct listener *listener,
					const struct graph_process *process,
					uint64_t ns)
{
	struct crowd *crowds = NULL;

	for (const struct graph_process *child = graph->processes; child;
	     child = child->next) {
		struct wait_site *wait_site =
			child->parent == process && child->leader &&
					process->leader &&
					child->leader->role !=
						process->leader->role ?
				lasting_wait(child->leader, ns) :
				NULL;

		if (wait_site && !wait_site->call->facts.home)
			crowds_add(&crowds, wait_site);
	}
	return crowds_match(crowds, count_open(listener, process,
					       listener->open.items));
}

/* What a thread did between two moments, as parts of a queue. */
static int resolve_thread(struct graph *graph, int32_t tid, uint64_t from_ns,
			  uint64_t to_ns, double scale,
			  struct span_parts *parts)
{
	struct chosen_request request = { .start_ns = MAX(from_ns,
							  graph->info.start_ns),
					  .unfinished = true };
	uint64_t ns = elapsed(request.start_ns, to_ns);

	return part_resolve(graph, &request,
			    &(struct request_part){
				    .kind = PART_QUEUE,
				    .tid = tid,
				    .to_ns = ns,
				    .time_ns = whole_ns(scale * (double)ns) },
			    parts);
}

/* A thread that has since answered no other, and never gone home, retries or computes. */
static struct wait_site *busy_wait(struct graph *graph,
				   const struct listener *listener,
				   const struct graph_task *task,
				   uint64_t since_ns)
{
	struct span_parts parts = {};
	struct span_part largest = {};
	double home_ns = 0;

	if (task->answered_ns > since_ns || !listener->weight ||
	    is_most(listener->shared_weight, listener->weight))
		return NULL;
	/* Without memory, what it waits for stays unknown. */
	(void)resolve_thread(graph, task->tid, since_ns, listener->open_at_ns,
			     1, &parts);
	array_for_each(part, &parts.parts) {
		const struct wait_site *wait_site = part->key.wait_site;

		if (!wait_site ||
		    (wait_site->call && (wait_site->call->facts.home ||
					 wait_site_awaits_work(wait_site))))
			home_ns += part->time_ns;
		else if (part->time_ns > largest.time_ns)
			largest = *part;
	}
	array_deinit(&parts.parts);
	return home_ns < SMALL_SHARE * largest.time_ns ? largest.key.wait_site :
							 NULL;
}

/* The one thread of the process that can have read a request, or NULL. */
static const struct graph_task *only_worker(const struct listener *listener,
					    const struct graph_process *process)
{
	const struct graph_task *found = NULL;

	for (const struct graph_task *task = process->tasks; task;
	     task = task->same_process) {
		if (process->tasks->same_process &&
		    !listener_has_worker(listener, task))
			continue;
		if (found)
			return NULL;
		found = task;
	}
	return found;
}

/* The wait of the thread that has the request, or NULL. */
static struct wait_site *reader_wait(struct graph *graph,
				     const struct listener *listener,
				     const struct unanswered_request *open)
{
	uint64_t ns = seen_ns(graph, listener, open->taken_ns);
	const struct graph_process *process = open->task ? open->task->process :
							   NULL;
	const struct graph_task *reader;
	struct wait_site *wait_site;

	if (!process)
		return NULL;
	reader = open->task_is_reader ? open->task :
					only_worker(listener, process);
	if (!reader)
		return match_threads(listener, open, ns);
	wait_site = lasting_wait(reader, ns);
	if (!wait_site)
		return busy_wait(graph, listener, reader, open->taken_ns);
	if (is_for_a_request(wait_site))
		return wait_site;
	/* An event loop goes back to its poll, and takes new connections there. */
	if (wait_site->wait.argument == ARGUMENT_EPOLL_SET ||
	    wait_site->wait.kind == WAIT_POLL)
		return open->process_listens ? NULL : wait_site;
	return wait_site->call->facts.home && is_most(listener->shared_weight,
						      listener->weight) ?
		       NULL :
		       wait_site;
}

static struct wait_site *open_wait(struct graph *graph,
				   const struct listener *listener,
				   const struct unanswered_request *open)
{
	struct wait_site *wait_site = reader_wait(graph, listener, open);

	if (wait_site || !open->task || !open->task->process)
		return wait_site;
	return match_children(graph, listener, open->task->process,
			      seen_ns(graph, listener, open->taken_ns));
}

/* What the workers did while it was unread. With none known, the process's main thread. */
static int resolve_unread(struct graph *graph, const struct listener *listener,
			  const struct unanswered_request *open,
			  struct span_parts *parts)
{
	size_t count = MAX(listener->workers.count, 1);
	int error = 0;

	for (size_t i = 0; i < count && !error; i++)
		error = resolve_thread(graph,
				       listener->workers.count ?
					       listener->workers.items[i]->tid :
					       listener->pid,
				       open->start_ns, listener->open_at_ns,
				       1.0 / (double)count, parts);
	return error;
}

int unanswered_resolve(struct graph *graph, const struct listener *listener,
		       const struct unanswered_request *open,
		       struct span_parts *parts)
{
	uint64_t queued_ns =
		MIN(elapsed(open->start_ns, open->taken_ns ?: UINT64_MAX),
		    open->age_ns);
	struct wait_site *wait_site = open_wait(graph, listener, open);

	parts->time_ns = (double)open->age_ns;
	return span_parts_charge(parts, PART_QUEUE, NULL, false, (double)queued_ns) ?:
		       span_parts_charge(parts,
					 wait_site ? PART_SLEEP :
						     PART_UNATTRIBUTED,
					 wait_site, false,
					 (double)(open->age_ns - queued_ns));
}

/* An upstream that has owed the program an answer for as long as its oldest request is open. */
static const char *silent_upstream(const struct request_spans *spans,
				   const struct listener *listener)
{
	double age_ns = (double)elapsed(listener->open.items->taken_ns,
					listener->open_at_ns);

	for (const struct open_calls *calls = spans->open_calls; calls;
	     calls = calls->hh.next)
		if (calls->key.caller == listener->name &&
		    calls->time_ns == listener->open_at_ns &&
		    (double)calls->oldest_ns >= (1 - SMALL_SHARE) * age_ns &&
		    (double)calls->oldest_ns <= (1 + SMALL_SHARE) * age_ns)
			return calls->key.address;
	return NULL;
}

static int add_stuck(struct request_spans *spans, struct listener *listener,
		     const struct unanswered_request *open)
{
	struct listener_facts *facts = &listener->facts;
	struct wait_site *wait_site = open_wait(spans->graph, listener, open);
	const char *upstream = wait_site || !open->taken_ns ?
				       NULL :
				       silent_upstream(spans, listener);
	double ns = (double)seen_ns(spans->graph, listener, open->start_ns);

	if (open->taken_ns && !wait_site && !upstream)
		return 0;
	facts->stuck.time_ns += ns;
	facts->stuck.count++;
	facts->oldest_ns = MAX(facts->oldest_ns, open->age_ns);
	facts->youngest_ns =
		MIN(facts->youngest_ns ?: UINT64_MAX, open->age_ns);
	if (!open->taken_ns)
		return resolve_unread(spans->graph, listener, open,
				      &facts->stuck);
	if (wait_site)
		wait_site->facts.has_stuck_request = true;
	return span_parts_add(
		&facts->stuck,
		(struct span_part){ .key = { wait_site, upstream,
					     wait_site ? PART_SLEEP : PART_CALL,
					     false },
				    .time_ns = ns,
				    .count = 1 });
}

int listener_find_stuck(struct request_spans *spans, struct listener *listener)
{
	double usual_ns = share(listener->weighted_ns, listener->weight);
	int error = 0;

	for (size_t i = 0;
	     i < listener_open_count(spans->graph, listener) && !error; i++) {
		const struct unanswered_request *open =
			&listener->open.items[i];

		if (open->age_ns >= HANG_NS &&
		    (double)(open->age_ns >> LIKE_OCTAVES) >= usual_ns)
			error = add_stuck(spans, listener, open);
	}
	return error;
}
