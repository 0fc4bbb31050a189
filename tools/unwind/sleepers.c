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

struct sleeper {
	UT_hash_handle hh;
	int32_t tid;
	int32_t pid;
	/* The thread's count of runs in schedstat, during the sleep that was last read. */
	uint64_t runs;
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
}

int sleepers_add(struct sleepers *sleepers, int32_t pid, int32_t tid)
{
	struct sleeper *sleeper = hash_find(sleepers->table, tid);

	sleepers->due_ns = sleepers->paced_ns;
	if (sleeper) {
		sleeper->backoff = sleeper->resting = 0;
		return 0;
	}
	sleeper = malloc(sizeof(*sleeper));
	if (!sleeper)
		return -ENOMEM;
	*sleeper = (struct sleeper){ .tid = tid, .pid = pid };
	if (!hash_add(sleepers->table, tid, sleeper))
		return 0;
	free(sleeper);
	return -ENOMEM;
}

void sleepers_remove(struct sleepers *sleepers, int32_t tid)
{
	struct sleeper *sleeper = hash_find(sleepers->table, tid);

	if (!sleeper)
		return;
	if (sleepers->next == sleeper)
		sleepers->next = sleeper->hh.next;
	HASH_DEL(sleepers->table, sleeper);
	free(sleeper);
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
	sleeper->has_walker = has_walker;
	if (useful)
		sleeper->backoff = 0;
	else
		sleeper_back_off(sleeper);
}

/* Rounds that every thread would skip are not worth a wake-up. Gives how many those are. */
static unsigned int rounds_skip(struct sleepers *sleepers)
{
	unsigned int rounds = sleepers->table ? BACKOFF_MAX : 0;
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

bool sleepers_next(struct sleepers *sleepers, struct target_ops *ops,
		   int32_t *pid, int32_t *tid)
{
	if (!sleepers->began_ns) {
		sleepers->began_ns = target_now(ops);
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
	}
	round_end(sleepers, target_now(ops));
	return false;
}
