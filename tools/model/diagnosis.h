/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What cause/ makes of a run, as data. output/sentences/ then fills in the members
 * that are marked "words". Strings hold a target's bytes, and may be NULL unless it
 * says otherwise.
 */
#ifndef MODEL_DIAGNOSIS_H
#define MODEL_DIAGNOSIS_H

#include "base/array.h"
#include "base/duration.h"
#include "model/stream.h"
#include "model/wait.h"

/* One thread, or several that go by one name. */
struct actor {
	const char *name; /* never NULL; a command line for a process */
	int32_t pid; /* 0 for several */
	int32_t tid;
};

/* Why a step has no more to say than its kind of wait. */
enum step_doubt {
	STEP_CERTAIN,
	/* It is WAIT_RUNNING, in a thread that was often preempted. */
	STEP_MAY_BE_READY,
	STEP_NO_STACK,
	STEP_FILTERED,
};

/* Someone doing something. */
struct step {
	struct actor actor;
	struct wait wait;
	const char *object;
	/* It also stands for waits on other objects. */
	bool has_other_objects;
	/* The object is a connection that the process accepted. */
	bool awaits_client;
	/* The global lock is Ruby's, and not Python's. */
	bool awaits_gvl;
	/* The object has only an address, which is left out of sentences. */
	bool is_address;
	/* It could have been woken, but mostly sat out its timeout. */
	bool times_out;
	enum step_doubt doubt;
	/* The function is a helper, so its caller is named too. */
	bool names_caller;
	/* Of the last function that is named. The line may be 0. */
	const char *source;
	uint32_t line;
	/* For a suspended task: what says more than the kind does. */
	const char *activity;
	/* Words: "waiting for mutex cache_lock at lookup()" */
	const char *doing;
};

/* What ended a wait from outside the target. WAKER_UNKNOWN if nothing is to be said. */
struct outside_waker {
	enum waker_kind kind;
	const char *comm;
};

#define CHAIN_LIMIT 6

/* Each step waited for the next, at the same time. The last is the cause. */
struct chain {
	struct step steps[CHAIN_LIMIT];
	unsigned int count;
	/* What woke the last step; and in words, such as "an interrupt". */
	struct outside_waker waker;
	const char *ended_by;
	uint64_t time_ns;
	/* The part of the first step's wait that it explains. */
	double share;
	/* It rests on samples, or on a history that did not reach back. */
	bool partial;
	/* The second step is known to have held the first's lock. */
	bool held;
};

/* What kept threads from the CPUs. Each member is 0 unless it was a cause. */
struct cpu_causes {
	uint32_t quota; /* in thousandths of a CPU */
	uint32_t allowed_cpus, online_cpus;
	double stolen_share, others_share;
	const char *neighbours[NEIGHBOUR_COUNT];
	bool competed;
};

/* The cgroup's limits that made threads wait. Each is LIMIT_NONE unless it did. */
struct limit_causes {
	struct limit memory, io;
	/* The wait is for pages that the memory limit had evicted, and not in reclaim. */
	bool evicts;
};

/* Sleeps that are alike, by number; 0 is none. Threads and suspended tasks are numbered apart. */
struct site_id {
	uint32_t number;
	bool is_task;
};

/* Some of the requests' time, or of one request's. */
struct time_part {
	enum part_kind kind;
	/* Its kind of wait counts only for a PART_SLEEP. It has no actor. */
	struct step step;
	const char *upstream;
	/* One of the sites where that time passed. */
	struct site_id site;
	double share;
	bool estimated;
	const char *text; /* words */
};

/* The largest first; for one request, in order of time. The shares add up to 1. */
struct time_parts {
	struct time_part *items;
	size_t count;
	/* The latency of the requests that they are of; 0 for a single request. */
	uint64_t mean_ns;
};

struct listener_summary {
	const struct endpoint_sum *sum;
	struct time_parts parts, slow_parts, usual_parts;
	/* The latency from which a request is among the slow ones. */
	uint64_t slow_from_ns;
	/* They are far slower than the median. If not, the usual ones include them. */
	bool has_tail;
	/* The open requests that a hang accounts for. */
	uint32_t stuck;
};

struct request_summary {
	const struct endpoint *endpoint;
	int64_t start_ns; /* from the start of the window */
	uint64_t time_ns;
	bool unfinished;
	struct time_parts steps;
};

/* One way in which requests, or the threads that they wait for, spend time. */
struct activity {
	struct time_part part; /* it has no share */
	const struct stack *stack; /* may be NULL */
	/* For a call: the profiled listener that answers it, or NULL. */
	const struct endpoint_sum *callee;
};

/* A stretch of one request, or several that are alike. Threads are ids in the stream, or 0. */
struct waterfall_step {
	uint32_t activity; /* in diagnosis.activities */
	uint32_t thread_id;
	/* As in struct request_part. */
	uint32_t count;
	uint64_t from_ns, to_ns, time_ns;
	/* For awaited_ns of its time, which may be 0, it waited for another thread's activity. */
	uint64_t awaited_ns;
	uint32_t awaited_id, awaited_activity;
	bool awaited_others;
	/* For a call: the request that it became in another profiled process, or NULL. */
	const struct waterfall *callee;
};

