/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Follows the target's threads through the records, and turns what it sees into
 * sleeps and thread times. It does no I/O.
 */
#ifndef SLEEP_TRACKER_H
#define SLEEP_TRACKER_H

#include "base/array.h"
#include "model/resolver_ops.h"

struct tracker_config {
	/*
	 * With CAPABILITY_TOTALS time comes from finish events, and the stack from
	 * there or from the sched_switch before. Otherwise it comes
	 * from switch records. Threads that exist at start_ns, or are first seen
	 * with no fork, are counted from start_ns. That may be UINT64_MAX for as
	 * long as the records come from before the window.
	 */
	const struct run_info *info;
	struct resolver_ops *resolver;
	struct sink *sink;
	/* Records of tasks that were neither found, forked nor launched are ignored. */
	bool known_threads_only;
	/* With known_threads_only: which new tasks of known ones are followed. */
	bool follow_threads;
	bool follow_processes;
	/* Our pid namespace is the initial one. */
	bool global_ids;
	/* The records' times are on the clock of the module's own fields. */
	bool module_clock;
};

struct tracker;

/* The caller puts ITEM_BEGIN into the sink first, and ITEM_END last. */
struct tracker *tracker_create(const struct tracker_config *config);
void tracker_destroy(struct tracker *tracker);
DEFINE_CLEANUP(struct tracker *, tracker_destroy)

int tracker_record(struct tracker *tracker, const struct record *record);

/* Ends the window: time after end_ns in later records does not count. */
void tracker_close_window(struct tracker *tracker, uint64_t end_ns);

/* Delivers the unfinished sleeps and the thread times, up to time_ns. */
int tracker_cut(struct tracker *tracker, uint64_t time_ns);

/* Delivers the thread times so far, and an ITEM_ASLEEP for each sleep under way. */
int tracker_flush_thread_times(struct tracker *tracker, uint64_t time_ns);

/* Marks what it holds of the pool; see pool_age(). */
void tracker_keep(const struct tracker *tracker);

/* Call now and then: delivers the estimates that are due. */
int tracker_tick(struct tracker *tracker, uint64_t time_ns);
/* Whether many exited tasks have piled up. tracker_tick() frees them. */
bool tracker_needs_tick(const struct tracker *tracker);

/* Whether the thread is followed, or was until a moment ago. */
bool tracker_has_task(const struct tracker *tracker, int32_t tid);
/* Such a thread, or NULL. */
const struct thread *tracker_thread(const struct tracker *tracker, int32_t tid);
/* The same, by its id in the initial pid namespace. */
const struct thread *tracker_global_thread(struct tracker *tracker,
					   int32_t global_tid);
/* Whether another live thread of that process is followed. */
bool tracker_has_sibling(const struct tracker *tracker, int32_t pid,
			 int32_t tid);
/*
 * Without CAPABILITY_TOTALS: the one other thread, of the sleeper's process or of any,
 * that may have been on a CPU from since_ns to the latest record. NULL for none or several.
 */
const struct thread *tracker_sole_runner(const struct tracker *tracker,
					 const struct thread *sleeper,
					 bool same_process, uint64_t since_ns);
/* When the last thread exited; 0 while any lives, or if there never was one. */
uint64_t tracker_emptied_ns(const struct tracker *tracker);

struct thread_ids {
	int32_t pid;
	int32_t tid;
};

struct thread_list {
	ARRAY(struct thread_ids) ids;
};

enum thread_query {
	THREADS_LIVE,
	/* Not known to be running, and with no whole stack for where they are. */
	THREADS_STACKLESS,
	/* Those of them that are asleep, and whose stack will come only as they wake. */
	THREADS_UNSEEN,
	/* A few of those, whose stack should be fetched now, in mid-run. */
	THREADS_OVERDUE,
	/* Those of them that may be stalled. THREADS_OVERDUE lists these first. */
	THREADS_UNUSUAL,
	/* A few threads for which a RECORD_CPU_TIME is wanted now. */
	THREADS_BUSY,
};

/* Replaces the contents of list. This is how snapshots are requested. */
int tracker_list(struct tracker *tracker, enum thread_query query,
		 uint64_t now_ns, struct thread_list *list);

/* All but time_ns and lost_records, which are the caller's to set. */
const struct progress *tracker_progress(const struct tracker *tracker);
/* The target's time on CPUs, as far as totals have told it. */
uint64_t tracker_cpu_ns(const struct tracker *tracker);

/* Whether samples have gone missing with no loss of records to explain it. */
bool tracker_missed_samples(const struct tracker *tracker);
size_t tracker_live_count(const struct tracker *tracker);

#endif
