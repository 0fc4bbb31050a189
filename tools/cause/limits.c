// SPDX-License-Identifier: GPL-2.0
/* The findings that no one wait shows: a slow child, a bottleneck, too few CPUs. */
#include "cause/inquiry.h"

/* A slow child has this much of the path, and this many times any other's work. */
#define CHILD_SHARE 0.4
#define CHILD_LEAD 1.5
/* A bottleneck waits for others less than this, and hands over this often. */
#define BOTTLENECK_SLACK 0.1
#define BOTTLENECK_COUNT (10 * COUNT_ONE)
/* Runnable threads for each CPU; and threads, where fewer CPUs were given. */
#define OVERLOAD 1.5
#define CROWD 3

static double process_path_ns(const struct path *path,
			      const struct process *process)
{
	double ns = 0;

	for (unsigned int i = 0; i < path->count; i++)
		if (path->legs[i].task->process == process)
			ns += path->legs[i].time_ns;
	return ns;
}

/* The longest leg of the child process that has most of the path. */
static const struct leg *child_leg(const struct inquiry *inquiry,
				   double *child_ns)
{
	const struct path *path = &inquiry->path;
	const struct leg *best = NULL;

	for (const struct leg *leg = path->legs; leg < path->legs + path->count;
	     leg++) {
		const struct process *process = leg->task->process;
		double ns = process_path_ns(path, process);

		if (!process ||
		    process->pid == inquiry->model->info.command_pid ||
		    leg->spot->wait.kind == WAIT_CPU)
			continue;
		if (!best || ns > *child_ns ||
		    (ns == *child_ns && leg->time_ns > best->time_ns)) {
			best = leg;
			*child_ns = ns;
		}
	}
	return best;
}

/* The time for which a thread was not waiting for some other to hand over. */
static uint64_t task_work_ns(const struct task *task)
{
	uint64_t waiting_ns = 0;

	for (const struct site *site = task->sites; site;
	     site = site->same_task)
		if (!spot_has(site->spot, TRAIT_FINAL) ||
		    site->spot->verdict == VERDICT_IDLE)
			waiting_ns += site->time_ns;
	return elapsed(waiting_ns, task->life_ns);
}

/* Whether the command would have ended much sooner without this child. */
static bool is_straggler(const struct inquiry *inquiry,
			 const struct task *child, double child_ns)
{
	for (const struct task *task = inquiry->model->tasks; task;
	     task = task->hh.next)
		if (task->process != child->process &&
		    !task_descends(child, task) && task->process &&
		    task->process->pid != inquiry->model->info.command_pid &&
		    (double)task_work_ns(task) * CHILD_LEAD > child_ns)
			return false;
	return true;
}

/* Whether a finding about a wait will lead to this process. */
static bool is_blamed(const struct inquiry *inquiry,
		      const struct process *process)
{
	for (const struct group *group = inquiry->groups; group;
	     group = group->hh.next) {
		const struct route *route = group->route;
		const struct task *task =
			route ? route->tasks[route->count - 1].leader : NULL;

		if (task && task->process == process &&
		    (double)group->time_ns >=
			    CHILD_SHARE * (double)inquiry->diagnosis->window_ns)
			return true;
	}
	return false;
}

void limits_report_child(struct inquiry *inquiry)
{
	struct finding finding = { .kind = FINDING_CHILD,
				   .threads = 1,
				   .of_ns = inquiry->diagnosis->path_ns };
	double child_ns = 0, weight;
	const struct leg *leg = child_leg(inquiry, &child_ns);

	if (!leg || !spot_has(leg->spot, TRAIT_FINAL) ||
	    !inquiry_matters(inquiry, child_ns) ||
	    child_ns < CHILD_SHARE * (double)finding.of_ns ||
	    !is_straggler(inquiry, leg->task, child_ns) ||
	    is_blamed(inquiry, leg->task->process))
		return;

	finding.time_ns = whole_ns(child_ns);
	finding.subject = step_of(inquiry, leg->task, leg->spot);
	finding.subject.actor = actor_of_process(inquiry, leg->task->process);
	finding.text = say(
		inquiry,
		"%d%% of the elapsed time (%s) went on waiting for one child process, %s, which was mostly %s.",
		percent(child_ns, (double)finding.of_ns),
		duration_format(finding.time_ns).text,
		say_actor(inquiry, &finding.subject.actor),
		say_step(inquiry, leg->task, leg->spot));
	weight = child_ns + (double)group_explain(leg->spot, leg->time_ns);
	inquiry_add(inquiry, &finding, weight);
}

static bool is_handover(const struct spot *spot)
{
	switch (spot->wait.kind) {
	case WAIT_CONDITION:
	case WAIT_SEMAPHORE:
	case WAIT_FUTEX:
	case WAIT_PARK:
	case WAIT_PIPE_READ:
		return spot->chains && spot->count >= BOTTLENECK_COUNT;
	default:
		return false;
	}
}

/* The step that most of a spot's time waited for, if one thread's mostly. */
static const struct link *main_link(const struct inquiry *inquiry,
				    const struct spot *spot)
{
	const struct link *best = NULL;

	if (!is_handover(spot) ||
	    spot->time_ns < inquiry->diagnosis->window_ns / 2)
		return NULL;
	for (const struct link *link = spot->chains->children; link;
	     link = link->next)
		if (link->spot->wait.kind != WAIT_CPU &&
		    (!best || link->time_ns > best->time_ns))
			best = link;
	if (!best || best->time_ns < spot->chains->time_ns / 3 ||
	    best->task.margin < best->time_ns / 2)
		return NULL;
	return best;
}

