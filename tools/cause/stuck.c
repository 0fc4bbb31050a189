// SPDX-License-Identifier: GPL-2.0
/* Threads that never got going again, and deadlocks among them. */
#include "cause/inquiry.h"

#include <float.h>
#include <string.h>

/* Of a thread's life in the window: one that was launched had to start up. */
#define STUCK_SHARE 0.8
/* A thread that exits this soon after its last sleep was woken only to die. */
#define DYING_NS (500 * NS_PER_MS)
/* Holders are read one after another, so a brief cycle may be an illusion. */
#define DEADLOCK_LEAST_NS (100 * NS_PER_MS)

static bool never_resumed(const struct task *task)
{
	const struct latest *latest = &task->latest;

	if (!latest->spot)
		return false;
	if (!task->exit_ns)
		return latest->unfinished && latest->end_ns >= task->until_ns;
	return elapsed(latest->end_ns, task->exit_ns) < DYING_NS;
}

/* NULL unless the task ended up waiting for a mutex whose holder is known. */
static struct task *blocker(const struct model *model, const struct task *task)
{
	if (!never_resumed(task) || task->latest.spot->wait.kind != WAIT_MUTEX)
		return NULL;
	return model_owner(model, task);
}

static const char *say_cycle(struct inquiry *inquiry,
			     const struct finding *finding,
			     const struct task *task)
{
	const struct chain *chain = &finding->chain;
	const char *text = "";

	for (unsigned int i = 0; i < chain->count; i++) {
		struct actor owner;

		task = blocker(inquiry->model, task);
		owner = actor_of_task(inquiry, task);
		text = say(inquiry, "%s%s %s is %s, held by %s", text,
			   i ? ";" : "",
			   say_actor(inquiry, &chain->steps[i].actor),
			   chain->steps[i].doing,
			   finding->threads > 1 ? say_actor(inquiry, &owner) :
						  "itself");
	}
	if (finding->threads > chain->count)
		text = say(inquiry, "%s; and so on through %u threads", text,
			   finding->threads);
	return say(inquiry, "Deadlock for %s:%s.",
		   duration_format(finding->time_ns).text, text);
}

static void report_cycle(struct inquiry *inquiry, const struct task *first)
{
	struct finding finding = { .kind = FINDING_DEADLOCK,
				   .of_ns = inquiry->diagnosis->window_ns };
	uint64_t from_ns = 0, to_ns = UINT64_MAX;
	const struct task *task = first;

	do {
		from_ns = MAX(from_ns, task->latest.start_ns);
		to_ns = MIN(to_ns, task->latest.end_ns);
		if (finding.threads++ < CHAIN_LIMIT)
			finding.chain.steps[finding.chain.count++] =
				step_of(inquiry, task, task->latest.spot);
		task = blocker(inquiry->model, task);
	} while (task != first);

	finding.time_ns = finding.chain.time_ns = elapsed(from_ns, to_ns);
	if (finding.time_ns < DEADLOCK_LEAST_NS)
		return;
	do {
		group_explain(task->latest.spot, DBL_MAX);
		task = blocker(inquiry->model, task);
	} while (task != first);
	finding.subject = finding.chain.steps[0];
	finding.text = say_cycle(inquiry, &finding, first);
	inquiry_add(inquiry, &finding, DBL_MAX);
}

/* Each thread has one blocker, so a walk that meets its own mark has a cycle. */
static void find_deadlocks(struct inquiry *inquiry)
{
	struct model *model = inquiry->model;
	struct task *start;
	uint32_t mark = 0;

	for (start = model->tasks; start; start = start->hh.next)
		start->mark = 0;
	for (start = model->tasks; start; start = start->hh.next) {
		struct task *task = start;

		for (mark++; task && !task->mark; task = blocker(model, task))
			task->mark = mark;
		if (task && task->mark == mark)
			report_cycle(inquiry, task);
	}
}

static bool is_stuck(const struct inquiry *inquiry, const struct task *task)
{
	const struct latest *latest = &task->latest;
	uint64_t ns = elapsed(latest->start_ns, latest->end_ns);

	if (!never_resumed(task) || ns < inquiry->diagnosis->window_ns / 2 ||
	    (double)ns < STUCK_SHARE * (double)task->life_ns)
		return false;
	if (latest->unfinished || latest->owner_tid)
		return true;
	/* It was told to stop, or killed, and did not get what it waited for. */
	return task != task->process->leader &&
	       !spot_has(latest->spot, TRAIT_FINAL) &&
	       latest->spot->wait.kind != WAIT_JOIN &&
	       latest->spot->wait.kind != WAIT_CHILD &&
	       latest->spot->peer_ns <= latest->spot->time_ns / 2;
}

static int stuck_compare(const void *left, const void *right)
{
	const struct stuck_thread *a = left, *b = right;

	if (a->verdict != b->verdict)
		return a->verdict < b->verdict ? -1 : 1;
	return strcmp(a->step.doing, b->step.doing) ?:
		       (a->step.actor.tid > b->step.actor.tid) -
			       (a->step.actor.tid < b->step.actor.tid);
}

void stuck_report(struct inquiry *inquiry)
{
	struct diagnosis *diagnosis = inquiry->diagnosis;

	find_deadlocks(inquiry);
	for (const struct task *task = inquiry->model->tasks; task;
	     task = task->hh.next) {
		const struct task *owner;
		struct stuck_thread stuck;

		if (!is_stuck(inquiry, task))
			continue;
		owner = model_owner(inquiry->model, task);
		stuck = (struct stuck_thread){
			.step = step_of(inquiry, task, task->latest.spot),
			.verdict = task->latest.spot->verdict,
			.owner_tid = owner ? owner->tid :
					     task->latest.owner_tid,
		};
		inquiry_push(inquiry, &diagnosis->stuck, stuck);
	}
	if (diagnosis->stuck.count)
		qsort(diagnosis->stuck.items, diagnosis->stuck.count,
		      sizeof(struct stuck_thread), stuck_compare);
}
