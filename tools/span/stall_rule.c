// SPDX-License-Identifier: GPL-2.0
/* Whether a long wait is a stall. docs/stalls.md states these rules. */
#include "span/long_waits.h"

/* So many sleeps show what is usual for their call. */
#define USUAL_COUNT (FEW_COUNT * COUNT_ONE)

/* Counts are times COUNT_ONE. */
struct routine {
	/* The sleeps like this one, of all the threads that share its call. */
	uint64_t like;
	/* The thread's own at that call, and at its home. */
	uint64_t count;
	uint64_t time_ns;
	uint64_t home_count;
	bool has_home;
	/* A call of the thread's that is far more frequent came before it, or after. */
	bool before;
	bool after;
};

static uint64_t count_like(const struct long_wait *wait)
{
	const uint64_t *counts = wait->hops[0].wait_site->call->lengths.counts;
	unsigned int octave = length_octave(long_wait_ns(wait));
	uint64_t like = wait->unfinished ? COUNT_ONE : 0;

	for (octave -= MIN(octave, LIKE_OCTAVES); octave < OCTAVE_COUNT;
	     octave++)
		like += counts[octave];
	return MAX(like, COUNT_ONE);
}

static uint64_t call_count(const struct wait_call *call)
{
	uint64_t count = 0;

	for (unsigned int i = 0; i < OCTAVE_COUNT; i++)
		count += call->lengths.counts[i];
	return count;
}

static struct routine routine_of(const struct long_wait *wait)
{
	const struct wait_call *own = wait->hops[0].wait_site->call;
	const struct graph_task *task = wait->hops[0].task;
	const struct unsampled_sleeps *unsampled = &task->unsampled;
	struct routine routine = { .like = count_like(wait) };

	/* Under a high threshold, a thread may have no sample of its usual wait. */
	if (unsampled->count >= RARITY * routine.like) {
		routine.before = unsampled->first_end_ns <= wait->ran_ns;
		routine.after = unsampled->last_start_ns >= wait->end_ns;
	}
	for_each_thread_wait(site, task) {
		const struct wait_call *call = site->wait_site->call;

		routine.has_home |= call->facts.home;
		if (call == own) {
			routine.count += site->count;
			routine.time_ns += site->time_ns;
		} else if (call->facts.home) {
			routine.home_count += site->count;
		}
		if (call_count(call) < RARITY * routine.like)
			continue;
		routine.before |= call->lengths.first_end_ns <= wait->start_ns;
		routine.after |= call->lengths.last_start_ns >= wait->end_ns;
	}
	/* Nothing was seen before a wait that was under way when the window opened. */
	routine.before &= wait->start_ns >
			  elapsed(task->life_ns, task->until_ns);
	return routine;
}

/* Whether waits of about its length come in most of the thread's turns, or take most of its time. */
static bool is_regular(const struct long_wait *wait,
		       const struct routine *routine)
{
	double repeats =
		(double)routine->count *
		MIN(1,
		    share((double)routine->like,
			  (double)call_count(wait->hops[0].wait_site->call)));

	if (repeats < USUAL_COUNT)
		return false;
	if (routine->home_count >= USUAL_COUNT &&
	    is_most(repeats, (double)routine->home_count))
		return true;
	return is_most(MIN(repeats / COUNT_ONE * (double)long_wait_ns(wait),
			   (double)routine->time_ns),
		       (double)wait->hops[0].task->life_ns);
}

/* With no verdict, a wait must not be what the thread could do for lack of work. */
static bool stands_out(const struct long_wait *wait,
		       const struct routine *routine)
{
	const struct wait_site *wait_site = wait->hops[0].wait_site;
	uint64_t count = call_count(wait_site->call);

	if (wait_site->wait.kind == WAIT_STOPPED)
		return true;
	if (wait_site->call->facts.home || wait_site->wait.kind == WAIT_POLL)
		return false;
	if (routine->count < USUAL_COUNT && count < RARITY * routine->like)
		return routine->after &&
		       (double)routine->time_ns <
			       MOST_SHARE * (double)wait->hops[0].task->life_ns;
	return count >= RARITY * routine->like &&
	       !wait_site_has(wait_site, TRAIT_HOME);
}

static bool sleep_is_stall(const struct long_wait *wait)
{
	const struct wait_site *wait_site = wait->hops[0].wait_site;
	enum wait_kind kind = wait_site->wait.kind;
	struct routine routine;
	bool holds_work_up;

	if (wait_site->facts.verdict == VERDICT_IDLE ||
	    (wait_site->key.stack->frames[0]->flags & FRAME_MARKER &&
	     wait_site->key.stack->count == 1))
		return false;
	routine = routine_of(wait);
	/* A shell or a build serves nobody, and its steps are of any length. */
	if ((kind == WAIT_CHILD || kind == WAIT_JOIN) && !routine.has_home)
		return false;
	/* A command's last pause lies on its critical path, and yet holds up no work. */
	holds_work_up = wait_site->facts.verdict == VERDICT_HARMFUL &&
			wait_site->facts.evidence != EVIDENCE_PATH;
	return routine.before && !is_regular(wait, &routine) &&
	       (holds_work_up || stands_out(wait, &routine));
}

/* A thread that never sleeps has a turn for each like stretch that it ran. */
static bool cpu_wait_is_stall(const struct long_wait *wait)
{
	const struct graph_task *task = wait->hops[0].task;
	double like_ns = (double)(long_wait_ns(wait) >> LIKE_OCTAVES);
	double turns = (double)task->on_cpu_ns / like_ns;
	uint64_t usual_ns = elapsed(task->cpu_wait_ns,
				    task->preempted_ns + task->runqueue_ns);

	for (const struct thread_wait *site = task->sites; site;
	     site = site->same_task)
		turns += (double)site->count / COUNT_ONE;
	return turns >= RARITY * (double)task->cpu_waits &&
	       !is_most((double)usual_ns, turns * like_ns);
}

bool long_wait_is_stall(const struct long_wait *wait)
{
	return wait->hops[0].wait_site->wait.kind == WAIT_CPU ?
		       cpu_wait_is_stall(wait) :
		       sleep_is_stall(wait);
}
