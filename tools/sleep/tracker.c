// SPDX-License-Identifier: GPL-2.0
#include "sleep/tracker.h"

#include "base/duration.h"
#include "sleep/deliver.h"
#include "sleep/running.h"

/* How often estimates are delivered, and about how long exited tasks are remembered. */
#define SWEEP_NS (500 * NS_PER_MS)
/* So many exits bring the next sweep forward. */
#define SWEEP_EXITS 256
/* A snapshot costs some 50 us, and this many may be asked for at a time. */
#define FEW_THREADS 8
/*
 * The limit until each thread has had two snapshots, so that a large pool is seen
 * before all its threads wake.
 */
#define BURST_THREADS 256

struct tracker *tracker_create(const struct tracker_config *config)
{
	struct tracker *tracker = calloc(1, sizeof(*tracker));

	if (!tracker)
		return NULL;
	tracker->config = *config;
	tracker->accounting = config->info->capabilities & CAPABILITY_TOTALS ?
				      &finish_accounting :
				      &switch_accounting;
	tracker->end_ns = UINT64_MAX;
	return tracker;
}

void tracker_destroy(struct tracker *tracker)
{
	while (tracker->tasks)
		task_forget(tracker, tracker->tasks);
	hash_clear(tracker->wakes, free);
	free(tracker);
}

static int take_exit(struct tracker *tracker, const struct record *record)
{
	struct task *task = task_find(tracker, record->tid);

	if (!task || !task_is_live(task))
		return 0;
	if (record->fork.inferred)
		return task_vanish(tracker, task, record->time_ns);
	if (tracker->config.info->capabilities & CAPABILITY_LATE_EXIT) {
		task->exiting = true;
		return 0;
	}
	return tracker->accounting->record(tracker, task, record) ?:
		       task_exit(tracker, task, record->time_ns);
}

static int take_mapping(struct tracker *tracker, const struct record *record)
{
	struct task *task = task_find(tracker, record->tid);

	return task && task_is_live(task) ?
		       task_refresh(tracker, task, record) :
		       0;
}

static int take_activity(struct tracker *tracker, const struct record *record)
{
	struct task *task;
	int error = task_of_record(tracker, record, &task);

	if (!error && task)
		error = task_refresh(tracker, task, record);
	if (error)
		return error;
	if (record->type == RECORD_SAMPLE &&
	    record->sample.event->role == EVENT_CPU_CLOCK)
		return task ? running_take_sample(tracker, task, record) : 0;
	return tracker->accounting->record(tracker, task, record);
}

static __noinline int take_record(struct tracker *tracker,
				  const struct record *record)
{
	struct progress *progress = &tracker->progress;

	switch (record->type) {
	case RECORD_SAMPLE:
	case RECORD_SWITCH_OUT:
	case RECORD_SWITCH_IN:
	case RECORD_SNAPSHOT:
	case RECORD_CPU_TIME:
		return take_activity(tracker, record);
	case RECORD_FORK:
	case RECORD_FOUND:
	case RECORD_COMM:
	case RECORD_NAMESPACES:
		return task_update(tracker, record);
	case RECORD_MMAP:
		return take_mapping(tracker, record);
	case RECORD_EXIT:
		return take_exit(tracker, record);
	case RECORD_LEVEL:
		progress->current_threshold_ns = record->level.threshold_ns;
		if (record->time_ns < tracker->end_ns)
			progress->threshold_ns =
				MAX(progress->threshold_ns,
				    record->level.threshold_ns);
		return tracker->accounting->disturb(tracker, record);
	case RECORD_GAP:
		return tracker->accounting->disturb(tracker, record);
	default:
		return 0;
	}
}

int tracker_record(struct tracker *tracker, const struct record *record)
{
	bool is_switch = record->type == RECORD_SWITCH_OUT ||
			 record->type == RECORD_SWITCH_IN;
	struct task *task = is_switch ? task_recent(tracker, record->tid) :
					NULL;

	if (task && task_is_live(task))
		return tracker->accounting->record(tracker, task, record);
	return take_record(tracker, record);
}

void tracker_close_window(struct tracker *tracker, uint64_t end_ns)
{
	tracker->end_ns = end_ns;
}

static int deliver_all(struct tracker *tracker, uint64_t time_ns, bool cut)
{
	bool last = time_ns >= tracker->end_ns;
	int error = 0;

	for (struct task *task = tracker->tasks; task && !error;
	     task = task->hh.next) {
		if (!task_is_live(task))
			continue;
		if (cut)
			error = tracker->accounting->cut(tracker, task,
							 time_ns);
		if (!error)
			error = deliver_thread_times(tracker, task, time_ns,
						     last);
		if (!error && !cut)
			error = deliver_asleep(tracker, task);
	}
	return error;
}

int tracker_cut(struct tracker *tracker, uint64_t time_ns)
{
	return deliver_all(tracker, time_ns, true);
}

int tracker_flush_thread_times(struct tracker *tracker, uint64_t time_ns)
{
	return deliver_all(tracker, time_ns, false);
}

bool tracker_needs_tick(const struct tracker *tracker)
{
	return tracker->exits_since_sweep >= SWEEP_EXITS;
}

