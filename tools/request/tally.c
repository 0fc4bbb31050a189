// SPDX-License-Identifier: GPL-2.0
#include "request/tally.h"

#include <errno.h>
#include <math.h>
#include <rules/rank.h>
#include <rules/selection.h>

#include "base/duration.h"
#include "request/parts.h"

/* About this many of a listener's requests are chosen in RECENT_NS. */
#define CHOSEN_COUNT 16
#define RECENT_NS NS_PER_S
/* Bounds the memory of a burst of connections that each have few turns. */
#define EARLY_TURNS_MAX 1024

int tally_count(struct tallier *tallier, struct live_endpoint *endpoint,
		enum tally tally, uint64_t count, uint64_t time_ns)
{
	struct request_sums *sums;

	if (!count || time_ns < tallier->endpoints->info->start_ns)
		return 0;
	sums = endpoint_sums(tallier->endpoints, endpoint, time_ns);
	if (!sums)
		return -ENOMEM;
	sums->tallies[tally] += count;
	return 0;
}

int tally_irregular(struct tallier *tallier, struct live_endpoint *endpoint,
		    enum doubt doubt, uint64_t time_ns)
{
	return tally_count(tallier, endpoint, TALLY_IRREGULAR, 1, time_ns) ?:
		       tally_count(tallier, endpoint, TALLY_DOUBTS + doubt, 1,
				   time_ns);
}

int tally_handshake(struct tallier *tallier, struct live_endpoint *endpoint,
		    const struct meaning *meaning, bool is_first)
{
	uint64_t end_ns = meaning->end_ns;

	return tally_count(tallier, endpoint, TALLY_HANDSHAKES, is_first, end_ns) ?:
		       tally_count(tallier, endpoint, TALLY_HANDSHAKE_NS, end_ns - meaning->start_ns, end_ns) ?:
		       tally_count(tallier, endpoint, TALLY_HANDSHAKE_QUEUED_NS,
				   meaning->queued_ns, end_ns);
}

static __noinline int send_chosen(struct tallier *tallier,
				  const struct live_endpoint *endpoint,
				  uint32_t serial, const struct turn *turn,
				  const struct meaning *meaning,
				  uint64_t threshold_ns)
{
	struct sink *sink = tallier->endpoints->sink;
	struct chosen_request request = {
		.endpoint = endpoint->shown,
		.start_ns = meaning->start_ns,
		.time_ns = meaning->end_ns - meaning->start_ns,
	};
	int error;

	request.weight_ns = MAX(request.time_ns, threshold_ns);
	error = path_explain(&tallier->source, serial, turn, meaning->queued_ns,
			     &request);
	if (error)
		return error;
	call_stacks_attach(&tallier->stacks, &tallier->source, &request);
	return sink->put(sink,
			 &(struct item){ ITEM_REQUEST, .request = &request });
}

int tally_open(struct tallier *tallier, const struct live_endpoint *endpoint,
	       uint64_t now_ns)
{
	const struct task_lookup *tasks = tallier->source.tasks;
	struct sink *sink = tallier->endpoints->sink;
	int32_t scanned_pid = 0;
	bool listens = true;
	int error = 0;

	for (const struct open_request *open = endpoint->oldest;
	     open < endpoint->oldest + OLDEST_COUNT && open->start_ns &&
	     !endpoint->shown.is_upstream && !error;
	     open++) {
		uint64_t age_ns = time_since(open->start_ns, now_ns);
		const struct thread *thread =
			open->taken_ns ?
				tasks->find(tasks->context,
					    open->reader ?: open->owner) :
				NULL;
		struct chosen_request request = { .endpoint = endpoint->shown,
						  .start_ns = open->start_ns,
						  .time_ns = age_ns,
						  .weight_ns = age_ns,
						  .unfinished = true,
						  .shared = true };

		/*
		 * listens() reads all of a process's descriptors, so it is asked only
		 * about a request that may be hung.
		 */
		if (thread && sleep_is_long(age_ns)) {
			if (thread->pid != scanned_pid)
				listens =
					tasks->listens(tasks->context, thread);
			scanned_pid = thread->pid;
			request.shared = listens;
		}
		parts_add(&request, (struct request_part){ .kind = PART_QUEUE },
			  open->start_ns, open->taken_ns ?: now_ns);
		parts_add(&request,
			  (struct request_part){
				  .kind = open->reader ? PART_SLEEP :
							 PART_UNATTRIBUTED,
				  .tid = thread ? thread->tid : 0 },
			  open->taken_ns ?: now_ns, now_ns);
		error = sink->put(sink, &(struct item){ ITEM_REQUEST,
							.request = &request });
	}
	return error;
}

