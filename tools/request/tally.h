/* SPDX-License-Identifier: GPL-2.0 */
/* Adds judged turns to their endpoint's sums, and chooses the requests that are traced. */
#ifndef REQUEST_TALLY_H
#define REQUEST_TALLY_H

#include "request/call_stacks.h"
#include "request/endpoints.h"
#include "request/path.h"

struct tallier {
	struct endpoints *endpoints;
	struct path_source source;
	struct call_stacks stacks;
	__u64 seed;
};

/* Each gives 0 or a negative errno. What ended before the window is left out. */
int tally_count(struct tallier *tallier, struct live_endpoint *endpoint,
		enum tally tally, uint64_t count, uint64_t time_ns);
int tally_request(struct tallier *tallier, struct live_endpoint *endpoint,
		  uint32_t serial, const struct turn *turn,
		  const struct meaning *meaning);
int tally_irregular(struct tallier *tallier, struct live_endpoint *endpoint,
		    enum doubt doubt, uint64_t time_ns);
/* is_first: no earlier turn of its connection was a handshake. */
int tally_handshake(struct tallier *tallier, struct live_endpoint *endpoint,
		    const struct meaning *meaning, bool is_first);

/*
 * Counts one of a connection's first turns as a request or as a handshake. If the
 * login is not known yet, the turn is held until tally_release().
 */
int tally_early(struct tallier *tallier, struct live_endpoint *endpoint,
		const struct early_turn *early);
/* Judges the early turns that have waited, by what is known now. */
int tally_release(struct tallier *tallier, struct live_endpoint *endpoint);

/* At a cut, before the gauge: sends a listener's oldest open requests. */
int tally_open(struct tallier *tallier, const struct live_endpoint *endpoint,
	       uint64_t now_ns);

/* Call it with the time since the last call. */
void tally_age(struct live_endpoint *endpoint, uint64_t elapsed_ns);

#endif
