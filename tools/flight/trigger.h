/* SPDX-License-Identifier: GPL-2.0 */
/* --trigger: finds the stalls and hangs in a flight recorder's segments, as a report would. */
#ifndef FLIGHT_TRIGGER_H
#define FLIGHT_TRIGGER_H

#include "store/segment.h"

/* Times are on the stream's clock. */
struct trigger_news {
	/* How many stalls are now due a file. Each is reported once. */
	unsigned int count;
	/* Of the earliest of them. */
	uint64_t start_ns;
	uint64_t time_ns;
	/*
	 * The start of the earliest stall that may become due; UINT64_MAX if there is
	 * none.
	 */
	uint64_t pending_ns;
};

struct trigger;

/* A stall that does not end is due when it has lasted patience_ns more. */
struct trigger *trigger_create(uint64_t least_ns, uint64_t patience_ns);
void trigger_destroy(struct trigger *trigger);
DEFINE_CLEANUP(struct trigger *, trigger_destroy)

/* Call it after each new segment. If no more will come, every stall is due. */
int trigger_check(struct trigger *trigger, const struct segment_list *segments,
		  bool is_last, struct trigger_news *news);

#endif
