// SPDX-License-Identifier: GPL-2.0
#include "graph/history.h"

#include <string.h>

#include "base/hash.h"
#include "base/macros.h"

/* A history grows to HISTORY_MOST while all take less than ROOM_MOST, which is 24 MiB. */
#define HISTORY_LEAST 128
#define HISTORY_MOST 4096
#define ROOM_MOST (1 << 19)
/* What is left of an exited thread's, once that room is used up. */
#define HISTORY_RETIRED 8

static double entry_ns(const struct sleep_entry *entry)
{
	return (double)(entry->end_ns - entry->start_ns) * entry->weight;
}

/* A pseudo-random number from 0 to 1, so that a recording always gives the same report. */
static double draw(const struct sleep_entry *entry, double salt)
{
	return (double)XXH3_64bits_withSeed(&salt, sizeof(salt),
					    entry->start_ns) /
	       0x1p64;
}

/*
 * Thins the first count sleeps to at most goal. A sleep with at least 1/goal of their
 * time stays as it is. The time of the others is cut into pieces of that size. In
 * each piece one sleep, chosen with odds by its length, stays and stands for the
 * whole piece.
 */
static void history_thin(struct sleep_history *history, uint32_t count,
			 uint32_t goal)
{
	struct sleep_entry *entries = history->entries;
	double piece_ns = 1, passed_ns = 0, pieces = 0, due_ns;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < count; i++)
		piece_ns += entry_ns(&entries[i]) / (goal - 1);
	due_ns = draw(entries, piece_ns) * piece_ns;
	for (uint32_t i = 0; i < count && kept < goal; i++) {
		struct sleep_entry entry = entries[i];
		double ns = entry_ns(&entry);

		if (ns < piece_ns) {
			passed_ns += ns;
			if (passed_ns <= due_ns || !ns)
				continue;
			due_ns = (++pieces + draw(&entry, piece_ns)) * piece_ns;
			entry.weight *= (float)(piece_ns / ns);
			entry.partial = true;
		}
		entries[kept++] = entry;
	}
	memmove(entries + kept, entries + count,
		(history->count - count) * sizeof(*entries));
	history->count -= count - kept;
}

static int history_resize(struct sleep_history *history, uint32_t capacity,
			  size_t *room)
{
	struct sleep_entry *entries = NULL;

	if (capacity) {
		entries = reallocarray(history->entries, capacity,
				       sizeof(*entries));
		if (!entries)
			return -ENOMEM;
	} else {
		free(history->entries);
	}
	*room = *room - history->capacity + capacity;
	history->entries = entries;
	history->capacity = capacity;
	return 0;
}

int history_add(struct sleep_history *history, const struct sleep_entry *entry,
		size_t *room)
{
	uint32_t count = history->count;

	if (count == history->capacity) {
		/* Most threads of a large pool sleep once or twice, so grow by doubling. */
		if (count >= (*room < ROOM_MOST ? HISTORY_MOST : HISTORY_LEAST))
			history_thin(history, count / 2, count / 4);
		else if (history_resize(history, MAX(2 * count, 1), room))
			return -ENOMEM;
	}
	history->entries[history->count++] = *entry;
	return 0;
}

void history_retire(struct sleep_history *history, bool is_needed, size_t *room)
{
	if (!is_needed)
		history->count = 0;
	else if (*room >= ROOM_MOST / 2 && history->count > HISTORY_RETIRED)
		history_thin(history, history->count, HISTORY_RETIRED);
	/* If it cannot shrink, it stays as it is. */
	(void)history_resize(history, history->count, room);
}

uint32_t history_count_before(const struct sleep_history *history,
			      uint64_t time_ns)
{
	uint32_t low = 0, high = history->count;

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (history->entries[middle].start_ns < time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
