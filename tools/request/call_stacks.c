// SPDX-License-Identifier: GPL-2.0
#include "request/call_stacks.h"

#include <math.h>

#include "base/duration.h"

/* Calls that take less than this on average get no stack. */
#define SLOW_CALL_NS NS_PER_MS
/* The budget for stacks. Slow upstreams share it in proportion to their calls' time. */
#define STACKS_A_SECOND 25
/* The kernel's own limit for one tick, in case calls come faster all of a sudden. */
#define STACKS_A_TICK 8

/* Whether an upstream's calls of about the last second were slow enough to get stacks. */
static bool is_slow(const struct live_endpoint *endpoint)
{
	return endpoint->shown.is_upstream && endpoint->recent_ns &&
	       (double)endpoint->recent_ns >=
		       SLOW_CALL_NS * endpoint->recent_calls;
}

bool calls_choose(const struct endpoints *endpoints, struct call_choice *choice)
{
	const struct live_endpoint *endpoint;
	double all_ns = 0;

	*choice = (struct call_choice){};
	for (endpoint = endpoints->table; endpoint;
	     endpoint = endpoint->hh.next)
		all_ns += is_slow(endpoint) ? (double)endpoint->recent_ns : 0;
	for (endpoint = endpoints->table; endpoint;
	     endpoint = endpoint->hh.next) {
		const struct server_address *address = &endpoint->key.address;
		double chance;

		if (!is_slow(endpoint))
			continue;
		chance = STACKS_A_SECOND * (double)endpoint->recent_ns /
			 all_ns / endpoint->recent_calls;
		choice->odds[call_key(&address->at, address->is_unix)] =
			(uint8_t)ceil(CALL_ODDS_ALL * MIN(chance, 1));
		choice->credit = STACKS_A_TICK;
	}
	return choice->credit;
}

/* A stack is matched to its call by time: the kernel stamps both with the same write. */
void call_stacks_attach(const struct call_stacks *stacks,
			const struct path_source *source,
			struct chosen_request *request)
{
	for (size_t i = 0; i < MIN(stacks->count, CALL_STACK_COUNT); i++) {
		const struct call_stack *call = &stacks->ring[i];
		uint64_t at_ns = call->call_ns - request->start_ns;

		for (struct request_part *part = request->parts;
		     at_ns <= request->time_ns &&
		     part < request->parts + request->part_count;
		     part++)
			if (part->count == 1 && part->upstream &&
			    at_ns == (part->kind == PART_POOL ?
					      part->to_ns :
					      part->from_ns) &&
			    part->upstream == source->upstream(source->context,
							       call->serial))
				part->stack = call->stack;
	}
}
