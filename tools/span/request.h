/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Requests as spans. The stream has a sample of them, each cut into parts, and the walk
 * gives those parts their stacks. All but the slowest are kept only as sums.
 */
#ifndef SPAN_REQUEST_H
#define SPAN_REQUEST_H

#include "graph/walk.h"

#define SLOWEST_COUNT 10
/* The most of a thread's sleeps that are read for one part of a request. */
#define PART_SLEEPS_READ 256

struct span_part {
	/* It has no padding, so that it can be hashed. */
	struct span_part_key {
		/* Where the thread waited. For a queue, what kept the worker. May be NULL. */
		struct wait_site *wait_site;
		const char *upstream;
		uint32_t kind; /* enum part_kind */
		uint32_t estimated;
	} key;
	double time_ns;
	/* How many stretches that is; for stuck requests, how many requests. */
	double count;
	/*
	 * For geometric means, in which neither a quick login nor one stall counts for much:
	 * the calls' time, times the logarithm of their own length, and times that of the time
	 * of all their request's calls to the upstream.
	 */
	double call_logs, series_logs;
};

static inline struct span_part span_part_scaled(struct span_part part,
						double scale)
{
	return (struct span_part){ part.key, scale * part.time_ns,
				   scale * part.count, scale * part.call_logs,
				   scale * part.series_logs };
}

static inline void span_part_merge(struct span_part *sum,
				   const struct span_part *part)
{
	sum->time_ns += part->time_ns;
	sum->count += part->count;
	sum->call_logs += part->call_logs;
	sum->series_logs += part->series_logs;
}

/* Where the time of some requests went. */
struct span_parts {
	ARRAY(struct span_part) parts;
	double time_ns;
	double count;
};

/* Adds to the part that has the same key, if there is one. Gives 0 or -ENOMEM. */
int span_parts_add(struct span_parts *parts, struct span_part part);

/* The same for time that has only a kind, and perhaps a wait site. */
static inline int span_parts_charge(struct span_parts *parts,
				    enum part_kind kind,
				    struct wait_site *wait_site, bool estimated,
				    double ns)
{
	return span_parts_add(
		parts,
		(struct span_part){ .key = { wait_site, NULL, kind, estimated },
				    .time_ns = ns });
}

struct slow_request {
	uint64_t start_ns;
	bool unfinished;
	struct span_parts steps;
};

/* As an unfinished chosen_request. */
struct unanswered_request {
	uint64_t start_ns, taken_ns, age_ns;
	struct graph_task *task;
	bool task_is_reader, process_listens;
};

/* How much of a chosen request's time has an explanation. */
enum certainty {
	CERTAINTY_WHOLE,
	CERTAINTY_PARTIAL,
	CERTAINTY_UNREAD,
	CERTAINTY_COUNT
};

/* The chosen requests of one length_octave() and one certainty, by their weights. */
struct part_sum {
	UT_hash_handle hh;
	struct part_sum_key {
		struct span_part_key part;
		uint32_t octave, certainty;
	} key;
	struct span_part part;
};

/* Its strings are pooled. */
struct listener {
	UT_hash_handle hh;
	struct listener_key {
		const char *address, *container;
		uint64_t network;
	} key;
	const char *name;
	int32_t pid;
	struct part_sum *sums;
	double weights[OCTAVE_COUNT][CERTAINTY_COUNT];
	/* The weight of all, of those that were shared, and the sum of weight times length. */
	double weight, shared_weight, weighted_ns;
	/* Some of the threads that were seen to serve it. */
	ARRAY(struct graph_task *) workers;
	/* The slowest first. */
	struct slow_request slowest[SLOWEST_COUNT];
	/* The oldest that were open at one moment. */
	ARRAY(struct unanswered_request) open;
	uint64_t open_at_ns;
	/* See span/sample.h. It has those above this rank, and the slowest. */
	ARRAY(struct sampled_request) sample;
	uint64_t least_rank;

	struct listener_facts {
		/* NULL unless the report shows it. */
		const struct endpoint_sum *sum;
		/* The usual ones are all but the slow ones, or with no tail all. */
		struct span_parts all, slow, usual, stuck;
		/* The slow ones are far slower than the median, and not only the slowest. */
		bool has_tail;
		/* What chosen requests ran is noted by their octave. The slow ones' begin here. */
		unsigned int slow_octave;
		/* The ages of the stuck requests. */
		uint64_t oldest_ns, youngest_ns;
	} facts;
};

/* The calls that a program had open to an upstream, when it last had any. */
struct open_calls {
	UT_hash_handle hh;
	struct open_calls_key {
		const char *address, *caller;
	} key;
	uint64_t time_ns, oldest_ns;
};

/* All zeroes, but for the graph, is empty. */
struct request_spans {
	struct graph *graph;
	struct pool *pool;
	struct listener *listeners;
	struct open_calls *open_calls;
	/* They wait for a tick, by which time their sleeps have come. */
	ARRAY(struct chosen_request) pending;
};

void request_spans_deinit(struct request_spans *spans);

/* These give 0 or -ENOMEM. */
int request_spans_take(struct request_spans *spans,
		       const struct chosen_request *request);
int request_spans_take_gauge(struct request_spans *spans,
			     const struct request_gauge *gauge);
/* At a tick, a cut or the end. */
int request_spans_settle(struct request_spans *spans);
/* Gives one part of a request its wait sites, and adds it to parts. */
int part_resolve(struct graph *graph, const struct chosen_request *request,
		 const struct request_part *part, struct span_parts *parts);

/* It creates what it does not find. NULL when out of memory. */
struct listener *listener_get(struct request_spans *spans,
			      const struct endpoint *endpoint);
void listener_reset_facts(struct listener *listener);
/* Puts the request among the slowest, or frees it. */
void slowest_offer(struct slow_request *slowest, struct slow_request request);

/* Whether a thread that sleeps there cannot serve other requests meanwhile. */
bool wait_site_blocks(const struct wait_site *wait_site);

struct task_list {
	ARRAY(struct graph_task *) tasks;
};

/* After homes_find(): the threads that serve it, whether or not they were seen to. */
bool listener_has_worker(const struct listener *listener,
			 const struct graph_task *task);
int listener_list_workers(const struct graph *graph,
			  const struct listener *listener,
			  struct task_list *workers);

/* After homes_find(): fills in facts.stuck, and marks the wait sites in it. */
int listener_find_stuck(struct request_spans *spans, struct listener *listener);
/* The open requests that are as of the window's end, or 0. */
size_t listener_open_count(const struct graph *graph,
			   const struct listener *listener);
/* Where one of them has waited so far. */
int unanswered_resolve(struct graph *graph, const struct listener *listener,
		       const struct unanswered_request *open,
		       struct span_parts *parts);

/* After the verdicts, for one that has facts.sum: fills in facts.all, slow and usual. */
int listener_estimate(const struct graph *graph, struct listener *listener);

#endif
