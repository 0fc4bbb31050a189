// SPDX-License-Identifier: GPL-2.0
/* What a finding says of its waits: their objects, their functions and their chains. */
#include "cause/context.h"
#include "wait/origin.h"

void burdens_add(struct analysis_ctx *ctx, struct burden_list *list,
		 struct wait_site *wait_site, double ns)
{
	if (ns > 0)
		ctx_push(ctx, &list->burdens,
			 ((struct burden){ wait_site, ns }));
}

/* The sum of the burdens that have one name, or one pair of them. */
struct name_sum {
	UT_hash_handle hh;
	struct name_pair {
		const char *first, *second;
	} key;
	double ns;
};

static int name_sum_compare(const struct name_sum *a, const struct name_sum *b)
{
	return compare_numbers(b->ns, a->ns) ?:
					       strcmp(a->key.first, b->key.first);
}

static struct name_pair object_name(const struct wait_site *wait_site)
{
	return (struct name_pair){ object_is_address(wait_site->object) ?
					   NULL :
					   object_text(wait_site->object),
				   NULL };
}

static struct name_pair function_name(const struct wait_site *wait_site)
{
	/* Any function may be where a thread happens to be stopped. */
	if (wait_site->wait.kind == WAIT_SAFEPOINT)
		return (struct name_pair){};
	return (struct name_pair){ wait_site->wait.function,
				   wait_named_caller(&wait_site->wait) };
}

/* The largest first. */
static struct name_sum *
sum_names(struct analysis_ctx *ctx, const struct burden_list *list,
	  struct name_pair (*name_of)(const struct wait_site *wait_site))
{
	struct name_sum *sums = NULL, *sum;

	array_for_each(burden, &list->burdens) {
		struct name_pair key = burden->wait_site ?
					       name_of(burden->wait_site) :
					       (struct name_pair){};

		if (!key.first)
			continue;
		sum = hash_get(sums, key, key);
		ctx_check(ctx, !sum);
		if (sum)
			sum->ns += burden->ns;
	}
	HASH_SORT(sums, name_sum_compare);
	return sums;
}

/* A log that was rotated has several names. */
static void name_objects(struct analysis_ctx *ctx, struct finding *finding,
			 const struct burden_list *list)
{
	struct name_sum *sums = sum_names(ctx, list, object_name), *sum = sums;

	for (size_t i = 0;
	     i <= OBJECTS_NAMED && sum && sum->ns >= SMALL_SHARE * sums->ns;
	     i++, sum = sum->hh.next)
		finding->wait.objects[i] = sum->key.first;
	if (sums) {
		finding->subject.object = sums->key.first;
		finding->subject.is_address = false;
	}
	hash_clear(sums, free);
}

static void name_functions(struct analysis_ctx *ctx, struct finding *finding,
			   const struct burden_list *list, double all_ns)
{
	struct name_sum *sums = sum_names(ctx, list, function_name),
			*sum = sums;

	if (sum && sum->ns <= NOISE_SHARE * all_ns) {
		finding->subject.wait.function = NULL;
		sum = NULL;
	}
	if (sum) {
		finding->subject.wait.function = sum->key.first;
		finding->subject.wait.caller =
			sum->key.second ?: finding->subject.wait.caller;
		step_name_function(ctx, &finding->subject, list);
	}
	for (size_t i = 0;
	     i < FUNCTIONS_NAMED && sum && sums->ns < SOLE_SHARE * all_ns &&
	     (!i || sum->ns > (1 - SOLE_SHARE) * all_ns);
	     i++, sum = sum->hh.next)
		finding->wait.functions[i] = (struct function_share){
			sum->key.first, sum->key.second, sum->ns / all_ns
		};
	hash_clear(sums, free);
}

/* Under sampling, the time that could be followed stands for all of it. */
static double chain_share(const struct analysis_ctx *ctx,
			  const struct group *group, double ns)
{
	bool is_sample = ctx->graph->partial &&
			 group->routed_ns > SMALL_SHARE * (double)group->all_ns;

	return share(ns, is_sample ? group->routed_ns : (double)group->all_ns);
}

/* Pools may share a name. A thread that ran no task at all may be of any. */
static bool is_in_pool(const struct graph_task *task,
		       const struct wait_call *call)
{
	bool awaited_work = false, ran_tasks = false;

	for_each_thread_wait(site, task) {
		if (site->wait_site->call == call)
			return true;
		awaited_work |= site->wait_site->wait.kind == WAIT_WORK;
		ran_tasks |= site->wait_site->wait.serving != SERVING_UNKNOWN;
	}
	return awaited_work && !ran_tasks;
}

/* Whether the group waited for a pool whose threads hardly ever lacked work. */
static bool awaits_saturated_pool(const struct group *group)
{
	const struct chain_hop *hop = &group->chain_sum->hops[1];
	const struct graph_task *worker = hop->link->task.leader;
	uint64_t idle_ns = 0, life_ns = 0;

	if (!worker || !worker->process ||
	    hop->wait_site->wait.serving != SERVING_TASK ||
	    (group->key.kind != WAIT_FUTURE &&
	     group->key.kind != WAIT_QUEUE_PUT))
		return false;
	for (const struct graph_task *task = worker->process->tasks; task;
	     task = task->same_process) {
		if (task->role == worker->role &&
		    is_in_pool(task, hop->wait_site->call)) {
			idle_ns += task->facts.idle_ns;
			life_ns += task->life_ns;
		}
	}
	return (double)idle_ns < (1 - SOLE_SHARE) * (double)life_ns;
}

