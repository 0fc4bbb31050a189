// SPDX-License-Identifier: GPL-2.0
#include "sleep/strata.h"

#include <math.h>

#include "base/duration.h"

/* Each stratum is twice as wide as the last; the first ends at 8 us. */
#define FIRST_STRATUM_BITS 13
#define STRATUM_COUNT 16
#define EXAMPLE_MAX 256
/* Shorter sleeps are over before a snapshot could catch them. */
#define CATCHABLE_NS NS_PER_MS
#define HUNGER_NS (10 * NS_PER_MS)

struct stratum {
	uint64_t time_ns;
	uint64_t count;
	uint64_t start_ns;
	uint64_t end_ns;
	bool has_examples;
	/* Its examples have come since it was last shared out. */
	bool fresh;
};

/* The sleeps of one stratum that differ only in their times, summed. */
struct example {
	const struct stratum *stratum;
	struct sleep sleep;
};

struct strata {
	/* By SLEEP_BLOCKED or SLEEP_PREEMPTED, and by length. */
	struct stratum strata[2][STRATUM_COUNT];
	ARRAY(struct example) examples;
	uint64_t hunger_ns;
};

void strata_destroy(struct strata *strata)
{
	if (strata)
		array_deinit(&strata->examples);
	free(strata);
}

void strata_keep(const struct strata *strata, struct pool *pool)
{
	if (!strata)
		return;
	array_for_each(example, &strata->examples) {
		pool_keep_stack(pool, example->sleep.stack);
		pool_keep_object(pool, example->sleep.object);
		waker_keep(&example->sleep.waker, pool);
	}
}

static struct stratum *stratum_of(struct task *task, enum sleep_kind kind,
				  uint64_t length_ns)
{
	int index =
		63 - __builtin_clzll(length_ns >> (FIRST_STRATUM_BITS - 1) | 1);

	if (!task->switches.strata)
		task->switches.strata = calloc(1, sizeof(struct strata));
	if (!task->switches.strata)
		return NULL;
	return &task->switches.strata
			->strata[kind][MIN(index, STRATUM_COUNT - 1)];
}

int strata_add_time(struct task *task, enum sleep_kind kind,
		    const struct part *part)
{
	struct stratum *stratum = stratum_of(task, kind, part_length(part));
	uint64_t time_ns = part->to_ns - part->from_ns;

	if (!stratum)
		return -ENOMEM;
	if (!stratum->time_ns)
		stratum->start_ns = part->from_ns;
	stratum->end_ns = part->to_ns;
	stratum->time_ns += time_ns;
	stratum->count += part_is_first(part) ? COUNT_ONE : 0;
	if (!stratum->has_examples && part_length(part) >= CATCHABLE_NS)
		task->switches.strata->hunger_ns += time_ns;
	return 0;
}

bool strata_take_hunger(struct strata *strata)
{
	if (!strata || strata->hunger_ns < HUNGER_NS)
		return false;
	strata->hunger_ns = 0;
	return true;
}

static void drop_examples(struct strata *strata, struct stratum *stratum)
{
	size_t kept = 0;

	array_for_each(example, &strata->examples)
		if (example->stratum != stratum)
			strata->examples.items[kept++] = *example;
	strata->examples.count = kept;
	stratum->has_examples = false;
}

static bool is_alike(const struct sleep *a, const struct sleep *b)
{
	return a->stack == b->stack && a->state == b->state &&
	       a->object == b->object && a->waker.kind == b->waker.kind &&
	       a->waker.tid == b->waker.tid && a->waker.stack == b->waker.stack;
}

static int make_room(struct tracker *tracker, struct task *task)
{
	struct strata *strata = task->switches.strata;
	int error = strata_flush(tracker, task, false);

	for (int kind = 0; kind < 2; kind++)
		for (int i = 0; i < STRATUM_COUNT; i++) {
			strata->strata[kind][i].has_examples = false;
			strata->strata[kind][i].fresh = false;
		}
	strata->examples.count = 0;
	return error;
}

