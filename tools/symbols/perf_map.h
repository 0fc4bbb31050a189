/* SPDX-License-Identifier: GPL-2.0 */
/* The lines "START SIZE name" with which a runtime names the code it makes. */
#ifndef SYMBOLS_PERF_MAP_H
#define SYMBOLS_PERF_MAP_H

#include "base/array.h"
#include "symbols/demangle.h"

struct perf_map_entry {
	uint64_t start;
	uint32_t size;
	uint32_t name; /* an offset in names */
	/* The user's to set. */
	const struct frame *frame;
};

/* All zeroes is the empty map. */
struct perf_map {
	ARRAY(struct perf_map_entry) entries;
	ARRAY(char) names;
	/* The entries that touch each stretch of addresses. */
	struct perf_map_bucket *buckets;
	size_t bytes_used;
	/* The line that has not ended yet, cut to what fits. */
	char line[NAME_LENGTH_MAX];
	size_t line_length;
};

void perf_map_deinit(struct perf_map *map);

/*
 * Takes the next piece of the text, which may end anywhere. Lines that make no
 * sense are skipped, as is everything once the map is unreasonably large.
 */
int perf_map_feed(struct perf_map *map, const char *text, size_t size);

/* Addresses are reused, so the last entry that covers one counts. */
struct perf_map_entry *perf_map_find(const struct perf_map *map,
				     uint64_t address);

#endif
