/* SPDX-License-Identifier: GPL-2.0 */
/* When cgroups were at their limits on memory and I/O, and which waits that explains. */
#ifndef CAUSE_LIMITS_H
#define CAUSE_LIMITS_H

#include "graph/graph.h"

/* All zeroes to begin with. */
struct limit_log {
	/* Hits that follow each other are one entry. */
	ARRAY(struct limit_period {
		struct limit limit;
		uint64_t cgroup; /* as graph_process.cgroup */
		bool thrashed;
		uint64_t from_ns;
		uint64_t to_ns;
	})
	periods;
	/*
	 * This many of the last entries wait for the time of the next tick, and
	 * meanwhile hold only their lengths.
	 */
	size_t untimed;
};

int limit_log_add(struct limit_log *log, const struct limit_hit *hit);
/* At each tick, cut and end. */
void limit_log_progress(struct limit_log *log, uint64_t now_ns);
void limit_log_deinit(struct limit_log *log);

/* Whether a limit explains that much of a process's waits of one kind, in the report's range. */
bool limit_holds(const struct limit_log *log, const struct graph *graph,
		 enum wait_kind kind, int32_t pid, uint64_t time_ns);

/* Fills in the limits of the diagnosis's findings and stalls. */
void limits_report(const struct limit_log *log, const struct graph *graph,
		   struct diagnosis *diagnosis);

#endif
