/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Says why the target waited: on what, for whom, and whether it matters. It
 * takes the whole stream, before any filter, and does no I/O.
 */
#ifndef CAUSE_CAUSE_H
#define CAUSE_CAUSE_H

#include "model/diagnosis.h"
#include "wait/classifier.h"
#include "model/stream.h"

struct cause;

struct cause *cause_create(void);
void cause_destroy(struct cause *cause);
DEFINE_CLEANUP(struct cause *, cause_destroy)

struct sink *cause_sink(struct cause *cause);

/*
 * Judges all that has come so far: call it after an ITEM_CUT or ITEM_END. The
 * result is valid until the next call. NULL when out of memory.
 */
const struct diagnosis *cause_conclude(struct cause *cause);

/* As classifier_wait(). */
const struct wait *cause_wait(struct cause *cause, const struct stack *stack);

/* On a thread's sleeps with one stack, as of the last cause_conclude(). */
enum verdict cause_verdict(struct cause *cause, uint32_t thread_id,
			   const struct stack *stack);

#endif