/* One request, step by step. */
struct waterfall {
	const struct endpoint_sum *listener;
	int64_t start_ns; /* from the start of the window */
	uint64_t time_ns;
	/* The requests' time that it stands for, which may be 0. */
	uint64_t weight_ns;
	bool unfinished;
	/* In diagnosis.waterfall_steps, in order of time. */
	size_t first_step, step_count;
};

#define for_each_waterfall_step(step, diagnosis, waterfall)                \
	for (struct waterfall_step *step =                                 \
		     (diagnosis)->waterfall_steps.items +                  \
		     (waterfall)->first_step,                              \
				   *end_ = step + (waterfall)->step_count; \
	     step < end_; step++)

enum finding_kind {
	FINDING_DEADLOCK,
	FINDING_WAIT,
	FINDING_CHILD,
	FINDING_BOTTLENECK,
	FINDING_CPUS,
	FINDING_QUEUE,
	FINDING_HANG,
	FINDING_RUNNING,
};

/* The pieces of work that a finding's share is of. */
enum span_kind {
	SPANS_LOOPS,
	SPANS_COMMAND,
	SPANS_REQUESTS,
	SPANS_SLOW_REQUESTS,
	/* Requests that are still open, and far older than the usual. */
	SPANS_STUCK_REQUESTS,
};

#define OBJECTS_NAMED 3
#define FUNCTIONS_NAMED 4
#define LINEAGE_NAMED 3

/* The more that a FINDING_WAIT or a FINDING_HANG says of its subject. */
struct wait_details {
	/* The largest first. One more than are named means that there are others. */
	const char *objects[OBJECTS_NAMED + 1];
	/* Empty if one function has all of the wait. */
	struct function_share {
		const char *function, *caller;
		double share;
	} functions[FUNCTIONS_NAMED];
	uint64_t sleeps;
	/* Each thread is a process's main one; they spend a part of their life idle. */
	bool are_processes, have_idle_time;
	struct outside_waker waker;
	/* What else the thread that ended the wait was doing. May be empty. */
	struct chain second_chain;
	/* The part of the wait for which a thread had been woken, and had no CPU. */
	double ready_share;
	bool awaits_saturated_pool;
	/* A collection within a safepoint, or what other suspended tasks did. */
	struct step meanwhile;
	uint64_t meanwhile_ns;
	/* For suspended tasks: how many were in the wait, on average, and task_noun(). */
	double tasks;
	const char *task_noun;
	/* If the threads are still in the wait: for how long, and their stack. */
	uint64_t stuck_ns;
	const struct stack *stack;
};

enum queue_cause {
	QUEUE_UNEXPLAINED,
	QUEUE_BUSY_WORKERS,
	QUEUE_IDLE_CONNECTIONS,
};

/* The more that a finding about requests says. */
struct request_details {
	const struct endpoint_sum *listener;
	enum part_kind kind;
	/* How many requests the spans are. */
	double count;
	/* The subject's own time. The finding's also has that of what it explains. */
	uint64_t own_ns;
	/* How many others waited behind it in an event loop, on average. */
	double behind;
	/* For running: it was in so many threads beside the requests' own. */
	uint32_t helpers;
	bool estimated;
	/* For calls, and for a queue for an upstream's connections. */
	const char *address;
	const struct endpoint_sum *upstream;
	uint32_t other_upstreams;
	double calls_in_series;
	uint64_t call_ns;
	/* For a queue: the subject is what kept the workers, for this share of its time. */
	enum queue_cause queue;
	double keeper_share;
	uint32_t unread;
	/* The listeners whose requests wait for this one's, nearest first. */
	const struct endpoint_sum *callers[CHAIN_LIMIT];
};

struct finding {
	enum finding_kind kind;
	/* Words: the first sentences, and any that do not fit in those. */
	const char *text, *detail;
	struct step subject;
	/* One of the processes that it is about, or 0. */
	int32_t pid;
	uint32_t threads;
	uint64_t time_ns;
	/* What the sentence gives time_ns as a share of. */
	uint64_t of_ns;
	/* The spans' time that the cause holds, which ranks it, and its share of them. */
	enum span_kind spans;
	double held_ns;
	double share;
	/* In diagnosis.finding_sites: the sleeps that it is about. There may be none. */
	size_t first_site, site_count;
	/* From the subject to the cause, or round a deadlock. May be empty. */
	struct chain chain;
	/* The upstream from which the subject waited for data, or NULL. */
	const struct endpoint_sum *awaited_upstream;

	struct wait_details wait;
	struct request_details requests;
	struct socket_details socket;
	struct limit_causes limits;
	/* FINDING_CPUS: how many the threads wanted, and why they got fewer. */
	double wanted_cpus;
	struct cpu_causes cpus;
	/* FINDING_CHILD: its parent and so on. FINDING_DEADLOCK: the last step's holder. */
	struct actor others[LINEAGE_NAMED];
	/* FINDING_BOTTLENECK: the two waits for the subject. */
	struct timed_step {
		struct step step;
		uint64_t time_ns;
	} stages[2];
};

