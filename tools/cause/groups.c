// SPDX-License-Identifier: GPL-2.0
/* The findings about harmful waits. */
#include "cause/inquiry.h"

/*
 * A wait weighs on a thread from this share of its life; or, if it keeps coming
 * back, of its busy time, provided that the thread is not all but idle.
 */
#define THREAD_SHARE 0.1
#define LEAST_LIFE_SHARE 0.02
#define OBJECTS_NAMED 3
/* Of a wait, for a cause beside the first to be told. */
#define NOTABLE_PERCENT 20

static struct group *group_get(struct inquiry *inquiry, struct group_key key)
{
	struct group *group = hash_find(inquiry->groups, key);

	if (group)
		return group;
	group = calloc(1, sizeof(*group));
	if (group) {
		group->key = key;
		if (!hash_add(inquiry->groups, key, group))
			return group;
	}
	free(group);
	inquiry->error = -ENOMEM;
	return NULL;
}

static void group_join(struct inquiry *inquiry, struct spot *spot,
		       struct group_key key)
{
	struct group *group = group_get(inquiry, key);

	spot->group = group;
	if (!group)
		return;
	group->all_ns += spot->time_ns;
	if (!group->largest || spot->time_ns > group->largest->time_ns)
		group->largest = spot;
}

/*
 * A lock is one finding wherever it is taken. Locks that are too small for that,
 * such as a table's buckets, and all other waits go by where they happen.
 */
static void spots_join(struct inquiry *inquiry)
{
	struct spot *spot;

	for (spot = inquiry->model->spots; spot; spot = spot->hh.next) {
		bool has_objects = wait_class(spot->wait.kind)->doing_to;
		struct group_key key = { .kind = spot->wait.kind,
					 .object = has_objects ?
							   spot->key.object :
							   NULL };

		if (spot->verdict == VERDICT_HARMFUL &&
		    spot_has(spot, TRAIT_LOCK) &&
		    (key.object || spot->wait.kind == WAIT_GIL ||
		     spot->wait.kind == WAIT_ROW_LOCK))
			group_join(inquiry, spot, key);
	}
	for (spot = inquiry->model->spots; spot; spot = spot->hh.next) {
		struct group_key key = { .kind = spot->wait.kind,
					 .role = spot->key.role };

		if (spot->wait.kind != WAIT_PAGE_FAULT &&
		    spot->wait.kind != WAIT_MEMORY)
			key.function = spot->wait.function;
		/* Programs sleep through one helper, for many reasons. */
		if (spot->wait.kind == WAIT_TIMER)
			key.caller = spot->wait.caller;
		if (spot->verdict == VERDICT_HARMFUL &&
		    !(spot->group &&
		      inquiry_matters(inquiry, (double)spot->group->all_ns)))
			group_join(inquiry, spot, key);
	}
}

static void group_add_task(struct group *group, struct task *task)
{
	uint64_t ns = group->task_ns, count = group->task_count;
	bool recurs = count >= LOOP_COUNT;
	uint64_t busy_ns = MAX(elapsed(task->idle_ns, task->life_ns), ns);

	group->task_ns = 0;
	group->task_count = 0;
	if (!ns ||
	    (double)ns <
		    THREAD_SHARE * (double)(recurs ? busy_ns : task->life_ns) ||
	    (double)ns < LEAST_LIFE_SHARE * (double)task->life_ns)
		return;
	group->threads++;
	group->main_threads += task == task->process->leader;
	group->time_ns += ns;
	group->count += count;
	group->weight_ns += ns;
	group->busy_ns += busy_ns;
	group->life_ns += task->life_ns;
	if (ns > group->worst_ns) {
		group->worst = task;
		group->worst_ns = ns;
	}
}

static int group_compare(const struct group *a, const struct group *b)
{
	return (a->time_ns < b->time_ns) - (a->time_ns > b->time_ns);
}

