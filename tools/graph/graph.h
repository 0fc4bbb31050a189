/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the diagnosis keeps of the stream: threads, the ways in which they wait, and
 * their latest sleeps. It grows with the number of threads and of distinct stacks,
 * and never with the number of sleeps. Members named "facts" are worked out anew for
 * each diagnosis; the others only ever add up.
 *
 * A thread's role is its name without the number: "worker-3" and "worker-12" have one
 * role. Its family is its process, with the other workers of the same parent. Its
 * home is the wait to which it returns for new work, such as accept().
 */
#ifndef GRAPH_GRAPH_H
#define GRAPH_GRAPH_H

#include "base/hash.h"
#include "cause/scope.h"
#include "cause/thresholds.h"
#include "graph/history.h"
#include "model/tasks.h"
#include "wait/classifier.h"

#define OCTAVE_COUNT 24
/* It ends a walk up a line of parents, which a corrupt file can make a cycle. */
#define GENERATION_LIMIT 8
/* The threads that exited last keep their whole history. */
#define EXITED_COUNT 256
#define WAKER_KIND_COUNT (WAKER_TIMER + 1)

/*
 * A weighted majority vote: finds, in constant space, the candidate with most of a
 * total.
 */
struct vote {
	const void *leader;
	double margin;
};

/* When a wait call's sleeps came, and how long they were up to their wake-ups. */
struct call_lengths {
	/* By length_octave(), times COUNT_ONE. */
	uint64_t counts[OCTAVE_COUNT];
	uint64_t first_end_ns;
	uint64_t last_start_ns;
};

/* A thread's sleeps that sampling passed over, which are all short. */
struct unsampled_sleeps {
	/* The sleeps that came one by one since the thread's last thread times. */
	uint64_t seen;
	uint64_t count;
	/* Of the first and the last stretch of thread times that had several. */
	uint64_t first_end_ns;
	uint64_t last_start_ns;
};

/* The wait sites of one role, one family and one user stack, whatever their objects. */
struct wait_call {
	UT_hash_handle hh;
	struct wait_call_key {
		uint64_t role, family;
		uint64_t user_frames; /* a hash */
	} key;
	/* Sleeps that ended, times COUNT_ONE. */
	uint64_t count;
	struct call_lengths lengths;

	/* A request was seen to wait here. */
	bool is_in_request;

	struct wait_call_facts {
		/* The object of all its sleeps that have one, if they agree. */
		const struct object *object;
		/* One of the connections that it made, or NULL. */
		const struct object *client;
		/* Of its sites with sleeps that ended; may be NULL. */
		const struct wait_site *largest;
		/* Of all its sites; and the part that timeouts ended. */
		uint64_t time_ns, timed_out_ns;
		bool has_objects;
		bool has_server_end;
		bool has_client_end;
		/*
		 * home: it is some thread's outermost wait. away: it comes between a
		 * thread's waits for work.
		 */
		bool home;
		bool away;
	} facts;
};

/* One way to wait: a stack and an object, for all threads of one role and family. */
struct wait_site {
	UT_hash_handle hh;
	struct wait_site_key {
		uint64_t role, family;
		const struct stack *stack;
		const struct object *object;
	} key;
	struct wait_call *call;
	struct wait wait;
	/* The key's, as wait_object() leaves it. */
	const struct object *object;
	/* As site_id.number. It counts up from 1, for those that are in the table. */
	uint32_t number;
	uint32_t threads;
	uint64_t time_ns;
	/* The time of the sleeps whose wake-up is known, and its part after that. */
	double timed_ns;
	double queued_ns;
	/* Sleeps that ended, times COUNT_ONE. */
	uint64_t count;
	uint64_t longest_ns;
	/* Those with SLEEP_UNASKED, and their time. */
	uint64_t unasked_count, unasked_ns;
	/* An estimate of its time in requests. */
	double request_ns;
	/* Those that no timeout is known to have ended, and their time. */
	uint64_t event_count;
	uint64_t event_ns;
	/*
	 * The time ended by a thread that had waited in the same way, and had then
	 * held the lock.
	 */
	uint64_t turn_ns;
	/* The time ended by such a thread that only passed its own wake-up on. */
	uint64_t passed_ns;
	/* Time ended by a thread of the target that did not start the sleeper. */
	uint64_t peer_ns;
	/* Time ended by a thread of the target, that came only as aggregates. */
	uint64_t summed_ns;
	/* Time for which a holder was seen, where no waker was. */
	uint64_t held_ns;
	/* Time ended from outside the target, and by which comm. */
	uint64_t outside_ns[WAKER_KIND_COUNT];
	struct vote external_waker;
	struct link *chains;
	/* Only while the stall log is thinned. */
	size_t long_waits;