/* No shorter wait is a stall, unless run_info says so. */
#define STALL_LEAST_NS (50 * NS_PER_MS)

/* One thread's wait in a stall. */
struct stall_part {
	uint32_t thread_id;
	int32_t tid;
	uint64_t start_ns; /* from the start of the window */
	uint64_t time_ns;
};

struct stall {
	uint64_t start_ns; /* from the start of the window */
	uint64_t realtime_ns; /* of the start; 0 if it is not known */
	uint64_t time_ns;
	uint32_t threads;
	const char *text; /* words */
	struct step subject;
	/* The subject's own wait, and how many threads waited in the same way. */
	uint64_t subject_ns;
	uint32_t alike_threads;
	bool are_processes;
	/* Those that are neither among them, nor in the chain. */
	uint32_t other_threads;
	/* May be empty. Its time is the part of the subject's wait that it explains. */
	struct chain chain;
	uint32_t chain_ids[CHAIN_LIMIT]; /* of each step's thread */
	struct outside_waker waker;
	struct cpu_causes cpus;
	struct socket_details socket;
	struct limit_causes limits;
	/* The subject is a timer, whose time includes any wait for a CPU after it. */
	bool may_be_late;
	bool subject_unfinished, is_deadlock;
	/* In diagnosis.stall_parts, the longest first. */
	size_t first_part;
	size_t part_count;
	/* The same for stalls with one cause; how many those are; their period, if steady. */
	uint32_t cause;
	uint32_t occurrences;
	uint64_t period_ns;
	bool unfinished;
};

/* A thread that was blocked from the start of the window to its end. */
struct stuck_thread {
	struct step step;
	enum verdict verdict;
	int32_t owner_tid;
};

struct process_summary {
	struct actor actor;
	const char *command; /* in full */
	int32_t parent_pid;
	unsigned int depth;
	uint64_t start_ns; /* from the start of the window */
	uint64_t elapsed_ns;
	uint64_t on_cpu_ns;
	/* With its descendants'. Over elapsed_ns, that is its parallelism. */
	uint64_t tree_on_cpu_ns;
};

/* What can be said of a run with no finding and no stall. */
enum clearance {
	/* It has one, or too little was seen. */
	CLEAR_UNSAID,
	CLEAR_NOTHING_HELD,
	CLEAR_TOO_LITTLE,
	CLEAR_UNJUDGED,
	CLEAR_NO_SPANS,
	CLEAR_PARALLEL,
	/* Of several listeners, the one with the later of these three is told of. */
	CLEAR_REQUESTS_QUICK,
	CLEAR_REQUESTS_UNSEEN,
	CLEAR_REQUESTS_UNEXPLAINED,
	CLEAR_REQUESTS_OPEN,
	CLEAR_LONG_POLL,
};

struct diagnosis {
	/* Holds its strings. */
	struct pool *pool;
	bool out_of_memory;
	uint64_t window_ns;
	uint64_t slow_ns;
	bool has_cpu_time;
	/* By the time that each holds, the largest first. */
	ARRAY(struct finding) findings;
	ARRAY(struct site_id) finding_sites;
	enum clearance clearance;
	const char *all_clear; /* words */
	/* What a program ran that kept several CPUs busy. Otherwise it has no actor. */
	struct step parallel;
	ARRAY(struct chain) chains;
	ARRAY(struct stuck_thread) stuck;
	/* The ids of the threads that hang, and the age of the oldest hang, or 0. */
	ARRAY(uint32_t) hung_threads;
	uint64_t hang_ns;
	/* The longest first. */
	ARRAY(struct stall) stalls;
	ARRAY(struct stall_part) stall_parts;
	/* One for each that the report shows, in its order. */
	ARRAY(struct listener_summary) listeners;
	/* The slowest first. */
	ARRAY(struct request_summary) requests;
	/* Only with cause_scope.requests_kept. In order of arrival. */
	ARRAY(struct waterfall) waterfalls;
	ARRAY(struct waterfall_step) waterfall_steps;
	ARRAY(struct activity) activities;

	/* The rest is for a launched command only. The longest step first. */
	ARRAY(struct timed_step) path;
	/* The elapsed time, of which the steps leave out the smallest parts. */
	uint64_t path_ns;
	bool path_partial;
	/* Each process is followed by its descendants. */
	ARRAY(struct process_summary) processes;
};

/* Leaves it all zeroes. */
void diagnosis_deinit(struct diagnosis *diagnosis);

/* The result lives as long as the diagnosis. Out of memory, it is "" and the flag is set. */
__printf(2, 3) const char *diagnosis_printf(struct diagnosis *diagnosis,
					    const char *format, ...);

static inline const char *step_named_caller(const struct step *step)
{
	return step->names_caller ? step->wait.caller : NULL;
}

/* An order in which steps that read the same, but for their actors, are equal. */
int step_compare(const struct step *a, const struct step *b);

#endif
