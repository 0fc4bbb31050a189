/* SPDX-License-Identifier: GPL-2.0 */
/* The tracker's insides, shared by the files of this folder alone. */
#ifndef SLEEP_TASK_H
#define SLEEP_TASK_H

#include "base/hash.h"
#include "base/macros.h"
#include "sleep/history.h"
#include "sleep/skew.h"
#include "sleep/tracker.h"

#define MARKER_LOST "[stack lost]"
#define MARKER_NOT_SAMPLED "[stack not sampled]"
#define MARKER_UNREADABLE "[stack not readable]"
#define MARKER_CPU "[on CPU, not sampled]"
#define MARKER_STOLEN "[CPU stolen]"
#define MARKER_FIRST_RUN "[waiting for its first run]"

/* Where a thread stands as it leaves the CPU. */
struct wait_context {
	const struct stack *stack; /* may be NULL */
	struct syscall_args args;
};

/* A stay off the CPU. */
struct off_cpu_interval {
	uint64_t start_ns;
	/* How much of it cuts have delivered; 0 if none. */
	uint64_t delivered_ns;
	enum state state;
	uint32_t flags; /* SLEEP_* */
	struct wait_context context;
};

enum phase {
	/* No switch has been seen since the attach, or since a loss. */
	PHASE_UNKNOWN,
	PHASE_RUNNING,
	PHASE_OFF,
};

/* The parts of a thread's time. They only grow, so differences are exact. */
struct account {
	uint64_t on_cpu_ns;
	uint64_t off_ns[STATE_COUNT];
	uint64_t iowait_ns;
	uint64_t runqueue_ns;
	uint64_t sleeps;
};

/* What only finish.c and totals.c keep of a task. */
struct finish_state {
	bool has_base;
	bool stack_read;
	/* When a snapshot of the task was last put off because its mmap lock was held. */
	uint64_t put_off_ns;
	/*
	 * The time of its latest finish event or snapshot, and the longest gap
	 * between two.
	 */
	uint64_t heard_ns;
	uint64_t silence_ns;
	/* The kernel's totals where the thread times begin, and the newest. */
	struct account base;
	struct account latest;
	uint64_t latest_ns;
	/* The totals up to which sleeps have had their chance to be delivered. */
	struct account settled;
	uint64_t settled_ns;
	/* The state of the off-CPU interval that began before the module was armed. */
	bool has_first_state;
	enum state first_state;
	/* The off-CPU interval is known to have lasted until then; 0 if only presumed. */
	uint64_t confirmed_ns;
	/* The switch-in that ended the interval, if a snapshot saw it before the finish event. */
	uint64_t seen_back_ns;
	/* A sched_switch has told of it. */
	bool has_switch;
	/* start_ns of the last finish event, by which a duplicate is known. */
	uint64_t last_start_ns;
	uint64_t delivered_ns;
	/*
	 * The time of the sleeps that sampling skipped, and the time that weights add
	 * for them.
	 */
	uint64_t skipped_ns;
	uint64_t weighted_ns;
	/* Sleeps that ended by then have been delivered as lost. */
	uint64_t lost_until_ns;
	/* By how much the totals' on-CPU time is known to exceed the scheduler's. */
	bool has_excess;
	int64_t excess_ns;
};

/* What only switches.c keeps of a task. */
struct switch_state {
	/* The thread times cover the time up to here. */
	uint64_t since_ns;
	uint64_t ran_from_ns; /* its last switch-in */
	/* From the sample that comes just before a switch-out. */
	struct wait_context next_context;
	enum state next_state;
	/* A snapshot found it runnable while its phase was unknown. */
	bool seen_runnable;
	/* It left the CPU while stacks were being thinned. */
	bool thinned;
	/* The period of that sample. */
	uint64_t next_period;
	/* The same for this off-CPU interval; 0 if it had none. */
	uint64_t period;
	/* When the last snapshot was taken, and how long after the one before. */
	uint64_t looked_ns;
	uint64_t look_gap_ns;
	/* A snapshot has been tried for this off-CPU interval. */
	bool tried;
	uint64_t woken_ns; /* 0 if no waker has been seen */
	struct waker waker;
	struct duration_buckets *buckets;
	struct skew skew;
	/*
	 * The scheduler's count of time on a run queue, less our count of preempted
	 * time: whatever that grows by came after wake-ups.
	 */
	bool has_queued;
	int64_t queued_ns;
	uint64_t preempted_ns;
};

struct task {
	struct thread thread;
	enum phase phase;
	/* Its exit record has come, and its last totals have not. */
	bool exiting;
	struct off_cpu_interval interval;
	/* The stretch being filled; from_ns is not yet clipped. */
	struct thread_times thread_times;
	union {
		struct finish_state finish;
		struct switch_state switches;
	};
	/* When we learned of it, and of its last cpu-clock sample. */
	uint64_t known_ns;
	uint64_t sampled_ns;
	/* The thread times' on-CPU time, less what the samples stand for. */
	int64_t unsampled_ns;
	/* Counted as on CPU so far, and to be moved to preempted. */
	uint64_t stolen_ns;
	/* The sums of the thread times that have been delivered. */
	uint64_t past_sleeps;
	uint64_t past_blocked_ns;
	uint64_t cgroup_id; /* 0 until a sample gives it */
	/* How many more times to look for its command line. */
	unsigned int command_tries;
	int32_t global_tid; /* 0 if not known, or if the same as tid */
	UT_hash_handle hh;
	UT_hash_handle global_hh;
};

/* The stack that a wake event came with, until its sleep finishes. */
struct wake {
	UT_hash_handle hh;
	uint64_t cookie;
	struct waker waker;
};

