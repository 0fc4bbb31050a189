// SPDX-License-Identifier: GPL-2.0
#include "cause/limits.h"

#include <string.h>

#include "cause/thresholds.h"
#include "wait/limits.h"

/* Beyond this many periods, the older half is dropped. */
#define PERIOD_MAX 4096
/* The most that one tick's hits can lie behind those that they continue. */
#define RECENT_PERIODS 64

/* Some waits of one kind by one process, somewhere between two times. */
struct limited_wait {
	enum wait_kind kind;
	int32_t pid;
	uint64_t from_ns, to_ns, time_ns;
};

int limit_log_add(struct limit_log *log, const struct limit_hit *hit)
{
	struct limit_period period = { hit->limit,
				       graph_cgroup_hash(hit->cgroup),
				       hit->thrashed, .to_ns = hit->span_ns };

	if (array_push(&log->periods, period))
		return -ENOMEM;
	log->untimed++;
	return 0;
}

static bool is_same_limit(const struct limit_period *a,
			  const struct limit_period *b)
{
	return a->cgroup == b->cgroup && a->limit.kind == b->limit.kind &&
	       a->limit.value == b->limit.value;
}

static bool extend(struct limit_period *periods, size_t count,
		   const struct limit_period *next)
{
	for (size_t i = count; i-- && count - i <= RECENT_PERIODS;) {
		if (is_same_limit(&periods[i], next) &&
		    periods[i].thrashed == next->thrashed &&
		    periods[i].to_ns >= next->from_ns) {
			periods[i].to_ns = next->to_ns;
			return true;
		}
	}
	return false;
}

void limit_log_progress(struct limit_log *log, uint64_t now_ns)
{
	struct limit_period *periods = log->periods.items;
	size_t count = log->periods.count - log->untimed;

	for (size_t i = count; i < log->periods.count; i++) {
		struct limit_period next = periods[i];

		next.from_ns = elapsed(next.to_ns, now_ns);
		next.to_ns = now_ns;
		if (!extend(periods, count, &next))
			periods[count++] = next;
	}
	if (count > PERIOD_MAX) {
		memmove(periods, periods + count - PERIOD_MAX / 2,
			PERIOD_MAX / 2 * sizeof(*periods));
		count = PERIOD_MAX / 2;
	}
	log->periods.count = count;
	log->untimed = 0;
}

void limit_log_deinit(struct limit_log *log)
{
	array_deinit(&log->periods);
}

/* A memory limit makes a thread wait for the disk only by evicting what it needs. */
static bool can_explain(const struct limit_period *period, enum wait_kind kind)
{
	return wait_limits(kind) & BIT(period->limit.kind) &&
	       (!limit_is_on_memory(period->limit.kind) ||
		kind == WAIT_MEMORY || period->thrashed);
}

/* The limit of those kinds that was hit for most of the wait's time, if any. */
static struct limit limit_behind(const struct limit_log *log,
				 const struct graph *graph,
				 const struct limited_wait *wait,
				 bool on_memory)
{
	const struct graph_process *process = hash_find(graph->pids, wait->pid);
	struct limit latest[LIMIT_KIND_COUNT] = {};
	uint64_t hit_ns[LIMIT_KIND_COUNT] = {};
	enum limit_kind best = LIMIT_NONE;

	for (size_t i = 0; process && i < log->periods.count - log->untimed;
	     i++) {
		const struct limit_period *period = &log->periods.items[i];
		enum limit_kind kind = period->limit.kind;
		uint64_t ns = elapsed(MAX(period->from_ns, wait->from_ns),
				      MIN(period->to_ns, wait->to_ns));

		if (!ns || period->cgroup != process->cgroup ||
		    limit_is_on_memory(kind) != on_memory ||
		    !can_explain(period, wait->kind))
			continue;
		latest[kind] = period->limit;
		hit_ns[kind] += ns;
		if (hit_ns[kind] > hit_ns[best])
			best = kind;
	}
	if ((double)hit_ns[best] <
	    MOST_SHARE * (double)MIN(wait->time_ns,
				     elapsed(wait->from_ns, wait->to_ns)))
		best = LIMIT_NONE;
	return latest[best];
}

/* It is the last step of a chain that waits for the disk. */
static struct limit_causes causes_of(const struct limit_log *log,
				     const struct graph *graph,
				     const struct step *subject,
				     const struct chain *chain,
				     struct limited_wait wait)
{
	if (chain->count > 1) {
		subject = &chain->steps[chain->count - 1];
		wait.time_ns = chain->time_ns;
	}
	wait.kind = subject->wait.kind;
	wait.pid = subject->actor.pid ?: wait.pid;
	return (struct limit_causes){
		.memory = limit_behind(log, graph, &wait, true),
		.io = limit_behind(log, graph, &wait, false),
		.evicts = wait.kind != WAIT_MEMORY,
	};
}

static struct limited_wait wait_in_range(const struct graph *graph, int32_t pid,
					 uint64_t time_ns)
{
	return (struct limited_wait){
		.pid = pid,
		.from_ns = MAX(graph_from_ns(graph), graph->info.start_ns),
		.to_ns = MIN(graph_until_ns(graph), graph->now_ns),
		.time_ns = time_ns
	};
}

bool limit_holds(const struct limit_log *log, const struct graph *graph,
		 enum wait_kind kind, int32_t pid, uint64_t time_ns)
{
	struct limited_wait wait = wait_in_range(graph, pid, time_ns);

	wait.kind = kind;
	return limit_behind(log, graph, &wait, true).kind ||
	       limit_behind(log, graph, &wait, false).kind;
}

void limits_report(const struct limit_log *log, const struct graph *graph,
		   struct diagnosis *diagnosis)
{
	uint64_t start_ns = graph->info.start_ns;

	array_for_each(finding, &diagnosis->findings)
		finding->limits = causes_of(
			log, graph, &finding->subject, &finding->chain,
			wait_in_range(graph, finding->pid, finding->time_ns));
	array_for_each(stall, &diagnosis->stalls)
		stall->limits =
			causes_of(log, graph, &stall->subject, &stall->chain,
				  (struct limited_wait){
					  .from_ns = start_ns + stall->start_ns,
					  .to_ns = start_ns + stall->start_ns +
						   stall->time_ns,
					  .time_ns = stall->subject_ns });
}
