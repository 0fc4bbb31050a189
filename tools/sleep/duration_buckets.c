// SPDX-License-Identifier: GPL-2.0
#include "sleep/duration_buckets.h"

#include <math.h>

#include "base/duration.h"

/* Each bucket is twice as wide as the last; the first ends at 8 us. */
#define FIRST_BUCKET_BITS 13
#define BUCKET_COUNT 16
#define EXAMPLE_MAX 256
/* Shorter sleeps are over before a snapshot could catch them. */
#define CATCHABLE_NS NS_PER_MS
#define NEEDS_SAMPLE_NS (10 * NS_PER_MS)

struct duration_bucket {
	uint64_t time_ns;
	uint64_t count;
	uint64_t start_ns;
	uint64_t end_ns;
	bool has_examples;
	/* Its examples have come since it was last shared out. */
	bool fresh;
};

/* The sleeps of one bucket that differ only in their times, summed. */
struct example {
	const struct duration_bucket *bucket;
	struct sleep sleep;
};

struct duration_buckets {
	/* By SLEEP_BLOCKED or SLEEP_PREEMPTED, and by length. */
	struct duration_bucket buckets[2][BUCKET_COUNT];
	ARRAY(struct example) examples;
	uint64_t needs_sample_ns;
};

void buckets_destroy(struct duration_buckets *buckets)
{
	if (buckets)
		array_deinit(&buckets->examples);
	free(buckets);
}

void buckets_keep(const struct duration_buckets *buckets, struct pool *pool)
{
	if (!buckets)
		return;
	array_for_each(example, &buckets->examples) {
		pool_keep_stack(pool, example->sleep.stack);
		pool_keep_object(pool, example->sleep.object);
		waker_keep(&example->sleep.waker, pool);
	}
}

static struct duration_bucket *
bucket_of(struct task *task, enum sleep_kind kind, uint64_t length_ns)
{
	int index =
		63 - __builtin_clzll(length_ns >> (FIRST_BUCKET_BITS - 1) | 1);

	if (!task->switches.buckets)
		task->switches.buckets =
			calloc(1, sizeof(struct duration_buckets));
	if (!task->switches.buckets)
		return NULL;
	return &task->switches.buckets
			->buckets[kind][MIN(index, BUCKET_COUNT - 1)];
}

int buckets_add_time(struct task *task, enum sleep_kind kind,
		     const struct interval_part *part)
{
	struct duration_bucket *bucket =
		bucket_of(task, kind, part_length(part));
	uint64_t time_ns = part->to_ns - part->from_ns;

	if (!bucket)
		return -ENOMEM;
	if (!bucket->time_ns)
		bucket->start_ns = part->from_ns;
	bucket->end_ns = part->to_ns;
	bucket->time_ns += time_ns;
	bucket->count += part_is_first(part) ? COUNT_ONE : 0;
	if (!bucket->has_examples && part_length(part) >= CATCHABLE_NS)
		task->switches.buckets->needs_sample_ns += time_ns;
	return 0;
}

bool buckets_need_sample(struct duration_buckets *buckets)
{
	if (!buckets || buckets->needs_sample_ns < NEEDS_SAMPLE_NS)
		return false;
	buckets->needs_sample_ns = 0;
	return true;
}

static void drop_examples(struct duration_buckets *buckets,
			  struct duration_bucket *bucket)
{
	size_t kept = 0;

	array_for_each(example, &buckets->examples)
		if (example->bucket != bucket)
			buckets->examples.items[kept++] = *example;
	buckets->examples.count = kept;
	bucket->has_examples = false;
}

static bool is_alike(const struct sleep *a, const struct sleep *b)
{
	return a->stack == b->stack && a->state == b->state &&
	       a->object == b->object && a->waker.kind == b->waker.kind &&
	       a->waker.tid == b->waker.tid && a->waker.stack == b->waker.stack;
}

static int make_room(struct tracker *tracker, struct task *task)
{
	struct duration_buckets *buckets = task->switches.buckets;
	int error = buckets_flush(tracker, task, false);

	for (int kind = 0; kind < 2; kind++)
		for (int i = 0; i < BUCKET_COUNT; i++) {
			buckets->buckets[kind][i].has_examples = false;
			buckets->buckets[kind][i].fresh = false;
		}
	buckets->examples.count = 0;
	return error;
}