/*
 * A thread that only polls for other threads passes their waits on, and does not
 * cause them.
 */
static void skip_poller(struct finding *finding, const struct wait_site *own,
			const struct wait_site *waker)
{
	const struct step *step = &finding->chain.steps[1];

	if (finding->chain.count != 2 ||
	    waker->wait.argument != ARGUMENT_EPOLL_SET ||
	    wait_class(finding->subject.wait.kind)->verdict !=
		    VERDICT_UNKNOWN ||
	    finding->subject.wait.kind == WAIT_SOCKET_READ ||
	    own->key.family != waker->key.family)
		return;
	if (step->wait.kind == WAIT_SOCKET_READ) {
		finding->subject.wait.kind = WAIT_SOCKET_READ;
		finding->subject.is_address = finding->subject.times_out =
			false;
		finding->subject.object = step->object;
		memset(finding->wait.objects, 0, sizeof(finding->wait.objects));
	}
	finding->chain.count = finding->wait.second_chain.count = 0;
}

static void describe_chains(struct analysis_ctx *ctx, struct finding *finding,
			    const struct group *group)
{
	const struct chain_sum *first = group->chain_sum,
			       *second = group->second_chain_sum;
	const struct wait_site *largest = group->largest;
	bool held = wait_site_has(largest, TRAIT_LOCK) &&
		    is_most_of(largest, (double)largest->held_ns);
	struct wait_details *wait = &finding->wait;

	wait->ready_share = MAX(wait->ready_share,
				chain_share(ctx, group, group->queued_ns));
	/* Ruby's lock is handed on by its holder, so a waker that ran has held it. */
	held |= object_type(largest->object) == OBJECT_GVL && first &&
		first->hops[1].wait_site->wait.kind == WAIT_RUNNING;
	/* Waiters for the GIL time out, and take turns: its holders are only summed. */
	if (group->key.kind != WAIT_GIL)
		wait->waker = outside_waker_of(largest);
	if (!first || wait->waker.kind ||
	    (group->key.kind == WAIT_GIL && !held))
		return;
	finding->chain = chain_sum_chain(ctx, first);
	finding->chain.held = held;
	finding->chain.share =
		group->key.kind == WAIT_GIL ?
			share(first->time_ns, (double)group->all_ns) :
			chain_share(ctx, group, first->time_ns);
	if (finding->chain.share < SMALL_SHARE)
		finding->chain = (struct chain){};
	wait->awaits_saturated_pool = awaits_saturated_pool(group);
	if (second && second->hops[1].link->role == first->hops[1].link->role &&
	    chain_share(ctx, group, second->time_ns) >= FINDING_SHARE) {
		wait->second_chain = chain_sum_chain(ctx, second);
		wait->second_chain.share =
			chain_share(ctx, group, second->time_ns);
	}
	if (is_most(finding->chain.share, 1))
		skip_poller(finding, largest, first->hops[1].wait_site);
}

struct site_id site_id_of(const struct wait_site *wait_site)
{
	if (wait_site && wait_site->suspended)
		return (struct site_id){ wait_site->suspended->number, true };
	return (struct site_id){ wait_site && !wait_site->is_caller ?
					 wait_site->number :
					 0,
				 false };
}

void finding_add_site(struct analysis_ctx *ctx, struct finding *finding,
		      const struct wait_site *wait_site)
{
	__auto_type sites = &ctx->diagnosis->finding_sites;
	struct site_id id = site_id_of(wait_site);

	if (!finding->site_count)
		finding->first_site = sites->count;
	if (id.number)
		ctx_push(ctx, sites, id);
	finding->site_count = sites->count - finding->first_site;
}

void finding_describe(struct analysis_ctx *ctx, struct finding *finding,
		      const struct group *group, const struct burden_list *list,
		      const struct graph_task *task)
{
	const struct burden *largest = NULL, *collection = NULL;
	double all_ns = 0, unread_ns = 0, collection_ns = 0;

	array_for_each(burden, &list->burdens) {
		all_ns += burden->ns;
		if (!burden->wait_site)
			continue;
		finding_add_site(ctx, finding, burden->wait_site);
		if (burden->wait_site->key.stack &&
		    stack_lacks_frames(burden->wait_site->key.stack))
			unread_ns += burden->ns;
		if (!largest || burden->ns > largest->ns)
			largest = burden;
		if (burden->wait_site->wait.kind != WAIT_COLLECTION)
			continue;
		collection_ns += burden->ns;
		if (!collection || burden->ns > collection->ns)
			collection = burden;
	}
	/* If most sleeps had their runtime's frames read, they stand for the others. */
	if (!is_most(unread_ns, all_ns))
		all_ns -= unread_ns;
	if (is_most(collection_ns, all_ns))
		largest = take_pointer(collection);
	if (!largest)
		return;
	finding->subject = step_of(ctx, task, largest->wait_site);
	finding->awaited_upstream = upstream_awaited(ctx, largest->wait_site);
	if (wait_class(finding->subject.wait.kind)->doing_to)
		name_objects(ctx, finding, list);
	name_functions(ctx, finding, list, collection_ns ?: all_ns);
	if (collection) {
		finding->subject.wait.kind = WAIT_SAFEPOINT;
		finding->wait.meanwhile =
			step_of(ctx, NULL, collection->wait_site);
		finding->wait.meanwhile_ns = whole_ns(collection->ns);
	}
	suspended_describe(ctx, finding, largest->wait_site);
	if (group && !largest->wait_site->suspended)
		describe_chains(ctx, finding, group);
}
