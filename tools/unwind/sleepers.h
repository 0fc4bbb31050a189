/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The threads whose stacks need more than a sample holds: frames on the heap, or
 * beyond the largest copy. Those can be read only while the thread sleeps, so the
 * threads get snapshots in rotation, within 2% of a CPU.
 */
#ifndef UNWIND_SLEEPERS_H
#define UNWIND_SLEEPERS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/pacer.h"
#include "model/target_ops.h"

/* All zeroes is empty. */
struct sleepers {
	struct sleeper *table;
	struct sleeper *next;
	/* Of a crowd, those that have not run for a while, in the order of their turns. */
	struct sleeper *idle;
	uint64_t idle_polled_ns;
	/* The next round. It is later than the pacer asks while all threads rest. */
	uint64_t due_ns, paced_ns;
	/* Of the round under way, or 0. */
	uint64_t began_ns;
	unsigned int turns_left;
	unsigned int looks_left;
	struct pacer pacer;
};

void sleepers_deinit(struct sleepers *sleepers);
/* Adds a thread whose stacks need snapshots, or renews that need. */
int sleepers_add(struct sleepers *sleepers, int32_t pid, int32_t tid);
void sleepers_remove(struct sleepers *sleepers, int32_t tid);
/*
 * Call it when a snapshot has been read. A thread whose snapshot was of no use gets
 * ever fewer in its later sleeps. If a walker copies its frames, it also gets fewer
 * while it stays in this sleep.
 */
void sleepers_seen(struct sleepers *sleepers, int32_t tid, uint64_t runs,
		   bool useful, bool has_walker);

static inline uint64_t sleepers_due_ns(const struct sleepers *sleepers)
{
	return sleepers->table || sleepers->idle ? sleepers->due_ns :
						   UINT64_MAX;
}

/* Gives the next thread of a round to take a snapshot of, or false at its end. */
bool sleepers_next(struct sleepers *sleepers, struct target_ops *ops,
		   int32_t *pid, int32_t *tid);

#endif
