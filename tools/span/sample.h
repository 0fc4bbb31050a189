/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Chosen requests that are kept one by one, for the formats that draw them. Past a limit,
 * the sample is thinned by weight, as the capture thins sleeps.
 */
#ifndef SPAN_SAMPLE_H
#define SPAN_SAMPLE_H

#include "span/request.h"

struct sampled_step {
	struct span_part_key key;
	/* As in struct request_part. */
	uint64_t from_ns, to_ns, time_ns;
	uint32_t count;
	/* In the stream, or 0. */
	uint32_t thread_id;
	/* Another thread's wait site that the step waited for longest. It may be all zeroes. */
	struct awaited {
		struct wait_site *wait_site;
		uint32_t thread_id;
		/* Threads took turns there, and thread_id is the one that took longest. */
		bool has_other_threads;
		double ns;
	} awaited;
};

struct sampled_request {
	uint64_t start_ns, time_ns, weight_ns;
	/* Its weight over a random number from 0 to 1. */
	uint64_t rank;
	ARRAY(struct sampled_step) steps;
};

/* A request with no steps yet. The rank depends only on the request, and so on the recording. */
struct sampled_request sampled_request_of(const struct chosen_request *request);
bool sample_wants(const struct listener *listener,
		  const struct sampled_request *request);

/* Adds the steps of one part. found is what part_resolve() gave for that part alone. */
int sample_add_steps(struct graph *graph, struct sampled_request *sampled,
		     const struct request_part *part,
		     const struct span_parts *found);

/* Takes the request's steps over, even if it fails. Gives 0 or -ENOMEM. */
int sample_add(struct listener *listener, struct sampled_request request,
	       size_t limit);

/* The requests' time that it stands for; 0 if it was kept only as one of the slowest. */
uint64_t sample_weight_ns(const struct listener *listener,
			  const struct sampled_request *request);

#endif
