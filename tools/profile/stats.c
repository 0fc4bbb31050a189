// SPDX-License-Identifier: GPL-2.0
#include "profile/stats.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/macros.h"

#define STEP_BITS 3

void stats_deinit(struct stats *stats)
{
	array_deinit(&stats->buckets);
}

static uint32_t bucket_index(uint64_t ns)
{
	uint32_t zeroes = __builtin_clzll(ns | 1);
	uint64_t after_top_bit = ns << zeroes << 1;

	return (63 - zeroes) << STEP_BITS | after_top_bit >> (64 - STEP_BITS);
}

static size_t bucket_place(const struct stats *stats, uint32_t index)
{
	size_t low = 0, high = stats->buckets.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (stats->buckets.items[middle].index < index)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static int bucket_add(struct stats *stats, const struct bucket *added)
{
	size_t place = bucket_place(stats, added->index);
	size_t after = stats->buckets.count - place;
	struct bucket *bucket;

	if (after && stats->buckets.items[place].index == added->index) {
		bucket = &stats->buckets.items[place];
		bucket->count += added->count;
		bucket->mean_ns += (added->mean_ns - bucket->mean_ns) *
				   (float)added->count / (float)bucket->count;
		return 0;
	}
	if (array_push(&stats->buckets, *added))
		return -ENOMEM;
	bucket = &stats->buckets.items[place];
	memmove(bucket + 1, bucket, after * sizeof(*bucket));
	*bucket = *added;
	return 0;
}

int stats_add(struct stats *stats, const struct sleep *sleep)
{
	struct bucket bucket = { bucket_index(sleep->length_ns),
				 (float)sleep->length_ns, sleep->count };

	stats->time_ns += sleep->time_ns;
	stats->count += sleep->count;
	stats->variance += (double)sleep->error_ns * (double)sleep->error_ns;
	/*
	 * A sum with a stack is of sleeps within an octave of its length. Without
	 * those the percentiles would lean towards the long ones, which come singly.
	 */
	if (sleep->kind == SLEEP_ON_CPU ||
	    (sleep->flags & SLEEP_AGGREGATE && sleep->flags & SLEEP_STACK_LOST))
		return 0;
	stats->longest_ns = MAX(stats->longest_ns, sleep->length_ns);
	return sleep->count ? bucket_add(stats, &bucket) : 0;
}

int stats_merge(struct stats *stats, const struct stats *other)
{
	stats->time_ns += other->time_ns;
	stats->count += other->count;
	stats->variance += other->variance;
	stats->longest_ns = MAX(stats->longest_ns, other->longest_ns);
	array_for_each(bucket, &other->buckets)
		if (bucket_add(stats, bucket))
			return -ENOMEM;
	return 0;
}

static uint64_t round_count(uint64_t count)
{
	return (count + COUNT_ONE / 2) / COUNT_ONE;
}

uint64_t stats_count(const struct stats *stats)
{
	return round_count(stats->count);
}

uint64_t stats_error(const struct stats *stats)
{
	return (uint64_t)ceil(sqrt(stats->variance));
}

uint64_t stats_mean(const struct stats *stats)
{
	return (uint64_t)((double)stats->time_ns * COUNT_ONE /
			  (double)MAX(stats->count, COUNT_ONE));
}

bool stats_has_lengths(const struct stats *stats)
{
	return stats->buckets.count;
}

uint64_t stats_percentile(const struct stats *stats, double share)
{
	uint64_t total = 0, seen = 0;

	array_for_each(bucket, &stats->buckets)
		total += bucket->count;
	array_for_each(bucket, &stats->buckets) {
		seen += bucket->count;
		if ((double)seen >= share * (double)total)
			return MIN((uint64_t)bucket->mean_ns,
				   stats->longest_ns);
	}
	return 0;
}

struct octaves stats_octaves(const struct stats *stats)
{
	struct octaves octaves = { .first = OCTAVE_COUNT, .last = -1 };

	array_for_each(bucket, &stats->buckets) {
		octaves.last = (int)(bucket->index >> STEP_BITS);
		octaves.first = MIN(octaves.first, octaves.last);
		octaves.counts[octaves.last] += bucket->count;
	}
	for (int i = octaves.first; i <= octaves.last; i++)
		octaves.counts[i] = round_count(octaves.counts[i]);
	return octaves;
}