	/* Set only in a site that stands for suspended tasks, and is not in the table. */
	const struct task_sum *suspended;

	/* The site is not a sleep, but the write that began some calls. It has no time. */
	bool is_caller;

	struct wait_site_facts {
		enum evidence evidence;
		enum verdict verdict;
		/* The part of time_ns that the report shows. */
		uint64_t shown_ns;
		/* Its time on a launched command's critical path. */
		double path_ns;
		/* The time of harmful waits that were waiting for this one. */
		double held_up_ns;
		/* Wake-ups that its threads performed, times COUNT_ONE. */
		uint64_t wakes;
		bool of_main_thread;
		bool has_stuck_request;
		/* It waits for the slow thread of a bottleneck, or is that thread's own. */
		bool awaits_stage, is_stage;
		struct group *group;
		struct wait_site *same_group;
		/* The part of shown_ns in the threads that its group holds up. */
		uint64_t counted_ns;
	} facts;
};

/* One thread's share of a wait site. */
struct thread_wait {
	/* Only the first site of a thread and stack is in the table. */
	UT_hash_handle hh;
	struct site_key {
		struct graph_task *task;
		const struct stack *stack;
	} key;
	struct thread_wait *same_stack;
	struct thread_wait *same_task;
	struct wait_site *wait_site;
	uint64_t time_ns;
	/* The part that came as aggregates, and is in no history. */
	uint64_t summed_ns;
	/* The part that samples stand for, beyond their own length. */
	uint64_t unplaced_ns;
	uint64_t count; /* times COUNT_ONE */
	/* The earliest end of its sleeps, and the latest start. */
	uint64_t first_end_ns;
	uint64_t last_start_ns;
	/* What cause_show() has been told since the last diagnosis. */
	uint64_t shown_ns;
	uint64_t shown_count;
};

struct graph_task {
	UT_hash_handle hh;
	UT_hash_handle by_tid;
	uint32_t id;
	uint32_t version;
	/* True once the stream has described the thread, and not only referred to it. */
	bool described;
	int32_t tid;
	int32_t inner_tid;
	const char *comm;
	/* A hash of comm, less its number. */
	uint64_t role;
	/* Equal for the threads of one process, and of the workers of one parent. */
	uint64_t family;
	struct graph_process *process;
	struct graph_task *same_process;
	struct graph_task *creator;
	uint64_t born_ns;
	uint64_t exit_ns;

	/* From the thread times. */
	uint64_t life_ns;
	uint64_t until_ns;
	uint64_t on_cpu_ns;
	uint64_t preempted_ns;
	uint64_t blocked_ns;
	uint64_t runqueue_ns;
	/* Parts of the blocked time that the capture left out. */
	uint64_t stopped_ns;
	int64_t filtered_ns; /* includes the above */

	struct unsampled_sleeps unsampled;

	/* Wake-ups that it performed, times COUNT_ONE. */
	uint64_t wakes;
	struct thread_wait *sites;
	struct thread_wait *last_site;
	/* For a link, which has no stack: by state D, and by who woke it. */
	struct wait_site *likely[2][2];

	struct sleep_history history;
	struct recent_samples *recent;
	/* The time for which it ran while a request's thread waited for it. */
	double helped_ns;
	/* It exited long ago, and its history is gone. */
	bool is_forgotten;
	/* The end of the latest chosen request that it had a part in. */
	uint64_t answered_ns;

	/* Its latest sleep that had a stack, joined across cuts. */
	struct latest {
		struct wait_site *wait_site;
		uint64_t start_ns;
		uint64_t end_ns;
		uint64_t length_ns; /* with any part before the window */
		uint64_t runqueue_ns;
		const char *waker_comm;
		enum waker_kind waker_kind;
		int32_t owner_tid;
		bool owner_is_thread; /* SLEEP_OWNER_IS_THREAD */
		bool unfinished;
	} latest;
	/* A sleep that is charged to its object's holder, but not yet. */
	struct sleep_entry pending;

