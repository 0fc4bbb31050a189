/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Follows the target's threads through the records, and turns what it sees into
 * sleeps and ledgers. It does no I/O.
 */
#ifndef SLEEP_TRACKER_H
#define SLEEP_TRACKER_H

#include "sleep/namer.h"

struct tracker_config {
	/*
	 * With BACKEND_MODULE time comes from finish events, and the stack from
	 * there or from the sched_switch before. With BACKEND_STOCK it comes
	 * from switch records. Threads that exist at start_ns, or are first seen
	 * with no fork, are counted from start_ns.
	 */
	const struct run_info *info;
	struct namer *namer;
	struct sink *sink;
	/* Records of tasks that were neither found nor forked are ignored. */
	bool known_threads_only;
	/* With known_threads_only: which new tasks of known ones are followed. */
	bool follow_threads;
	bool follow_processes;
	/* Our pid namespace is the initial one. */
	bool global_ids;
};

struct tracker;

/* The caller puts ITEM_BEGIN into the sink first, and ITEM_END last. */
struct tracker *tracker_create(const struct tracker_config *config);
void tracker_destroy(struct tracker *tracker);
DEFINE_CLEANUP(struct tracker *, tracker_destroy)

int tracker_record(struct tracker *tracker, const struct record *record);

/* Ends the window: time after end_ns in later records does not count. */
void tracker_close_window(struct tracker *tracker, uint64_t end_ns);

/* Delivers the unfinished sleeps and the ledgers, up to time_ns. */
int tracker_cut(struct tracker *tracker, uint64_t time_ns);

/* All but time_ns and lost_records, which are the caller's to set. */
const struct progress *tracker_progress(const struct tracker *tracker);

#endif