void groups_collect(struct inquiry *inquiry)
{
	spots_join(inquiry);
	for (struct task *task = inquiry->model->tasks; task;
	     task = task->hh.next) {
		const struct site *site;

		for (site = task->sites; site; site = site->same_task) {
			if (!site->spot->group)
				continue;
			site->spot->group->task_ns += site->time_ns;
			site->spot->group->task_count += site->count;
		}
		for (site = task->sites; site; site = site->same_task)
			if (site->spot->group)
				group_add_task(site->spot->group, task);
	}
	HASH_SORT(inquiry->groups, group_compare);
}

uint64_t group_explain(const struct spot *spot, double by_ns)
{
	struct group *group = spot->group;

	if (!group || group->explained || by_ns < (double)group->time_ns / 3)
		return 0;
	group->explained = true;
	return group->weight_ns;
}

/* The largest of the group's objects that is not among the first count. */
static const char *next_object(const struct inquiry *inquiry,
			       const struct group *group,
			       const char *const *named, size_t count)
{
	const struct spot *best = NULL;

	for (const struct spot *spot = inquiry->model->spots; spot;
	     spot = spot->hh.next) {
		bool is_new = spot->group == group && spot->key.object &&
			      spot->time_ns >= group->largest->time_ns / 10;

		for (size_t i = 0; is_new && i < count; i++)
			is_new = named[i] != spot->key.object->text;
		if (is_new && (!best || spot->time_ns > best->time_ns))
			best = spot;
	}
	return best ? best->key.object->text : NULL;
}

/* A log that was rotated has several names. */
static struct step group_subject(struct inquiry *inquiry,
				 const struct group *group)
{
	struct step step = step_of(inquiry, group->worst, group->largest);
	const char *named[OBJECTS_NAMED + 1] = { NULL }, *list;

	if (group->threads > 1)
		step.actor = (struct actor){ .name = group->worst->comm };
	if (!wait_class(step.wait.kind)->doing_to)
		return step;

	list = named[0] = step.object = next_object(inquiry, group, named, 0);
	for (size_t i = 1; list && i <= OBJECTS_NAMED; i++) {
		named[i] = next_object(inquiry, group, named, i);
		if (!named[i])
			break;
		list = say(inquiry, "%s and %s", list,
			   i < OBJECTS_NAMED ? named[i] : "others");
	}
	step.doing = say_doing(inquiry, &step.wait, list);
	return step;
}

static const char *say_burden(struct inquiry *inquiry,
			      const struct group *group,
			      const struct finding *finding)
{
	const struct spot *spot = group->largest;
	const char *who = say_actor(inquiry, &finding->subject.actor);
	unsigned long long sleeps = group->count / COUNT_ONE;
	const char *rounds = "";

	if (group->threads > 1)
		who = say(inquiry, "%u %s (%s)", group->threads,
			  group->main_threads == group->threads ? "processes" :
								  "threads",
			  finding->subject.actor.name);
	if (spot->wait.kind == WAIT_TIMER || spot->wait.kind == WAIT_BACKOFF)
		rounds = say(inquiry, " in %llu sleep%s", sleeps,
			     sleeps == 1 ? "" : "s");
	return say(inquiry, "%s spent %d%% of %s %stime (%s%s) %s", who,
		   percent((double)group->time_ns, (double)group->busy_ns),
		   group->threads > 1 ? "their" : "its",
		   group->busy_ns < group->life_ns / 100 * 95 ? "busy " : "",
		   duration_format(group->time_ns).text, rounds,
		   finding->subject.doing);
}

/* Under sampling, the time that could be followed stands for all of it. */
static int route_percent(const struct inquiry *inquiry,
			 const struct group *group, double ns)
{
	double all_ns = (double)group->all_ns;

	return percent(ns, inquiry->model->partial &&
					   group->routed_ns > all_ns / 10 ?
				   group->routed_ns :
				   all_ns);
}

static const char *say_chain(struct inquiry *inquiry, const struct chain *chain)
{
	const struct step *first = &chain->steps[1],
			  *last = &chain->steps[chain->count - 1];

	if (last == first)
		return first->doing;
	return say(inquiry, "%s, in the end for %s %s", first->doing,
		   say_actor(inquiry, &last->actor), last->doing);
}

