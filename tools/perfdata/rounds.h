/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Puts the records of a perf.data file in order of time. perf empties its rings
 * one after another, and marks each round: once a round has ended, nothing can
 * come that is older than the newest record of the round before.
 */
#ifndef PERFDATA_ROUNDS_H
#define PERFDATA_ROUNDS_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct queued_record {
	uint64_t time_ns;
	uint64_t serial;
	struct perf_event_header *header;
};

/* All zeroes is empty. */
struct rounds {
	ARRAY(struct queued_record) queue;
	/* The first of them that has not been taken, and that is not ready. */
	size_t next;
	size_t ready;
	size_t bytes;
	uint64_t serial;
	uint64_t newest_ns;
	uint64_t safe_ns;
	/* The time of the first record that has one, once any is ready. */
	uint64_t first_ns;
};

void rounds_deinit(struct rounds *rounds);

/* Copies the record. One whose time is 0 goes before the others that wait. */
int rounds_add(struct rounds *rounds, const struct perf_event_header *header,
	       uint64_t time_ns);

/* After either this or rounds_add(), take all that are ready. */
void rounds_finish(struct rounds *rounds, bool last);

/* The oldest that is ready, for the caller to free; or NULL. */
struct perf_event_header *rounds_take(struct rounds *rounds);

#endif
