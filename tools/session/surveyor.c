// SPDX-License-Identifier: GPL-2.0
#include "session/surveyor.h"

#include <errno.h>
#include <utlist.h>

#include "base/duration.h"
#include "base/hash.h"
#include "target/cpus.h"
#include "target/proc.h"

#define THREADS_PER_TICK 8
/* A thread is starved if it queued for one part in this many of the time. */
#define STARVED_PARTS 16
/* /proc counts in hundredths of a second, so a shorter survey would say little. */
#define SHORTEST_SPAN_NS (200 * NS_PER_MS)
/*
 * A pause is this many times as long as the reading before it took. It then grows by
 * halves, as the readings take CPU time from a target that is already short of it.
 */
#define READING_SHARE 100
#define READING_SHARE_MOST 500
/* Readings that are further apart than this many pauses make no survey. */
#define STALE_PAUSES 5
/* Every process is read only once other programs have taken this much CPU time. */
#define NEIGHBOURS_NS (50 * NS_PER_MS)

struct queued_thread {
	UT_hash_handle hh;
	int32_t tid;
	bool is_leader;
	uint64_t read_ns;
	uint64_t queued_ns;
	struct queued_thread *prev, *next;
};

struct process_time {
	UT_hash_handle hh;
	int32_t pid;
	uint64_t start_ticks;
	uint64_t cpu_ticks;
};

struct surveyor {
	struct target_ops *ops;
	struct pool *pool;
	struct sink *sink;
	struct queued_thread *threads;
	struct queued_thread *round;

	/* The latest reading. */
	uint64_t read_ns;
	uint64_t pause_ns;
	/* Of the target's processes, with the children that they have waited for. */
	uint64_t own_ticks;
	struct cpu_reading cpus;

	/* The latest reading of every process, and the others' CPU time since. */
	struct process_time *processes;
	uint64_t unnamed_ns;
};

struct surveyor *surveyor_create(struct target_ops *ops, struct pool *pool,
				 struct sink *sink)
{
	struct surveyor *surveyor = malloc(sizeof(*surveyor));

	if (surveyor)
		*surveyor = (struct surveyor){ .ops = ops,
					       .pool = pool,
					       .sink = sink };
	return surveyor;
}

void surveyor_destroy(struct surveyor *surveyor)
{
	hash_clear(surveyor->threads, free);
	hash_clear(surveyor->processes, free);
	free(surveyor);
}

int surveyor_record(struct surveyor *surveyor, const struct record *record)
{
	int32_t tid = record->tid;
	struct queued_thread *thread = hash_find(surveyor->threads, tid);

	if (thread && record->type == RECORD_EXIT) {
		DL_DELETE(surveyor->round, thread);
		HASH_DEL(surveyor->threads, thread);
		free(thread);
		return 0;
	}
	if (thread ||
	    (record->type != RECORD_FORK && record->type != RECORD_FOUND &&
	     record->type != RECORD_COMM))
		return 0;
	thread = hash_create(surveyor->threads, tid, tid);
	if (!thread)
		return -ENOMEM;
	thread->is_leader = tid == record->pid;
	DL_APPEND(surveyor->round, thread);
	return 0;
}

/* Gives 0 if none of this tick's threads is starved. One that is comes next again. */
static int32_t find_starved(struct surveyor *surveyor, uint64_t now_ns)
{
	unsigned int turns =
		MIN(HASH_COUNT(surveyor->threads), THREADS_PER_TICK);

	while (turns--) {
		struct queued_thread *thread = surveyor->round;
		struct schedstat stat;
		bool starved;

		starved = target_read_schedstat(surveyor->ops, thread->tid,
						&stat) &&
			  thread->read_ns &&
			  (stat.queued_ns - thread->queued_ns) * STARVED_PARTS >
				  now_ns - thread->read_ns;
		thread->read_ns = now_ns;
		thread->queued_ns = stat.queued_ns;
		if (starved)
			return thread->tid;
		DL_DELETE(surveyor->round, thread);
		DL_APPEND(surveyor->round, thread);
	}
	return 0;
}

static int neighbour_offer(struct surveyor *surveyor, struct cpu_survey *survey,
			   const char *comm, uint64_t cpu_ns)
{
	struct neighbour *neighbours = survey->neighbours;
	size_t i = NEIGHBOUR_COUNT - 1;

	if (cpu_ns <= neighbours[i].cpu_ns)
		return 0;
	for (; i && neighbours[i - 1].cpu_ns < cpu_ns; i--)
		neighbours[i] = neighbours[i - 1];
	neighbours[i] =
		(struct neighbour){ pool_title(surveyor->pool, comm), cpu_ns };
	return neighbours[i].comm ? 0 : -ENOMEM;
}

/* A neighbour counts for the CPU on which its main thread last ran. */
static int survey_process(struct surveyor *surveyor,
			  struct process_time *earlier, int32_t pid,
			  struct cpu_survey *survey)
{
	const struct process_time *before = hash_find(earlier, pid);
	struct process_time *now;
	struct proc_stat stat;

