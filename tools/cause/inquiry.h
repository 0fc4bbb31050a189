/* SPDX-License-Identifier: GPL-2.0 */
/* The steps from the model to a diagnosis, in their order, and what they share. */
#ifndef CAUSE_INQUIRY_H
#define CAUSE_INQUIRY_H

#include "base/duration.h"
#include "base/macros.h"
#include "cause/chain.h"
#include "model/diagnosis.h"
#include "cause/path.h"

/* So many sleeps make a loop. */
#define LOOP_COUNT (5 * COUNT_ONE)
/* A finding must explain this much of the window, and this much time. */
#define FINDING_SHARE 0.1
#define FINDING_LEAST_NS (50 * NS_PER_MS)

struct hop {
	const struct link *link;
	/* The link's own, unless its time has been shared out. */
	const struct spot *spot;
};

/* Equal chains, summed over the stacks that they pass through. */
struct route {
	UT_hash_handle hh;
	uint64_t key;
	unsigned int count;
	/* Of the largest part. */
	struct hop hops[CHAIN_LIMIT];
	double largest_ns;
	struct vote tasks[CHAIN_LIMIT];
	double time_ns;
	double partial_ns;
};

/* Harmful spots that make one finding. */
struct group {
	UT_hash_handle hh;
	struct group_key {
		uint64_t kind;
		const struct object *object;
		const char *function;
		const char *caller;
		uint64_t role;
	} key;
	struct spot *largest;
	uint64_t all_ns;
	/* Of the threads that it weighs on. */
	uint32_t threads;
	uint32_t main_threads;
	uint64_t time_ns;
	uint64_t count; /* times COUNT_ONE */
	uint64_t busy_ns;
	uint64_t life_ns;
	struct task *worst;
	uint64_t worst_ns;
	/* Of the thread that is being summed. */
	uint64_t task_ns;
	uint64_t task_count;
	/* The two largest chains that do not end in a wait for a CPU. */
	const struct route *route;
	const struct route *second_route;
	/* The time of those that do, and of all. */
	double queued_ns;
	double routed_ns;
	/* Its own time, and that of the groups that its finding explains. */
	uint64_t weight_ns;
	bool explained;
};

struct inquiry {
	struct model *model;
	struct diagnosis *diagnosis;
	/* Holds the diagnosis's sentences. */
	struct pool *words;
	/* The first failure. The steps go on after one, to no harm. */
	int error;
	struct path path;
	struct route *routes;
	struct group *groups;
};

void verdicts_decide(struct inquiry *inquiry);
void groups_collect(struct inquiry *inquiry);
void routes_collect(struct inquiry *inquiry);
void stuck_report(struct inquiry *inquiry);
void processes_report(struct inquiry *inquiry);
void limits_report_child(struct inquiry *inquiry);
void groups_report(struct inquiry *inquiry);
void limits_report(struct inquiry *inquiry);
void routes_report(struct inquiry *inquiry);

#define inquiry_push(inquiry, array, value)         \
	do {                                        \
		if (array_push(array, value))       \
			(inquiry)->error = -ENOMEM; \
	} while (0)

static inline bool inquiry_matters(const struct inquiry *inquiry, double ns)
{
	return ns >= FINDING_LEAST_NS &&
	       ns >= FINDING_SHARE * (double)inquiry->diagnosis->window_ns;
}

static inline double share(double part, double whole)
{
	return whole > 0 ? part / whole : 0;
}

/* A whole number from 0 to 100. */
static inline int percent(double part, double whole)
{
	return (int)whole_ns(100 * MIN(share(part, whole), 1));
}

/* Keeps the findings in order of weight, the earlier first among equals. */
void inquiry_add(struct inquiry *inquiry, const struct finding *finding,
		 double weight);

/* Marks the finding on a spot as told by another, and returns its time. */
uint64_t group_explain(const struct spot *spot, double by_ns);

struct chain route_chain(struct inquiry *inquiry, const struct route *route);

/* The result lives as long as the diagnosis, and is "" when out of memory. */
__printf(2, 3) const
	char *say(struct inquiry *inquiry, const char *format, ...);

/* "worker (1234)", or for several "worker (several)". */
const char *say_actor(struct inquiry *inquiry, const struct actor *actor);

/* What woke a spot's sleeps from outside the target, if mostly one thing did. */
const char *say_outsider(struct inquiry *inquiry, const struct spot *spot);

/* "waiting for mutex cache_lock at lookup()". The object may be NULL. */
const char *say_doing(struct inquiry *inquiry, const struct wait *wait,
		      const char *object);

/* The same for a step, where "running" has not been told apart from "ready". */
const char *say_step(struct inquiry *inquiry, const struct task *task,
		     const struct spot *spot);

struct actor actor_of_task(struct inquiry *inquiry, const struct task *task);
struct actor actor_of_process(struct inquiry *inquiry,
			      const struct process *process);
struct step step_of(struct inquiry *inquiry, const struct task *task,
		    const struct spot *spot);

#endif
