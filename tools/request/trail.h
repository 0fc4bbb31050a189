/* SPDX-License-Identifier: GPL-2.0 */
/* A request whose time is being charged, from its last write back to its first read. */
#ifndef REQUEST_TRAIL_H
#define REQUEST_TRAIL_H

#include "base/macros.h"
#include "request/parts.h"
#include "request/path.h"

struct trail {
	struct path_source *source;
	struct chosen_request *request;
	/* Its connection, and its place on it. */
	uint32_t serial;
	uint32_t position;
	uint64_t taken_ns;
	/* The time from here to the request's end has been charged to parts. */
	uint64_t now_ns;
};

static inline bool step_is_transfer(const struct request_step *step)
{
	return step->kind == STEP_READ || step->kind == STEP_WRITE;
}

/* Whether it reads or writes the request itself. */
static inline bool trail_owns(const struct trail *trail,
			      const struct request_step *step)
{
	return step_is_transfer(step) && step->serial == trail->serial &&
	       step->position == trail->position;
}

/* When the thread of a STEP_SLEEP was woken. */
static inline uint64_t step_wake_ns(const struct request_step *step)
{
	return step->time_ns - step->runqueue_us * 1000ULL;
}

/* The stream's id for a global one, or 0. */
static inline int32_t trail_tid(const struct trail *trail, int32_t tid)
{
	const struct task_lookup *tasks = trail->source->tasks;
	const struct thread *thread = tid ? tasks->find(tasks->context, tid) :
					    NULL;

	return thread ? thread->tid : 0;
}

/*
 * Charges the time from from_ns to now_ns. tid is global or 0, and serial is an
 * upstream's or 0.
 */
static inline void trail_charge(struct trail *trail, enum part_kind kind,
				int32_t tid, uint32_t serial, uint64_t from_ns)
{
	const struct path_source *source = trail->source;

	from_ns = MAX(from_ns, trail->taken_ns);
	if (from_ns >= trail->now_ns)
		return;
	parts_add(trail->request,
		  (struct request_part){
			  .kind = kind,
			  .tid = trail_tid(trail, tid),
			  .upstream = serial ? source->upstream(source->context,
								serial) :
					       NULL },
		  from_ns, trail->now_ns);
	trail->now_ns = from_ns;
}

#endif