static const char *say_cause(struct inquiry *inquiry, const struct group *group,
			     const struct chain *chain)
{
	const struct spot *spot = group->largest;
	const struct route *second = group->second_route;
	const char *ended = wait_class(spot->wait.kind)->ended;
	const char *text;

	if (spot_has(spot, TRAIT_LOCK) && spot->held_ns > spot->time_ns / 2)
		ended = "held by";
	text = say(inquiry, ", %s %s, which was %s for %d%% of that time%s",
		   ended, say_actor(inquiry, &chain->steps[1].actor),
		   say_chain(inquiry, chain),
		   route_percent(inquiry, group, group->route->time_ns),
		   chain->partial ? " (estimated)" : "");
	if (second &&
	    second->hops[1].link->role == group->route->hops[1].link->role &&
	    route_percent(inquiry, group, second->time_ns) >= NOTABLE_PERCENT) {
		struct chain other = route_chain(inquiry, second);

		text = say(inquiry, "%s, and %s for %d%%", text,
			   say_chain(inquiry, &other),
			   route_percent(inquiry, group, second->time_ns));
	}
	return text;
}

static void group_report(struct inquiry *inquiry, const struct group *group)
{
	const char *outsider = say_outsider(inquiry, group->largest);
	const char *cause = "", *queued = "";
	struct finding finding = {
		.kind = FINDING_WAIT,
		.subject = group_subject(inquiry, group),
		.threads = group->threads,
		.time_ns = group->time_ns,
		.of_ns = group->busy_ns,
	};

	/* Waiters for the GIL time out, and take turns: no one thread is behind it. */
	if (finding.subject.wait.kind == WAIT_GIL) {
		cause = ": only one thread runs Python code at a time";
	} else if (outsider) {
		cause = say(inquiry, ", woken by %s", outsider);
	} else if (group->route) {
		finding.chain = route_chain(inquiry, group->route);
		cause = say_cause(inquiry, group, &finding.chain);
	}
	if (route_percent(inquiry, group, group->queued_ns) >= NOTABLE_PERCENT)
		queued = say(
			inquiry,
			" For %d%% of it, a thread had been woken and was waiting for a CPU.",
			route_percent(inquiry, group, group->queued_ns));
	finding.text = say(inquiry, "%s%s.%s",
			   say_burden(inquiry, group, &finding), cause, queued);
	inquiry_add(inquiry, &finding, (double)group->weight_ns);
}

static bool group_stands(const struct inquiry *inquiry,
			 const struct group *group)
{
	const struct spot *spot = group->largest;

	/* On a busy machine any wait gets long, after its wake-up. */
	return !group->explained &&
	       inquiry_matters(inquiry, (double)group->time_ns *
						(1 - share(spot->queued_ns,
							   spot->timed_ns)));
}

/* A parent only passes on what holds its children up, unless that is a timer. */
static bool is_echo(const struct inquiry *inquiry, const struct group *group)
{
	const struct route *route = group->route;

	for (unsigned int i = 1;
	     route && i < route->count && group->key.kind == WAIT_CHILD; i++) {
		const struct spot *spot = route->hops[i].spot;

		if (wait_class(spot->wait.kind)->verdict == VERDICT_HARMFUL &&
		    spot->group && group_stands(inquiry, spot->group))
			return true;
	}
	return false;
}

void groups_report(struct inquiry *inquiry)
{
	struct group *group;

	for (group = inquiry->groups; group; group = group->hh.next)
		group->explained |= is_echo(inquiry, group);

	/* A wait that is the cause in another's finding gets none of its own. */
	for (group = inquiry->groups; group; group = group->hh.next) {
		const struct route *route = group->route;

		if (!route || !group_stands(inquiry, group))
			continue;
		for (unsigned int i = 1; i < route->count; i++)
			if (route->hops[i].spot->group != group)
				group->weight_ns += group_explain(
					route->hops[i].spot, route->time_ns);
	}
	for (group = inquiry->groups; group; group = group->hh.next)
		if (group_stands(inquiry, group))
			group_report(inquiry, group);
}