int tally_request(struct tallier *tallier, struct live_endpoint *endpoint,
		  uint32_t serial, const struct turn *turn,
		  const struct meaning *meaning)
{
	uint64_t time_ns = meaning->end_ns - meaning->start_ns;
	uint64_t threshold_ns = endpoint->recent_ns / CHOSEN_COUNT;
	struct request_sums *sums;
	bool is_longest;

	if (meaning->end_ns < tallier->endpoints->info->start_ns)
		return 0;
	sums = endpoint_sums(tallier->endpoints, endpoint, meaning->end_ns);
	if (!sums)
		return -ENOMEM;
	sums->tallies[TALLY_ANSWERED]++;
	if (!meaning->timed) {
		sums->tallies[TALLY_DOUBTS + meaning->doubt] +=
			!!meaning->doubt;
		return 0;
	}
	sums->tallies[TALLY_TIMED]++;
	sums->tallies[TALLY_TIME_NS] += time_ns;
	sums->tallies[TALLY_QUEUED_NS] += meaning->queued_ns;
	is_longest = time_ns > sums->longest_ns;
	if (is_longest)
		sums->longest_ns = time_ns;
	if (request_sums_count(sums,
			       (struct latency_bucket){
				       latency_bucket_index(time_ns), 1 }))
		return -ENOMEM;
	endpoint->recent_ns += time_ns;
	if (endpoint->shown.is_upstream) {
		endpoint->recent_calls++;
		return 0;
	}
	/* Always choose the longest request of each 100 ms slice, however many are long. */
	if (is_longest && time_ns >= LONG_WAIT_NS)
		threshold_ns = 0;
	if (!rank_reaches(time_ns, cookie_draw(&tallier->seed), threshold_ns))
		return 0;
	return send_chosen(tallier, endpoint, serial, turn, meaning,
			   threshold_ns);
}

static int judge_early(struct tallier *tallier, struct live_endpoint *endpoint,
		       const struct early_turn *early)
{
	if (login_covers(&endpoint->login, &early->first))
		return tally_handshake(tallier, endpoint, &early->meaning,
				       !early->is_counted &&
					       early->first.count == 1);
	return tally_request(tallier, endpoint, early->serial, &early->turn,
			     &early->meaning);
}

int tally_release(struct tallier *tallier, struct live_endpoint *endpoint)
{
	int error = 0;

	array_for_each(early, &endpoint->early)
		error = error ?: judge_early(tallier, endpoint, early);
	array_deinit(&endpoint->early);
	return error;
}

int tally_early(struct tallier *tallier, struct live_endpoint *endpoint,
		const struct early_turn *early)
{
	if (!login_is_known(&endpoint->login) &&
	    endpoint->early.count < EARLY_TURNS_MAX)
		return array_push(&endpoint->early, *early);
	return judge_early(tallier, endpoint, early);
}

void tally_age(struct live_endpoint *endpoint, uint64_t elapsed_ns)
{
	double factor = exp(-(double)elapsed_ns / RECENT_NS);

	endpoint->recent_ns = (uint64_t)((double)endpoint->recent_ns * factor);
	endpoint->recent_calls *= factor;
}
