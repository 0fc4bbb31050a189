/* SPDX-License-Identifier: GPL-2.0 */
/* Sums of sleeps, and how their lengths are spread. */
#ifndef PROFILE_STATS_H
#define PROFILE_STATS_H

#include "base/array.h"
#include "model/stream.h"

/* Lengths within an eighth of an octave of each other. */
struct bucket {
	uint32_t index;
	float mean_ns;
	uint64_t count; /* times COUNT_ONE */
};

/* All zeroes is the empty sum. */
struct stats {
	uint64_t time_ns;
	uint64_t count; /* times COUNT_ONE */
	uint64_t longest_ns;
	double variance; /* of time_ns */
	/* Only those in use, shortest first. */
	ARRAY(struct bucket) buckets;
};

void stats_deinit(struct stats *stats);

/* Both give 0 or -ENOMEM. */
int stats_add(struct stats *stats, const struct sleep *sleep);
int stats_merge(struct stats *stats, const struct stats *other);

/* The number of sleeps, rounded. */
uint64_t stats_count(const struct stats *stats);
/* The standard error of time_ns; 0 if it is exact. */
uint64_t stats_error(const struct stats *stats);
uint64_t stats_mean(const struct stats *stats);

/* False for on-CPU samples, and for lost time that is known only as a sum. */
bool stats_has_lengths(const struct stats *stats);
/* The length that this share of the sleeps, 0 to 1, does not exceed. */
uint64_t stats_percentile(const struct stats *stats, double share);

#define OCTAVE_COUNT 64

/* counts[n] is the number of sleeps from 2^n ns to under twice that. */
struct octaves {
	uint64_t counts[OCTAVE_COUNT];
	/* The range in use; first > last if there is none. */
	int first;
	int last;
};

struct octaves stats_octaves(const struct stats *stats);

#endif