int buckets_add_example(struct tracker *tracker, struct task *task,
			const struct sleep *sleep)
{
	struct duration_bucket *bucket =
		bucket_of(task, sleep->kind, sleep->length_ns);
	struct duration_buckets *buckets = task->switches.buckets;
	struct example added = { bucket, *sleep };

	if (!bucket)
		return -ENOMEM;
	if (buckets->examples.count >= EXAMPLE_MAX) {
		int error = make_room(tracker, task);

		if (error)
			return error;
	}
	if (!bucket->fresh)
		drop_examples(buckets, bucket);
	bucket->fresh = true;
	bucket->has_examples = true;

	array_for_each(example, &buckets->examples) {
		if (example->bucket == bucket &&
		    is_alike(&example->sleep, sleep)) {
			example->sleep.time_ns += sleep->time_ns;
			example->sleep.count += COUNT_ONE;
			return 0;
		}
	}
	added.sleep.count = COUNT_ONE;
	return array_push(&buckets->examples, added);
}

/* The fields that a share takes from its bucket, and not from its example. */
static int deliver_share(struct tracker *tracker, struct task *task,
			 const struct duration_bucket *bucket,
			 struct sleep *share)
{
	share->thread = &task->thread;
	share->flags = SLEEP_AGGREGATE;
	share->start_ns = bucket->start_ns;
	share->end_ns = bucket->end_ns;
	share->length_ns = bucket->time_ns / MAX(bucket->count / COUNT_ONE, 1);
	share->runqueue_ns = 0;
	if (state_is_wanted(tracker, share->state))
		return deliver_sleep(tracker, share, NULL, MARKER_NOT_SAMPLED);
	task->thread_times.filtered_ns += (int64_t)share->time_ns;
	return 0;
}

static uint64_t part_of(uint64_t whole, uint64_t numerator,
			uint64_t denominator)
{
	return (__uint128_t)whole * numerator / MAX(denominator, 1);
}

/* Binomial, with half an example each way: a few that agree prove little. */
static uint64_t share_error(uint64_t whole_ns, uint64_t count, uint64_t of)
{
	double seen = (double)count / COUNT_ONE;
	double all = (double)of / COUNT_ONE;
	double share = (seen + 0.5) / (all + 1);

	return 1 + (uint64_t)((double)whole_ns *
			      sqrt(share * (1 - share) / (all + 1)));
}

static int share_out(struct tracker *tracker, struct task *task,
		     const struct duration_bucket *bucket,
		     const struct duration_bucket *model)
{
	struct duration_buckets *buckets = task->switches.buckets;
	uint64_t total_ns = 0, total_count = 0;
	/* Each share is a difference of running sums, so none is rounded away. */
	uint64_t sum_ns = 0, given_ns = 0, given_count = 0;

	array_for_each(example, &buckets->examples) {
		if (example->bucket == model) {
			total_ns += example->sleep.time_ns;
			total_count += example->sleep.count;
		}
	}
	array_for_each(example, &buckets->examples) {
		struct sleep share = example->sleep;
		int error;

		if (example->bucket != model)
			continue;
		sum_ns += share.time_ns;
		share.error_ns =
			share_error(bucket->time_ns, share.count, total_count);
		share.time_ns =
			part_of(bucket->time_ns, sum_ns, total_ns) - given_ns;
		share.count =
			part_of(bucket->count, sum_ns, total_ns) - given_count;
		given_ns += share.time_ns;
		given_count += share.count;
		error = deliver_share(tracker, task, bucket, &share);
		if (error)
			return error;
	}
	return 0;
}

/* Its own examples, or a neighbour's: one site's sleeps straddle a boundary. */
static const struct duration_bucket *
model_for(const struct duration_bucket *row, int index)
{
	if (row[index].has_examples)
		return &row[index];
	if (index > 0 && row[index - 1].has_examples)
		return &row[index - 1];
	if (index + 1 < BUCKET_COUNT && row[index + 1].has_examples)
		return &row[index + 1];
	return NULL;
}

static int flush_bucket(struct tracker *tracker, struct task *task,
			enum sleep_kind kind, int index)
{
	struct duration_bucket *row = task->switches.buckets->buckets[kind];
	const struct duration_bucket *model = model_for(row, index);
	struct duration_bucket *bucket = &row[index];
	struct sleep unsampled = {
		.kind = kind,
		.state = kind == SLEEP_BLOCKED ? STATE_UNKNOWN : STATE_R,
		.time_ns = bucket->time_ns,
		.count = bucket->count,
	};
	int error = model ? share_out(tracker, task, bucket, model) :
			    deliver_share(tracker, task, bucket, &unsampled);

	bucket->time_ns = 0;
	bucket->count = 0;
	bucket->fresh = false;
	return error;
}

int buckets_flush(struct tracker *tracker, struct task *task, bool all)
{
	const struct duration_buckets *buckets = task->switches.buckets;

	for (int kind = 0; buckets && kind < 2; kind++) {
		for (int i = 0; i < BUCKET_COUNT; i++) {
			const struct duration_bucket *bucket =
				&buckets->buckets[kind][i];
			int error;

			if (!bucket->time_ns || !(all || bucket->fresh))
				continue;
			error = flush_bucket(tracker, task, kind, i);
			if (error)
				return error;
		}
	}
	return 0;
}
