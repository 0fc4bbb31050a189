/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Each thread's sleeps, in order, in bounded memory. The latest are all there. Of the
 * older ones it keeps a sample by length, with weights, as the capture does under load.
 */
#ifndef GRAPH_HISTORY_H
#define GRAPH_HISTORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One sleep, as the walk needs it. */
struct sleep_entry {
	uint64_t start_ns;
	uint64_t wake_ns;
	uint64_t end_ns;
	struct wait_site *wait_site;
	struct graph_task *waker; /* NULL unless it is the target's */
	/* How many similar sleeps this one stands for. */
	float weight;
	/* It was sampled, or its wait site is a guess. */
	bool partial;
};

/* All zeroes is empty. */
struct sleep_history {
	struct sleep_entry *entries;
	uint32_t count, capacity;
};

/* *room counts the entries that all histories have room for. Gives 0 or -ENOMEM. */
int history_add(struct sleep_history *history, const struct sleep_entry *entry,
		size_t *room);

/* For a thread that exited a while ago. It keeps a sample at least, if is_needed. */
void history_retire(struct sleep_history *history, bool is_needed,
		    size_t *room);

/* Age 0 is the latest. NULL beyond the earliest. */
static inline struct sleep_entry *
history_at(const struct sleep_history *history, uint32_t age)
{
	return age < history->count ?
		       &history->entries[history->count - 1 - age] :
		       NULL;
}

/* How many of its sleeps began before that moment. */
uint32_t history_count_before(const struct sleep_history *history,
			      uint64_t time_ns);

#endif