	/* Its long waits for a CPU: how many, their time, and the latest's end. */
	uint64_t cpu_waits;
	uint64_t cpu_wait_ns;
	uint64_t cpu_wait_end_ns;
	/* Blocked time that has had its place in the history. */
	uint64_t traced_ns;

	/* The report's filters leave it out. */
	bool hidden;

	struct graph_task_facts {
		uint64_t idle_ns;
		/* A finding about loops counts its time. */
		bool is_held_up;
		/* It is a background thread: timeouts end its wait for work. */
		bool keeps_house;
		/* It has long been in a wait that is harmful by its kind, and still is. */
		bool is_hung;
		/* Scratch space for code that iterates over the threads. */
		uint32_t mark;
		struct wait_site *waiter;
	} facts;
};

static inline uint64_t graph_cgroup_hash(const char *cgroup)
{
	return cgroup ? XXH3_64bits(cgroup, strlen(cgroup)) : 0;
}

struct graph_process {
	UT_hash_handle hh;
	int32_t pid;
	char *command;
	uint64_t cgroup; /* by graph_cgroup_hash() */
	struct graph_process *next;
	struct graph_process *parent;
	struct graph_task *tasks;
	struct graph_task *leader;
	struct graph_task *last_exit;
	struct graph_task *last_child_exit;

	struct graph_process_facts {
		/* Its requests are measured, so they say what holds it up. */
		bool is_served;
		double path_ns;
		struct graph_process *first_child;
		struct graph_process *sibling;
		size_t row;
	} facts;
};

struct graph {
	struct classifier *classifier;
	/* Without its strings. */
	struct run_info info;
	struct cause_scope scope;
	/*
	 * Called for each sleep with a stack, once its waker or its object's holder
	 * is known.
	 */
	int (*on_sleep)(struct graph *graph, struct graph_task *task,
			const struct sleep_entry *entry);
	uint64_t now_ns;
	/* Some sleeps are missing from the histories. */
	bool partial;

	struct graph_task *tasks;
	/* The latest task of each tid. */
	struct graph_task *tids;
	/* By the low bits of the id: it spares most sleeps the table. */
	struct graph_task *recent[64];
	struct wait_site *wait_sites;
	struct wait_call *calls;
	struct thread_wait *sites;
	/* The latest process of each pid, and a list of all, newest first. */
	struct graph_process *pids;
	struct graph_process *processes;
	struct graph_task *exited[EXITED_COUNT];
	size_t exit_count;
	size_t history_room;
	size_t link_count;
	struct run_list *run_lists;
	size_t run_sum_count;

	/* Steps with no stack. */
	struct wait_site running;
	/* Another thread runs for a request, and then wakes the request's own. */
	struct wait_site helping;
	struct wait_site ready;
	struct wait_site unseen;
	struct wait_site filtered;
	struct wait_site stopped;
};

int graph_init(struct graph *graph);
void graph_deinit(struct graph *graph);

/* Each of these three creates what it does not find. NULL: out of memory. */
struct graph_task *graph_get_task(struct graph *graph,
				  const struct thread *thread);
struct graph_task *graph_get_waker(struct graph *graph,
				   const struct waker *waker);
struct thread_wait *graph_get_site(struct graph *graph, struct graph_task *task,
				   const struct sleep *sleep);

/* The same, for the stack at a call's write. */
struct wait_site *graph_get_caller(struct graph *graph,
				   const struct graph_task *task,
				   const struct stack *stack);

/* Each gives NULL if there is none. */
struct graph_task *graph_find_task(const struct graph *graph, uint32_t id);
struct thread_wait *graph_find_site(const struct graph *graph,
				    uint32_t thread_id,
				    const struct stack *stack,
				    const struct object *object);

int graph_thread_times(struct graph *graph,
		       const struct thread_times *thread_times);

/* Classifies every wait site again, with the names that frames have now. */
int graph_reclassify(struct graph *graph);

/* The launched command's main thread, or NULL. */
struct graph_task *graph_main_task(const struct graph *graph);

