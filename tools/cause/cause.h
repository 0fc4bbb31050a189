/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Says why the target waited: on what, for whom, and whether it matters. It takes the
 * whole stream, before any filter, and does no I/O. Verdicts rest on the whole
 * stream. Findings cover only the time that cause_show() says the report shows.
 */
#ifndef CAUSE_CAUSE_H
#define CAUSE_CAUSE_H

#include "cause/scope.h"
#include "model/diagnosis.h"
#include "wait/classifier.h"
#include "model/tasks.h"

struct cause;

struct cause *cause_create(const struct cause_scope *scope);
void cause_destroy(struct cause *cause);
DEFINE_CLEANUP(struct cause *, cause_destroy)

struct sink *cause_sink(struct cause *cause);

/* A thread's sleeps with one stack and one object, which may be NULL. */
struct sleep_key {
	uint32_t thread_id;
	const struct stack *stack;
	const struct object *object;
};

/* Adds time that the next cause_conclude() is to cover. count is times COUNT_ONE. */
void cause_show(struct cause *cause, struct sleep_key key, uint64_t time_ns,
		uint64_t count);
void cause_hide_thread(struct cause *cause, uint32_t thread_id, bool hidden);

/* What the report shows beside threads' sleeps. A diagnosis points into these. */
struct cause_extras {
	/* Classified, and the largest first. */
	const struct task_sum *suspended;
	const struct endpoint_sum *listeners, *upstreams;
	size_t suspended_count, listener_count, upstream_count;
};

/*
 * Judges all that has come so far: call it after an ITEM_CUT or ITEM_END. The
 * result is valid until the next call. NULL when out of memory.
 */
struct diagnosis *cause_conclude(struct cause *cause,
				 const struct cause_extras *extras);

/* As classifier_wait(). */
const struct wait *cause_wait(struct cause *cause, const struct stack *stack);

/* As of the last cause_conclude(). evidence_class() has the verdict. */
enum evidence cause_evidence(const struct cause *cause, struct sleep_key key);

/* The number by which a finding lists these sleeps, or 0. */
uint32_t cause_site_number(const struct cause *cause, struct sleep_key key);

#endif
