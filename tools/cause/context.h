/* SPDX-License-Identifier: GPL-2.0 */
/* The steps from the graph to a diagnosis, in their order, and what they share. */
#ifndef CAUSE_CONTEXT_H
#define CAUSE_CONTEXT_H

#include "cause/cause.h"
#include "cause/cpus.h"
#include "cause/limits.h"
#include "cause/sockets.h"
#include "graph/running.h"
#include "graph/tree.h"
#include "span/command.h"
#include "span/long_waits.h"
#include "span/request.h"

#define NAMES_LIMIT 4

/* The names of some threads, one for each role. */
struct name_list {
	const struct graph_task *tasks[NAMES_LIMIT];
	/* Threads of that role differ in their numbers. */
	bool numbered[NAMES_LIMIT];
	unsigned int count;
	bool has_more;
};

/* A vote among the parts of a time for which something is known. */
struct poll {
	struct vote vote;
	double cast_ns;
};

/* Equal chains, summed over the stacks that they pass through. */
struct chain_sum {
	UT_hash_handle hh;
	uint64_t key;
	unsigned int count;
	/* Of the largest part. A wait site is its link's, unless its time was shared out. */
	struct chain_hop {
		const struct link *link;
		const struct wait_site *wait_site;
	} hops[CHAIN_LIMIT];
	double largest_ns;
	struct vote tasks[CHAIN_LIMIT];
	/* The parts may differ in these; only the first step in its function. */
	struct name_list waiters;
	struct poll function;
	struct poll objects[CHAIN_LIMIT];
	double time_ns;
	double partial_ns;
};

/*
 * The wait sites that would make one finding: those of one lock, of one function, or
 * of one kind of wait in threads of one role.
 */
struct group {
	UT_hash_handle hh;
	struct group_key {
		uint64_t family, role;
		const struct object *object;
		const char *function;
		uint32_t kind;
		uint16_t is_harmful, times_out;
	} key;
	/* A list through facts.same_group. */
	struct wait_site *sites, *largest;
	uint64_t all_ns;
	/* The two largest chains that do not end in a wait for a CPU. */
	const struct chain_sum *chain_sum, *second_chain_sum;
	/*
	 * The time of the chains that end in a wait for a CPU, and the time of all
	 * chains.
	 */
	double queued_ns, routed_ns;

	/* The threads that the group's waits hold up. */
	struct group_load {
		uint32_t threads, main_threads;
		uint64_t time_ns, busy_ns, life_ns;
		/*
		 * Times COUNT_ONE. A turn is one pass of a thread's loop. A thread
		 * that never waits for work makes one turn.
		 */
		uint64_t count, turns;
		/* The part of time_ns that came after the wake-ups. */
		double woken_ns;
		struct name_list names;
		struct graph_task *worst;
		uint64_t worst_ns;
		/* Of the thread that is being summed. */
		uint64_t task_ns, task_count;
	} load;
	/* Its time in the threads' spans, with that of the groups that its finding explains. */
	double held_ns;
	/* Another finding about threads already reports this group. */
	bool explained;
	/* That other finding is about a lock or a queue. */
	bool is_under_contention;
};

/* One wait site's part of a finding. */
struct burden {
	struct wait_site *wait_site;
	double ns;
};

struct burden_list {
	ARRAY(struct burden) burdens;
};

/* Two waits for one thread that itself hardly ever waits for others. */
struct stage {
	struct wait_site *waits[2];
	const struct link *slow;
};

struct analysis_ctx {
	struct graph *graph;
	struct stall_log *stalls;
	struct request_spans *requests;
	const struct cpu_sums *cpus;
	const struct limit_log *limits;
	const struct socket_sums *sockets;
	struct cause_extras shown;
	struct diagnosis *diagnosis;
	/* The part of the window that the report is about. */
	uint64_t range_ns;
	struct critical_path path;
	/* What findings about threads are a share of: SPANS_COMMAND or SPANS_LOOPS. */
	enum span_kind spans;
	/* A wait was left unknown as it may be a long poll. */
	bool has_long_poll;
	/* The launched command calls a listener of its own. */
	bool serves_itself;
	ARRAY(struct stage) stages;
	struct chain_sum *chain_sums;
	struct group *groups;
	/* One for each of shown.suspended. */
	struct wait_site *suspended;
};

