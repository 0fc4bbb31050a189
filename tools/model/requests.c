// SPDX-License-Identifier: GPL-2.0
#include "model/requests.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/macros.h"

#define STEP_BITS 6
#define STEPS (1U << STEP_BITS)

/*
 * A replica's connection beside many clients' leaves theirs right. If this share of
 * the turns is on such connections, the rest are probably of the same kind.
 */
#define IRREGULAR_SHARE 0.25
/* With more than this share left out, the 99th percentile would be of something else. */
#define DOUBTFUL_SHARE 0.02

uint32_t latency_bucket_index(uint64_t ns)
{
	uint32_t shift;

	if (ns < STEPS)
		return ns;
	shift = 63 - STEP_BITS - __builtin_clzll(ns);
	return shift * STEPS + (ns >> shift);
}

uint64_t latency_bucket_ns(uint32_t index)
{
	uint32_t shift = index / STEPS;

	if (!shift--)
		return index;
	return ((uint64_t)(STEPS + index % STEPS) << shift) + (BIT(shift) >> 1);
}

void request_sums_deinit(struct request_sums *sums)
{
	array_deinit(&sums->buckets);
}

static __noinline int search_and_count(struct request_sums *sums,
				       struct latency_bucket added)
{
	size_t low = 0, high = sums->buckets.count, after;
	struct latency_bucket *bucket;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (sums->buckets.items[middle].index < added.index)
			low = middle + 1;
		else
			high = middle;
	}
	sums->recent = low;
	after = sums->buckets.count - low;
	if (after && sums->buckets.items[low].index == added.index) {
		sums->buckets.items[low].count += added.count;
		return 0;
	}
	if (array_push(&sums->buckets, added))
		return -ENOMEM;
	bucket = &sums->buckets.items[low];
	memmove(bucket + 1, bucket, after * sizeof(*bucket));
	*bucket = added;
	return 0;
}

/* Among a busy server's usual latencies every bucket is in use, so no search is needed. */
int request_sums_count(struct request_sums *sums, struct latency_bucket added)
{
	struct latency_bucket *buckets = sums->buckets.items;
	size_t guess;

	if (!sums->buckets.count)
		return search_and_count(sums, added);
	guess = sums->recent + added.index - buckets[sums->recent].index;
	if (guess >= sums->buckets.count || buckets[guess].index != added.index)
		return search_and_count(sums, added);
	buckets[guess].count += added.count;
	return 0;
}

int request_sums_merge(struct request_sums *sums,
		       const struct request_sums *other)
{
	for (int i = 0; i < TALLY_COUNT; i++)
		sums->tallies[i] += other->tallies[i];
	sums->longest_ns = MAX(sums->longest_ns, other->longest_ns);
	array_for_each(bucket, &other->buckets)
		if (request_sums_count(sums, *bucket))
			return -ENOMEM;
	return 0;
}

uint64_t request_sums_percentile(const struct request_sums *sums, double share)
{
	double wanted = share * (double)sums->tallies[TALLY_TIMED];
	uint64_t seen = 0;

	array_for_each(bucket, &sums->buckets) {
		seen += bucket->count;
		if ((double)seen >= wanted)
			return MIN(latency_bucket_ns(bucket->index),
				   sums->longest_ns);
	}
	return sums->longest_ns;
}

enum doubt request_sums_withheld(const struct request_sums *sums)
{
	const uint64_t *doubts = &sums->tallies[TALLY_DOUBTS];
	double answered = (double)sums->tallies[TALLY_ANSWERED];
	double irregular = (double)sums->tallies[TALLY_IRREGULAR];
	double doubtful = -irregular;
	/* One odd turn says nothing about the others, if there are any. */
	double tolerated = fmax(DOUBTFUL_SHARE * answered, 1);
	enum doubt main = DOUBT_NONE;

	for (enum doubt doubt = DOUBT_NONE + 1; doubt < DOUBT_COUNT; doubt++) {
		doubtful += (double)doubts[doubt];
		if (doubts[doubt] > (main ? doubts[main] : 0))
			main = doubt;
	}
	/*
	 * Unlike a replica's connection, one that speaks HTTP/2 carries the listener's
	 * requests, and others like it may not have been recognised.
	 */
	if (irregular >= IRREGULAR_SHARE * (answered + irregular) ||
	    doubtful > tolerated || (double)doubts[DOUBT_CONTROL] > tolerated ||
	    !sums->tallies[TALLY_TIMED])
		return main;
	return DOUBT_NONE;
}

uint64_t request_sums_total(const struct request_sums *sums)
{
	return sums->tallies[TALLY_ANSWERED] +
	       (request_sums_withheld(sums) ? sums->tallies[TALLY_IRREGULAR] :
					      0);
}

const char *doubt_text(enum doubt doubt)
{
	static const char *const texts[DOUBT_COUNT] = {
		[DOUBT_OVERLAP] =
			"messages overlap on one connection, as with HTTP/2, gRPC or pipelining",
		[DOUBT_NO_ANSWER] =
			"some messages seem to take no answer, so where a request begins is not known",
		[DOUBT_STREAM] =
			"the server writes unasked, as with WebSocket, server-sent events or replication",
		[DOUBT_CONTROL] =
			"control frames come between the messages, as with HTTP/2 or gRPC",
	};

	return texts[doubt];
}