int tracker_tick(struct tracker *tracker, uint64_t time_ns)
{
	struct task *task, *next;
	int error = 0;

	if (time_ns < tracker->swept_ns + SWEEP_NS &&
	    !tracker_needs_tick(tracker))
		return 0;
	for (task = tracker->tasks; task && !error; task = next) {
		next = task->hh.next;
		if (!task_is_live(task)) {
			if (task->thread.exit_ns < tracker->swept_ns)
				task_forget(tracker, task);
		} else if (tracker->accounting->tick) {
			error = tracker->accounting->tick(tracker, task);
		}
	}
	history_forget_odds(tracker, tracker->swept_ns);
	tracker->swept_ns = time_ns;
	tracker->exits_since_sweep = 0;
	return error;
}

bool tracker_has_task(const struct tracker *tracker, int32_t tid)
{
	return hash_find(tracker->tasks, tid);
}

bool tracker_has_sibling(const struct tracker *tracker, int32_t pid,
			 int32_t tid)
{
	for (const struct task *task = tracker->tasks; task;
	     task = task->hh.next)
		if (task->thread.pid == pid && task->thread.tid != tid &&
		    task_is_live(task))
			return true;
	return false;
}

static bool may_have_run(const struct task *task, uint64_t since_ns)
{
	if (!task_is_live(task))
		return task->thread.exit_ns >= since_ns;
	return task->phase != PHASE_OFF || task->interval.start_ns >= since_ns;
}

const struct thread *tracker_sole_runner(const struct tracker *tracker,
					 const struct thread *sleeper,
					 bool same_process, uint64_t since_ns)
{
	const struct task *found = NULL;

	for (const struct task *task = tracker->tasks; task;
	     task = task->hh.next) {
		if (&task->thread == sleeper || !may_have_run(task, since_ns) ||
		    (same_process && task->thread.pid != sleeper->pid))
			continue;
		if (found || task->phase == PHASE_UNKNOWN)
			return NULL;
		found = task;
	}
	return found ? &found->thread : NULL;
}

void tracker_keep(const struct tracker *tracker)
{
	struct pool *pool = tracker->config.info->pool;

	for (const struct task *task = tracker->tasks; task;
	     task = task->hh.next) {
		thread_keep(&task->thread, pool);
		pool_keep_stack(pool, task->interval.context.stack);
		if (tracker->accounting->keep)
			tracker->accounting->keep(task, pool);
	}
	for (const struct wake *wake = tracker->wakes; wake;
	     wake = wake->hh.next)
		waker_keep(&wake->waker, pool);
}

uint64_t tracker_cpu_ns(const struct tracker *tracker)
{
	return tracker->cpu_ns;
}

bool tracker_missed_samples(const struct tracker *tracker)
{
	return tracker->missed_samples;
}

size_t tracker_live_count(const struct tracker *tracker)
{
	return tracker->live_count;
}

uint64_t tracker_emptied_ns(const struct tracker *tracker)
{
	return tracker->live_count ? 0 : tracker->last_exit_ns;
}

const struct progress *tracker_progress(const struct tracker *tracker)
{
	return &tracker->progress;
}

static int list_threads(struct tracker *tracker, enum thread_query query,
			uint64_t now_ns, size_t limit, struct thread_list *list)
{
	bool few = limit != SIZE_MAX;
	/*
	 * A partial list rotates: it starts after the last thread listed, and wraps
	 * round.
	 */
	uint32_t after_id = few ? tracker->listed_id : 0;

	if (tracker->accounting->unasked & BIT(query))
		return 0;
	for (int earlier = 0; earlier <= !!after_id; earlier++) {
		for (struct task *task = tracker->tasks; task;
		     task = task->hh.next) {
			struct thread_ids ids = { task->thread.pid,
						  task->thread.tid };

			if ((task->thread.id <= after_id) != earlier ||
			    !task_is_live(task) ||
			    (query != THREADS_LIVE &&
			     !tracker->accounting->asks(tracker, task, query,
							now_ns)))
				continue;
			if (array_push(&list->ids, ids))
				return -ENOMEM;
			if (list->ids.count < limit)
				continue;
			if (query != THREADS_UNUSUAL)
				tracker->listed_id = task->thread.id;
			return 0;
		}
	}
	return 0;
}

int tracker_list(struct tracker *tracker, enum thread_query query,
		 uint64_t now_ns, struct thread_list *list)
{
	size_t debt = tracker->snapshot_debt, credit = 2 * tracker->live_count;
	int error;

	list->ids.count = 0;
	if (query != THREADS_OVERDUE)
		return list_threads(
			tracker, query, now_ns,
			query == THREADS_BUSY ? FEW_THREADS : SIZE_MAX, list);
	credit -= MIN(debt, credit);
	/*
	 * List unusual sleeps first, so that many idle threads cannot keep a rare
	 * wait from its snapshot.
	 */
	error = list_threads(tracker, THREADS_UNUSUAL, now_ns, FEW_THREADS - 1, list) ?:
			list_threads(tracker, query, now_ns,
				     MIN(MAX(credit, FEW_THREADS),
					 BURST_THREADS),
				     list);
	debt += list->ids.count;
	tracker->snapshot_debt = debt - MIN(debt, FEW_THREADS);
	return error;
}