static bool is_saturated(const struct task *task)
{
	uint64_t waiting_ns = 0;

	for (const struct site *site = task->sites; site;
	     site = site->same_task)
		if (!spot_has(site->spot, TRAIT_FINAL))
			waiting_ns += site->time_ns;
	return (double)waiting_ns < BOTTLENECK_SLACK * (double)task->life_ns;
}

static void report_bottleneck(struct inquiry *inquiry, struct spot *one,
			      struct spot *other, const struct link *link)
{
	const struct task *task = link->task.leader;
	struct step first = step_of(inquiry, one->chains->task.leader, one);
	struct step second =
		step_of(inquiry, other->chains->task.leader, other);
	struct finding finding = {
		.kind = FINDING_BOTTLENECK,
		.subject = step_of(inquiry, task, link->spot),
		.threads = one->threads + other->threads,
		.time_ns = one->time_ns + other->time_ns,
	};

	finding.of_ns = inquiry->diagnosis->window_ns * finding.threads;
	finding.text = say(
		inquiry,
		"%s sets the pace, and is mostly %s. For it, %s spent %s %s, and %s spent %s %s.",
		say_actor(inquiry, &finding.subject.actor),
		say_step(inquiry, task, link->spot), first.actor.name,
		duration_format(one->time_ns).text, first.doing,
		second.actor.name, duration_format(other->time_ns).text,
		second.doing);
	one->verdict = other->verdict = link->spot->verdict = VERDICT_HARMFUL;
	inquiry_add(inquiry, &finding, (double)finding.time_ns);
}

/*
 * One thread that waits for a busy one may be its helper. When two different
 * waits hang on it, and it did not start both threads, it is a slow stage.
 */
static void find_bottlenecks(struct inquiry *inquiry)
{
	struct model *model = inquiry->model;

	for (struct task *task = model->tasks; task; task = task->hh.next)
		task->waiter = NULL;
	for (struct spot *spot = model->spots; spot; spot = spot->hh.next) {
		const struct link *link = main_link(inquiry, spot);
		struct task *task = link ? (struct task *)link->task.leader :
					   NULL;
		struct spot *first = task ? task->waiter : NULL;

		if (!task || !is_saturated(task))
			continue;
		if (!first) {
			task->waiter = spot;
		} else if (first->chains &&
			   first->key.stack != spot->key.stack &&
			   first->chains->task.leader !=
				   spot->chains->task.leader &&
			   first->peer_ns + spot->peer_ns >
				   MIN(first->time_ns, spot->time_ns) / 2) {
			report_bottleneck(inquiry, first, spot, link);
			task->waiter = &model->unseen;
		}
	}
}

static void report_cpus(struct inquiry *inquiry)
{
	const struct run_info *info = &inquiry->model->info;
	double window_ns = (double)inquiry->diagnosis->window_ns;
	struct finding finding = { .kind = FINDING_CPUS };
	const struct task *worst = NULL;
	double wanted, waiting;

	for (const struct task *task = inquiry->model->tasks; task;
	     task = task->hh.next) {
		uint64_t ready_ns = task->preempted_ns + task->runqueue_ns;

		/* A pool that is woken all at once queues too, but only then. */
		if (ready_ns + task->on_cpu_ns < task->life_ns / 4)
			continue;
		finding.threads++;
		finding.time_ns += ready_ns;
		finding.of_ns += ready_ns + task->on_cpu_ns;
		if (!worst ||
		    ready_ns > worst->preempted_ns + worst->runqueue_ns)
			worst = task;
	}
	waiting = share((double)finding.time_ns, (double)finding.of_ns);
	wanted = share((double)finding.of_ns, window_ns);
	if (!worst || waiting < 0.3 ||
	    !inquiry_matters(inquiry, (double)finding.time_ns))
		return;

	if (wanted < CROWD &&
	    (!info->cpu_count || wanted < OVERLOAD * info->cpu_count)) {
		inquiry_push(
			inquiry, &inquiry->diagnosis->remarks,
			say(inquiry,
			    "Other programs, an affinity mask or a quota kept the threads off a CPU for %d%% of the time they could have run (%s).",
			    percent(waiting, 1),
			    duration_format(finding.time_ns).text));
		return;
	}
	finding.subject = step_of(inquiry, worst, &inquiry->model->ready);
	finding.subject.actor = (struct actor){ .name = worst->comm };
	finding.text = say(
		inquiry,
		"Too few CPUs: %u threads (%s) wanted %.1f CPUs and got %.1f, so they waited for a CPU for %d%% of the time they could have run (%s).",
		finding.threads, worst->comm, wanted, wanted * (1 - waiting),
		percent(waiting, 1), duration_format(finding.time_ns).text);
	inquiry_add(inquiry, &finding,
		    MIN((double)finding.time_ns, (wanted - 1) * window_ns) / 2);
}

void limits_report(struct inquiry *inquiry)
{
	find_bottlenecks(inquiry);
	if (inquiry->diagnosis->knows_cpu_time)
		report_cpus(inquiry);
}
