/* SPDX-License-Identifier: GPL-2.0 */
/* The listeners and upstreams of two runs in pairs, and what changed in their latency. */
#ifndef OUTPUT_REQUEST_DIFF_H
#define OUTPUT_REQUEST_DIFF_H

#include "output/report.h"

/* One way to spend time, and how much of the mean request it took in each run. */
struct part_change {
	/* The later run's, unless only the earlier run has it. */
	const struct time_part *part;
	uint64_t before_ns, after_ns;
	bool estimated;
};

struct endpoint_change {
	/* One of them is NULL if only one run has the endpoint. */
	const struct endpoint_sum *before, *after;
	/* The greatest growth first. Empty unless both runs traced requests to a listener. */
	ARRAY(struct part_change) parts;
};

struct endpoint_changes {
	ARRAY(struct endpoint_change) pairs;
};

/* All zeroes is empty. It points into the two reports. */
struct request_diff {
	struct endpoint_changes listeners, upstreams;
};

/* Gives 0 or -ENOMEM. */
int request_diff_init(struct request_diff *diff, const struct report *before,
		      const struct report *after);
void request_diff_deinit(struct request_diff *diff);

enum latency_figure {
	FIGURE_MEDIAN,
	FIGURE_P99,
	FIGURE_MEAN,
	FIGURE_QUEUED
};

/* 0 if it is not known, or if sum is NULL. */
uint64_t latency_figure_ns(const struct endpoint_sum *sum,
			   enum latency_figure figure);

static inline const struct endpoint *
endpoint_of_change(const struct endpoint_change *change)
{
	return &(change->after ?: change->before)->endpoint;
}

#endif