#define RECENT_TASK_COUNT 256

/* How time is accounted, which depends on what the records tell. */
struct accounting_ops {
	/* A task's first record, which for a newborn is its fork. */
	void (*begin)(struct tracker *tracker, struct task *task,
		      const struct record *record);
	/* task is NULL for a record that is not the target's: a waker's. */
	int (*record)(struct tracker *tracker, struct task *task,
		      const struct record *record);
	/* Handles RECORD_GAP and RECORD_LEVEL, which concern every task. */
	int (*disturb)(struct tracker *tracker, const struct record *record);
	/* Brings task->thread_times up to time_ns, and sets its to_ns. */
	void (*tally)(struct tracker *tracker, struct task *task,
		      uint64_t time_ns);
	/* Delivers what the task holds back, the off-CPU interval under way included. */
	int (*cut)(struct tracker *tracker, struct task *task,
		   uint64_t time_ns);
	/*
	 * Whether tracker_list() should list the task for that query. If so, the
	 * query counts as done for it.
	 */
	bool (*asks)(const struct tracker *tracker, struct task *task,
		     enum thread_query query, uint64_t now_ns);
	/* Bits by enum thread_query, of those that never list a task. */
	uint32_t unasked;
	/* Optional: deliver the estimates that are due, keep what it holds, free it. */
	int (*tick)(struct tracker *tracker, struct task *task);
	void (*keep)(const struct task *task, struct pool *pool);
	void (*deinit)(struct task *task);
};

extern const struct accounting_ops finish_accounting;
extern const struct accounting_ops switch_accounting;

struct tracker {
	struct tracker_config config;
	const struct accounting_ops *accounting;
	/* By tid. Exited tasks stay for a moment, to absorb their last records. */
	struct task *tasks;
	struct task *global_tasks;
	struct task *recent[RECENT_TASK_COUNT];
	size_t live_count;
	uint64_t cpu_ns;
	uint64_t last_exit_ns;
	uint32_t last_id;
	/* The thread of the latest RECORD_FOUND. */
	int32_t last_found_tid;
	/* Where the next partial list of threads begins, so that all get a turn. */
	uint32_t listed_id;
	/* The overdue snapshots that were taken ahead of their steady rate. */
	size_t snapshot_debt;
	/* Samples are missing, and no ring has told of a loss. */
	bool missed_samples;
	uint64_t end_ns;
	uint64_t swept_ns;
	size_t exits_since_sweep;
	/* The end of the latest loss. */
	uint64_t gap_until_ns;
	/* The last time at which not every finish event reached us. */
	uint64_t incomplete_ns;
	/* The background on-CPU samples of this second, and of the one before. */
	struct running_rate {
		uint64_t second;
		uint64_t count, previous;
		unsigned short seed[3];
	} running;
	struct sampling_history history;
	struct progress progress;
	/* The latest ones, by cookie. */
	struct wake *wakes;
};

static inline bool task_is_live(const struct task *task)
{
	return !task->thread.exit_ns;
}

/* Not known to be running, and with no whole stack for where it is. */
static inline bool task_lacks_stack(const struct task *task)
{
	const struct stack *stack = task->interval.context.stack;

	if (task->phase != PHASE_OFF)
		return task->phase == PHASE_UNKNOWN;
	/* A sample's copy stops at a page never written; a snapshot's does not. */
	return !stack || !(stack->flags & STACK_WHOLE);
}

static inline int stack_rank(const struct stack *stack)
{
	int rank = stack->flags & STACK_WHOLE;

	for (uint32_t i = 0; i < stack->count; i++)
		if (frame_language(stack->frames[i]))
			return rank + 2;
	return rank;
}

/* For two stacks of one sleep: whether the first has what the second lacks. */
static inline bool stack_says_more(const struct stack *stack,
				   const struct stack *other)
{
	return stack_rank(stack) > stack_rank(other);
}

static inline uint64_t tracker_clip(const struct tracker *tracker,
				    uint64_t time_ns)
{
	return MIN(MAX(time_ns, tracker->config.info->start_ns),
		   tracker->end_ns);
}

static inline struct task **task_recent_slot(struct tracker *tracker,
					     int32_t tid)
{
	return &tracker->recent[(uint32_t)tid % RECENT_TASK_COUNT];
}

/* NULL unless task_find() has given it lately. */
static inline struct task *task_recent(struct tracker *tracker, int32_t tid)
{
	struct task *task = *task_recent_slot(tracker, tid);

	return task && task->thread.tid == tid ? task : NULL;
}

/* Dead ones too. */
struct task *task_find(struct tracker *tracker, int32_t tid);
struct task *task_find_global(struct tracker *tracker, int32_t global_tid);
int task_set_global_tid(struct tracker *tracker, struct task *task,
			int32_t global_tid);

/* Gives the live task of a record, or NULL if it is not the target's. */
int task_of_record(struct tracker *tracker, const struct record *record,
		   struct task **task);

/* RECORD_FORK, RECORD_FOUND, RECORD_COMM and RECORD_NAMESPACES. */
int task_update(struct tracker *tracker, const struct record *record);

/* Takes what any record of a task tells of its identity. */
int task_refresh(struct tracker *tracker, struct task *task,
		 const struct record *record);

/* Delivers the rest of the task's time. */
int task_exit(struct tracker *tracker, struct task *task, uint64_t time_ns);
/* The same for one whose exit we missed: its last stretch is unaccounted. */
int task_vanish(struct tracker *tracker, struct task *task, uint64_t time_ns);
void task_forget(struct tracker *tracker, struct task *task);

#endif
