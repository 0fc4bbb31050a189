/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The stacks that were taken when some calls were sent. A coroutine is on no thread's
 * stack while it waits for an answer, but it is on one while it writes the request.
 */
#ifndef REQUEST_CALL_STACKS_H
#define REQUEST_CALL_STACKS_H

#include "request/endpoints.h"
#include "request/path.h"

/* Room for ten seconds of stacks, at the budget's rate. */
#define CALL_STACK_COUNT 256

/* All zeroes is empty. */
struct call_stacks {
	struct call_stack {
		uint64_t call_ns;
		uint32_t serial;
		const struct stack *stack;
	} ring[CALL_STACK_COUNT];
	unsigned int count;
};

/* As meter_choose_calls(). */
bool calls_choose(const struct endpoints *endpoints,
		  struct call_choice *choice);

static inline void call_stacks_add(struct call_stacks *stacks,
				   struct call_stack call)
{
	stacks->ring[stacks->count++ % CALL_STACK_COUNT] = call;
}

/* Gives a request's calls, and its waits for a pool, the stacks that were taken. */
void call_stacks_attach(const struct call_stacks *stacks,
			const struct path_source *source,
			struct chosen_request *request);

#endif
