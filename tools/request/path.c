// SPDX-License-Identifier: GPL-2.0
#include "request/path.h"

#include <errno.h>
#include <uapi/sleepprof.h>

#include "base/duration.h"
#include "request/shared_path.h"

/* Bounds the walk, since steps with the same timestamp can link in a circle. */
#define OWN_STEPS_MAX 65536
/* A sleep that ends this soon after an answer's arrival was ended by it. */
#define WAKE_DELAY_NS NS_PER_MS

void path_source_earn(struct path_source *source, uint64_t elapsed_ns)
{
	source->credit += (int64_t)(MIN(elapsed_ns, NS_PER_S) *
				    PATH_STEPS_A_SECOND / NS_PER_S);
	source->credit = MIN(source->credit, PATH_STEPS_A_SECOND);
}

/*
 * Lists the steps of the thread that answered, the latest first. Gives 1 if it served
 * this request alone from the first read on, and 0 if not; or -ESTALE or -ENOMEM.
 * A write is dated by TCP, so it may seem earlier than the step before it.
 */
static int list_own_steps(const struct trail *trail, const struct turn *turn)
{
	struct step_list *list = &trail->source->list;
	uint64_t before_ns = UINT64_MAX;
	struct request_step step;

	for (uint32_t link = turn->last_step;
	     link && list->steps.count < OWN_STEPS_MAX; link = step.previous) {
		if (!log_step(trail->source->log, link, before_ns, &step) ||
		    (list->steps.count ? step.tid != list->steps.items->tid :
					 !trail_owns(trail, &step)))
			return -ESTALE;
		if (array_push(&list->steps, step))
			return -ENOMEM;
		if (step.tid != turn->first_tid ||
		    (step_is_transfer(&step) && step.role == ROLE_SERVER &&
		     !trail_owns(trail, &step)))
			return 0;
		if (step.kind == STEP_WRITE)
			continue;
		if (step.time_ns <= trail->taken_ns)
			return 1;
		before_ns = step.time_ns;
	}
	return 0;
}

/* The first write of the call that a read got the answer to, or NULL. */
static const struct request_step *find_question(const struct step_list *list,
						const struct request_step *read)
{
	const struct request_step *question = NULL, *step;

	for (step = read; step < list->steps.items + list->steps.count;
	     step++) {
		if (!step_is_transfer(step) || step->serial != read->serial)
			continue;
		if (step->position != read->position ||
		    (question && step->kind == STEP_READ))
			break;
		if (step->kind == STEP_WRITE)
			question = step;
	}
	return question;
}

/*
 * Whether the thread read answers to calls that are not this request's, as an event
 * loop does even when it serves one request.
 */
static bool has_other_calls(const struct trail *trail)
{
	const struct step_list *list = &trail->source->list;
	uint32_t serial = 0;

	array_for_each(step, &list->steps) {
		if (step->kind != STEP_READ || step->role != ROLE_CLIENT ||
		    step->serial == serial)
			continue;
		serial = step->serial;
		/* At position 0 it is a server's greeting, which has no question. */
		if (step->position && !find_question(list, step))
			return true;
	}
	return false;
}

/* Whether the thread had the answer that it read next no sooner than this step. */
static bool is_within_call(const struct request_step *step,
			   const struct request_step *answer)
{
	if (step->kind == STEP_SLEEP)
		return step_wake_ns(step) <= answer->since_ns + WAKE_DELAY_NS;
	if (step->kind == STEP_PREEMPTED)
		return step->since_ns <= answer->since_ns;
	return step->time_ns <= answer->since_ns;
}

static void charge_own_steps(struct trail *trail)
{
	const struct step_list *list = &trail->source->list;
	const struct request_step *answer = NULL, *question;

	array_for_each(step, &list->steps) {
		bool is_call = answer && is_within_call(step, answer);

		trail_charge(trail, PART_RUNNING, 0, 0,
			     MAX(step->time_ns,
				 is_call ? answer->since_ns : 0));
		if (step->kind == STEP_SLEEP || step->kind == STEP_PREEMPTED)
			trail_charge(trail, PART_CPU, 0, 0,
				     MAX(step->kind == STEP_SLEEP ?
						 step_wake_ns(step) :
						 step->since_ns,
					 is_call ? answer->since_ns : 0));
		question = is_call ? find_question(list, answer) : NULL;
		if (question && question >= step) {
			trail_charge(trail, PART_CALL, step->tid,
				     answer->serial, question->time_ns);
			step += question - step;
		} else if (step->kind == STEP_SLEEP) {
			trail_charge(trail,
				     step->waker_kind == SLEEPPROF_WAKER_TIMER ?
					     PART_TIMEOUT :
					     PART_SLEEP,
				     step->tid, 0, step->since_ns);
		} else if (step->kind == STEP_PREEMPTED) {
			trail_charge(trail, PART_CPU, 0, 0, step->since_ns);
		}
		/*
		 * If the thread slept on after the answer arrived, it was not waiting
		 * for that answer.
		 */
		if (answer && (is_call || trail->now_ns <= answer->since_ns))
			answer = NULL;
		if (step->kind == STEP_READ && step->role == ROLE_CLIENT &&
		    (!answer || step->since_ns > answer->since_ns))
			answer = step;
	}
	trail_charge(trail, PART_RUNNING, 0, 0, 0);
}

static int charge_service(struct trail *trail, const struct turn *turn)
{
	struct path_source *source = trail->source;
	int is_alone = list_own_steps(trail, turn);
	struct request_step reply;

	source->credit -= (int64_t)source->list.steps.count;
	if (is_alone < 0 || !source->list.steps.count)
		return is_alone;
	if (is_alone && !has_other_calls(trail)) {
		charge_own_steps(trail);
		return 0;
	}
	reply = *source->list.steps.items;
	source->list.steps.count = 0;
	trail->request->shared = true;
	return shared_path_charge(trail, &reply);
}

int path_explain(struct path_source *source, uint32_t serial,
		 const struct turn *turn, uint64_t queued_ns,
		 struct chosen_request *request)
{
	struct trail trail = { .source = source,
			       .request = request,
			       .serial = serial,
			       .position = turn->position,
			       .taken_ns = request->start_ns + queued_ns,
			       .now_ns = request->start_ns + request->time_ns };
	int error = -ESTALE;

	source->list.steps.count = 0;
	if (source->credit > 0)
		error = charge_service(&trail, turn);
	trail_charge(&trail, error ? PART_UNREAD : PART_UNATTRIBUTED, 0, 0, 0);
	trail.taken_ns = request->start_ns;
	trail_charge(&trail, PART_QUEUE, turn->first_tid, 0, 0);
	parts_sort(request);
	return error == -ESTALE ? 0 : error;
}