int strata_add_example(struct tracker *tracker, struct task *task,
		       const struct sleep *sleep)
{
	struct stratum *stratum =
		stratum_of(task, sleep->kind, sleep->length_ns);
	struct strata *strata = task->switches.strata;
	struct example added = { stratum, *sleep };

	if (!stratum)
		return -ENOMEM;
	if (strata->examples.count >= EXAMPLE_MAX) {
		int error = make_room(tracker, task);

		if (error)
			return error;
	}
	if (!stratum->fresh)
		drop_examples(strata, stratum);
	stratum->fresh = true;
	stratum->has_examples = true;

	array_for_each(example, &strata->examples) {
		if (example->stratum == stratum &&
		    is_alike(&example->sleep, sleep)) {
			example->sleep.time_ns += sleep->time_ns;
			example->sleep.count += COUNT_ONE;
			return 0;
		}
	}
	added.sleep.count = COUNT_ONE;
	return array_push(&strata->examples, added);
}

/* The fields that a share takes from its stratum, and not from its example. */
static int deliver_share(struct tracker *tracker, struct task *task,
			 const struct stratum *stratum, struct sleep *share)
{
	share->thread = &task->thread;
	share->flags = SLEEP_AGGREGATE;
	share->start_ns = stratum->start_ns;
	share->end_ns = stratum->end_ns;
	share->length_ns =
		stratum->time_ns / MAX(stratum->count / COUNT_ONE, 1);
	share->runqueue_ns = 0;
	if (state_is_wanted(tracker, share->state))
		return deliver_sleep(tracker, share, NULL, MARKER_NOT_SAMPLED);
	task->ledger.filtered_ns += (int64_t)share->time_ns;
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
		     const struct stratum *stratum, const struct stratum *model)
{
	struct strata *strata = task->switches.strata;
	uint64_t total_ns = 0, total_count = 0;
	/* Each share is a difference of running sums, so none is rounded away. */
	uint64_t sum_ns = 0, given_ns = 0, given_count = 0;

	array_for_each(example, &strata->examples) {
		if (example->stratum == model) {
			total_ns += example->sleep.time_ns;
			total_count += example->sleep.count;
		}
	}
	array_for_each(example, &strata->examples) {
		struct sleep share = example->sleep;
		int error;

		if (example->stratum != model)
			continue;
		sum_ns += share.time_ns;
		share.error_ns =
			share_error(stratum->time_ns, share.count, total_count);
		share.time_ns =
			part_of(stratum->time_ns, sum_ns, total_ns) - given_ns;
		share.count =
			part_of(stratum->count, sum_ns, total_ns) - given_count;
		given_ns += share.time_ns;
		given_count += share.count;
		error = deliver_share(tracker, task, stratum, &share);
		if (error)
			return error;
	}
	return 0;
}

/* Its own examples, or a neighbour's: one site's sleeps straddle a boundary. */
static const struct stratum *model_for(const struct stratum *row, int index)
{
	if (row[index].has_examples)
		return &row[index];
	if (index > 0 && row[index - 1].has_examples)
		return &row[index - 1];
	if (index + 1 < STRATUM_COUNT && row[index + 1].has_examples)
		return &row[index + 1];
	return NULL;
}

static int flush_stratum(struct tracker *tracker, struct task *task,
			 enum sleep_kind kind, int index)
{
	struct stratum *row = task->switches.strata->strata[kind];
	const struct stratum *model = model_for(row, index);
	struct stratum *stratum = &row[index];
	struct sleep unsampled = {
		.kind = kind,
		.state = kind == SLEEP_BLOCKED ? STATE_UNKNOWN : STATE_R,
		.time_ns = stratum->time_ns,
		.count = stratum->count,
	};
	int error = model ? share_out(tracker, task, stratum, model) :
			    deliver_share(tracker, task, stratum, &unsampled);

	stratum->time_ns = 0;
	stratum->count = 0;
	stratum->fresh = false;
	return error;
}

int strata_flush(struct tracker *tracker, struct task *task, bool all)
{
	const struct strata *strata = task->switches.strata;

	for (int kind = 0; strata && kind < 2; kind++) {
		for (int i = 0; i < STRATUM_COUNT; i++) {
			const struct stratum *stratum =
				&strata->strata[kind][i];
			int error;

			if (!stratum->time_ns || !(all || stratum->fresh))
				continue;
			error = flush_stratum(tracker, task, kind, i);
			if (error)
				return error;
		}
	}
	return 0;
}