	if (hash_find(surveyor->threads, pid) ||
	    proc_read_process_stat(surveyor->ops, pid, &stat))
		return 0;
	now = malloc(sizeof(*now));
	if (!now)
		return -ENOMEM;
	*now = (struct process_time){ .pid = pid,
				      .start_ticks = stat.start_ticks,
				      .cpu_ticks = stat.cpu_ticks };
	if (hash_add(surveyor->processes, pid, now)) {
		free(now);
		return -ENOMEM;
	}
	if (stat.cpu < 0 || stat.cpu >= CPU_SETSIZE ||
	    !CPU_ISSET(stat.cpu, &surveyor->cpus.allowed))
		return 0;
	if (before && before->start_ticks == stat.start_ticks)
		stat.cpu_ticks -= MIN(before->cpu_ticks, stat.cpu_ticks);
	return neighbour_offer(surveyor, survey, stat.comm,
			       ticks_to_ns(stat.cpu_ticks));
}

static int survey_neighbours(struct surveyor *surveyor,
			     struct cpu_survey *survey)
{
	struct process_time *earlier = take_pointer(surveyor->processes);
	__cleanup(id_list_deinit) struct id_list pids = {};
	int error = proc_list_processes(surveyor->ops, &pids) == -ENOMEM ?
			    -ENOMEM :
			    0;

	array_for_each(pid, &pids.ids)
		error = error ?:
				survey_process(surveyor, earlier, *pid, survey);
	hash_clear(earlier, free);
	surveyor->unnamed_ns = 0;
	return error;
}

static uint64_t growth(uint64_t before, uint64_t after)
{
	return after - MIN(before, after);
}

static uint64_t read_own_ticks(const struct surveyor *surveyor)
{
	const struct queued_thread *thread;
	struct proc_stat stat;
	uint64_t ticks = 0;

	DL_FOREACH(surveyor->round, thread)
		if (thread->is_leader &&
		    !proc_read_process_stat(surveyor->ops, thread->tid, &stat))
			ticks += stat.cpu_ticks + stat.child_ticks;
	return ticks;
}

static uint64_t next_pause_ns(const struct surveyor *surveyor, bool follows,
			      uint64_t cost_ns)
{
	uint64_t pause_ns = READING_SHARE * cost_ns;

	/* Until there is a first survey, the cost matters less. */
	if (!follows)
		return MAX(SHORTEST_SPAN_NS, pause_ns / 10);
	pause_ns = MAX(pause_ns, surveyor->pause_ns * 3 / 2);
	pause_ns = MIN(pause_ns, READING_SHARE_MOST * cost_ns);
	return MAX(SHORTEST_SPAN_NS, pause_ns);
}

static int survey_cpus(struct surveyor *surveyor, int32_t tid, uint64_t now_ns)
{
	const struct cpu_reading before = surveyor->cpus,
				 *after = &surveyor->cpus;
	struct cpu_survey survey = { .span_ns = now_ns - surveyor->read_ns };
	bool follows = survey.span_ns < STALE_PAUSES * surveyor->pause_ns;
	struct target_ops *ops = surveyor->ops;
	uint64_t began_ns = ops->clock(ops, CLOCK_THREAD_CPUTIME_ID);
	uint64_t own_ticks = surveyor->own_ticks;
	int error = 0;

	if (!cpus_read(ops, tid, &surveyor->cpus))
		return 0;
	surveyor->own_ticks = read_own_ticks(surveyor);
	survey.own_ns = ticks_to_ns(growth(own_ticks, surveyor->own_ticks));
	survey.others_ns =
		growth(before.busy_ns + survey.own_ns, after->busy_ns);
	surveyor->unnamed_ns += survey.others_ns;
	if (!follows || surveyor->unnamed_ns >= NEIGHBOURS_NS)
		error = survey_neighbours(surveyor, &survey);
	surveyor->read_ns = now_ns;
	surveyor->pause_ns = next_pause_ns(
		surveyor, follows,
		ops->clock(ops, CLOCK_THREAD_CPUTIME_ID) - began_ns);
	if (error || !follows || !CPU_EQUAL(&before.allowed, &after->allowed) ||
	    before.quota != after->quota)
		return error;

	survey.allowed_cpus = after->allowed_count;
	survey.online_cpus = after->online_count;
	survey.quota = after->quota;
	survey.throttled_ns = growth(before.throttled_ns, after->throttled_ns);
	survey.stolen_ns = growth(before.stolen_ns, after->stolen_ns);
	return surveyor->sink->put(surveyor->sink,
				   &(struct item){ ITEM_CPU_SURVEY,
						   .survey = &survey });
}

int surveyor_tick(struct surveyor *surveyor, uint64_t now_ns)
{
	int32_t tid;

	if (now_ns < surveyor->read_ns + surveyor->pause_ns)
		return 0;
	tid = find_starved(surveyor, now_ns);
	return tid ? survey_cpus(surveyor, tid, now_ns) : 0;
}