struct graph_task *graph_find_tid(const struct graph *graph, int32_t tid);

/* The holder of the object of its latest sleep, or NULL. */
struct graph_task *graph_owner(const struct graph *graph,
			       const struct graph_task *task);

/* Zeroes all facts, and sums those that need no judgement. */
void graph_reset_facts(struct graph *graph);

/* Whether two waits are for one lock, or for what is used as one. */
bool wait_sites_share_lock(const struct wait_site *a,
			   const struct wait_site *b);

/* Whether elder started task, at any remove, or is its main thread. */
bool task_descends(const struct graph_task *task,
		   const struct graph_task *elder);

static inline void vote_cast(struct vote *vote, const void *candidate,
			     double weight)
{
	if (vote->leader == candidate) {
		vote->margin += weight;
	} else if (vote->margin >= weight) {
		vote->margin -= weight;
	} else {
		vote->leader = candidate;
		vote->margin = weight - vote->margin;
	}
}

static inline bool wait_site_has(const struct wait_site *wait_site,
				 uint32_t traits)
{
	return wait_class(wait_site->wait.kind)->traits & traits;
}

/* Nothing if the interval is empty or backwards. */
static inline uint64_t elapsed(uint64_t from_ns, uint64_t to_ns)
{
	return to_ns > from_ns ? to_ns - from_ns : 0;
}

static inline double share(double part, double whole)
{
	return whole > 0 ? part / whole : 0;
}

static inline bool is_most(double part, double whole)
{
	return part > MOST_SHARE * whole;
}

static inline bool is_most_of(const struct wait_site *wait_site, double ns)
{
	return is_most(ns, (double)wait_site->time_ns);
}

/* For a count that is times COUNT_ONE. */
static inline bool is_loop(uint64_t count)
{
	return count >= LOOP_COUNT * COUNT_ONE;
}

static inline bool wait_site_has_turns(const struct wait_site *wait_site)
{
	return is_most((double)wait_site->turn_ns,
		       (double)elapsed(wait_site->passed_ns,
				       wait_site->time_ns));
}

/* A wait for another thread that mostly ends by its timeout is no more than a sleep. */
static inline bool wait_site_times_out(const struct wait_site *wait_site)
{
	return wait_site_has(wait_site, TRAIT_HOME) &&
	       is_most((double)wait_site->outside_ns[WAKER_TIMER],
		       (double)(wait_site->event_ns +
				wait_site->outside_ns[WAKER_TIMER]));
}

/* Each doubling of the length, from about 0.1 ms. */
static inline unsigned int length_octave(uint64_t ns)
{
	return MIN(63 - __builtin_clzll(ns >> 16 | 1), OCTAVE_COUNT - 1);
}

static inline uint64_t octave_start_ns(unsigned int octave)
{
	return octave ? 1ULL << (16 + octave) : 0;
}

/* The ends of the report's time range. */
static inline uint64_t graph_from_ns(const struct graph *graph)
{
	return graph->info.start_ns + graph->scope.from_ns;
}

static inline uint64_t graph_until_ns(const struct graph *graph)
{
	return graph->scope.until_ns ?
		       graph->info.start_ns + graph->scope.until_ns :
		       UINT64_MAX;
}

/* How much of an interval is inside that range. */
static inline uint64_t graph_overlap(const struct graph *graph,
				     uint64_t from_ns, uint64_t to_ns)
{
	return elapsed(MAX(from_ns, graph_from_ns(graph)),
		       MIN(to_ns, graph_until_ns(graph)));
}

#define for_each_task(task, graph)                           \
	for (struct graph_task *task = (graph)->tasks; task; \
	     task = task->hh.next)

#define for_each_wait_site(site, graph)                          \
	for (struct wait_site *site = (graph)->wait_sites; site; \
	     site = site->hh.next)

#define for_each_thread_wait(site, task)                     \
	for (struct thread_wait *site = (task)->sites; site; \
	     site = site->same_task)

/* An estimate may come out negative, or from a corrupt file absurd. */
static inline uint64_t whole_ns(double ns)
{
	return ns > 0 ? (uint64_t)(ns < 0x1p62 ? ns + 0.5 : 0x1p62) : 0;
}

#endif