/* A failure is noted in the diagnosis. The steps go on after one, to no harm. */
#define ctx_check(ctx, error) ((ctx)->diagnosis->out_of_memory |= (error) != 0)
#define ctx_push(ctx, array, value) ctx_check(ctx, array_push(array, value))

/* The steps. Each verdict is set once, in verdicts_decide(), and only read after that. */
void stages_find(struct analysis_ctx *ctx);
void verdicts_decide(struct analysis_ctx *ctx);
void stalls_report(struct analysis_ctx *ctx);
void hangs_report(struct analysis_ctx *ctx);
void listeners_report(struct analysis_ctx *ctx);
void waterfalls_report(struct analysis_ctx *ctx);
void groups_collect(struct analysis_ctx *ctx);
void chain_sums_collect(struct analysis_ctx *ctx);
void loads_collect(struct analysis_ctx *ctx);
void stuck_report(struct analysis_ctx *ctx);
void processes_report(struct analysis_ctx *ctx);
void child_report(struct analysis_ctx *ctx);
void stages_report(struct analysis_ctx *ctx);
void suspended_report(struct analysis_ctx *ctx);
void loads_report(struct analysis_ctx *ctx);
void running_report(struct analysis_ctx *ctx);
void cpus_report(struct analysis_ctx *ctx);
void requests_report(struct analysis_ctx *ctx);
void findings_rank(struct analysis_ctx *ctx);
void sockets_report(struct analysis_ctx *ctx);
void chain_sums_report(struct analysis_ctx *ctx);
enum clearance clearance_find(const struct analysis_ctx *ctx);

static inline bool time_matters(const struct analysis_ctx *ctx, double ns)
{
	return ns >= NOTICED_NS && ns >= SMALL_SHARE * (double)ctx->range_ns;
}

static inline bool range_is_whole(const struct analysis_ctx *ctx)
{
	return ctx->range_ns >= ctx->diagnosis->window_ns;
}

/* What a wait's own kind, object, frames and wakers show, apart from who waited for it. */
enum evidence own_evidence(struct analysis_ctx *ctx,
			   const struct wait_site *wait_site);

/*
 * Whether the wait is for something that other threads hold, and not part of the work
 * itself.
 */
bool wait_is_contention(enum wait_kind kind);
/*
 * Whether a cause that takes ns in all, over that many spans, is worth a finding.
 * waiters is how many threads or requests it keeps waiting on average. It is 0 for
 * ordinary work, which is a finding only if it exceeds --slow.
 */
bool cost_matters(const struct analysis_ctx *ctx, double ns, double spans,
		  double waiters);

/* Marks a wait site's group as reported by another finding, and gives its held_ns. */
double group_explain(const struct wait_site *wait_site, double by_ns);
/* Fills in the subject's wait, its details, and with a group the chains. task may be NULL. */
void finding_describe(struct analysis_ctx *ctx, struct finding *finding,
		      const struct group *group, const struct burden_list *list,
		      const struct graph_task *task);
void burdens_add(struct analysis_ctx *ctx, struct burden_list *list,
		 struct wait_site *wait_site, double ns);

/* wait_site may be NULL. */
struct site_id site_id_of(const struct wait_site *wait_site);
/* All of one finding's sites must be added before the next finding's first. */
void finding_add_site(struct analysis_ctx *ctx, struct finding *finding,
		      const struct wait_site *wait_site);

/* all_ns is what its share is of. */
struct time_part time_part_of(struct analysis_ctx *ctx,
			      const struct span_part *part, double all_ns);

/* The time for which a listener's handlers were suspended tasks, if it can be its requests'. */
struct handler_waits {
	double ns;
	/* The last verdict whose waits count. */
	enum verdict last;
	/* Most of those waits hold work up. */
	bool contend;
};

struct handler_waits suspended_sum_handlers(const struct analysis_ctx *ctx,
					    const struct listener *listener);
/*
 * Makes one request's step unknown if those waits say more about it than its own kind
 * does, and gives true if so. A goroutine that waits for a mutex may go on when another's
 * timer runs out. Samples of tasks correct that in the sums, but cannot for one request.
 */
