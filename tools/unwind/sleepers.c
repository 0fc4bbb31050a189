// SPDX-License-Identifier: GPL-2.0
#include "unwind/sleepers.h"

#include <errno.h>
#include <stdlib.h>

#include "base/duration.h"
#include "base/hash.h"
#include "base/macros.h"

/* The mean pause between rounds, and the time that must pass for a round's cost. */
#define PAUSE_NS (4 * NS_PER_MS)
#define PAUSE_FACTOR 50
#define LOOKS_PER_ROUND 16
#define TURNS_PER_ROUND 256
#define BACKOFF_MAX 64
/*
 * Among more threads than this, one that has not run for IDLE_NS is set aside, so that
 * it takes no polls from the busy ones. The sample that ends its sleep brings it back.
 * As that may not be taken, all such threads share one poll every IDLE_POLL_NS.
 */
#define CROWD 32
#define IDLE_NS NS_PER_S
#define IDLE_POLL_NS (50 * NS_PER_MS)

struct sleeper {
	UT_hash_handle hh;
	int32_t tid;
	int32_t pid;
	/* The thread's count of runs in schedstat, during the sleep that was last read. */
	uint64_t runs;
	/* Since when polls have found it in that sleep, or 0. */
	uint64_t still_ns;
	/*
	 * How many rounds the thread skips after a snapshot, and how many of those
	 * are left.
	 */
	unsigned int backoff;
	unsigned int resting;
	bool has_walker;
};

void sleepers_deinit(struct sleepers *sleepers)
{
	hash_clear(sleepers->table, free);
	hash_clear(sleepers->idle, free);
}

/* Takes it out of whichever table has it. */
static struct sleeper *sleeper_take(struct sleepers *sleepers, int32_t tid)
{
	struct sleeper *sleeper = hash_find(sleepers->table, tid);

	if (sleeper) {
		if (sleepers->next == sleeper)
			sleepers->next = sleeper->hh.next;
		HASH_DEL(sleepers->table, sleeper);
		return sleeper;
	}
	sleeper = hash_find(sleepers->idle, tid);
	if (sleeper)
		HASH_DEL(sleepers->idle, sleeper);
	return sleeper;
}

/* It is freed if there is no memory to add it. */
static int sleeper_put(struct sleeper **table, struct sleeper *sleeper)
{
	if (!hash_add(*table, tid, sleeper))
		return 0;
	free(sleeper);
	return -ENOMEM;
}

int sleepers_add(struct sleepers *sleepers, int32_t pid, int32_t tid)
{
	struct sleeper *sleeper = hash_find(sleepers->table, tid);

	sleepers->due_ns = sleepers->paced_ns;
	if (sleeper) {
		sleeper->backoff = sleeper->resting = 0;
		sleeper->still_ns = 0;
		return 0;
	}
	sleeper = sleeper_take(sleepers, tid) ?: calloc(1, sizeof(*sleeper));
	if (!sleeper)
		return -ENOMEM;
	*sleeper = (struct sleeper){ .tid = tid,
				     .pid = pid,
				     .runs = sleeper->runs };
	return sleeper_put(&sleepers->table, sleeper);
}

void sleepers_remove(struct sleepers *sleepers, int32_t tid)
{
	free(sleeper_take(sleepers, tid));
}

static void sleeper_back_off(struct sleeper *sleeper)
{
	sleeper->backoff = MIN(2 * sleeper->backoff + 1, BACKOFF_MAX);
	sleeper->resting = sleeper->backoff;
}

void sleepers_seen(struct sleepers *sleepers, int32_t tid, uint64_t runs,
		   bool useful, bool has_walker)
{
	struct sleeper *sleeper = hash_find(sleepers->table, tid);

	if (!sleeper)
		return;
	sleeper->runs = runs;
	sleeper->still_ns = 0;
	sleeper->has_walker = has_walker;
	if (useful)
		sleeper->backoff = 0;
	else
		sleeper_back_off(sleeper);
}

/* Rounds that every thread would skip are not worth a wake-up. Gives how many those are. */
static unsigned int rounds_skip(struct sleepers *sleepers)
{
	unsigned int rounds = BACKOFF_MAX;
	struct sleeper *sleeper;

	for (sleeper = sleepers->table; sleeper && rounds;
	     sleeper = sleeper->hh.next)
		rounds = MIN(rounds, sleeper->resting);
	for (sleeper = sleepers->table; sleeper && rounds;
	     sleeper = sleeper->hh.next)
		sleeper->resting -= rounds;
	return rounds;
}

static void round_end(struct sleepers *sleepers, uint64_t now_ns)
{
	sleepers->paced_ns = pacer_next(
		&sleepers->pacer, now_ns, PAUSE_NS,
		PAUSE_FACTOR * MIN(now_ns - sleepers->began_ns, PAUSE_NS));
	sleepers->due_ns =
		sleepers->paced_ns + rounds_skip(sleepers) * PAUSE_NS;
	sleepers->began_ns = 0;
}

static bool sleeper_has_news(struct sleeper *sleeper, struct target_ops *ops)
{
	struct schedstat stat;
	bool is_read = target_read_schedstat(ops, sleeper->tid, &stat);

	if (is_read && stat.runs != sleeper->runs)
		return true;
	if (!is_read || (sleeper->backoff && sleeper->has_walker))
		sleeper_back_off(sleeper);
	return false;
}

static void sleeper_note_still(struct sleepers *sleepers,
			       struct sleeper *sleeper)
{
	sleeper->still_ns = sleeper->still_ns ?: sleepers->began_ns;
	if (HASH_COUNT(sleepers->table) > CROWD &&
	    sleepers->began_ns - sleeper->still_ns >= IDLE_NS)
		sleeper_put(&sleepers->idle,
			    sleeper_take(sleepers, sleeper->tid));
}

static void idle_poll(struct sleepers *sleepers, struct target_ops *ops)
{
	uint64_t looks =
		(sleepers->began_ns - sleepers->idle_polled_ns) / IDLE_POLL_NS;

	if (looks)
		sleepers->idle_polled_ns = sleepers->began_ns;
	for (looks = MIN(looks, LOOKS_PER_ROUND); sleepers->idle && looks;
	     looks--) {
		struct sleeper *sleeper =
			sleeper_take(sleepers, sleepers->idle->tid);
		bool has_run = sleeper_has_news(sleeper, ops);

		sleeper_put(has_run ? &sleepers->table : &sleepers->idle,
			    sleeper);
	}
}

bool sleepers_next(struct sleepers *sleepers, struct target_ops *ops,
		   int32_t *pid, int32_t *tid)
{
	if (!sleepers->began_ns) {
		sleepers->began_ns = target_now(ops);
		idle_poll(sleepers, ops);
		sleepers->turns_left =
			MIN(HASH_COUNT(sleepers->table), TURNS_PER_ROUND);
		sleepers->looks_left = LOOKS_PER_ROUND;
	}
	while (sleepers->table && sleepers->turns_left &&
	       sleepers->looks_left) {
		struct sleeper *sleeper = sleepers->next ?: sleepers->table;

		sleepers->next = sleeper->hh.next;
		sleepers->turns_left--;
		if (sleeper->resting) {
			sleeper->resting--;
			continue;
		}
		sleepers->looks_left--;
		if (sleeper_has_news(sleeper, ops)) {
			*pid = sleeper->pid;
			*tid = sleeper->tid;
			return true;
		}
		sleeper_note_still(sleepers, sleeper);
	}
	round_end(sleepers, target_now(ops));
	return false;
}
