/* SPDX-License-Identifier: GPL-2.0 */
/* A profile's requests and calls, filtered and summed by address. */
#ifndef PROFILE_REQUESTS_H
#define PROFILE_REQUESTS_H

#include "profile/filter.h"

struct endpoint_sums {
	ARRAY(struct endpoint_sum);
};

/* All zeroes is empty. */
struct request_profile {
	struct request_row *rows;

	/* Set by request_profile_settle(). Those that took the most time come first. */
	struct endpoint_sums listeners, upstreams;
};

/* What a request_profile works within. Strings go into the pool. */
struct request_scope {
	const struct filter *filter;
	struct pool *pool;
	uint64_t start_ns;
	bool keeps_course;
};

void request_profile_deinit(struct request_profile *requests);

/* For a slice or a gauge. These give 0 or -ENOMEM. */
int request_profile_take(struct request_profile *requests,
			 const struct request_scope *scope,
			 const struct item *item);
int request_profile_copy(struct request_profile *to,
			 const struct request_scope *scope,
			 const struct request_profile *from);
int request_profile_settle(struct request_profile *requests,
			   const struct request_scope *scope, uint64_t end_ns);

/* As much of a thread as the process has, for filters and for its workload's name. */
struct thread endpoint_thread(const struct endpoint *endpoint);

/* Whether anything happened, or is waiting. */
bool endpoint_sum_is_active(const struct endpoint_sum *sum);

#endif
