// SPDX-License-Identifier: GPL-2.0
/*
 * From the chosen requests to all of them. The histogram has the exact time of each
 * octave of latency, and the chosen requests of that octave say how it divides.
 */
#include "span/request.h"

/* What a weight of 1 stands for, by octave and certainty. */
struct scales {
	double of[OCTAVE_COUNT][CERTAINTY_COUNT];
	/* The time of requests that no chosen one is like. */
	double unlike_ns;
};

struct unplaced {
	struct span_parts waits;
	double on_cpu_ns, window_ns;
};

/* Requests that are wholly explained stand for the others of their length, if they are most. */
static bool scales_add_from(struct scales *scales, const double *weights,
			    unsigned int octave, double ns)
{
	double whole = weights[CERTAINTY_WHOLE],
	       read = whole + weights[CERTAINTY_PARTIAL];
	double *of = scales->of[octave];

	if (is_most(whole, read)) {
		of[CERTAINTY_WHOLE] += ns / whole;
	} else if (read > 0) {
		of[CERTAINTY_WHOLE] += ns / read;
		of[CERTAINTY_PARTIAL] += ns / read;
	} else if (weights[CERTAINTY_UNREAD] > 0) {
		of[CERTAINTY_UNREAD] += ns / weights[CERTAINTY_UNREAD];
	}
	return read + weights[CERTAINTY_UNREAD] > 0;
}

/* An octave with no chosen request borrows from one beside it. */
static void scales_add(struct scales *scales, const struct listener *listener,
		       unsigned int octave, double ns)
{
	const unsigned int near[] = { octave, octave + 1, octave - 1 };

	for (size_t i = 0; i < ARRAY_SIZE(near); i++)
		if (near[i] < OCTAVE_COUNT &&
		    scales_add_from(scales, listener->weights[near[i]], near[i],
				    ns))
			return;
	scales->unlike_ns += ns;
}

/* The waits that hold the workers up, with the time for which they had no sample. */
static int list_unplaced(const struct graph *graph,
			 const struct listener *listener,
			 struct unplaced *unplaced)
{
	struct task_list workers = {};
	int error = graph->partial ?
			    listener_list_workers(graph, listener, &workers) :
			    0;

	array_for_each(worker, &workers.tasks) {
		unplaced->on_cpu_ns += (double)(*worker)->on_cpu_ns;
		for_each_thread_wait(site, *worker) {
			struct wait_site *wait_site = site->wait_site;

			if (wait_site->facts.verdict != VERDICT_HARMFUL ||
			    wait_site->call->facts.home ||
			    wait_site->wait.kind == WAIT_SOCKET_READ)
				continue;
			unplaced->waits.time_ns += (double)site->unplaced_ns;
			error = error ?:
					span_parts_charge(
						&unplaced->waits, PART_SLEEP,
						wait_site, true,
						(double)site->unplaced_ns);
		}
	}
	unplaced->window_ns =
		(double)elapsed(graph->info.start_ns, graph->now_ns);
	array_deinit(&workers.tasks);
	return error;
}

/*
 * Under sampling most sleeps have no stack. A known sleep is then shared among the
 * workers' waits. So is, beside their running, a time in which they may have slept. A
 * wait cannot have held each request for longer than it lasted.
 */
static int add_with_unplaced(struct span_parts *parts, struct span_part part,
			     const struct unplaced *unplaced)
{
	const struct wait_site *own = part.key.wait_site;
	double waits_ns = unplaced->waits.time_ns, given_ns = 0;
	int error = 0;

	if (part.key.kind == PART_SLEEP && !own)
		given_ns = MIN(part.time_ns, LEAD_FACTOR * waits_ns);
	else if (part.key.kind == PART_UNATTRIBUTED ||
		 (part.key.kind == PART_QUEUE && own &&
		  own->wait.kind == WAIT_RUNNING))
		given_ns = MIN(
			part.time_ns *
				share(waits_ns, waits_ns + unplaced->on_cpu_ns),
			waits_ns *
				MAX(share(parts->time_ns, unplaced->window_ns),
				    1));
	array_for_each(wait, &unplaced->waits.parts)
		error = error ?:
				span_parts_charge(parts,
						  part.key.kind == PART_QUEUE ?
							  PART_QUEUE :
							  PART_SLEEP,
						  wait->key.wait_site,
						  part.key.kind != PART_QUEUE ||
							  part.key.estimated,
						  given_ns * wait->time_ns /
							  waits_ns);
	return error ?:
		       span_parts_add(
			       parts,
			       span_part_scaled(part, 1 - share(given_ns,
								part.time_ns)));
}

static int estimate_from(const struct listener *listener,
			 const struct unplaced *unplaced,
			 unsigned int least_octave, unsigned int end_octave,
			 struct span_parts *parts)
{
	struct scales scales = {};
	int error = 0;

	array_for_each(bucket, &listener->facts.sum->sums.buckets) {
		uint64_t length_ns = latency_bucket_ns(bucket->index);
		double ns = (double)length_ns * (double)bucket->count;

		if (length_octave(length_ns) < least_octave ||
		    length_octave(length_ns) >= end_octave)
			continue;
		parts->time_ns += ns;
		parts->count += (double)bucket->count;
		scales_add(&scales, listener, length_octave(length_ns), ns);
	}
	for (const struct part_sum *sum = listener->sums; sum && !error;
	     sum = sum->hh.next)
		error = add_with_unplaced(
			parts,
			span_part_scaled(
				sum->part,
				scales.of[sum->key.octave][sum->key.certainty]),
			unplaced);
	return error ?:
		       span_parts_charge(parts, PART_UNREAD, NULL, false,
					 scales.unlike_ns);
}

/* The slow ones are those far slower than the median, or else those as slow as the p99. */
int listener_estimate(const struct graph *graph, struct listener *listener)
{
	struct listener_facts *facts = &listener->facts;
	const struct request_sums *sums = &facts->sum->sums;
	struct unplaced unplaced = {};
	unsigned int tail;
	int error;

	if (!sums->tallies[TALLY_TIMED] || request_sums_withheld(sums))
		return 0;
	tail = length_octave(request_sums_percentile(sums, 0.5)) +
	       LIKE_OCTAVES + 1;
	facts->has_tail = length_octave(request_sums_percentile(sums, 1)) >=
			  tail;
	if (!facts->has_tail)
		tail = length_octave(request_sums_percentile(sums, 0.99));
	facts->slow_octave = tail;
	error = list_unplaced(graph, listener, &unplaced);
	error = error ?:
			estimate_from(listener, &unplaced, 0, OCTAVE_COUNT,
				      &facts->all);
	error = error ?:
			estimate_from(listener, &unplaced, tail, OCTAVE_COUNT,
				      &facts->slow);
	error = error ?:
			estimate_from(listener, &unplaced, 0,
				      facts->has_tail ? tail : OCTAVE_COUNT,
				      &facts->usual);
	array_deinit(&unplaced.waits.parts);
	return error;
}