bool handlers_withhold(const struct handler_waits *waits,
		       struct span_part_key *key);
/*
 * Divides the time that the kernel's log of steps left unexplained among the
 * handlers' suspended tasks.
 */
void suspended_fill_parts(struct analysis_ctx *ctx,
			  const struct listener *listener,
			  struct span_parts *parts);
/* Adds what tasks show to a finding whose largest wait site that is. */
void suspended_describe(struct analysis_ctx *ctx, struct finding *finding,
			const struct wait_site *site);

/* Gives each call's stack the program's own function that made the call, or none. */
void callers_name(struct analysis_ctx *ctx);
/* Charges calls that got no stack to the callers of similar calls that did. */
void callers_spread(struct span_parts *parts);

/* The listener or the upstream that the report shows at that address, or NULL. */
const struct endpoint_sum *upstream_find(const struct analysis_ctx *ctx,
					 const char *address);
/* The upstream from which the site reads, or NULL. */
const struct endpoint_sum *upstream_awaited(const struct analysis_ctx *ctx,
					    const struct wait_site *wait_site);
const struct endpoint_sum *
upstream_listener(const struct analysis_ctx *ctx,
		  const struct endpoint_sum *upstream);
/*
 * Where one process's requests wait for calls to another, makes the callee's finding
 * stand for both.
 */
void findings_cross_processes(struct analysis_ctx *ctx);
void queue_describe(struct analysis_ctx *ctx, struct finding *finding,
		    const struct listener *listener,
		    const struct burden_list *keepers);
void stuck_requests_report(struct analysis_ctx *ctx,
			   const struct listener *listener);

/* What the readings of the CPUs' load show to have kept that many threads from a CPU. */
struct cpu_causes cpu_causes_of(struct analysis_ctx *ctx,
				const struct cpu_sums *sums, uint32_t threads,
				bool crowded);

struct chain chain_sum_chain(struct analysis_ctx *ctx,
			     const struct chain_sum *chain_sum);

void names_add(struct name_list *names, const struct graph_task *task);
/* "http, worker-*" */
struct actor actor_of_names(struct analysis_ctx *ctx,
			    const struct name_list *names);
/* The same, with the common name of all the threads of each role in it. */
struct actor actor_of_roles(struct analysis_ctx *ctx, struct name_list names);
struct actor actor_of_task(struct analysis_ctx *ctx,
			   const struct graph_task *task);
struct actor actor_of_process(struct analysis_ctx *ctx,
			      const struct graph_process *process);

/* With no task, the step has no actor. */
struct step step_of(struct analysis_ctx *ctx, const struct graph_task *task,
		    const struct wait_site *wait_site);
/* The same, where "running" has not been told apart from "ready". */
struct step step_in_chain(struct analysis_ctx *ctx,
			  const struct graph_task *task,
			  const struct wait_site *wait_site);
/* Makes a step name the function that tells its waits from others, with its line. */
void step_name_function(const struct analysis_ctx *ctx, struct step *step,
			const struct burden_list *list);
struct step step_with_function(const struct analysis_ctx *ctx, struct step step,
			       const struct wait_site *wait_site);

/* Lists of on-CPU samples, joined. See struct run_key. */
struct samples {
	ARRAY(const struct run_sum *) sums;
};

void samples_add(struct analysis_ctx *ctx, struct samples *samples,
		 const void *context, uint64_t tag);
/* Gives a step the function that the samples were in, if any has most. It frees them. */
void step_name_code(struct analysis_ctx *ctx, struct step *step,
		    struct samples *samples);
/* The same with one list, if the step is of running. */
struct step step_of_running(struct analysis_ctx *ctx, struct step step,
			    const void *context, uint64_t tag);

/* Only a timer's caller tells its sites apart, as programs sleep through one helper. */
static inline const char *wait_named_caller(const struct wait *wait)
{
	return wait->kind == WAIT_TIMER ? wait->caller : NULL;
}

/* What woke a wait site's sleeps from outside the target, if mostly one thing did. */
struct outside_waker outside_waker_of(const struct wait_site *wait_site);

#endif
